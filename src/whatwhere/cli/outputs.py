"""The files and folders that a command is told to write. Each is checked before any work is done.

`whatwhere.storage.outputs` has the rule for what they may replace.
"""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from whatwhere.cli.records import Record
from whatwhere.errors import ArgumentError, WhatwhereError

if TYPE_CHECKING:
    from PIL.Image import Image

Kind = Literal["model", "picture", "mesh", "description", "file of COCO results", "COCO data set"]


def prepare_output(output: Path, kind: Kind, inputs: Iterable[Path | None]) -> None:
    """Make sure that `output` can be written, and is new, empty or an earlier one that is no input."""
    from whatwhere.storage.outputs import InputFiles, has_signature

    signature = _signature_of(kind, output)
    if output.is_dir():
        raise ArgumentError(f"{output}: a file name is needed, and this is a folder")
    if output in InputFiles(inputs):
        raise ArgumentError(f"{output}: this is one of the inputs: choose another name")
    if os.path.lexists(output) and not has_signature(output, rb"\A\Z|" + signature):
        raise ArgumentError(
            f"{output}: this is no {kind} that whatwhere wrote: remove it, or choose another name"
        )
    prepare_folder(output.parent)


def _signature_of(kind: Kind, output: Path) -> bytes:
    """The pattern that identifies an earlier output of this kind. A wrong suffix is refused."""
    from whatwhere.storage import models, pictures

    match kind:
        case "model":
            return rb"\A" + models.SIGNATURE
        case "picture":
            pictures.format_of(output)
            return pictures.SIGNATURE.encode()
        case "mesh":
            from whatwhere.meshes.mesh import mesh_format

            mesh_format(output)
            return b""  # Some of the formats hold no comment, so the suffix has to do.
        case "description":
            from whatwhere.descriptions.exports import format_of

            return format_of(output).start
        case "COCO data set":
            from whatwhere.datasets.formats.coco_export import DESCRIPTION

            return rb'\A\{"info": \{"description": "' + DESCRIPTION.encode()
    return rb'\A\[(\{"image_id": [^,]*, "category_id": [^,]*, "bbox": \[[^]]*\], "score"|\]\Z)'


def prepare_folder(folder: Path) -> None:
    """Create it, if it can be written to."""
    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)


def check_folder(folder: Path) -> None:
    """Try a write where it is or would be. Permissions alone tell nothing of a full disk."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise ArgumentError(f"{nearest}: a folder is needed, and this is a file")
    trial = nearest / f".{os.urandom(8).hex()}"  # On Windows, `tempfile` tries for hours where it is refused.
    try:
        trial.write_bytes(b"?")
    except OSError as error:
        raise WhatwhereError(f"{nearest.absolute()}: cannot write there: {error.strerror}") from error
    finally:
        with suppress(OSError):
            trial.unlink()


class Drawings:
    """The folder that ``--draw`` or ``--masks`` fills. Each method gives what it adds to a record.

    Parameters
    ----------
    folder : Path or None
        With None, nothing is drawn.
    inputs : iterable of Path or None
        The files and folders that the command reads, beside the `photos`.
    photos : iterable of (photo, name)
        Those that get a drawing each. Their files are chosen now, so that threads cannot change the choice.
    """

    def __init__(
        self,
        folder: Path | None,
        inputs: Iterable[Path | None],
        photos: Iterable[tuple[Path, str]] = (),
        suffix: str = ".jpg",
    ) -> None:
        self._folder, self.files = None, dict[Path, Path]()
        if folder is None:
            return
        from whatwhere.image.io.files import is_video
        from whatwhere.storage.drawings import DrawingFolder

        prepare_folder(folder)
        names = dict(photos)
        self._folder = DrawingFolder(folder, [*inputs, *names])
        for photo, name in names.items():
            self.files[photo] = self._folder.reserve(name, ".mp4" if is_video(photo) else suffix)

    def save(self, photo: Path, draw: Callable[[], "Image"], key: str = "drawing") -> Record:
        """Draw one of the photos."""
        if self._folder is None:
            return {}
        from whatwhere.storage.drawings import save_drawing

        return {key: str(save_drawing(draw(), self.files[photo]))}

    def save_as(self, name: str, draw: Callable[[], "Image"]) -> Record:
        """Draw something else."""
        if self._folder is None:
            return {}
        return {"drawing": str(self._folder.save_all({name: draw()}, ".jpg")[0])}

    def save_all(self, draw: Callable[[], Mapping[str, "Image"]], suffix: str = ".png") -> Record:
        """Draw several things, each under its name."""
        if self._folder is None:
            return {}
        return {"drawings": [str(file) for file in self._folder.save_all(draw(), suffix)]}

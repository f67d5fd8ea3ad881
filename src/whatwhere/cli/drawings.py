"""The folder that ``--draw`` fills."""

import os
from collections.abc import Callable, Iterable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from whatwhere.cli.records import Record
from whatwhere.errors import WhatwhereError

if TYPE_CHECKING:
    from PIL.Image import Image

_COMMENT_BYTES = 256  # The comment lies within so many of a JPEG's start, or an MP4's end.


class Drawings:
    """A file for each photo's drawing, which replaces nothing but an earlier drawing that is no input.

    Parameters
    ----------
    folder : Path or None
        With None, nothing is drawn.
    names : iterable of (photo, name)
        A drawing goes to ``folder/name.jpg`` or, if that is taken, to ``name-2.jpg`` and so on.
        That of a video goes to ``name.mp4``.
    other_inputs : iterable of Path or None
        Files and folders that the command reads beside the photos.
    """

    def __init__(
        self, folder: Path | None, names: Iterable[tuple[Path, str]], other_inputs: Iterable[Path | None]
    ) -> None:
        self._files: dict[Path, Path] = {}
        if folder is None:
            return
        if folder.exists() and not folder.is_dir():
            raise WhatwhereError(f"{folder}: --draw needs a folder, and this is a file")
        folder.mkdir(parents=True, exist_ok=True)
        name_of = dict(names)
        self._inputs = {os.path.realpath(path) for path in (*name_of, *other_inputs) if path is not None}
        self._taken: set[str] = set()
        self._files = {photo: self._reserve(folder / name, photo) for photo, name in name_of.items()}

    def file_for(self, photo: Path) -> Path | None:
        """Where its drawing goes, if one was asked for."""
        return self._files.get(photo)

    def save(self, photo: Path, draw: Callable[[], "Image"]) -> Record:
        """Draw, if that was asked for, and return what this adds to the photo's record."""
        from whatwhere.image.drawing import SIGNATURE

        if (file := self.file_for(photo)) is None:
            return {}
        drawing = draw()
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            drawing.save(file, quality=90, comment=SIGNATURE)
        except OSError as error:
            raise WhatwhereError(f"{file}: cannot save the drawing: {error.strerror or error}") from error
        return {"drawing": str(file)}

    def _suffix(self, photo: Path) -> str:
        from whatwhere.image.files import is_video

        return ".mp4" if is_video(photo) else ".jpg"

    def _reserve(self, stem: Path, photo: Path) -> Path:
        end = self._suffix(photo)
        files = (Path(f"{stem}-{number}{end}" if number > 1 else f"{stem}{end}") for number in count(1))
        file = next(filter(self._is_free, files))
        self._taken.add(str(file).casefold())  # Many disks ignore case.
        return file

    def _is_free(self, file: Path) -> bool:
        if str(file).casefold() in self._taken:
            return False
        real = Path(os.path.realpath(file))
        is_input = not self._inputs.isdisjoint(map(str, (real, *real.parents)))
        return not os.path.lexists(file) or (not is_input and _is_drawing(file))


def _is_drawing(file: Path) -> bool:
    from whatwhere.image.drawing import SIGNATURE

    try:
        with file.open("rb") as content:
            if file.suffix == ".mp4":
                content.seek(-_COMMENT_BYTES, os.SEEK_END)
            return SIGNATURE.encode() in content.read(_COMMENT_BYTES)
    except OSError:
        return False

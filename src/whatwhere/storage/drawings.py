"""A folder of drawings, which replace nothing but earlier drawings."""

import os
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path

from PIL import Image

from whatwhere.image.drawing import SIGNATURE
from whatwhere.storage.outputs import InputFiles, has_signature
from whatwhere.storage.pictures import save_picture


class DrawingFolder:
    """Gives each drawing a file of its own, and never overwrites the files and folders that are `inputs`."""

    def __init__(self, folder: str | os.PathLike, inputs: Iterable[Path | None] = ()) -> None:
        self._folder, self._inputs = Path(folder), InputFiles(inputs)
        self._taken: set[str] = set()

    def reserve(self, name: str, suffix: str) -> Path:
        """``name.jpg`` or, if that is taken, ``name-2.jpg`` and so on."""
        names = (f"{name}-{number}{suffix}" if number > 1 else name + suffix for number in count(1))
        file = next(filter(self._is_free, map(self._folder.joinpath, names)))
        self._taken.add(str(file).casefold())  # Many disks ignore case.
        return file

    def save_all(self, drawings: Mapping[str, Image.Image], suffix: str = ".png") -> list[Path]:
        """Write each under its name. Returns the files."""
        return [save_drawing(drawing, self.reserve(name, suffix)) for name, drawing in drawings.items()]

    def _is_free(self, file: Path) -> bool:
        if str(file).casefold() in self._taken:
            return False
        is_drawing = has_signature(file, SIGNATURE.encode())
        return file not in self._inputs if is_drawing else not os.path.lexists(file)


def save_drawing(drawing: Image.Image, file: Path) -> Path:
    """Write it to a reserved file. It is soon drawn again, so nothing waits for the disk."""
    save_picture(drawing, file, SIGNATURE, sync=False)
    return file

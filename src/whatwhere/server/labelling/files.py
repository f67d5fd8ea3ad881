"""The photos of a folder, and the file that holds their labels."""

import os
import warnings
from pathlib import Path

from whatwhere.errors import ArgumentError, WhatwhereError, WhatwhereWarning
from whatwhere.image import list_images
from whatwhere.storage import write_atomically


def photos_in(folder: Path, labels: Path) -> dict[str, Path]:
    """Each photo by its path from the folder of the file `labels`, which is how that file names it."""
    if not folder.is_dir():
        raise ArgumentError(f"{folder}: a folder of photos is needed")
    photos = {}
    for path, _ in list_images(folder):
        name = Path(os.path.relpath(path.parent.resolve() / path.name, labels.parent.resolve())).as_posix()
        if name.encode(errors="replace").decode() == name == name.strip():
            photos[name] = path
        else:
            message = f"{name!r} is left out: rename it, as a file of labels cannot hold this name"
            warnings.warn(message, WhatwhereWarning, stacklevel=2)
    return photos


class LabelFile:
    """A file that is replaced whole, unless something else has changed it since its last use here."""

    def __init__(self, path: Path) -> None:
        if os.path.lexists(path) and not path.is_file():
            raise ArgumentError(f"{path}: the labels need a plain file")
        self.path, self._target = path, path.resolve()  # Replacing a link would leave its file behind.
        self.content = self._read()

    def save(self, content: bytes) -> None:
        try:
            if self._read() != self.content:
                raise WhatwhereError(
                    f"{self.path}: something else changed it, so this edit is not saved: start again"
                )
            write_atomically(self._target, [content])
        except OSError as error:
            raise WhatwhereError(f"{self.path}: this edit is not saved: {error.strerror}") from error
        self.content = content

    def _read(self) -> bytes:
        return self._target.read_bytes() if self._target.exists() else b""

"""The rule for every file that is written for a user: it replaces only an earlier one of its kind.

Even that is spared if it is also an input. A file's kind shows in its first or last bytes.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from whatwhere.errors import ImageError
from whatwhere.image.io.files import list_images
from whatwhere.lazy import cached_property

_END_BYTES = 512


class Sources:
    """The files that a job reads, and the pictures in its folders, under whatever name or link."""

    def __init__(self, paths: Iterable[Path | None] = ()) -> None:
        self._paths = [path for path in paths if path is not None]

    def __contains__(self, file: Path) -> bool:
        return (identity := _identity(file)) is not None and identity in self._identities

    @cached_property
    def _identities(self) -> set[tuple[int, int] | None]:
        identities = set()
        for path in self._paths:
            with suppress(ImageError):  # a folder without pictures
                identities |= {_identity(picture.path) for picture in list_images(path)}
        return identities


def is_of_kind(file: Path, mark: bytes) -> bool:
    """Whether it is a plain file with the pattern `mark` near its start or its end."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as content:
                start = content.read(_END_BYTES)
                content.seek(max(len(start), content.seek(0, os.SEEK_END) - _END_BYTES))
                return re.search(mark, start + content.read()) is not None
    return False


def _identity(file: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = file.stat()
        return status.st_dev, status.st_ino
    return None

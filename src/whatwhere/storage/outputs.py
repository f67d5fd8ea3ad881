"""The overwrite policy: an output replaces only an earlier output of its kind, and never an input.

A file's kind is known by a signature in its first or last bytes.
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


class InputFiles:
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


def has_signature(file: Path, signature: bytes) -> bool:
    """Whether it is a plain file with the pattern `signature` near its start or its end."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as content:
                start = content.read(_END_BYTES)
                content.seek(max(len(start), content.seek(0, os.SEEK_END) - _END_BYTES))
                return re.search(signature, start + content.read()) is not None
    return False


def _identity(file: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = file.stat()
        return status.st_dev, status.st_ino
    return None

"""Finding the pictures in files and folders, and naming them."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from whatwhere.errors import ImageError

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".webp", ".avif", ".heic", ".heif", ".hif"}
    | {".tif", ".tiff", ".gif", ".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".jp2", ".j2k"}
)
_VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".mpg", ".mpeg", ".ogv", ".3gp"}
    | {".ts", ".mts", ".m2ts", ".mxf", ".y4m"}
)
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "@eaDir"})  # hold metadata and thumbnails under pictures' names


class ImagePath(NamedTuple):
    """A picture's file, and its label: the path below the folder given, without the suffix."""

    path: Path
    label: str


def list_images(paths: str | os.PathLike | Iterable[str | os.PathLike]) -> list[ImagePath]:
    """Expand files and folders, in the order given, into the pictures that they hold.

    Folders are searched to any depth, in order of name, for the `SUFFIXES` in any case. Hidden files
    and folders are skipped. Anything else is passed on unchecked, so that loading it says what is wrong.

    Raises
    ------
    ImageError
        If a folder holds no pictures or cannot be read.
    """
    found = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where access is denied)
            found.append(ImagePath(path, path.stem))
            continue
        files = list(_walk(path, frozenset()))
        if not files:
            raise ImageError(f"{path}: no pictures in this folder")
        found += [ImagePath(file, file.relative_to(path).with_suffix("").as_posix()) for file in files]
    return found


def is_video(path: Path) -> bool:
    """Judged by its name."""
    return path.suffix.lower() in _VIDEO_SUFFIXES


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:  # a link back up the tree
        return
    try:
        names = sorted(entry.name for entry in folder.iterdir())
    except OSError as error:
        raise ImageError(f"{folder}: {error.strerror}") from error
    for name in names:
        if name.startswith(".") or name in _SYSTEM_FOLDERS:
            continue
        path = folder / name
        if os.path.isdir(path):  # noqa: PTH112
            yield from _walk(path, ancestors | {real})
        elif path.suffix.lower() in SUFFIXES:
            yield path

"""Finding the pictures in files and folders, and naming them."""

import os
import unicodedata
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
_SPREADSHEET_SUFFIXES = frozenset({".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".numbers"})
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
        try:
            files = [file for file in files_below(path) if file.suffix.lower() in SUFFIXES]
        except OSError as error:
            raise ImageError(f"{error.filename}: {error.strerror}") from error
        if not files:
            raise ImageError(f"{path}: no pictures in this folder")
        found += [ImagePath(file, file.relative_to(path).with_suffix("").as_posix()) for file in files]
    return found


def is_video(path: Path) -> bool:
    """Whether the file has a video's suffix."""
    return path.suffix.lower() in _VIDEO_SUFFIXES


def is_spreadsheet(path: str | os.PathLike) -> bool:
    """Whether the file has a table's suffix."""
    return Path(path).suffix.lower() in _SPREADSHEET_SUFFIXES


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is the system's rather than the user's."""
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def entries_of(folder: Path) -> list[os.DirEntry[str]]:
    """The folder's entries that are not hidden, in an order of name that is the same on every system."""
    with os.scandir(folder) as entries:
        shown = [entry for entry in entries if not is_hidden(entry.name)]
    return sorted(shown, key=lambda entry: unicodedata.normalize("NFC", entry.name))


def files_below(folder: Path) -> Iterator[Path]:
    """The files of a folder at any depth, in the order of `entries_of`."""
    return (parent / name for parent, name in names_below(folder))


def names_below(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[tuple[Path, str]]:
    """The same as folders and names, since making a path takes longer than listing it."""
    if (real := folder.resolve()) in ancestors:  # a link back up the tree
        return
    for entry in entries_of(folder):
        # Asking a link itself would raise where it loops, or leads to a closed folder.
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
            yield from names_below(folder / entry.name, ancestors | {real})
        else:
            yield folder, entry.name

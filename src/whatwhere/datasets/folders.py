"""A data set's folder: its files, and the picture that a path written on another machine means."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from whatwhere.datasets.names import spelling
from whatwhere.datasets.tables import DatasetError
from whatwhere.image.files import _SYSTEM_FOLDERS, SUFFIXES

_SPLIT_BY_WORD = {
    **dict.fromkeys(["train", "training", "trainval", "trainset"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "valset"], "val"),
    **dict.fromkeys(["test", "testing", "testset"], "test"),
}


def split_named(name: str) -> str | None:
    """The split of ``valid``, ``obj_train_data`` or ``instances_test2017``. None for none or several."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    splits = {_SPLIT_BY_WORD[word.lower()] for word in words if word.lower() in _SPLIT_BY_WORD}
    return splits.pop() if len(splits) == 1 else None


def text_lines(path: Path) -> list[str]:
    """Without the spaces around them."""
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path}: this is not UTF-8 text: save it as that") from error


def parts_of(name: str) -> tuple[str, ...]:
    """The parts of a path of any system, spelled alike."""
    return tuple(part for part in spelling(name).casefold().split("/") if part not in ("", ".", ".."))


class Folder:
    """The files at any depth below `path`, less hidden ones and those of the system."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._parts: dict[Path, tuple[str, ...]] = {}

    @cached_property
    def files(self) -> list[Path]:
        return list(_walk(self.path, frozenset()))

    @cached_property
    def pictures(self) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in SUFFIXES]

    def with_suffix(self, *suffixes: str) -> list[Path]:
        """The files that end so, in any case."""
        return [file for file in self.files if file.suffix.lower() in suffixes]

    def parts(self, path: Path) -> tuple[str, ...]:
        """Those of the way from this folder to `path`."""
        if path not in self._parts:
            self._parts[path] = parts_of(os.path.relpath(path, self.path))
        return self._parts[path]

    def splits_above(self, file: Path) -> list[str]:
        """Those that the folders on the way to `file` name, the outermost first."""
        return list(filter(None, map(split_named, Path(os.path.relpath(file.parent, self.path)).parts)))

    def split_of(self, file: Path) -> str | None:
        """The outermost of `splits_above`."""
        return next(iter(self.splits_above(file)), None)

    def has_picture(self, name: str) -> bool:
        """Whether any picture has this file name, or would have but for the suffix."""
        return bool(self._namesakes(parts_of(name)))

    def find_picture(self, name: str, source: Path) -> Path | None:
        """The picture that the file `source` calls `name`, whose start may be stale and its suffix wrong."""
        written = Path(name.replace("\\", "/"))
        direct = Path(os.path.normpath(source.parent / written))
        exists = direct.suffix.lower() in SUFFIXES and os.path.isfile(direct)  # noqa: PTH113 (never raises)
        if exists and not written.is_absolute():  # An absolute path may lead to where this is a copy of.
            return direct
        wanted, split = parts_of(name), self.split_of(source)
        candidates = [
            each for each in self._namesakes(wanted) if not split or self.split_of(each) in (split, None)
        ]
        if len(candidates) > 1:
            fits = {picture: self._fit(picture, wanted, source) for picture in candidates}
            best, second = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
            if fits[best] == fits[second]:
                raise DatasetError(f"{source}: {written.name!r} could be {best} or {second}")
            return best
        return candidates[0] if candidates else direct if exists else None

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        by_stem = defaultdict(list)
        for picture in self.pictures:
            by_stem[_stem(self.parts(picture)[-1])].append(picture)
        return by_stem

    def _namesakes(self, parts: tuple[str, ...]) -> list[Path]:
        return self._by_stem.get(_stem(parts[-1]), []) if parts else []

    def _fit(self, picture: Path, wanted: tuple[str, ...], source: Path) -> tuple[int, ...]:
        """Better is the same file name, the same folders above it, and then a place near `source`."""
        parts, source_parts = self.parts(picture), self.parts(source)
        return (
            parts[-1] == wanted[-1],
            _common(parts[-2::-1], wanted[-2::-1]),
            _common(parts[:-1], source_parts[:-1]),
            self.split_of(picture) == (self.split_of(source) or split_named(source.stem)),
            not {"images", "jpegimages"}.isdisjoint(parts),  # rather than a mask of the same name
            picture.parent == source.parent,
        )


def _stem(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in SUFFIXES else name


def _common(a: tuple[str, ...], b: tuple[str, ...]) -> int:
    return sum(takewhile(bool, map(str.__eq__, a, b)))


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in ancestors:  # a link back up the tree
        return
    with os.scandir(folder) as entries:
        shown = [entry for entry in entries if entry.name[0] != "." and entry.name not in _SYSTEM_FOLDERS]
    for entry in sorted(shown, key=lambda entry: spelling(entry.name)):
        if entry.is_dir():
            yield from _walk(folder / entry.name, ancestors | {real})
        else:
            yield folder / entry.name

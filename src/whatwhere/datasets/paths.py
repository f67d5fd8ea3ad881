"""A data set's folder: its files, and how to find a picture by a path from another machine."""

import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from whatwhere.datasets.names import SuffixIndex, spelling
from whatwhere.datasets.tables import DatasetError
from whatwhere.image.io.files import SUFFIXES, names_below

_SPLIT_BY_WORD = {
    **dict.fromkeys(["train", "training", "trainval", "trainset"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "valset"], "val"),
    **dict.fromkeys(["test", "testing", "testset"], "test"),
}
# The usual name, which needs no normalising.
_PLAIN_NAME = re.compile(r"[\w-][\w .-]*\.(jpe?g|png)", re.ASCII)


@lru_cache(256)
def split_named(name: str) -> str | None:
    """The split of ``valid``, ``obj_train_data`` or ``instances_test2017``. None for none or several."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    splits = {_SPLIT_BY_WORD[word.lower()] for word in words if word.lower() in _SPLIT_BY_WORD}
    return splits.pop() if len(splits) == 1 else None


def parts_of(name: str) -> tuple[str, ...]:
    """The parts of a Windows or POSIX path, normalised and in lower case."""
    return tuple(part for part in spelling(name).casefold().split("/") if part not in ("", ".", ".."))


def is_within(path: Path, folder: Path) -> bool:
    """Whether `path` is `folder` or lies below it. Links are not followed."""
    return Path(os.path.abspath(path)).is_relative_to(os.path.abspath(folder))  # noqa: PTH100


class _RelativePath(NamedTuple):
    """A folder's path relative to the set: as text, in parts, and the splits that the parts name."""

    written: str
    parts: tuple[str, ...]
    splits: tuple[str, ...]


class DatasetFolder:
    """The files at any depth below `path`, except hidden and system ones. `roots` limits the search."""

    def __init__(self, path: Path, roots: Sequence[Path] = ()) -> None:
        self.path = path
        self._roots = roots or [path]
        self._relative = cache(partial(_relative_path, path))  # A large set has many files, but few folders.
        self._beside = cache(lambda source: Path(os.path.normpath(source.parent)))
        self._suffix_indexes: dict[tuple[str, str | None], SuffixIndex] = {}

    @cached_property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(parent / name for parent, name in self._names))

    @cached_property
    def pictures(self) -> list[Path]:
        return [file for file in self.files if file.suffix.lower() in SUFFIXES]

    def with_suffix(self, *suffixes: str) -> list[Path]:
        """The files that have one of these suffixes, in any case."""
        named = (parent / name for parent, name in self._names if name.lower().endswith(suffixes))
        return list(dict.fromkeys(named))

    def below(self, parts: tuple[str, ...]) -> list[Path]:
        """The files at or below the path of these `parts`."""
        start, end = (bisect_left(self._by_parts, (each,)) for each in (parts, (*parts, "\U0010ffff")))
        return [file for _, file in self._by_parts[start:end]]

    def name_of(self, file: Path) -> str:
        """The path of `file` relative to this folder, spelled alike on every system."""
        parent, name = _split(file)
        return self._relative(parent).written + spelling(name)

    def parts(self, file: Path) -> tuple[str, ...]:
        """The parts of `name_of`, in lower case."""
        parent, name = _split(file)
        return (*self._relative(parent).parts, spelling(name).casefold())

    def parts_to(self, place: Path) -> tuple[str, ...]:
        """The parts of the relative path of a file or a folder. This folder itself has none."""
        return self._relative(str(place)).parts

    def splits_above(self, file: Path) -> tuple[str, ...]:
        """The splits that the folders above `file` name, the outermost first."""
        return self._relative(_split(file)[0]).splits

    def split_of(self, file: Path) -> str | None:
        """The outermost of `splits_above`."""
        return next(iter(self.splits_above(file)), None)

    def has_picture(self, name: str) -> bool:
        """Whether any picture has this file name, whatever its suffix."""
        return _stem(spelling(name).casefold()) in self._by_stem

    def find_picture(self, name: str, source: Path) -> Path | None:
        """The picture that the file `source` calls `name`, whose start may be stale and its suffix wrong."""
        if _PLAIN_NAME.fullmatch(name) and os.path.isfile(path := self._beside(source) / name):  # noqa: PTH113
            return path
        written, wanted, direct = name.replace("\\", "/"), parts_of(name), None
        if wanted and _stem(wanted[-1]) != wanted[-1]:
            beside = os.path.normpath(os.path.join(os.path.split(source)[0], written))  # noqa: PTH118 (speed)
            direct = Path(beside) if os.path.isfile(beside) else None  # noqa: PTH113 (never raises)
        # An absolute path may lead to the original of a copied set, so the copy is searched first.
        if not wanted or (direct and not os.path.isabs(written)):  # noqa: PTH117
            return direct
        same_stem = self._with_stem(_stem(wanted[-1]), self.split_of(source))
        candidates = list(same_stem.nearest(wanted, self.parts(source)[:-1]).pictures)
        if len(candidates) > 1:
            fits = {picture: self._fit(picture, source) for picture in candidates}
            best, second = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
            if fits[best] == fits[second]:
                raise DatasetError(f"{source}: {Path(written).name!r} could be {best} or {second}")
            return best
        return candidates[0] if candidates else direct

    @cached_property
    def _names(self) -> list[tuple[Path, str]]:
        return [each for root in self._roots for each in names_below(root)]

    @cached_property
    def _by_parts(self) -> list[tuple[tuple[str, ...], Path]]:
        return sorted((self.parts(file), file) for file in self.files)

    @cached_property
    def _by_stem(self) -> dict[str, dict[Path, tuple[str, ...]]]:
        by_stem: dict[str, dict[Path, tuple[str, ...]]] = defaultdict(dict)
        for picture in self.pictures:
            parts = self.parts(picture)
            by_stem[_stem(parts[-1])][picture] = parts
        return by_stem

    def _with_stem(self, stem: str, split: str | None) -> SuffixIndex:
        """The pictures with this stem, except those in other splits."""
        if (stem, split) not in self._suffix_indexes:
            pictures = self._by_stem.get(stem, {})
            if split:
                pictures = {each: at for each, at in pictures.items() if self.split_of(each) in (split, None)}
            self._suffix_indexes[stem, split] = SuffixIndex(pictures)
        return self._suffix_indexes[stem, split]

    def _fit(self, picture: Path, source: Path) -> tuple[bool, ...]:
        """The sort key that breaks a tie between pictures whose paths match equally well."""
        return (
            self.split_of(picture) == (self.split_of(source) or split_named(source.stem)),
            not {"images", "jpegimages"}.isdisjoint(self.parts(picture)),  # A mask may have the same name.
            picture.parent == source.parent,
        )


def _split(file: Path) -> tuple[str, str]:
    """The folder and the name, several times quicker than by `os.path.split`."""
    parent, separator, name = str(file).rpartition(os.sep)
    return parent + separator, name


def _relative_path(start: Path, end: str) -> _RelativePath:
    way = Path(os.path.relpath(end or ".", start))
    written = "".join(f"{spelling(name)}/" for name in way.parts)
    return _RelativePath(written, parts_of(written), tuple(filter(None, map(split_named, way.parts))))


def _stem(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in SUFFIXES else name

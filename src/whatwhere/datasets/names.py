"""Resolving a name in a table or an annotation file to a picture or a label."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar

from whatwhere.datasets.tables import DatasetError
from whatwhere.image import ImagePath, list_images
from whatwhere.image.io.files import SUFFIXES

Named = TypeVar("Named")


class Names(Generic[Named]):
    """Things by their names. `among` says in a message where they were looked for."""

    def __init__(self, named: Iterable[tuple[str, Named]], among: str) -> None:
        self._among = among
        self._meanings: dict[str, set[Named]] = defaultdict(set)
        for name, thing in named:
            self._meanings[spelling(name)].add(thing)

    def resolve(self, name: str, place: str) -> Named:
        """The one thing with this name, or else with this name without its picture suffix."""
        stem = name.rpartition(".")[0] if Path(name).suffix.lower() in SUFFIXES else name
        meanings = self._meanings.get(spelling(name)) or self._meanings.get(spelling(stem))
        if not meanings:
            raise DatasetError(f"{place}: {name!r} is not {self._among}")
        if len(meanings) > 1:
            raise DatasetError(f"{place}: {name!r} fits several files {self._among}: give its suffix")
        return next(iter(meanings))


def pictures_in(folder: Path) -> Names[ImagePath]:
    """A folder's pictures by their paths from it or from its parent, with or without the suffix."""
    named = [
        (prefix + picture.label + suffix, picture)
        for picture in list_images(folder)
        for prefix in ("", f"{folder.name}/")
        for suffix in ("", picture.path.suffix)
    ]
    return Names(named, f"in {folder}")


def spelling(name: str) -> str:
    """Normalise a name: forward slashes, plain spaces, and Unicode NFC, as macOS decomposes accents."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").replace("\xa0", " ")


class SuffixIndex:
    """Pictures that share a file name, indexed by the parts of their paths, which `pictures` holds.

    The frames of a thousand clips may all be called ``0001.jpg``. A lookup takes constant time even then.
    """

    def __init__(self, pictures: dict[Path, tuple[str, ...]]) -> None:
        self.pictures = pictures
        self._by_level: dict[int, dict[str, SuffixIndex]] = {}

    def nearest(self, wanted: tuple[str, ...], home: tuple[str, ...]) -> "SuffixIndex":
        """Narrow by the `wanted` file name, then by its parent folders, then by nearness to `home`."""
        named = self._sharing(wanted, [-1])
        return named._sharing(wanted, range(-2, -len(wanted) - 1, -1))._sharing(home, range(len(home)))

    def _sharing(self, parts: tuple[str, ...], levels: Iterable[int]) -> "SuffixIndex":
        """The pictures whose paths match `parts` for the longest run of `levels`."""
        group = self
        for level in levels:
            if len(group.pictures) < 2 or (fewer := group._by_part(level).get(parts[level])) is None:
                break
            group = fewer
        return group

    def _by_part(self, level: int) -> dict[str, "SuffixIndex"]:
        if level not in self._by_level:
            groups = self._by_level[level] = defaultdict(lambda: SuffixIndex({}))
            for picture, parts in self.pictures.items():
                if -len(parts) <= level < len(parts) - 1:
                    groups[parts[level]].pictures[picture] = parts
        return self._by_level[level]

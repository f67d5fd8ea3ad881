"""Resolving a name in a table to a picture or a label."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar

from whatwhere.datasets.text import DatasetError
from whatwhere.image import ImagePath, list_images
from whatwhere.image.files import SUFFIXES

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

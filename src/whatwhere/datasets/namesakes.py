"""Telling apart pictures of one name by their paths, in a time that does not grow with their number.

The frames of a thousand clips may all be called ``0001.jpg``, and each is looked up once.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path


class Namesakes:
    """`pictures` holds the parts of each one's path."""

    def __init__(self, pictures: dict[Path, tuple[str, ...]]) -> None:
        self.pictures = pictures
        self._by_level: dict[int, dict[str, Namesakes]] = {}

    def nearest(self, wanted: tuple[str, ...], home: tuple[str, ...]) -> "Namesakes":
        """Narrow by the `wanted` file name, then by its parent folders, then by nearness to `home`."""
        named = self._sharing(wanted, [-1])
        return named._sharing(wanted, range(-2, -len(wanted) - 1, -1))._sharing(home, range(len(home)))

    def _sharing(self, parts: tuple[str, ...], levels: Iterable[int]) -> "Namesakes":
        """The pictures whose paths match `parts` for the longest run of `levels`."""
        group = self
        for level in levels:
            if len(group.pictures) < 2 or (fewer := group._by_part(level).get(parts[level])) is None:
                break
            group = fewer
        return group

    def _by_part(self, level: int) -> dict[str, "Namesakes"]:
        if level not in self._by_level:
            groups = self._by_level[level] = defaultdict(lambda: Namesakes({}))
            for picture, parts in self.pictures.items():
                if -len(parts) <= level < len(parts) - 1:
                    groups[parts[level]].pictures[picture] = parts
        return self._by_level[level]

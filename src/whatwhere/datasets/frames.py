"""Which frame comes before a labelled one, for models of motion."""

import re
from collections.abc import Iterable
from pathlib import Path

from whatwhere.image import list_images


def previous_frames(pictures: Iterable[Path]) -> dict[Path, Path]:
    """For each picture in the folders of these, the one whose name precedes it. The first has none."""
    previous: dict[Path, Path] = {}
    for folder in {picture.parent for picture in pictures}:
        paths = sorted(
            (path for path, _ in list_images(folder) if path.parent == folder), key=in_counting_order
        )
        previous.update(zip(paths[1:], paths, strict=False))
    return previous


def in_counting_order(path: Path) -> list[str]:
    """A natural sort key, by which frame 2 comes before frame 10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]

"""Which frame comes before a labelled one, for models of motion."""

import re
from collections.abc import Iterable
from pathlib import Path

from whatwhere.image import list_images


def previous_frames(pictures: Iterable[Path]) -> dict[Path, Path]:
    """For each picture in the folders of these, the one whose name precedes it. The first has none."""
    previous: dict[Path, Path] = {}
    for folder in {picture.parent for picture in pictures}:
        paths = sorted((path for path, _ in list_images(folder) if path.parent == folder), key=_as_counted)
        previous.update(zip(paths[1:], paths, strict=False))
    return previous


def _as_counted(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", path.name)]

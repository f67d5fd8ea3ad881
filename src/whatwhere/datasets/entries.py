"""What an annotation file says of one picture, in any format, and how that is checked against the picture."""

import math
import unicodedata
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from whatwhere.datasets.boxsets import UNNAMED, BoxedPicture
from whatwhere.datasets.tables import DatasetError
from whatwhere.errors import WhatwhereWarning
from whatwhere.image.headers import upright_size

_YES = frozenset({"1", "1.0", "true", "yes"})


class DatasetWarning(WhatwhereWarning):
    """An annotation has a flaw that was mended. No picture was lost, so a command still ends with 0."""


class Box(NamedTuple):
    """`edges` are left, top, right and bottom, measured from the picture's top-left corner."""

    label: str
    edges: tuple[float, float, float, float]
    difficult: bool = False
    crowd: bool = False


@dataclass(eq=False)
class Entry:
    """One picture of the file `source`.

    Attributes
    ----------
    names : list of str
        Paths that may lead to the picture, the most trusted first.
    stated_size : (width, height)
        0 where it is not given.
    in_fractions : bool
        Whether edges are fractions of the picture's size, rather than pixels.
    stands_alone : bool
        Whether the format has a file a picture, so that a picture without one is background.
    """

    source: Path
    names: list[str]
    boxes: list[Box] = field(default_factory=list)
    stated_size: tuple[float, float] = (0, 0)
    in_fractions: bool = False
    stands_alone: bool = False
    id: int | str | None = None
    category_ids: dict[str, int | str] = field(default_factory=dict)

    def checked(self, path: Path) -> BoxedPicture:
        """The picture at `path` with its boxes, clipped to it. Those of which nothing is left are skipped."""
        size = upright_size(path)
        if all(self.stated_size) and self.stated_size != size:
            stated = "{:g} x {:g}".format(*self.stated_size)
            self._warn(f"{path.name} is {size[0]} x {size[1]}, not {stated}: check that its boxes fit")
        edges = np.array([box.edges for box in self.boxes], np.float64).reshape(-1, 4)
        edges = (edges * (size * 2 if self.in_fractions else 1)).clip(0, size * 2)
        has_area = (edges[:, 2:] > edges[:, :2]).all(axis=1)
        if skipped := np.count_nonzero(~has_area):
            self._warn(f"skipped boxes that are empty, inside out or outside {path.name}: {skipped}")
        kept = [self.boxes[at] for at in np.flatnonzero(has_area)]
        ignored = np.array([box.difficult or box.crowd for box in kept], bool)
        crowds = np.array([box.crowd for box in kept], bool)
        labels = tuple(box.label for box in kept)
        return BoxedPicture(path, size, edges[has_area] - 0.5, labels, ignored, crowds, self.id)

    def _warn(self, message: str) -> None:
        warnings.warn(f"{self.source}: {message}", DatasetWarning, stacklevel=1)


def class_name(written: object) -> str:
    """The same with the separate accents of macOS, and with spaces around it."""
    return unicodedata.normalize("NFC", "" if written is None else str(written)).strip() or UNNAMED


def number(value: object, place: str) -> float:
    """A finite number, or text that spells one."""
    try:
        if math.isfinite(parsed := float(str(value))):
            return parsed
    except ValueError:
        pass
    problem = "is missing" if value is None else f"must be a number such as 45.7, not {value!r}"
    raise DatasetError(f"{place} {problem}")


def stated_size(width: object, height: object) -> tuple[float, float]:
    """Zeros for what is no size, as only the picture's own counts."""
    try:
        return number(width, "width"), number(height, "height")
    except DatasetError:
        return 0, 0


def is_set(flag: object) -> bool:
    """Absence and words such as ``Unspecified`` mean no."""
    return str(flag).strip().lower() in _YES


def around(polygon: list[float]) -> tuple[float, float, float, float]:
    """The edges of the box around ``x, y, x, y, ...``."""
    return min(polygon[::2]), min(polygon[1::2]), max(polygon[::2]), max(polygon[1::2])

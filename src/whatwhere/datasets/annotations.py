"""What an annotation file says of one picture, in any format."""

import math
import unicodedata
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.datasets.box_sets import UNNAMED
from whatwhere.datasets.tables import DatasetError, number
from whatwhere.errors import WhatwhereWarning

BoxEdges: TypeAlias = tuple[float, float, float, float]

_YES = frozenset({"1", "1.0", "true", "yes"})


class DatasetWarning(WhatwhereWarning):
    """An annotation has a flaw that was mended. No picture was lost, so a command still ends with 0."""


class AnnotatedBox(NamedTuple):
    """`edges` are left, top, right and bottom, measured from the picture's top-left corner."""

    label: str
    edges: BoxEdges
    difficult: bool = False
    crowd: bool = False


class BoxTable(NamedTuple):
    """Boxes as columns. Each has a label, and a row of `values`: its four edges, difficult and crowd."""

    labels: list[str]
    values: NDArray[np.float64]


@dataclass(eq=False, slots=True)
class ImageAnnotation:
    """One picture of the file `source`.

    Attributes
    ----------
    names : list of str
        Paths that may lead to the picture, the most trusted first.
    table : BoxTable or None
        The boxes of a large file, in place of `boxes`.
    stated_size : (width, height)
        0 where it is not given.
    in_fractions : bool
        Whether edges are fractions of the picture's size, rather than pixels.
    has_own_file : bool
        Whether the format has a file a picture, so that a picture without one is background.
    split : str or None
        The split that the file states for this picture.
    is_fallback : bool
        Whether to drop this entry if a training format, such as COCO or YOLO, describes the picture too.
    skipped_shapes : int
        How many points, lines and other shapes without a box the picture has.
    """

    source: Path
    names: list[str]
    boxes: list[AnnotatedBox] = field(default_factory=list)
    stated_size: tuple[float, float] = (0, 0)
    in_fractions: bool = False
    has_own_file: bool = False
    id: int | str | None = None
    category_ids: dict[str, int | str] = field(default_factory=dict)
    split: str | None = None
    is_fallback: bool = False
    skipped_shapes: int = 0
    table: BoxTable | None = None

    @property
    def has_boxes(self) -> bool:
        return bool(self.table.labels if self.table else self.boxes)

    def tabulated(self) -> BoxTable:
        """Its boxes as a table, in whichever form they were read."""
        if self.table:
            return self.table
        rows = [(*box.edges, box.difficult, box.crowd) for box in self.boxes]
        return BoxTable([box.label for box in self.boxes], np.array(rows, float).reshape(-1, 6))

    def warn(self, message: str) -> None:
        warnings.warn(f"{self.source}: {message}", DatasetWarning, stacklevel=1)


def class_name(written: object) -> str:
    """Normalise a class name: Unicode NFC, plain spaces, and none around it. A blank one is `UNNAMED`."""
    name = unicodedata.normalize("NFC", "" if written is None else str(written))
    return name.replace("\xa0", " ").strip() or UNNAMED


def class_names(written: dict[str, Any]) -> dict[str, str]:
    """Normalise names by their ids. Several blank names get their ids too, so that they stay apart."""
    names = {key: class_name(name) for key, name in written.items()}
    blank = [key for key, name in names.items() if name == UNNAMED]
    return names | {key: f"{UNNAMED} {key}" for key in blank if len(blank) > 1}


def id_text(identity: object) -> str:
    """An id as text, so that 1, 1.0 and "1" are equal."""
    return str(identity).removesuffix(".0")


def stated_size(width: object, height: object) -> tuple[float, float]:
    """The size that a file states, or zeros if it is unreadable."""
    if width is None or height is None:
        return 0, 0
    try:
        return number(width, "width"), number(height, "height")
    except DatasetError:
        return 0, 0


def is_set(flag: object) -> bool:
    """Whether a flag is true. A missing flag, or a word such as ``Unspecified``, is false."""
    return bool(flag) and str(flag).strip().lower() in _YES


def rotated(edges: BoxEdges, degrees: object) -> BoxEdges:
    """The upright box around one that is rotated about its centre, as CVAT allows."""
    left, top, right, bottom = edges
    try:
        angle = math.radians(number(degrees or 0, "rotation"))
    except DatasetError:  # Users may give an attribute of their own that name.
        return edges
    if not angle or right <= left or bottom <= top:
        return edges
    width, height, cosine, sine = right - left, bottom - top, abs(math.cos(angle)), abs(math.sin(angle))
    wider, taller = (
        (width * cosine + height * sine - width) / 2,
        (width * sine + height * cosine - height) / 2,
    )
    return left - wider, top - taller, right + wider, bottom + taller


def bounding_edges(polygon: list[float]) -> BoxEdges:
    """The edges of the box around ``x, y, x, y, ...``."""
    return min(polygon[::2]), min(polygon[1::2]), max(polygon[::2]), max(polygon[1::2])


def merge_groups(parts: Iterable[tuple[AnnotatedBox, object]]) -> list[AnnotatedBox]:
    """One box around the parts that share a label and a group id. A part whose id is None stays alone."""
    merged: dict[object, AnnotatedBox] = {}
    for count, (box, group) in enumerate(parts):
        key = count if group is None else (box.label, str(group))
        merged[key] = (
            box._replace(edges=bounding_edges([*merged[key].edges, *box.edges])) if key in merged else box
        )
    return list(merged.values())

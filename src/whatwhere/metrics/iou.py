"""Intersection over union (IoU) of upright boxes ``(x0, y0, x1, y1)``."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.simd import inline, kernel

Over: TypeAlias = Literal["union", "smaller"]

#: The area that an intersection is divided by: the union's, the smaller box's, or the first box's.
OVER_UNION, OVER_SMALLER, OVER_FIRST = range(3)


def box_iou(a: ArrayLike, b: ArrayLike, over: Over = "union") -> NDArray[np.float64]:
    """The (N, M) intersections of (N, 4) and (M, 4) boxes, `over` their union or the smaller one's area.

    A box without area overlaps nothing.
    """
    a, b = np.ascontiguousarray(as_boxes(a)), np.ascontiguousarray(as_boxes(b))
    ious = np.empty((len(a), len(b)))
    _fill_ious(a, b, denominator_of(over), ious)
    return ious


def as_boxes(boxes: ArrayLike) -> NDArray[np.float64]:
    """Rows of ``x0, y0, x1, y1``. There may be none."""
    rows = np.asarray(boxes, np.float64)
    if rows.size and (rows.ndim != 2 or rows.shape[1] != 4 or not np.isfinite(rows).all()):
        raise ArgumentError(f"boxes must be finite and of shape (N, 4), got shape {rows.shape}")
    return rows.reshape(-1, 4)


def denominator_of(over: Over) -> int:
    """The constant that stands for `over` in a kernel."""
    if over not in ("union", "smaller"):
        raise ArgumentError(f"over must be 'union' or 'smaller', got {over!r}")
    return OVER_SMALLER if over == "smaller" else OVER_UNION


@inline
def iou_of_rows(a: NDArray, i: int, b: NDArray, j: int, denominator: int) -> float:
    """The IoU of the boxes ``a[i]`` and ``b[j]``, for use in kernels."""
    width = min(a[i, 2], b[j, 2]) - max(a[i, 0], b[j, 0])
    height = min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1])
    if width <= 0 or height <= 0:
        return 0.0
    shared = width * height
    first, second = (a[i, 2] - a[i, 0]) * (a[i, 3] - a[i, 1]), (b[j, 2] - b[j, 0]) * (b[j, 3] - b[j, 1])
    if denominator == OVER_UNION:
        return shared / (first + second - shared)
    return shared / (first if denominator == OVER_FIRST else min(first, second))


@kernel
def _fill_ious(a: NDArray, b: NDArray, denominator: int, ious: NDArray) -> None:
    for i in range(len(a)):
        for j in range(len(b)):
            ious[i, j] = iou_of_rows(a, i, b, j, denominator)

"""The guard against what unrelated pictures share: a logo, caption, frame, date stamp or watermark.

It is told from a real match in two ways. What is printed on an object takes the object's pose, but covers
only a small region of it: `support_outside_logo`. What is laid over whole pictures may cover much of them,
but is only scaled and shifted from one to the other: `may_be_watermark`.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import transform_points
from whatwhere.simd import inline, kernel
from whatwhere.verification.symmetric_comparison import SymmetricComparison

#: A watermark is taken to cover less than this share of the overlap's detail.
MAX_WATERMARK_SHARE = 0.75

_MAX_UPRIGHT_ERROR = 0.006  # of the overlap's side
_LOGO = (0.45, 0.45)  # of the object's sides
_LARGE_LOGOS = (0.55, 0.55), (0.72, 0.42), (0.42, 0.72)
_INSETS = 1 + np.eye(5, 4, -1, np.int64)  # cells from the top, left, bottom and right: a border, then cases


def may_be_watermark(comparison: SymmetricComparison, max_share: float = MAX_WATERMARK_SHARE) -> bool:
    """Whether what agrees in two pictures is upright, and less than `max_share` of their overlap."""
    return comparison.agreement < max_share and is_upright(comparison)


def is_upright(comparison: SymmetricComparison) -> bool:
    """Whether the cells that agree are only scaled and shifted from one picture to the other."""
    if len(in_a := comparison.agreeing_points()) < 2:
        return True
    in_b = transform_points(comparison.overlap.matrix, in_a)
    in_a, in_b = in_a - in_a.mean(axis=0), in_b - in_b.mean(axis=0)
    errors = in_b - in_a * np.linalg.norm(in_b) / np.linalg.norm(in_a)
    return float(np.median(np.hypot(*errors.T))) < _MAX_UPRIGHT_ERROR * comparison.overlap.side_in_b


def support_outside_logo(support: NDArray[np.float32]) -> tuple[float, float]:
    """The support that is left without the best band, border or logo, and without a large logo or a case.

    A case, such as a disc's, is a border with a banner along one side.
    """
    rows, columns = support.shape
    logos = [(round(height * rows), round(width * columns)) for height, width in (_LOGO, *_LARGE_LOGOS)]
    boxes = np.array([(rows, columns), (2, columns), (rows, 2), *logos])
    sums, best, within = np.zeros((rows + 1, columns + 1)), np.zeros(len(boxes)), np.zeros(len(_INSETS))
    _sum_boxes(support, boxes, _INSETS, sums, best, within)
    (total, across, down, logo, *large_logos), (inner, *uncased) = best.tolist(), within.tolist()
    beyond_small = min(total - max(across, down, logo), inner)
    return max(beyond_small, 0), max(min(beyond_small, total - max(large_logos), *uncased), 0)


@inline
def _box_sum(sums: NDArray, top: int, left: int, bottom: int, right: int) -> float:
    return sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]


@kernel
def _sum_boxes(
    support: NDArray, boxes: NDArray, insets: NDArray, sums: NDArray, best: NDArray, within: NDArray
) -> None:
    """Find the `best` support that any box of each ``(height, width)`` holds, and that `within` each inset.

    `sums` is zeroed room for the integral image of `support`.
    """
    rows, columns = support.shape
    for row in range(rows):
        for column in range(columns):
            before = sums[row, column + 1] + sums[row + 1, column] - sums[row, column]
            sums[row + 1, column + 1] = before + support[row, column]
    for box in range(len(boxes)):
        height, width = boxes[box, 0], boxes[box, 1]
        for top in range(rows - height + 1):
            for left in range(columns - width + 1):
                best[box] = max(best[box], _box_sum(sums, top, left, top + height, left + width))
    for at in range(len(insets)):
        top, left, bottom, right = insets[at, 0], insets[at, 1], rows - insets[at, 2], columns - insets[at, 3]
        if top < bottom and left < right:
            within[at] = _box_sum(sums, top, left, bottom, right)

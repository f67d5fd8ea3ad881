"""Non-maximum suppression of turned rectangles.

The upright boxes around slanted bars overlap even where the bars do not. So a rectangle is compared with
a better one along the better one's axes, as if it were turned alike.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel


def suppress_turned(
    corners: NDArray[np.float64], scores: NDArray[np.float64], max_overlap: float
) -> list[int]:
    """As `boxes.suppress` over the smaller, for (N, 4, 2) `corners`. Duplicates never both stay."""
    if len(scores) == 1:
        return [0]
    centres, edges = (corners[:, 0] + corners[:, 2]) / 2, corners[:, 1::2] - corners[:, :1]
    sides = np.hypot(edges[..., 0], edges[..., 1])
    boxes = np.hstack([centres, sides, edges[:, 0] / sides[:, :1]])
    across, ranking = centres[:, 0].argsort(), (-scores).argsort(kind="stable")
    is_open, is_kept = np.ones(len(scores), bool), np.zeros(len(scores), bool)
    places = across.argsort()[ranking]
    _suppress(boxes[across], places, 1.5 * sides.max(), min(max_overlap, 0.999), is_open, is_kept)
    return ranking[is_kept[places]].tolist()


@kernel
def _suppress(
    boxes: NDArray, ranking: NDArray, reach: float, limit: float, is_open: NDArray, is_kept: NDArray
) -> None:
    """`boxes` are sorted by x. Each is its centre, its sides and the direction of its top edge."""
    for best in ranking:
        if not is_open[best]:
            continue
        is_open[best], is_kept[best] = False, True
        x, y, width, height = boxes[best, 0], boxes[best, 1], boxes[best, 2], boxes[best, 3]
        for step in (-1, 1):
            other = best + step
            while 0 <= other < len(boxes) and abs(boxes[other, 0] - x) < reach:
                right, down = boxes[other, 0] - x, boxes[other, 1] - y
                if is_open[other] and abs(down) < reach:
                    along = _shared_length(
                        right * boxes[best, 4] + down * boxes[best, 5], width, boxes[other, 2]
                    )
                    beside = _shared_length(
                        down * boxes[best, 4] - right * boxes[best, 5], height, boxes[other, 3]
                    )
                    smaller = min(width * height, boxes[other, 2] * boxes[other, 3])
                    is_open[other] = along * beside <= limit * smaller
                other += step


@inline
def _shared_length(offset: float, one: float, other: float) -> float:
    return max(min((one + other) / 2 - abs(offset), one, other), 0.0)

"""One box for each object: non-maximum suppression, after which nearby boxes vote on the survivor's place.

S. Gidaris and N. Komodakis, "Object detection via a multi-region and semantic segmentation-aware CNN
model", ICCV 2015.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.boxes import sizes_of
from whatwhere.geometry.nms import nms
from whatwhere.metrics.iou import Over, box_iou
from whatwhere.simd import kernel
from whatwhere.simd.vector import LANES, lane_sum, load, maximum, minimum, splat, where

VOTING_MARGIN_RANGE = 0.4  # A box votes if its margin is at most this far below the survivor's.
_MIN_VOTING_IOU = 0.55
_MIN_SUPPRESSOR_RATIO = 0.35  # of a box's size, for a box inside it to suppress it
_LIMITS: dict[Over, tuple[float, float]] = {"union": (0.3, 0.5), "smaller": (0.65, 0.9)}
_WEAK_MARGIN = -0.6  # Only the best boxes below this margin are considered and listed.
_MAX_WEAK_INPUTS = 4000
_MAX_WEAK_OUTPUTS = 100


def overlap_limits(boxes_by_image: Sequence[NDArray]) -> tuple[float, float]:
    """The suppression thresholds, over the union and over the smaller area, that spare 97% of true boxes."""
    union, smaller = (
        np.clip(
            np.quantile(np.concatenate([_max_overlaps(each, over) for each in boxes_by_image]), 0.97), *limits
        )
        for over, limits in _LIMITS.items()
    )
    return float(union), float(smaller)


def suppress_duplicates(boxes: NDArray, margins: NDArray, limits: tuple[float, float]) -> NDArray[np.intp]:
    """The indices, best first, of the boxes that survive `nms` at both of the `overlap_limits`.

    A tiny box does not suppress a large one around it, as a large object covers very many small windows.
    """
    kept = nms(boxes, margins, limits[0])
    if len(kept) < 2:
        return kept
    boxes, margins, stays = boxes[kept], margins[kept], np.zeros(len(kept), bool)
    stays[nms(boxes, margins, limits[1], "smaller")] = True
    sizes = sizes_of(boxes)
    for at in np.flatnonzero(~stays & (_MIN_SUPPRESSOR_RATIO * sizes > sizes.min(initial=np.inf)))[
        :_MAX_WEAK_OUTPUTS
    ]:
        better = boxes[:at][stays[:at] & (sizes[:at] >= _MIN_SUPPRESSOR_RATIO * sizes[at])]
        stays[at] = box_iou(better, boxes[at, None], "smaller").max(initial=0) <= limits[1]
    return kept[stays]


def box_voting(boxes: NDArray, margins: NDArray, limits: tuple[float, float]) -> tuple[NDArray, NDArray]:
    """Each surviving box as the weighted mean of its voters, and its margin, best first."""
    order = np.argsort(-margins, kind="stable")[: np.sum(margins > _WEAK_MARGIN) + _MAX_WEAK_INPUTS]
    boxes, margins = boxes[order], margins[order]
    kept = suppress_duplicates(boxes, margins, limits)
    kept = kept[: np.sum(margins[kept] > _WEAK_MARGIN) + _MAX_WEAK_OUTPUTS]
    table, voted = np.zeros((5, len(boxes) + LANES), np.float32), np.empty((len(kept), 4))
    table[:4, : len(boxes)], table[4, : len(boxes)] = boxes.T, margins
    _vote(table, kept, np.searchsorted(-margins, VOTING_MARGIN_RANGE - margins[kept]), voted)
    return voted, margins[kept]


def _max_overlaps(boxes: NDArray, over: Over) -> NDArray[np.float64]:
    """Each box's largest overlap with another."""
    table = box_iou(boxes[:200], boxes, over)
    np.fill_diagonal(table, 0)
    return table.max(axis=1, initial=0)


@kernel
def _vote(table: NDArray, starts: NDArray, stops: NDArray, voted: NDArray) -> None:
    """Fill the (K, 4) `voted` boxes. The rows of `table` are x0, y0, x1, y1 and the falling margin.

    Survivor k is column ``starts[k]``, and its voters lie between there and ``stops[k]``.
    """
    for number in range(len(starts)):
        first = starts[number]
        x0, y0, x1, y1 = table[0, first], table[1, first], table[2, first], table[3, first]
        area, min_margin = (x1 - x0) * (y1 - y0), table[4, first] - np.float32(VOTING_MARGIN_RANGE)
        total = left_sum = top_sum = right_sum = bottom_sum = splat(np.float32(0))
        for at in range(first, stops[number], LANES):
            left, top, right, bottom = (
                load(table[0], at),
                load(table[1], at),
                load(table[2], at),
                load(table[3], at),
            )
            shared = maximum(minimum(right, x1) - maximum(left, x0), 0)
            shared *= maximum(minimum(bottom, y1) - maximum(top, y0), 0)
            is_near = shared > ((right - left) * (bottom - top) + area - shared) * _MIN_VOTING_IOU
            weight = where(is_near, maximum(load(table[4], at) - min_margin, 0), 0.0)
            total, left_sum, top_sum = (
                total + weight,
                left_sum + (left - x0) * weight,
                top_sum + (top - y0) * weight,
            )
            right_sum, bottom_sum = right_sum + (right - x1) * weight, bottom_sum + (bottom - y1) * weight
        votes = max(lane_sum(total), 1e-9)
        voted[number, 0], voted[number, 1] = x0 + lane_sum(left_sum) / votes, y0 + lane_sum(top_sum) / votes
        voted[number, 2], voted[number, 3] = (
            x1 + lane_sum(right_sum) / votes,
            y1 + lane_sum(bottom_sum) / votes,
        )

"""One box an object: greedy suppression, in which the losers then vote on where the winner lies.

S. Gidaris and N. Komodakis, "Object detection via a multi-region and semantic segmentation-aware CNN
model", ICCV 2015, describe the voting.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.boxes import sizes_of
from whatwhere.geometry.boxes import Over, overlaps, suppress
from whatwhere.simd import kernel
from whatwhere.simd.vector import LANES, lane_sum, load, maximum, minimum, splat, where

#: Boxes vote if their margin is at most this far below the winner's.
VOTING_REACH = 0.4
_VOTING_OVERLAP = 0.55
_SPECK = 0.35  # of another box's size
_LIMITS: dict[Over, tuple[float, float]] = {"union": (0.3, 0.5), "smaller": (0.65, 0.9)}
#: Below this margin, only so many boxes are considered, and only so many are listed.
_DOUBTFUL, _MOST_CONSIDERED, _MOST_LISTED = -0.6, 4000, 100


def overlap_limits(boxes_by_scene: Sequence[NDArray]) -> tuple[float, float]:
    """How much two objects may overlap, over their union and over the smaller: as much as true ones do."""
    union, smaller = (
        np.clip(
            np.quantile(np.concatenate([_crowding(each, over) for each in boxes_by_scene]), 0.97), *limits
        )
        for over, limits in _LIMITS.items()
    )
    return float(union), float(smaller)


def winners(boxes: NDArray, margins: NDArray, limits: tuple[float, float]) -> NDArray[np.intp]:
    """The indices of the boxes that survive suppression, best first.

    A box does not lose to a speck inside it, as a large object covers very many small windows.
    """
    kept = suppress(boxes, margins, limits[0])
    if len(kept) < 2:
        return kept
    boxes, margins, stays = boxes[kept], margins[kept], np.zeros(len(kept), bool)
    stays[suppress(boxes, margins, limits[1], "smaller")] = True
    sizes = sizes_of(boxes)
    for at in np.flatnonzero(~stays & (_SPECK * sizes > sizes.min(initial=np.inf)))[:_MOST_LISTED]:
        rivals = boxes[:at][stays[:at] & (sizes[:at] >= _SPECK * sizes[at])]
        stays[at] = overlaps(rivals, boxes[at, None], "smaller").max(initial=0) <= limits[1]
    return kept[stays]


def merged(boxes: NDArray, margins: NDArray, limits: tuple[float, float]) -> tuple[NDArray, NDArray]:
    """The winners' voted boxes and their margins, best first."""
    order = np.argsort(-margins, kind="stable")[: np.sum(margins > _DOUBTFUL) + _MOST_CONSIDERED]
    boxes, margins = boxes[order], margins[order]
    kept = winners(boxes, margins, limits)
    kept = kept[: np.sum(margins[kept] > _DOUBTFUL) + _MOST_LISTED]
    table, voted = np.zeros((5, len(boxes) + LANES), np.float32), np.empty((len(kept), 4))
    table[:4, : len(boxes)], table[4, : len(boxes)] = boxes.T, margins
    _vote(table, kept, np.searchsorted(-margins, VOTING_REACH - margins[kept]), voted)
    return voted, margins[kept]


def _crowding(boxes: NDArray, over: Over) -> NDArray[np.float64]:
    """Each box's largest overlap with another."""
    table = overlaps(boxes[:200], boxes, over)
    np.fill_diagonal(table, 0)
    return table.max(axis=1, initial=0)


@kernel
def _vote(table: NDArray, starts: NDArray, stops: NDArray, voted: NDArray) -> None:
    """The voters of a winner follow it in the table, which is sorted by margin."""
    for number in range(len(starts)):
        first = starts[number]
        x0, y0, x1, y1 = table[0, first], table[1, first], table[2, first], table[3, first]
        area, least = (x1 - x0) * (y1 - y0), table[4, first] - np.float32(VOTING_REACH)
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
            is_near = shared > ((right - left) * (bottom - top) + area - shared) * _VOTING_OVERLAP
            weight = where(is_near, maximum(load(table[4], at) - least, 0), 0.0)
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

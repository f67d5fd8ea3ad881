"""Greedy non-maximum suppression (NMS) of upright boxes ``(x0, y0, x1, y1)``, and of rotated rectangles.

Upright boxes are packed into blocks of neighbours, as in the leaves of an R-tree. A box that is kept is
compared only with the blocks whose bounds it meets.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.boxes import sides_of
from whatwhere.metrics.iou import OVER_SMALLER, Over, as_boxes, denominator_of
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, lane_bits, load, lowest_bit, maximum, minimum, store, where
from whatwhere.validation import check_fraction

_BLOCK = 64
_DOUBLE_LANES = LANES // 2
_X0, _Y0, _X1, _Y1, _AREA = range(5)
_EMPTY_BOX = np.array([np.inf, np.inf, -np.inf, -np.inf, 0])[:, None]  # a box that meets no other


def nms(
    boxes: ArrayLike, scores: ArrayLike, max_overlap: float = 0.3, over: Over = "union"
) -> NDArray[np.intp]:
    """The indices, best first, of the boxes whose `box_iou` with no better kept box exceeds `max_overlap`.

    Of equal scores, the earlier counts as better.
    """
    boxes, scores = as_boxes(boxes), np.asarray(scores, np.float64)
    over_smaller = denominator_of(over) == OVER_SMALLER
    if scores.shape != (len(boxes),) or np.isnan(scores).any():
        raise ArgumentError(f"scores must be {len(boxes)} numbers, one a box, got shape {scores.shape}")
    check_fraction("max_overlap", max_overlap)
    ranking = np.argsort(-scores, kind="stable")
    if len(boxes) < 2:
        return ranking

    packing = _packing_order(boxes)
    blocks = -(-len(boxes) // (_BLOCK * _DOUBLE_LANES)) * _DOUBLE_LANES
    table = np.empty((5, blocks * _BLOCK))
    table[:, len(boxes) :] = _EMPTY_BOX
    table[:4, : len(boxes)] = boxes.take(packing, axis=0).T
    table[_AREA, : len(boxes)] = np.multiply(*sides_of(boxes).clip(0).T)[packing]
    by_block = table.reshape(5, blocks, _BLOCK)
    bounds = np.concatenate([by_block[:2].min(axis=2), by_block[2:4].max(axis=2)])
    places = np.empty(len(boxes), np.int64)
    places[packing] = np.arange(len(boxes))
    kept = np.zeros(len(boxes), bool)
    _nms(table, bounds, places[ranking], max_overlap, over_smaller, kept)
    return ranking[kept]


def nms_rotated(corners: NDArray[np.float64], scores: NDArray[np.float64], max_overlap: float) -> list[int]:
    """As `nms` over the smaller area, for rectangles with (N, 4, 2) `corners`. Duplicates never both stay.

    The upright boxes around slanted bars overlap even where the bars do not. So a rectangle is compared with
    a better one along the better one's axes, as if both had the same angle.
    """
    if len(scores) == 1:
        return [0]
    centres, edges = (corners[:, 0] + corners[:, 2]) / 2, corners[:, 1::2] - corners[:, :1]
    sides = np.hypot(edges[..., 0], edges[..., 1])
    boxes = np.hstack([centres, sides, edges[:, 0] / sides[:, :1]])
    across, ranking = centres[:, 0].argsort(), (-scores).argsort(kind="stable")
    is_open, is_kept = np.ones(len(scores), bool), np.zeros(len(scores), bool)
    places = across.argsort()[ranking]
    _nms_rotated(boxes[across], places, 1.5 * sides.max(), min(max_overlap, 0.999), is_open, is_kept)
    return ranking[is_kept[places]].tolist()


def _packing_order(boxes: NDArray[np.float64]) -> NDArray[np.intp]:
    """An order that runs down each of several upright strips of equally many boxes."""
    strip = _BLOCK * math.ceil(math.sqrt(len(boxes) / _BLOCK))
    across, down = np.argsort(boxes[:, 0] + boxes[:, 2]), boxes[:, 1] + boxes[:, 3]
    return np.concatenate(
        [each[down[each].argsort()] for each in np.split(across, range(strip, len(boxes), strip))]
    )


@inline
def _shared_area(table: NDArray, at: int, box: tuple) -> Vector:
    pitch = table.shape[1]
    width = minimum(load(table, _X1 * pitch + at), box[_X1]) - maximum(load(table, at), box[_X0])
    height = minimum(load(table, _Y1 * pitch + at), box[_Y1]) - maximum(load(table, pitch + at), box[_Y0])
    return maximum(width, 0) * maximum(height, 0)


@kernel
def _nms(
    table: NDArray, bounds: NDArray, ranking: NDArray, max_overlap: float, over_smaller: bool, kept: NDArray
) -> None:
    """Set `kept` by rank. The rows of `table` are x0, y0, x1, y1 and the area, and `bounds` has each block's.

    `ranking` lists the columns of `table`, best first.
    """
    remaining = table[_AREA]  # A suppressed box's area becomes -1.
    for rank in range(len(ranking)):
        place = ranking[rank]
        area = remaining[place]
        if area < 0:
            continue
        kept[rank] = True
        box = table[_X0, place], table[_Y0, place], table[_X1, place], table[_Y1, place]
        for first in range(0, bounds.shape[1], _DOUBLE_LANES):
            met = lane_bits(_shared_area(bounds, first, box) > 0)
            while met:
                start = (first + lowest_bit(met)) * _BLOCK
                met &= met - 1
                for at in range(start, start + _BLOCK, _DOUBLE_LANES):
                    shared, others = _shared_area(table, at, box), load(remaining, at)
                    whole = minimum(others, area) if over_smaller else others + area - shared
                    store(remaining, at, where(shared > whole * max_overlap, -1.0, others))


@kernel
def _nms_rotated(
    boxes: NDArray, ranking: NDArray, reach: float, limit: float, is_open: NDArray, is_kept: NDArray
) -> None:
    """Set `is_kept`. `boxes` are sorted by x, and each is its centre, sides and top edge's direction."""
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

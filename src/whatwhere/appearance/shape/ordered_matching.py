"""Matching the points of two outlines in their order, by dynamic programming (Ling and Jacobs 2007).

Each vector lane holds another shape, so one outline is matched against several at once. Two histograms
cost their squared Hellinger distance, which lies within a factor of two of the paper's chi-squared, and is a
dot product of bytes. A path keeps within a band around the diagonal, from each of several starting points.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.shape.context import SECTORS, mirrored
from whatwhere.appearance.shape.inner_distance import RINGS
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, dot_add, dot_total, load, minimum, splat, store

#: How many shapes, each with its mirror image, fill the lanes.
BATCH = LANES // 2

_WORDS = RINGS * SECTORS // 4  # A point's bytes make this many 32-bit words. Half their squared sum follows.
_MAX_COST = 127**2  # the cost of two histograms that share nothing
_GAP_COST = round(0.3 * _MAX_COST)  # for skipping a point on either outline
_STARTS = 8
_BAND = 0.16  # of the outline
_INFINITY = 1 << 29


def packed(histograms: NDArray[np.float32]) -> NDArray[np.int32]:
    """A shape's histograms, as `OrderedMatcher` takes them."""
    roots = np.rint(127 * np.sqrt(histograms)).astype(np.uint8)
    return np.column_stack(
        [roots.view(np.int32), np.square(roots, dtype=np.int32).sum(axis=1, dtype=np.int32) // 2]
    )


class OrderedMatcher:
    """Matches any `packed` shape against up to `BATCH` others and their mirror images. For one thread."""

    def __init__(self, histograms: Sequence[NDArray[np.float32]]) -> None:
        self._count, points = len(histograms), len(histograms[0])
        self._others = np.zeros((points, _WORDS + 1, LANES), np.int32)
        for lane, each in enumerate(histograms):
            self._others[..., 2 * lane], self._others[..., 2 * lane + 1] = (
                packed(each),
                packed(mirrored(each)),
            )
        self._band = max(1, round(_BAND * points))
        self._starts = np.arange(_STARTS) * points // _STARTS
        self._costs = np.empty((points, points, LANES), np.int32)
        self._table = np.full((points + 1, 2 * self._band + 2, LANES), _INFINITY, np.int32)

    def distances(self, shape: NDArray[np.int32]) -> NDArray[np.float64]:
        """The mean cost of a point, for each of the others."""
        least = self._totals(shape, self._starts).min(axis=0).reshape(BATCH, 2).min(axis=1)
        return np.maximum(least[: self._count], 0) / (_MAX_COST * len(shape))

    def pairs(self, shape: NDArray[np.int32]) -> tuple[NDArray[np.intp], bool]:
        """The (M, 2) matched points of `shape` and of the first other, and whether that is mirrored."""
        best, lane = divmod(int(self._totals(shape, self._starts)[:, :2].argmin()), 2)
        self._totals(shape, self._starts[best : best + 1])
        table, points, pairs = self._table[..., lane], len(shape), []
        row, slot = points, self._band
        while row > 0 and row + slot > self._band:
            other = (self._starts[best] + row + slot - self._band - 1) % points
            if table[row, slot] == table[row - 1, slot] + self._costs[row - 1, other, lane]:
                row -= 1
                pairs.append((row, points - 1 - other if lane else other))
            elif table[row, slot] == table[row - 1, slot + 1] + _GAP_COST:
                row, slot = row - 1, slot + 1
            else:
                slot -= 1
        return np.array(pairs[::-1], np.intp).reshape(-1, 2), bool(lane)

    def _totals(self, shape: NDArray[np.int32], starts: NDArray) -> NDArray[np.int32]:
        totals = np.empty((len(starts), LANES), np.int32)
        _match(shape, self._others, starts, self._costs, self._table, totals)
        return totals


@inline
def _store_costs(
    costs: NDArray, shape: NDArray, row: int, column: int, halves: Vector, products: Vector
) -> None:
    store(costs, (row * len(costs) + column) * LANES, halves + shape[row, _WORDS] - dot_total(products))


@inline
def _fill_costs(shape: NDArray, others: NDArray, costs: NDArray) -> None:
    """Four rows at a time, so that each vector of the others is loaded a quarter as often."""
    points = len(shape)
    for step in range(0, points, 4):
        row = min(step, points - 4)
        rows = shape[row:]
        for column in range(points):
            first = column * (_WORDS + 1) * LANES
            a = b = c = d = splat(np.int32(0))
            for word in range(_WORDS):
                other = load(others, first + word * LANES)
                a, b = dot_add(a, other, splat(rows[0, word])), dot_add(b, other, splat(rows[1, word]))
                c, d = dot_add(c, other, splat(rows[2, word])), dot_add(d, other, splat(rows[3, word]))
            halves = load(others, first + _WORDS * LANES)
            _store_costs(costs, shape, row, column, halves, a)
            _store_costs(costs, shape, row + 1, column, halves, b)
            _store_costs(costs, shape, row + 2, column, halves, c)
            _store_costs(costs, shape, row + 3, column, halves, d)


@kernel
def _match(
    shape: NDArray, others: NDArray, starts: NDArray, costs: NDArray, table: NDArray, totals: NDArray
) -> None:
    """``table[i, band + j - i]`` is the least cost of i points against j of the other, from one start."""
    points, slots = len(shape), table.shape[1] - 1
    band, pitch = slots // 2, table.shape[1] * LANES
    _fill_costs(shape, others, costs)
    for slot in range(band, slots):
        store(table, slot * LANES, splat(np.int32((slot - band) * _GAP_COST)))
    for attempt in range(len(starts)):
        for row in range(points):
            column, least = (starts[attempt] + row - band + points) % points, splat(np.int32(_INFINITY))
            for slot in range(slots):
                above = row * pitch + slot * LANES
                matched = load(table, above) + load(costs, (row * points + column) * LANES)
                least = minimum(minimum(matched, load(table, above + LANES) + _GAP_COST), least + _GAP_COST)
                store(table, above + pitch, least)
                column = column + 1 if column + 1 < points else 0
        store(totals, attempt * LANES, load(table, points * pitch + band * LANES))

"""Edge linking: joining edge points into chains.

Each point has two ends, along its tangent. Two ends join if each is the other's best continuation, by
distance, collinearity and gradient magnitude. Adjacent points join first. The remaining ends then bridge
small gaps, such as those at junctions and sharp tips.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.edges import BORDER, NORMAL_X, NORMAL_Y, SLOPE, Edgels, X, Y
from whatwhere.simd import inline, kernel

_RADII = 1, 1, BORDER  # pixels, one for each pass
_GRADIENT_COST = 3.0  # pixels per unit of relative difference in gradient magnitude
_REVERSAL_COST = 2.0  # pixels, for linking the end that faces away


class Chains(NamedTuple):
    """Concatenated chains. A closed one is listed twice, so that any part of it is a slice."""

    members: NDArray[np.int32]  # rows of the table of edge points
    starts: NDArray[np.int32]
    stops: NDArray[np.int32]
    laps: NDArray[np.int32]  # 2 if it is closed, and otherwise 1


def chains_of(edgels: Edgels, min_points: int) -> Chains:
    """The curves of at least `min_points` points."""
    count = len(edgels.table)
    links = np.full(2 * count, -1, np.int32)
    for radius in _RADII:
        best_ends, costs = np.full(2 * count, -1, np.int32), np.full(2 * count, np.inf, np.float32)
        _join(edgels.table, edgels.numbers, radius, best_ends, costs, links)
    members, bounds = np.empty(2 * count, np.int32), np.empty((3, count), np.int32)
    found = _trace(links, min_points, np.zeros(count, np.uint8), members, bounds)
    starts, stops, laps = bounds[:, :found]
    return Chains(members[: stops.max(initial=0)], starts, stops, laps)


@inline
def _free_end(table: NDArray, links: NDArray, point: int, dx: float, dy: float) -> tuple[int, float]:
    """The free end of a point that should face ``(dx, dy)``, and the cost of using it."""
    normal_x, normal_y = table[point, NORMAL_X], table[point, NORMAL_Y]
    end, aside = 2 * point + int(dx * normal_y > dy * normal_x), abs(dx * normal_x + dy * normal_y)
    return (end, aside) if links[end] < 0 else (end ^ 1, aside + _REVERSAL_COST)


@kernel
def _join(
    table: NDArray, numbers: NDArray, radius: int, best_ends: NDArray, costs: NDArray, links: NDArray
) -> None:
    """Link the free ends within `radius` pixels that are each other's best continuation.

    `table` lists the edge points, and `numbers` maps pixels to its rows. Point ``i`` has ends ``2 * i`` and
    ``2 * i + 1``. For each end, `links` holds the end that it is joined to, or -1. `best_ends` and `costs`
    are scratch.
    """
    for one in range(len(table)):
        if links[2 * one] >= 0 and links[2 * one + 1] >= 0:
            continue
        column, row = int(table[one, X] + 0.5), int(table[one, Y] + 0.5)
        for y in range(row, min(row + radius + 1, numbers.shape[0])):
            for x in range(max(column - radius, 0), min(column + radius + 1, numbers.shape[1])):
                other = int(numbers[np.uint64(y), np.uint64(x)])
                if other <= one or (links[2 * other] >= 0 and links[2 * other + 1] >= 0):
                    continue
                if links[2 * one] >> 1 == other or links[2 * one + 1] >> 1 == other:
                    continue
                dx, dy = table[other, X] - table[one, X], table[other, Y] - table[one, Y]
                here, cost_here = _free_end(table, links, one, dx, dy)
                there, cost_there = _free_end(table, links, other, -dx, -dy)
                a, b = table[one, SLOPE], table[other, SLOPE]
                cost = (
                    math.sqrt(dx * dx + dy * dy)
                    + cost_here
                    + cost_there
                    + _GRADIENT_COST * abs(a - b) / (a + b)
                )
                if cost < 2 * radius + 2:
                    if cost < costs[here]:
                        costs[here], best_ends[here] = cost, there
                    if cost < costs[there]:
                        costs[there], best_ends[there] = cost, here
    for end in range(len(links)):
        if best_ends[end] >= 0 and best_ends[best_ends[end]] == end:
            links[end] = best_ends[end]


@kernel
def _trace(links: NDArray, min_points: int, is_taken: NDArray, members: NDArray, bounds: NDArray) -> int:
    """Follow `links` into `members`, and write each chain's start, stop and laps in a column of `bounds`."""
    found = start = 0
    for laps in range(1, 3):  # Once the open curves are taken, only closed ones are left.
        for first in range(len(links)):
            if is_taken[first >> 1] or (laps == 1 and links[first] >= 0):
                continue
            end, count = first, 0
            while end >= 0 and not is_taken[end >> 1]:
                is_taken[end >> 1], members[start + count] = 1, end >> 1
                end, count = int(links[end ^ 1]), count + 1
            if count >= min_points:
                for at in range(start + count, start + laps * count):
                    members[at] = members[at - count]
                bounds[0, found], bounds[1, found], bounds[2, found] = start, start + laps * count, laps
                found, start = found + 1, start + laps * count
    return found

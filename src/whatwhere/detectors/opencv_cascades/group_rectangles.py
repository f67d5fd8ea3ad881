"""OpenCV's ``groupRectangles``, which turns the windows that pass into objects, with its rounding.

Two windows are neighbours if no edge differs by more than a fifth of their smaller size. Each connected
group becomes its mean box, unless that lies within the box of a stronger group.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import kernel
from whatwhere.simd.vector import LANES, lane_bits, load, lowest_bit, maximum, minimum

_PARTS = 5  # An edge may be off by a box's size over this.
_TAKEN = -(2**20)  # This width marks a box that has a group, and is near no other.


def group(boxes: NDArray[np.int64], min_count: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The boxes and sizes of the groups of at least `min_count`. Boxes are ``x, y, width, height``."""
    if not len(boxes):
        return boxes, np.empty(0, np.int64)
    boxes = boxes[boxes[:, 1].argsort(kind="stable")]
    tops, reach = boxes[:, 1], boxes[:, 2:].sum(axis=1) // (2 * _PARTS)
    table = np.full((4, len(boxes) + LANES), _TAKEN, np.int32)
    table[:, : len(boxes)] = boxes.T
    near = tops.searchsorted(tops - reach), tops.searchsorted(tops + reach, "right")
    members, ends = np.empty((2, len(boxes)), np.int64)
    ends = ends[: _connect(boxes, table, *near, members, ends)]

    counts = np.diff(ends, prepend=0)
    totals = np.add.reduceat(boxes[members], ends - counts).astype(np.float32)
    means = np.rint(totals * (1 / counts.astype(np.float32))[:, None]).astype(np.int64)
    means, counts = means[counts >= min_count], counts[counts >= min_count]
    kept = ~_is_nested(means, counts)
    return means[kept], counts[kept]


def _is_nested(boxes: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """A group of one or two yields to any that surrounds it, and others only to a larger group."""
    low, high, slack = boxes[:, :2], boxes[:, :2] + boxes[:, 2:], np.rint(boxes[:, 2:] / _PARTS)
    downward = low[:, 1].argsort()
    spans = low[downward, 1].searchsorted([low[:, 1] - slack[:, 1], high[:, 1] + slack[:, 1]])
    is_nested = np.zeros(len(boxes), bool)
    for outer, (start, stop) in enumerate(spans.T.tolist()):
        inner = downward[start:stop]
        within = (low[inner] >= low[outer] - slack[outer]) & (high[inner] <= high[outer] + slack[outer])
        weaker = (counts[inner] < max(counts[outer], 3)) & (inner != outer)
        is_nested[inner] |= within.all(axis=1) & weaker
    return is_nested


@kernel
def _connect(
    boxes: NDArray, table: NDArray, starts: NDArray, stops: NDArray, members: NDArray, ends: NDArray
) -> int:
    """Find the connected components, breadth first, and return their number.

    `table` is the transpose of `boxes`, and box i's neighbours lie between ``starts[i]`` and ``stops[i]``.
    `members` receives the indices group by group, and `ends` where each group ends.
    """
    lefts, tops, widths, heights = table[0], table[1], table[2], table[3]
    groups, listed, visited = 0, 0, 0
    for seed in range(len(boxes)):
        if widths[seed] == _TAKEN:
            continue
        members[listed], widths[seed] = seed, _TAKEN
        listed += 1
        while visited < listed:
            member = members[visited]
            x, y, width, height = boxes[member, 0], boxes[member, 1], boxes[member, 2], boxes[member, 3]
            for at in range(starts[member], stops[member], LANES):
                dx, dy = load(lefts, at) - x, load(tops, at) - y
                its_width, its_height = load(widths, at), load(heights, at)
                far_edges = maximum(abs(dx + its_width - width), abs(dy + its_height - height))
                apart = maximum(maximum(abs(dx), abs(dy)), far_edges)
                near = lane_bits(
                    apart * (2 * _PARTS) <= minimum(its_width, width) + minimum(its_height, height)
                )
                while near:
                    other = at + lowest_bit(near)
                    members[listed], widths[other] = other, _TAKEN
                    listed, near = listed + 1, near & (near - 1)
            visited += 1
        ends[groups] = listed
        groups += 1
    return groups

"""The connected regions of a mask, from its runs of set pixels (He, Chao and Suzuki 2008).

Pixels that touch at a corner are connected. Runs that touch are merged in a union-find forest.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import BYTE_LANES, lane_bits, load, lowest_bit

_LEFT, _TOP, _RIGHT, _BOTTOM, _AREA, _PARENT, _START, _STOP = range(8)


def regions_of(mask: NDArray[np.bool_], min_area: int = 1) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each region's ``left, top, right, bottom`` as slice bounds, and its area, in reading order.

    Regions of fewer than `min_area` pixels are erased from the C-contiguous `mask` instead.
    """
    height, width = mask.shape
    framed = np.zeros((height, width + 1 + BYTE_LANES), np.uint8)
    framed[:, 1 : width + 1] = mask.view(np.uint8)
    flat = framed.reshape(-1)
    runs = np.empty((np.count_nonzero(flat[1:] > flat[:-1]), 8), np.int64)
    _connect(framed, min_area, runs, mask.view(np.uint8))
    regions = runs[runs[:, _AREA] >= min_area]
    return regions[:, :4], regions[:, _AREA]


@inline
def _root(runs: NDArray, run: int) -> int:
    while runs[run, _PARENT] != run:
        runs[run, _PARENT] = runs[runs[run, _PARENT], _PARENT]
        run = runs[run, _PARENT]
    return run


@inline
def _merge(runs: NDArray, one: int, other: int) -> None:
    """The earlier root takes over the other's bounds and area."""
    root, joined = runs[min(one, other)], runs[max(one, other)]
    if one != other:
        root[_LEFT], root[_RIGHT] = min(root[_LEFT], joined[_LEFT]), max(root[_RIGHT], joined[_RIGHT])
        root[_BOTTOM], root[_AREA] = max(root[_BOTTOM], joined[_BOTTOM]), root[_AREA] + joined[_AREA]
        joined[_PARENT], joined[_AREA] = root[_PARENT], 0


@kernel
def _connect(framed: NDArray, min_area: int, runs: NDArray, mask: NDArray) -> None:
    count, above, start = 0, 0, 0
    for y in range(len(mask)):
        row, first_in_row = framed[y], count
        for first in range(0, mask.shape[1] + 1, BYTE_LANES):
            edges = lane_bits(load(row, first) != load(row, first + 1))
            while edges:
                x = first + lowest_bit(edges)
                edges &= edges - 1
                if row[x + 1]:
                    start = x
                    continue
                run = runs[count]
                run[_LEFT], run[_TOP], run[_RIGHT], run[_BOTTOM], run[_AREA] = start, y, x, y + 1, x - start
                run[_PARENT], run[_START], run[_STOP] = count, start, x
                while above < first_in_row and runs[above, _STOP] < start:
                    above += 1
                for touched in range(above, first_in_row):
                    if runs[touched, _START] > x:
                        break
                    _merge(runs, _root(runs, touched), _root(runs, count))
                count += 1
        above = first_in_row
    for each in range(count):
        if runs[_root(runs, each), _AREA] < min_area:
            for x in range(runs[each, _START], runs[each, _STOP]):
                mask[runs[each, _TOP], x] = 0

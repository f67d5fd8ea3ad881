"""Memory as vectors want it: starting on a cache line, and never written beyond its end."""

from ctypes import addressof, c_char

import numpy as np
from numpy.typing import DTypeLike, NDArray

from whatwhere.simd import inline
from whatwhere.simd.vector import BYTE_LANES, Vector, scratch, store

CACHE_LINE = 64  # bytes


def aligned(count: int, dtype: DTypeLike) -> NDArray:
    """An uninitialised flat array that starts on a cache line, so that no whole vector straddles two."""
    memory = np.empty(count + CACHE_LINE, dtype)
    start = -addressof(c_char.from_buffer(memory.data)) % CACHE_LINE // memory.itemsize
    return memory[start : start + count]


@inline
def store_in_row(row: NDArray, at: int, values: Vector, lanes: int) -> None:
    """As `store` for a vector of so many `lanes`, that starts in `row`, without those beyond its end."""
    if at + lanes <= len(row):
        store(row, at, values)
    else:
        tail = scratch(BYTE_LANES, row.dtype)
        store(tail, 0, values)
        for lane in range((len(row) - at) & (BYTE_LANES - 1)):  # A known bound keeps the code short.
            row[np.uint64(at + lane)] = tail[lane]

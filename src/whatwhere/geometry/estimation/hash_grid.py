"""A hash table of grid cells, so that a sparse grid costs only the cells in use."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline

EMPTY = -1
_KEY, VALUE = range(2)
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash


@inline
def slots_for(count: int) -> int:
    """A table size for `count` keys: a power of two that leaves at least three quarters of it empty."""
    slots = 2
    while slots < 4 * count:
        slots *= 2
    return slots


@inline
def empty_cells(cells: NDArray, slots: int) -> None:
    """Make the first `slots` rows of the (N, 2) `cells` an empty table."""
    for slot in range(slots):
        cells[slot, _KEY] = cells[slot, VALUE] = EMPTY


@inline
def find_cell(cells: NDArray, slots: int, key: int) -> np.uint64:
    """The row of the non-negative `key`. If that is new, its value is EMPTY."""
    last = np.uint64(slots - 1)
    slot = np.uint64(key) * _GOLDEN_RATIO >> np.uint64(36) & last
    while (cells[slot, _KEY] != key) & (cells[slot, _KEY] != EMPTY):  # one branch, and that predictable
        slot = (slot + np.uint64(1)) & last
    cells[slot, _KEY] = key
    return slot

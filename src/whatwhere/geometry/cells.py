"""A hash table of grid cells, so that a sparse grid costs only the cells in use."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline

EMPTY = -1
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # Knuth's multiplicative hash


@inline
def slots_for(count: int) -> int:
    """A table size for `count` keys: a power of two that leaves at least half of it empty."""
    slots = 2
    while slots < 2 * count:
        slots *= 2
    return slots


@inline
def slot_of(keys: NDArray, slots: int, key: int) -> tuple[int, bool]:
    """Where the non-negative `key` lies among the first `slots` of `keys`, and whether it is new there."""
    slot = int(np.int64(np.uint64(key) * _GOLDEN_RATIO >> np.uint64(36))) & (slots - 1)
    while keys[slot] != key and keys[slot] != EMPTY:
        slot = (slot + 1) & (slots - 1)
    is_new = keys[slot] == EMPTY
    keys[slot] = key
    return slot, is_new

"""Gradients snapped to the nearest of 18 directions, 20 degrees apart, as Felzenszwalb's HOG has them.

No angle is needed for that. Within a quadrant, four comparisons with tangents count the borders passed.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline
from whatwhere.simd.vector import (
    SHORT_LANES,
    Vector,
    convert,
    load,
    pair_dot,
    reinterpret,
    splat,
    sqrt,
    store,
    times_fraction,
    where,
)

DIRECTIONS = 18
_TAN_10, _TAN_20, _TAN_30, _TAN_40 = (round(2**15 * math.tan(math.radians(10 * n))) for n in range(1, 5))


@inline
def snap_to_directions(gradient: NDArray, width: int) -> None:
    """Turn rows of dx and dy into the lengths, and in the third row the directions. 18 stands for 0."""
    for x in range(0, width, SHORT_LANES):
        dx, dy = load(gradient[0], x), load(gradient[1], x)
        across, down = abs(dx), abs(dy)
        passed = (
            convert(down > _times(across, _TAN_10), np.int16)
            + convert(down > _times(across, _TAN_30), np.int16)
            + convert(across < _times(down, _TAN_40), np.int16)
            + convert(across < _times(down, _TAN_20), np.int16)
        )
        # Straight up and straight down lie on borders, and go to opposite directions.
        passed = where(dx + (dy >> 15) < 0, DIRECTIONS // 2 - passed, passed)
        store(gradient[2], x, where(dy < 0, DIRECTIONS - passed, passed))

        first, second = reinterpret(across, np.int32), reinterpret(down, np.int32)
        even, odd = _length(first & 0xFFFF | second << 16), _length(first >> 16 | second & -0x10000)
        store(gradient[0], x, reinterpret(even | odd << 16, np.int16))


@inline
def _times(values: Vector, fraction: int) -> Vector:
    return times_fraction(values, splat(np.int16(fraction)))


@inline
def _length(pairs: Vector) -> Vector:
    """Of the two 16-bit components in each 32-bit lane."""
    components = reinterpret(pairs, np.int16)
    return convert(sqrt(convert(pair_dot(components, components), np.float32)), np.int32)

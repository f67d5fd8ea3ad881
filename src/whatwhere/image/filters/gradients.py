"""Image gradients for kernels, a row at a time, in 16-bit lanes.

`differences` serves HOG, dense SIFT and channel features. It is the central difference, with the border
replicated; in a colour picture, that of the channel where it is longest (Dalal and Triggs, CVPR 2005).
`smoothed_gradient` is the Sobel or Scharr operator, for features that use the gradients of single pixels.

Angles run from the x axis towards the y axis. With r the shorter component over the longer, polynomials give
the length as ``longer * sqrt(1 + r**2)`` to 0.04%, and the angle from ``atan(r)`` to 0.02 degrees.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.gaussian import GREY_STEP
from whatwhere.simd import inline
from whatwhere.simd.vector import (
    SHORT_LANES,
    Vector,
    convert,
    load,
    maximum,
    minimum,
    pair_dot,
    reinterpret,
    splat,
    sqrt,
    store,
    times_fraction,
    where,
)

#: Angles have 16 bits, and so wrap around by themselves.
TURN = 2**16
#: Lengths count `GREY_STEP` for a slope of one grey level a pixel. None exceeds this.
MAX_MAGNITUDE = 21_650
#: The rows of working memory that `take_row` fills: the latest four of each channel.
RING_ROWS = 12

#: The weights of the middle difference and of the two beside it. Scharr's give more accurate angles.
SOBEL, SCHARR = (2, 1), (40, 12)
#: The Scharr response to a slope of one grey level a pixel.
SCHARR_STEP = 128

DIRECTIONS = 18
_TAN_10, _TAN_20, _TAN_30, _TAN_40 = (round(2**15 * math.tan(math.radians(10 * n))) for n in range(1, 5))


def row_pitch(width: int) -> int:
    """The length of a working row: whole vectors, with room for a pixel on either side."""
    return (width // SHORT_LANES + 2) * SHORT_LANES


@inline
def take_row(pixels: NDArray, y: int, ring: NDArray) -> None:
    """Copy the row nearest `y` of (H, W, 1 or 3) pixels into the ring, a channel apart from the next."""
    height, width, channels = pixels.shape
    row = pixels[min(max(y, 0), height - 1)].flat
    red, green, blue = ring[y & 3][1:], ring[4 + (y & 3)][1:], ring[8 + (y & 3)][1:]
    if channels == 1:
        for x in range(width):  # LLVM vectorises both loops.
            red[x] = row[x]
    else:
        for x in range(width):
            at = np.uint64(3 * x)
            red[x], green[x], blue[x] = row[at], row[at + np.uint64(1)], row[at + np.uint64(2)]
    for channel in range(channels):
        taken = ring[4 * channel + (y & 3)]
        taken[0], taken[width + 1] = taken[1], taken[width]


@inline
def split_by_orientation(
    gradient: NDArray, width: int, bins: int, periods: int, turned: int, shared: bool
) -> None:
    """Turn rows of dx and dy into the lengths for a bin and, if `shared`, for the next; then that bin.

    The `bins` repeat `periods` times in a turn, and `turned` is added to the angle within a period.
    """
    own, next_bin, which = gradient[0], gradient[1], gradient[2]
    for x in range(0, width, SHORT_LANES):  # Separate loops hide the latency of each step.
        store(which, x, _ratio(abs(load(own, x)), abs(load(next_bin, x))))
    for x in range(0, width, SHORT_LANES):
        length, angle = _polar(load(own, x), load(next_bin, x), load(which, x))
        store(own, x, length)
        store(which, x, angle)
    for x in range(0, width, SHORT_LANES):
        position = reinterpret(reinterpret(load(which, x) * periods + turned, np.uint16) >> 1, np.int16)
        beyond = position * (2 * bins)  # Wrapping leaves the fraction, which is negative from a half on.
        store(which, x, times_fraction(position, bins) + (beyond >> 15))
        if shared:
            passed_on = times_fraction(load(own, x), (beyond >> 1) & 0x7FFF)
            store(next_bin, x, passed_on)
            store(own, x, load(own, x) - passed_on)


@inline
def differences(ring: NDArray, channels: int, y: int, width: int, gain: int, gradient: NDArray) -> None:
    """Write dx and dy of row `y`, times half of `gain`, into the first two rows of `gradient`."""
    if channels == 1:
        for x in range(0, width, SHORT_LANES):
            dx, dy = _central(ring, 0, y, x)
            store(gradient[0], x, (dx * gain) >> 1)
            store(gradient[1], x, (dy * gain) >> 1)
    else:
        for x in range(0, width, SHORT_LANES):
            dx, dy = _central(ring, 0, y, x)
            strongest = _squared_length(dx, dy)
            for channel in range(1, 3):
                other_dx, other_dy = _central(ring, channel, y, x)
                strength = _squared_length(other_dx, other_dy)
                stays = strongest >= strength
                dx, dy = where(stays, dx, other_dx), where(stays, dy, other_dy)
                strongest = maximum(strongest, strength)
            store(gradient[0], x, dx * (GREY_STEP // 2))
            store(gradient[1], x, dy * (GREY_STEP // 2))


@inline
def smoothed_gradient(greys: NDArray, rows: tuple, step: int, weights: tuple) -> tuple[Vector, Vector]:
    """dx and dy. The three `rows` start at those offsets, and their pixels lie `step` apart."""
    (above, level, below), (middle, outer) = rows, weights
    falling = load(greys, below + 2 * step) - load(greys, above)
    rising = load(greys, above + 2 * step) - load(greys, below)
    dx = load(greys, level + 2 * step) - load(greys, level)
    dy = load(greys, below + step) - load(greys, above + step)
    return dx * middle + (falling + rising) * outer, dy * middle + (falling - rising) * outer


@inline
def snap_to_directions(gradient: NDArray, width: int) -> None:
    """Turn rows of dx and dy into the lengths, and in the third row the directions. 18 stands for 0.

    These are the 18 directions of Felzenszwalb's HOG. Within a quadrant, four comparisons with tangents count
    the bin borders that a gradient has passed, so no angle is computed.
    """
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
def _ratio(across: Vector, down: Vector) -> Vector:
    """The shorter over the longer, in parts of 2**15. Even and odd lanes are divided where they lie."""
    shorter = reinterpret(minimum(across, down), np.int32)
    longer = reinterpret(maximum(maximum(across, down), 1), np.int32) << 1
    even = convert(shorter << 16, np.float32) / convert(longer & 0xFFFF, np.float32)
    odd = convert(shorter & -0x10000, np.float32) / convert((longer >> 16) & 0xFFFF, np.float32)
    return minimum(reinterpret(convert(even, np.int32) | convert(odd, np.int32) << 16, np.uint16), 0x7FFF)


@inline
def _polar(dx: Vector, dy: Vector, ratio: Vector) -> tuple[Vector, Vector]:
    """The length, and the angle in parts of a `TURN`."""
    square, longer = times_fraction(ratio, ratio), maximum(abs(dx), abs(dy))
    excess = times_fraction(times_fraction(splat(np.int16(947)), square) - 3731, square) + 16357
    length = longer + times_fraction(times_fraction(longer, square), excess)

    series = times_fraction(times_fraction(splat(np.int16(-407)), square) + 1526, square) - 3350
    angle = times_fraction(times_fraction(series, square) + 10423, ratio)
    angle = _negated_where(abs(dx) - abs(dy), angle - TURN // 8) + TURN // 8
    angle = _negated_where(dx, angle - TURN // 4) + TURN // 4
    return length, _negated_where(dy, angle)


@inline
def _negated_where(negative: Vector, values: Vector) -> Vector:
    return (values ^ (negative >> 15)) - (negative >> 15)


@inline
def _central(ring: NDArray, channel: int, y: int, x: int) -> tuple[Vector, Vector]:
    first, pitch = 4 * channel, ring.shape[1]
    above, level = (first + ((y - 1) & 3)) * pitch + x, (first + (y & 3)) * pitch + x
    below = (first + ((y + 1) & 3)) * pitch + x
    return load(ring, level + 2) - load(ring, level), load(ring, below + 1) - load(ring, above + 1)


@inline
def _squared_length(dx: Vector, dy: Vector) -> Vector:
    """The squared length saturates, so differences longer than 255 grey levels count as equally strong."""
    across, down = reinterpret(dx * dx, np.uint16), reinterpret(dy * dy, np.uint16)
    return minimum(across, ~down) + down


@inline
def _times(values: Vector, fraction: int) -> Vector:
    return times_fraction(values, splat(np.int16(fraction)))


@inline
def _length(pairs: Vector) -> Vector:
    """Of the two 16-bit components in each 32-bit lane."""
    components = reinterpret(pairs, np.int16)
    return convert(sqrt(convert(pair_dot(components, components), np.float32)), np.int32)

"""Grey pictures in 16-bit fixed point, and their Gaussian blur.

A *plane* holds ``(grey - 128) * GREY_STEP`` as int16. That fits twice as many pixels in a register as
float32 does, is exact to a hundredth of a grey level, and gives the same bits on every CPU.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.simd.buffers import aligned
from whatwhere.simd.vector import SHORT_LANES, load, scratch, splat, store, times_fraction

#: Just under 2**7, so that the sum of two values, rounding included, still fits.
GREY_STEP = 120
MAX_RADIUS = 15
#: Rows that pass through `blur_row` are handled in blocks of this many values.
BLOCK = 4 * SHORT_LANES
#: How many of a plane's latest rows a ring keeps.
RING_ROWS = 32

_ALIGNMENT = 32  # values in a cache line
_MAX_TAPS = 2 * MAX_RADIUS + 1


def to_plane(pixels: NDArray[np.uint8]) -> NDArray[np.int16]:
    """The plane of an (H, W) picture."""
    plane = np.empty(pixels.shape, np.int16)
    _widen(np.ascontiguousarray(pixels).reshape(-1), plane.reshape(-1))
    return plane


def to_pixels(plane: NDArray[np.int16]) -> NDArray[np.uint8]:
    """The 8-bit picture nearest to a plane."""
    return ((plane + GREY_STEP // 2) // GREY_STEP + 128).clip(0, 255).astype(np.uint8)


def doubled(plane: NDArray[np.int16]) -> NDArray[np.int16]:
    """Enlarge by linear interpolation, so that pixel ``(x, y)`` lands on ``(2x, 2y)``."""
    larger = np.empty((2 * plane.shape[0] - 1, 2 * plane.shape[1] - 1), np.int16)
    _double(plane, larger)
    return larger


def blurred(plane: NDArray[np.int16], sigma: float) -> NDArray[np.int16]:
    """Convolve with a Gaussian of at most five pixels' deviation. The border pixels continue outwards."""
    result = np.empty_like(plane)
    _blur(plane, gaussian_taps(sigma), *row_buffer(plane.shape[1], RING_ROWS + 1), result)
    return result


@lru_cache(64)
def gaussian_taps(sigma: float) -> NDArray[np.int16]:
    """The radius, then a Gaussian's weights from the centre outwards as fractions of 2**15."""
    radius = min(round(3 * sigma), MAX_RADIUS)
    weights = np.exp(-0.5 * (np.arange(radius + 1) / max(sigma, 0.1)) ** 2)
    weights = np.round(weights * 2**15 / (2 * weights.sum() - weights[0]))
    weights[0] = min(2**15 - 2 * weights[1:].sum(), 2**15 - 1)
    return np.pad([radius, *weights], (0, MAX_RADIUS - radius)).astype(np.int16)


def row_buffer(width: int, rows: int) -> tuple[NDArray[np.int16], int]:
    """Working memory for `blur_row`, and the distance between its rows.

    Row 0 is the filter's own. The caller's `rows` rows follow, each starting on a cache line.
    """
    pitch = -(-width // BLOCK) * BLOCK + 3 * _ALIGNMENT  # an odd number of lines spreads rows over the cache
    return aligned((rows + 1) * pitch + _ALIGNMENT, np.int16), pitch


@inline
def ring_row(ring: int, y: int, pitch: int) -> int:
    """Where row `y` lies in ring number `ring` of a row buffer."""
    return (1 + ring * RING_ROWS + (y & (RING_ROWS - 1))) * pitch


@inline
def copy_values(source: NDArray, start: int, target: NDArray, at: int, count: int) -> None:
    """Copy between flat int16 arrays that do not overlap."""
    if count < SHORT_LANES:
        for offset in range(count):
            target[at + offset] = source[start + offset]
    else:
        for step in range(0, count, SHORT_LANES):
            offset = min(step, count - SHORT_LANES)
            store(target, at + offset, load(source, start + offset))


@inline
def blur_row(rows: NDArray, pitch: int, ring: int, y: int, shape: tuple, taps: NDArray, target: int) -> None:
    """Write row `y` of the blurred plane at `target`, from the rows around `y` in a ring."""
    height, width = shape
    radius = taps[0]
    sources = scratch(_MAX_TAPS, np.int64)
    for across in range(2):  # down into row 0, then across it
        for tap in range(-radius, radius + 1):
            above_or_below = ring_row(ring, min(max(y + tap, 0), height - 1), pitch)
            sources[MAX_RADIUS + tap] = _ALIGNMENT + tap if across else above_or_below
        _weigh(rows, sources, taps, target if across else _ALIGNMENT, width)
        for tap in range(1, radius + 1):
            rows[_ALIGNMENT - tap] = rows[_ALIGNMENT]
            rows[_ALIGNMENT + width - 1 + tap] = rows[_ALIGNMENT + width - 1]


@inline
def _weigh(rows: NDArray, sources: NDArray, taps: NDArray, target: int, width: int) -> None:
    """Sum the runs that start at `sources` with symmetric weights, four registers at a time."""
    one, two, three = SHORT_LANES, 2 * SHORT_LANES, 3 * SHORT_LANES
    for x in range(0, width, BLOCK):
        centre, weight = sources[MAX_RADIUS] + x, splat(taps[1])
        a = times_fraction(load(rows, centre), weight)
        b = times_fraction(load(rows, centre + one), weight)
        c = times_fraction(load(rows, centre + two), weight)
        d = times_fraction(load(rows, centre + three), weight)
        for tap in range(1, taps[0] + 1):
            before, after = sources[np.uint64(MAX_RADIUS - tap)] + x, sources[MAX_RADIUS + tap] + x
            weight = splat(taps[1 + tap])
            a += times_fraction(load(rows, before) + load(rows, after), weight)
            b += times_fraction(load(rows, before + one) + load(rows, after + one), weight)
            c += times_fraction(load(rows, before + two) + load(rows, after + two), weight)
            d += times_fraction(load(rows, before + three) + load(rows, after + three), weight)
        store(rows, target + x, a)
        store(rows, target + x + one, b)
        store(rows, target + x + two, c)
        store(rows, target + x + three, d)


@kernel
def _blur(plane: NDArray, taps: NDArray, rows: NDArray, pitch: int, result: NDArray) -> None:
    height, width = plane.shape
    finished = ring_row(1, 0, pitch)
    for newest in range(height + taps[0]):
        if newest < height:
            copy_values(plane[newest], 0, rows, ring_row(0, newest, pitch), width)
        y = newest - taps[0]
        if y >= 0:
            blur_row(rows, pitch, 0, y, plane.shape, taps, finished)
            copy_values(rows, finished, result[y], 0, width)


@kernel
def _widen(pixels: NDArray, plane: NDArray) -> None:
    for at in range(len(pixels)):
        plane[at] = (np.int16(pixels[at]) - 128) * GREY_STEP


@kernel
def _double(plane: NDArray, larger: NDArray) -> None:
    last = plane.shape[1] - 1
    for y in range(len(larger)):
        above, below, row = plane[y // 2], plane[(y + 1) // 2], larger[y]
        for x in range(last):
            left, right = (above[x] + below[x]) >> 1, (above[x + 1] + below[x + 1]) >> 1
            row[2 * x], row[2 * x + 1] = left, (left + right) >> 1
        row[2 * last] = (above[last] + below[last]) >> 1

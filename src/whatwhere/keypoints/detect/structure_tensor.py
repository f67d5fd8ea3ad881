"""The Harris response of every pixel. `harris` has the formula.

Rows of greys, and of the gradient's three products, stream through ring buffers that stay in the cache. The
window is applied down and then across, and only the response is ever written out.

The number of instructions is what takes the time. So gradients are taken in 16 bits, a row's products are
pooled down while they are still in registers, and the window's middle weight is 1. A pooled row is kept as
two lines, of its even and of its odd columns: two neighbouring windows then share most of their loads.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.gradients import SOBEL, smoothed_gradient
from whatwhere.keypoints.detect.local_maxima import empty_maps, row_bands
from whatwhere.simd import in_parallel, inline, kernel
from whatwhere.simd.buffers import aligned, store_in_row
from whatwhere.simd.vector import (
    LANES,
    SHORT_LANES,
    Vector,
    convert,
    high_half,
    interleaved,
    lane_max,
    load,
    low_half,
    maximum,
    reinterpret,
    scratch,
    splat,
    store,
)

MAX_SIGMA = 6

_DEFAULT_RADIUS = 2
_MARGIN = 16  # beside each line: a whole vector, and more than the widest window's radius
_MAX_EARLIER_ROWS = 2 * _MARGIN
_GREY_ROWS = 4
_LINES = 6  # a row's: the even and odd columns of xx, xy and yy


def corner_response(
    greys: NDArray, sigma: float, k: float, gain: float = 1.0
) -> tuple[NDArray[np.float32], float]:
    """The response of bytes, or of int16 with a range below 2**13, and its largest value or else 0.

    Gradients are multiplied by `gain`.
    """
    response = empty_maps(*greys.shape)

    def fill_band(band: tuple[int, int]) -> float:
        first, stop = band
        return _respond(greys, first, response[first:stop], *workspace(greys, sigma, k, gain))

    return response, max(in_parallel(fill_band, row_bands(*greys.shape)))


def workspace(greys: NDArray, sigma: float, k: float, gain: float = 1.0) -> tuple:
    """What `respond_in_rows` needs besides the greys, with buffers for one thread."""
    taps, total = _window(float(sigma))
    scale = (gain / 8 / total) ** 4  # of Sobel's sums and of the window, in a product of two products
    # An odd number of cache lines spreads the lines out.
    pitch = (greys.shape[1] // (2 * _MARGIN) + 3 | 1) * _MARGIN
    ring = np.empty((_GREY_ROWS, 2 * pitch), np.int16)
    return taps, k, scale, ring, aligned((2 * len(taps) - 1) * _LINES * pitch, np.float32), pitch


@lru_cache(32)
def _window(sigma: float) -> tuple[NDArray[np.float32], float]:
    """Weights from the centre outwards, and their sum along one axis."""
    weights = np.exp(-0.5 * (np.arange(round(2.5 * sigma) + 1) / sigma) ** 2)
    return weights.astype(np.float32), float(2 * weights.sum() - 1)


@inline
def _column(x: int, pitch: int) -> int:
    """Where column `x` of a row's first product lies."""
    return (x & 1) * pitch + (x >> 1)


@inline
def _pool_down(newest: Vector, lines: NDArray, down: NDArray, taps: NDArray, radius: int, at: int) -> Vector:
    """Pool a product with those of the rows that start at `down`, and put it in the place of the oldest."""
    oldest = down[0] + at
    total = load(lines, down[radius] + at) + (load(lines, oldest) + newest) * taps[radius]
    for tap in range(1, radius):
        above, below = down[np.uint64(radius - tap)], down[np.uint64(radius + tap)]
        total += (load(lines, above + at) + load(lines, below + at)) * taps[tap]
    store(lines, oldest, newest)
    return total


@inline
def _pool_products(
    dx: Vector,
    dy: Vector,
    lines: NDArray,
    pitch: int,
    down: NDArray,
    taps: NDArray,
    radius: int,
    places: tuple,
) -> None:
    (at, target), dx, dy = places, convert(dx, np.float32), convert(dy, np.float32)
    store(lines, target, _pool_down(dx * dx, lines, down, taps, radius, at))
    store(lines, target + 2 * pitch, _pool_down(dx * dy, lines, down, taps, radius, at + LANES))
    store(lines, target + 4 * pitch, _pool_down(dy * dy, lines, down, taps, radius, at + 2 * LANES))


@inline
def _push_row(
    ring: NDArray, y: int, shape: tuple, lines: NDArray, pitch: int, down: NDArray, taps: NDArray, radius: int
) -> None:
    """Pool the products of row `y` with the earlier rows', into the first six lines.

    Rows of the `ring` have a spare pixel at each end. An earlier row has six vectors for each step across.
    """
    height, width = shape
    above, below = max(y - 1, 0) % _GREY_ROWS * 2 * pitch, min(y + 1, height - 1) % _GREY_ROWS * 2 * pitch
    level = y % _GREY_ROWS * 2 * pitch
    for half in range(0, (width + 1) // 2, LANES):
        x, at, target = 2 * half, _LINES * half, _MARGIN + half
        gradient = smoothed_gradient(ring, (above + x, level + x, below + x), 1, SOBEL)
        dx, dy = reinterpret(gradient[0], np.int32), reinterpret(gradient[1], np.int32)
        _pool_products(dx << 16 >> 16, dy << 16 >> 16, lines, pitch, down, taps, radius, (at, target))
        _pool_products(dx >> 16, dy >> 16, lines, pitch, down, taps, radius, (at + 3 * LANES, target + pitch))


@inline
def harris_measure(xx: Vector, xy: Vector, yy: Vector, k: float) -> Vector:
    return xx * yy - xy * xy - (xx + yy) * (xx + yy) * k


@inline
def _both_sides(lines: NDArray, at: int, pitch: int, parity: int, tap: int) -> Vector:
    return load(lines, at + _column(parity - tap, pitch)) + load(lines, at + _column(parity + tap, pitch))


@inline
def _pool_across(lines: NDArray, at: int, pitch: int, parity: int, taps: NDArray, radius: int) -> Vector:
    """The windows around the even columns, or around the odd."""
    total = load(lines, at + parity * pitch) + _both_sides(lines, at, pitch, parity, 1) * taps[1]
    for tap in range(2, radius + 1):  # The first tap stands apart, or the default window would stay a loop.
        total += _both_sides(lines, at, pitch, parity, tap) * taps[tap]
    return total


@inline
def _measure(
    lines: NDArray, at: int, pitch: int, parity: int, taps: NDArray, radius: int, k: float
) -> Vector:
    xx = _pool_across(lines, at, pitch, parity, taps, radius)
    xy = _pool_across(lines, at + 2 * pitch, pitch, parity, taps, radius)
    yy = _pool_across(lines, at + 4 * pitch, pitch, parity, taps, radius)
    return harris_measure(xx, xy, yy, k)


@inline
def _measures(lines: NDArray, pitch: int, taps: NDArray, radius: int, k: float, x: int) -> Vector:
    at = _MARGIN + (x >> 1)
    return interleaved(
        _measure(lines, at, pitch, 0, taps, radius, k), _measure(lines, at, pitch, 1, taps, radius, k)
    )


@inline
def _respond_in_row(
    lines: NDArray, pitch: int, taps: NDArray, radius: int, k: float, scale: float, result: NDArray
) -> float:
    """Pool the first six lines across into the `result`, and return its largest value or else 0."""
    width = len(result)
    for product in range(3):
        at = _MARGIN + 2 * product * pitch
        for step in range(1, radius + 1):
            lines[at + _column(-step, pitch)] = lines[at]
            lines[at + _column(width - 1 + step, pitch)] = lines[at + _column(width - 1, pitch)]

    largest, whole = splat(np.float32(0)), width & -SHORT_LANES
    for x in range(0, whole, SHORT_LANES):
        measures = _measures(lines, pitch, taps, radius, k, x) * scale
        store(result, x, measures)
        largest = maximum(maximum(low_half(measures), high_half(measures)), largest)
    if whole < width:
        store_in_row(result, whole, _measures(lines, pitch, taps, radius, k, whole) * scale, SHORT_LANES)
        for x in range(whole, width):
            largest = maximum(largest, result[x])
    return lane_max(largest)


@inline
def _respond_in_band(
    greys: NDArray,
    band: tuple,
    taps: NDArray,
    radius: int,
    settings: tuple,
    ring: NDArray,
    lines: NDArray,
    pitch: int,
    response: NDArray,
) -> float:
    """Products trail the greys by a row, and responses by the radius more.

    `band` has the row at which to start filling the buffers, and the first row of the `response`.
    """
    (height, width), (start, first), (k, scale) = greys.shape, band, settings
    down, largest = scratch(_MAX_EARLIER_ROWS, np.int64), 0.0
    unread = max(min(start + radius, height - 1) - 1, 0)
    for y in range(start, first + len(response)):
        newest = min(max(y + radius, 0), height - 1)
        while unread <= min(newest + 1, height - 1):
            source, target = greys[unread], ring[unread % _GREY_ROWS]
            for x in range(width):
                target[x + 1] = source[x]
            target[0], target[width + 1] = source[0], source[width - 1]
            unread += 1
        for tap in range(2 * radius):
            down[tap] = (1 + (y + tap) % (2 * radius)) * _LINES * pitch
        _push_row(ring, newest, greys.shape, lines, pitch, down, taps, radius)
        if y >= first:
            row = response[y - first]
            largest = max(largest, _respond_in_row(lines, pitch, taps, radius, k, scale, row))
    return largest


@inline
def respond_in_rows(greys: NDArray, first: int, resumes: bool, response: NDArray, work: tuple) -> float:
    """Fill the `response` from row `first` on, and return its largest value or else 0.

    `work` is from `workspace`. It `resumes` if the last use of that ended just above `first`.
    """
    taps, k, scale, ring, lines, pitch = work
    radius, weights = len(taps) - 1, scratch(_MARGIN, np.float32)
    for tap in range(len(taps)):  # No store can change a copy on the stack, so it may stay in registers.
        weights[tap] = taps[tap]
    band, settings = (first if resumes else first - 2 * radius, first), (k, scale)
    if not resumes:
        lines[:] = 0
    if radius == _DEFAULT_RADIUS:  # As a constant it unrolls the loops over the taps.
        return _respond_in_band(greys, band, weights, _DEFAULT_RADIUS, settings, ring, lines, pitch, response)
    return _respond_in_band(greys, band, weights, radius, settings, ring, lines, pitch, response)


@kernel
def _respond(
    greys: NDArray,
    first: int,
    response: NDArray,
    taps: NDArray,
    k: float,
    scale: float,
    ring: NDArray,
    lines: NDArray,
    pitch: int,
) -> float:
    return respond_in_rows(greys, first, False, response, (taps, k, scale, ring, lines, pitch))

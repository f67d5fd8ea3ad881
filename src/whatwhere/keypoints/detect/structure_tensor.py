"""The Harris response of every pixel. `harris` has the formula.

Rows of greys, and of the gradient's three products, stream through ring buffers that stay in the cache. The
window is applied down and then across, and only the response is ever written out.

Loads are what takes the time. So gradients are taken in 16 bits, and a row of products is kept as two
lines, of its even and of its odd columns: two neighbouring windows then share most of their loads.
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
    interleaved,
    lane_max,
    load,
    maximum,
    reinterpret,
    scratch,
    splat,
    store,
)

MAX_SIGMA = 6

_DEFAULT_RADIUS = 2
_MARGIN = 16  # beside each line: a whole vector, and more than the widest window's radius
_MAX_TAPS = 2 * _MARGIN + 1
_GREY_ROWS = 4
_LINES = 6  # a row's: the even and odd columns of xx, xy and yy


def corner_response(
    greys: NDArray, sigma: float, k: float, gain: float = 1.0
) -> tuple[NDArray[np.float32], float]:
    """The response of bytes, or of int16 with a range below 2**13, and its largest value or else 0.

    Gradients are multiplied by `gain`.
    """
    height, width = greys.shape
    taps, response = _window(float(sigma), gain), empty_maps(height, width)
    pitch = (width // (2 * _MARGIN) + 3 | 1) * _MARGIN  # An odd number of cache lines spreads them out.

    def fill_band(band: tuple[int, int]) -> float:
        ring = np.empty((_GREY_ROWS, 2 * pitch), np.int16)
        lines = aligned(2 * len(taps) * _LINES * pitch, np.float32)
        return _respond(greys, *band, taps, k, ring, lines, pitch, response)

    return response, max(in_parallel(fill_band, row_bands(height, width)))


@lru_cache(32)
def _window(sigma: float, gain: float) -> NDArray[np.float32]:
    """Weights from the centre outwards. Applied along both axes, they also scale Sobel's products."""
    weights = np.exp(-0.5 * (np.arange(round(2.5 * sigma) + 1) / sigma) ** 2)
    return (weights / (2 * weights.sum() - 1) * gain / 8).astype(np.float32)


@inline
def _column(x: int, pitch: int) -> int:
    """Where column `x` of a row's first product lies."""
    return (x & 1) * pitch + (x >> 1)


@inline
def _store_products(dx: Vector, dy: Vector, lines: NDArray, at: int, pitch: int) -> None:
    dx, dy = convert(dx, np.float32), convert(dy, np.float32)
    store(lines, at, dx * dx)
    store(lines, at + 2 * pitch, dx * dy)
    store(lines, at + 4 * pitch, dy * dy)


@inline
def _multiply_gradients(ring: NDArray, y: int, shape: tuple, lines: NDArray, target: int, pitch: int) -> None:
    """Rows of the ring have a spare pixel at each end, so column `x` lies at ``x + 1``."""
    height, width = shape
    above, below = max(y - 1, 0) % _GREY_ROWS * 2 * pitch, min(y + 1, height - 1) % _GREY_ROWS * 2 * pitch
    level = y % _GREY_ROWS * 2 * pitch
    for x in range(0, width, SHORT_LANES):
        across, down = smoothed_gradient(ring, (above + x, level + x, below + x), 1, SOBEL)
        dx, dy = reinterpret(across, np.int32), reinterpret(down, np.int32)
        _store_products(dx << 16 >> 16, dy << 16 >> 16, lines, target + x // 2, pitch)
        _store_products(dx >> 16, dy >> 16, lines, target + pitch + x // 2, pitch)


@inline
def _pool(lines: NDArray, sources: NDArray, middle: int, taps: NDArray, radius: int, x: int) -> Vector:
    """Weigh the runs that start at the `sources` around number `middle`."""
    total = load(lines, sources[middle] + x) * taps[0]
    for tap in range(1, radius + 1):
        before, after = sources[np.uint64(middle - tap)], sources[middle + tap]
        total += (load(lines, before + x) + load(lines, after + x)) * taps[tap]
    return total


@inline
def harris_measure(xx: Vector, xy: Vector, yy: Vector, k: float) -> Vector:
    return xx * yy - xy * xy - (xx + yy) * (xx + yy) * k


@inline
def _pool_across(
    lines: NDArray, across: NDArray, taps: NDArray, radius: int, x: int
) -> tuple[Vector, Vector]:
    """The windows around the even columns, and around the odd."""
    return _pool(lines, across, _MARGIN, taps, radius, x), _pool(lines, across, _MARGIN + 1, taps, radius, x)


@inline
def _respond_in_row(
    lines: NDArray, pitch: int, down: NDArray, taps: NDArray, radius: int, k: float, result: NDArray
) -> None:
    """Pool the rows that start at `down` into the first six lines, and those into the `result`."""
    width, across = len(result), scratch(_MAX_TAPS, np.int64)
    for line in range(_LINES):
        for x in range(line * pitch, line * pitch + (width + 1) // 2, LANES):
            store(lines, _MARGIN + x, _pool(lines, down, _MARGIN, taps, radius, x))
    for product in range(3):
        at = _MARGIN + 2 * product * pitch
        for step in range(1, radius + 1):
            lines[at + _column(-step, pitch)] = lines[at]
            lines[at + _column(width - 1 + step, pitch)] = lines[at + _column(width - 1, pitch)]

    for tap in range(-radius, radius + 2):
        across[_MARGIN + tap] = _MARGIN + _column(tap, pitch)
    for x in range(0, width, SHORT_LANES):
        xx = _pool_across(lines, across, taps, radius, x // 2)
        xy = _pool_across(lines, across, taps, radius, x // 2 + 2 * pitch)
        yy = _pool_across(lines, across, taps, radius, x // 2 + 4 * pitch)
        measures = interleaved(harris_measure(xx[0], xy[0], yy[0], k), harris_measure(xx[1], xy[1], yy[1], k))
        store_in_row(result, x, measures, SHORT_LANES)


@inline
def _largest(row: NDArray) -> float:
    largest, whole = splat(np.float32(0)), len(row) & -LANES
    for x in range(0, whole, LANES):
        largest = maximum(load(row, x), largest)
    for value in row[whole:]:
        largest = maximum(largest, value)
    return lane_max(largest)


@kernel
def _respond(
    greys: NDArray,
    first: int,
    stop: int,
    taps: NDArray,
    k: float,
    ring: NDArray,
    lines: NDArray,
    pitch: int,
    response: NDArray,
) -> float:
    """Fill rows `first` to `stop`. Products trail the greys by a row, and responses by the radius more."""
    height, width = greys.shape
    radius, down, weights = len(taps) - 1, scratch(_MAX_TAPS, np.int64), scratch(_MARGIN, np.float32)
    for tap in range(len(taps)):  # No store can change a copy on the stack, so it may stay in registers.
        weights[tap] = taps[tap]
    lines[:], largest = 0, 0.0
    for y in range(first - 2 * radius - 2, stop):
        newest = y + radius + 1
        if 0 <= newest < height:
            source, target = greys[newest], ring[newest % _GREY_ROWS]
            for x in range(width):
                target[x + 1] = source[x]
            target[0], target[width + 1] = source[0], source[width - 1]
        for tap in range(_MARGIN - radius, _MARGIN + radius):
            down[tap] = down[tap + 1]
        slot = 1 + min(max(y + radius, 0), height - 1) % (2 * radius + 1)
        down[_MARGIN + radius] = slot * _LINES * pitch
        if 0 <= y + radius < height:
            _multiply_gradients(ring, y + radius, greys.shape, lines, down[_MARGIN + radius], pitch)
        if y < first:
            continue
        if radius == _DEFAULT_RADIUS:  # As a constant it unrolls the loops over the taps.
            _respond_in_row(lines, pitch, down, weights, _DEFAULT_RADIUS, k, response[y])
        else:
            _respond_in_row(lines, pitch, down, weights, radius, k, response[y])
        largest = max(largest, _largest(response[y]))
    return largest

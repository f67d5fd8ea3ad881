"""Non-maximum suppression on response maps, with subpixel refinement by a quadratic fit."""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import LANES, Vector, lane_bits, load, lowest_bit, maximum

_PIXELS_PER_THREAD = 60_000
_MAX_SHIFT = 0.6


def empty_maps(*shape: int) -> NDArray[np.float32]:
    """Room for responses, followed by the spare vector that `local_maxima` reads."""
    return np.empty(math.prod(shape) + LANES, np.float32)[:-LANES].reshape(shape)


def row_bands(height: int, width: int) -> list[tuple[int, int]]:
    """The rows of a map, shared out among the threads."""
    min_rows = max(32, _PIXELS_PER_THREAD // width)
    return shares(height, min_rows) if height >= 2 * min_rows else [(0, height)]


def local_maxima(
    maps: NDArray[np.float32], threshold: float, layer: int | None = None
) -> NDArray[np.float32]:
    """Rows of ``x, y, shift in layers, response`` for the samples above `threshold` and their neighbours.

    `maps` comes from `empty_maps`. It is one (H, W) map, or else a stack, in whose `layer` a maximum
    must also exceed the layers on either side. Of equal neighbours, the first counts.
    """
    height, width = maps.shape[-2:]
    start, depth = (0, 0) if layer is None else (layer * height * width, height * width)
    padded = maps.base
    assert padded is not None

    def scan_band(band: tuple[int, int]) -> NDArray[np.float32]:
        first, stop = max(band[0], 1), min(band[1], height - 1)
        found = np.empty(((band[1] - band[0] + 1) // 2 * (width // 2), 4), np.float32)  # Maxima never touch.
        return found[: _scan(padded, start, depth, width, first, stop, threshold, found)]

    bands = row_bands(height, width)
    return np.concatenate(in_parallel(scan_band, bands)) if bands[1:] else scan_band(bands[0])


@inline
def max_of_three(maps: NDArray, at: int) -> Vector:
    return maximum(maximum(load(maps, at - 1), load(maps, at)), load(maps, at + 1))


@inline
def _max_of_nine(maps: NDArray, at: int, width: int) -> Vector:
    outer = maximum(max_of_three(maps, at - width), max_of_three(maps, at + width))
    return maximum(outer, max_of_three(maps, at))


@inline
def _peak_lanes(maps: NDArray, at: int, depth: int, width: int, threshold: float) -> int:
    centre = load(maps, at)
    before = maximum(maximum(max_of_three(maps, at - width), load(maps, at - 1)), threshold)
    after = maximum(max_of_three(maps, at + width), load(maps, at + 1))
    lanes = lane_bits((centre > before) & (centre >= after))
    if depth and lanes:
        finer, coarser = _max_of_nine(maps, at - depth, width), _max_of_nine(maps, at + depth, width)
        lanes &= lane_bits((centre > finer) & (centre >= coarser))
    return lanes


@inline
def _slope_and_curvature(maps: NDArray, at: int, step: int) -> tuple[float, float]:
    rise, fall = maps[at] - maps[at - step], maps[at] - maps[at + step]
    return 0.5 * (rise - fall), 1.0 * (rise + fall)


@inline
def _shift(maps: NDArray, at: int, width: int) -> tuple[float, float]:
    dx, xx = _slope_and_curvature(maps, at, 1)
    dy, yy = _slope_and_curvature(maps, at, width)
    above, below = at - width, at + width
    xy = 0.25 * (maps[below - 1] - maps[below + 1] + maps[above + 1] - maps[above - 1])
    if xy * xy >= xx * yy:  # The quadratic has no peak, so fit each axis alone.
        xy = 0.0
    scale = 1 / (xx * yy - xy * xy)
    x, y = scale * (yy * dx - xy * dy), scale * (xx * dy - xy * dx)
    return min(max(x, -_MAX_SHIFT), _MAX_SHIFT), min(max(y, -_MAX_SHIFT), _MAX_SHIFT)


@inline
def _refine(maps: NDArray, at: int, depth: int, width: int, x: int, y: int, peak: NDArray) -> None:
    shift_x, shift_y = _shift(maps, at, width)
    peak[0], peak[1], peak[2], peak[3] = x + shift_x, y + shift_y, 0.0, maps[at]
    if depth:
        slope, curvature = _slope_and_curvature(maps, at, depth)
        peak[2] = slope / curvature


@inline
def _strong_vectors(maps: NDArray, at: int, length: int, threshold: float) -> int:
    """A bit for each vector that exceeds `threshold` somewhere. A branch for each would be mispredicted."""
    bits = 0
    for vector in range((length - 1) // LANES, -1, -1):
        bits += bits + (lane_bits(load(maps, at + vector * LANES) > threshold) != 0)
    return bits


@kernel
def _scan(
    maps: NDArray, start: int, depth: int, width: int, first: int, stop: int, threshold: float, found: NDArray
) -> int:
    """List maxima in `found`. The layer begins at `start` in the flat `maps`, `depth` from its neighbours."""
    count = 0
    for y in range(first, stop):
        row = start + y * width
        for run in range(1, width - 1, 64 * LANES):
            strong = _strong_vectors(maps, row + run, min(64 * LANES, width - 1 - run), threshold)
            while strong:
                left = run + lowest_bit(strong) * LANES
                strong &= strong - 1
                lanes = _peak_lanes(maps, row + left, depth, width, threshold)
                while lanes:
                    x = left + lowest_bit(lanes)
                    lanes &= lanes - 1
                    if x < width - 1:
                        _refine(maps, row + x, depth, width, x, y, found[np.uint64(count)])
                        count += 1
    return count

"""Non-maximum suppression on response maps, with subpixel refinement by a quadratic fit."""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import LANES, Vector, lane_bits, load, lowest_bit, maximum, scratch

_PIXELS_PER_THREAD = 60_000
_MAX_SHIFT = 0.6
_RUN = 256  # vectors
_RUN_PEAKS = _RUN * LANES // 2


def empty_maps(*shape: int) -> NDArray[np.float32]:
    """Room for responses, followed by the spare vector that `local_maxima` reads."""
    return np.empty(math.prod(shape) + LANES, np.float32)[:-LANES].reshape(shape)


def room_for_maxima(height: int, width: int) -> NDArray[np.float32]:
    """Rows for as many as a map can have, since maxima never touch."""
    return np.empty(((height + 1) // 2 * (width // 2), 4), np.float32)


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
        found = room_for_maxima(band[1] - band[0], width)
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
def _strong_vectors(maps: NDArray, begin: int, end: int, threshold: float, places: NDArray) -> int:
    """List the `places` of the vectors that exceed `threshold` somewhere."""
    count = np.uint64(0)
    for at in range(begin, end, LANES):
        places[count] = at
        count += np.uint64(lane_bits(load(maps, at) > threshold) != 0)
    return int(count)


@inline
def _peak_places(places: NDArray, lanes: NDArray, count: np.uint64, peaks: NDArray) -> int:
    """List a place in `peaks` for each set bit of the first `count` `lanes`, none of which is 0."""
    vector, listed = np.uint64(0), np.uint64(0)
    while vector < count:
        bits = lanes[vector]
        peaks[listed], lanes[vector] = places[vector] + lowest_bit(bits), bits & (bits - 1)
        vector, listed = vector + np.uint64(bits & (bits - 1) == 0), listed + np.uint64(1)
    return int(listed)


@inline
def scan_rows(
    maps: NDArray, start: int, depth: int, width: int, first: int, stop: int, threshold: float, found: NDArray
) -> int:
    """List maxima in `found`. The layer begins at `start` in the flat `maps`, `depth` from its neighbours.

    The rows are taken as one line, and each pass lists what the next is to look at. A branch on the samples
    in its place would be mispredicted.
    """
    places, lanes, peaks = scratch(_RUN, np.int64), scratch(_RUN, np.int64), scratch(_RUN_PEAKS, np.int64)
    count, end = 0, start + stop * width - 1
    for run in range(start + first * width + 1, end, _RUN * LANES):
        kept = np.uint64(0)
        for at in places[: _strong_vectors(maps, run, min(run + _RUN * LANES, end), threshold, places)]:
            places[kept], lanes[kept] = at, _peak_lanes(maps, at, depth, width, threshold)
            kept += np.uint64(lanes[kept] != 0)
        for at in peaks[: _peak_places(places, lanes, kept, peaks)]:
            y, x = divmod(at - start, width)
            if 0 < x < width - 1 and y < stop:
                _refine(maps, at, depth, width, x, y, found[np.uint64(count)])
                count += 1
    return count


@kernel
def _scan(
    maps: NDArray, start: int, depth: int, width: int, first: int, stop: int, threshold: float, found: NDArray
) -> int:
    return scan_rows(maps, start, depth, width, first, stop, threshold, found)

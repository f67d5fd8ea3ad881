"""Connected components by run-length labelling (He, Chao and Suzuki 2008), and Moore-neighbour tracing.

One vector comparison finds where runs start and stop, so only the runs are handled one by one.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.union_find import union
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import BYTE_LANES, lane_bits, load, lowest_bit, scratch, splat

#: The columns of `ConnectedComponent.runs`. A run ends before `STOP`.
ROW, START, STOP = range(3)
PARENT, AREA, COLUMNS = range(3, 6)
_HAS_GREYS = -1
_ALL_LANES = (1 << BYTE_LANES) - 1 if BYTE_LANES < 64 else -1
_ACROSS, _DOWN = (1, 1, 0, -1, -1, -1, 0, 1), (0, 1, 1, 1, 0, -1, -1, -1)  # clockwise from the right


class ConnectedComponent(NamedTuple):
    """An 8-connected component in a picture of some `shape`: its `runs` in order, and (N, 2) `outline`."""

    shape: tuple[int, ...]
    runs: NDArray[np.int32]
    outline: NDArray[np.int32]


def largest_component(
    pixels: NDArray[np.uint8], threshold: int, by_border: bool, expects_binary: bool = False
) -> ConnectedComponent | None:
    """The largest component of the pixels above `threshold`.

    With `by_border`, it is of the other pixels if those above hold most of the border. With
    `expects_binary`, the result is None if there are greys between black and white.
    """
    height, width = pixels.shape
    capacity = 8 * min(height, 1 << 16), 8 * (height + width)
    while True:
        runs, points = np.empty((capacity[0], COLUMNS), np.int32), np.empty((capacity[1], 2), np.int32)
        found = _find(pixels, threshold, by_border, expects_binary, runs, points)
        if found == _HAS_GREYS:
            return None
        count, length = divmod(found, 1 << 32)
        if count <= capacity[0] and length <= capacity[1]:
            return ConnectedComponent(pixels.shape, runs[:count], points[:length])
        capacity = max(count, capacity[0]), max(length, capacity[1])


def regions_of(mask: NDArray[np.bool_], min_area: int = 1) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each region's ``left, top, right, bottom`` as slice bounds, and its area, in reading order.

    Regions of fewer than `min_area` pixels are erased from the C-contiguous `mask` instead.
    """
    capacity = 8 * len(mask)
    while True:
        runs, bounds = np.empty((capacity, COLUMNS), np.int32), np.empty((capacity, 4), np.int64)
        count = _connect(mask.view(np.uint8), min(min_area, mask.size + 1), runs, bounds)
        if count <= capacity:
            regions = np.flatnonzero(runs[:count, AREA] >= max(min_area, 1))
            return bounds[regions], runs[regions, AREA].astype(np.int64)
        capacity = count


@inline
def _is_border_light(pixels: NDArray, threshold: int) -> bool:
    (height, width), light = pixels.shape, 0
    for x in range(width):
        light += (pixels[0, x] > threshold) + (pixels[height - 1, x] > threshold)
    for y in range(height):
        light += (pixels[y, 0] > threshold) + (pixels[y, width - 1] > threshold)
    return light > height + width


@inline
def _join_runs(runs: NDArray, count: int) -> None:
    """Give each run the first run of its component as `PARENT`, and that one its `AREA`."""
    above = 0
    for run in range(count):
        runs[run, PARENT], runs[run, AREA], y = run, 0, runs[run, ROW]
        while runs[above, ROW] < y - 1 or (runs[above, ROW] < y and runs[above, STOP] < runs[run, START]):
            above += 1
        other = above
        while runs[other, ROW] < y and runs[other, START] <= runs[run, STOP]:
            union(runs[:, PARENT], run, other)
            other += 1
    for run in range(count):
        root = runs[run, PARENT] = runs[runs[run, PARENT], PARENT]
        runs[root, AREA] += runs[run, STOP] - runs[run, START]


@inline
def _keep_largest(runs: NDArray, count: int) -> int:
    """Move the largest component's runs to the front, and count them."""
    _join_runs(runs, count)
    largest, kept = 0, 0
    for run in range(count):
        if runs[run, AREA] > runs[largest, AREA]:
            largest = run
    for run in range(count):
        if runs[run, PARENT] == largest:
            for column in range(PARENT):
                runs[kept, column] = runs[run, column]
            kept += 1
    return kept


@inline
def _find_runs(pixels: NDArray, threshold: int, by_border: bool, expects_binary: bool, runs: NDArray) -> int:
    """How many runs there are, even if only some of them fit."""
    (height, width), count = pixels.shape, 0
    flip = -1 if by_border and _is_border_light(pixels, threshold) else 0
    for y in range(height):
        inside, start, greys, has_greys, x = 0, 0, splat(np.uint8(0)), False, 0
        while x <= width:  # one past the end, which stops the last run
            unchanged = (-inside ^ flip) & _ALL_LANES
            while x + BYTE_LANES <= width and lane_bits(load(pixels[y], x) > threshold) == unchanged:
                greys, x = greys | (load(pixels[y], x) + 1), x + BYTE_LANES
            if y * width + x + BYTE_LANES <= pixels.size:
                values = load(pixels, y * width + x)
                bits, greys = lane_bits(values > threshold), greys | (values + 1)
            else:
                bits = 0
                for lane in range(min(BYTE_LANES, width - x)):
                    bits |= np.int64(pixels[y, x + lane] > threshold) << lane
                    has_greys |= 0 < pixels[y, x + lane] < 255
            bits = (bits ^ flip) & (_ALL_LANES if width - x >= BYTE_LANES else ~(-1 << (width - x)))
            changes = (bits ^ (bits << 1 | inside)) & _ALL_LANES
            while changes:
                at = x + lowest_bit(changes)
                if inside and count < len(runs):
                    runs[count, ROW], runs[count, START], runs[count, STOP] = y, start, at
                count, start, inside, changes = count + inside, at, 1 - inside, changes & (changes - 1)
            x += BYTE_LANES
        if expects_binary and (has_greys or lane_bits(greys > 1)):
            return _HAS_GREYS
    return count


@inline
def _trace(pixels: NDArray, threshold: int, runs: NDArray, points: NDArray) -> int:
    """Follow the outline from the first run, and return its length, even if only part of it fits."""
    height, width = np.uint64(pixels.shape[0]), np.uint64(pixels.shape[1])
    x, y = np.int64(runs[0, START]), np.int64(runs[0, ROW])
    across, down = scratch(8, np.int64), scratch(8, np.int64)  # A tuple's element is chosen by branches.
    for step in range(8):
        across[step], down[step] = _ACROSS[step], _DOWN[step]
    is_light, heading, first_heading, count = pixels[y, x] > threshold, 0, -1, 0
    while True:
        is_alone = True
        for _ in range(8):
            column, row = np.uint64(x + across[heading & 7]), np.uint64(y + down[heading & 7])
            if column < width and row < height and (pixels[row, column] > threshold) == is_light:
                is_alone = False
                break
            heading += 1
        heading &= 7
        if heading == first_heading and x == runs[0, START] and y == runs[0, ROW]:
            return count
        if count < len(points):
            points[count, 0], points[count, 1] = x, y
        if is_alone:
            return 1
        first_heading = first_heading if count else heading
        x, y, count = x + across[heading], y + down[heading], count + 1
        heading += 7 - (heading & 1)  # the first neighbour that is not known to be ground


@kernel
def _find(
    pixels: NDArray, threshold: int, by_border: bool, expects_binary: bool, runs: NDArray, points: NDArray
) -> int:
    """The number of runs times 2**32, plus the outline's length. Either may call for more room."""
    count = _find_runs(pixels, threshold, by_border, expects_binary, runs)
    if count <= 0:
        return count
    if count > len(runs):
        return count << 32
    count = _keep_largest(runs, count)
    return count << 32 | _trace(pixels, threshold, runs, points)


@kernel
def _connect(mask: NDArray, min_area: int, runs: NDArray, bounds: NDArray) -> int:
    """The number of runs. If they fit, each region's bounds are in the row of its first run."""
    count = _find_runs(mask, 0, False, False, runs)
    if count > len(runs):
        return count
    _join_runs(runs, count)
    for run in range(count):
        first, y, start, stop = runs[run, PARENT], runs[run, ROW], runs[run, START], runs[run, STOP]
        box = bounds[first]
        if first == run:
            box[0], box[1], box[2] = start, y, stop
        box[0], box[2], box[3] = min(box[0], start), max(box[2], stop), y + 1
        if runs[first, AREA] < min_area:
            for x in range(start, stop):
                mask[y, x] = 0
    return count

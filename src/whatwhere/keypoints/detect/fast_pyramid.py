"""FAST corners at many scales, for the binary descriptors.

As in ORB (Rublee et al. 2011, section 3.1), each layer of a pyramid offers more corners than its share
of the budget, and Harris's measure chooses among them. As in BRISK (Leutenegger et al. 2011, section
3.1), a parabola through the scores places each between the pixels. A layer is four fifths of the last.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.gradients import SOBEL, smoothed_gradient
from whatwhere.keypoints.detect.fast import (
    HEIGHT,
    LAYER,
    SCALE_FACTOR,
    START,
    WIDTH,
    X,
    Y,
    corner_scores,
    corners,
    kernel_mask,
)
from whatwhere.keypoints.detect.structure_tensor import harris_measure
from whatwhere.keypoints.inputs import DEFAULT_SCALE, WorkingImage
from whatwhere.simd import inline, kernel
from whatwhere.simd import vector as v
from whatwhere.simd.vector import BLOCKS, BYTE_LANES, LANES, SHORT_LANES, Vector, load, scratch, splat, store

_MAX_LAYERS = 8
_MARGIN = 8
_PADDING = 2 * BYTE_LANES  # bytes that kernels may touch beyond a layer
_SCALES = SCALE_FACTOR ** np.arange(_MAX_LAYERS)
_SHARES = 0.83 ** np.arange(_MAX_LAYERS)  # each layer's relative part of `max_features`
_CANDIDATES = 1.5  # times a layer's share
_HARRIS_K = 0.04
_PATCH_RADIUS = 4  # of the patch that both measures read
_PATCH_ROW = 12 * LANES
_PATCH_SIZE = (2 * _PATCH_RADIUS + 1) * _PATCH_ROW
_NUMBER_BITS = 28  # A rank's key holds the layer, the 31 bits of the strength, and the corner's number.
# The weight of the second source pixel, in 2**15ths, for each of four output pixels.
_FRACTIONS = np.tile(np.arange(1, 5) * 2**15 // 5, SHORT_LANES // 4).astype(np.int16)
# Byte shuffles that pick the sources of eight output pixels from ten. Index 128 gives a zero high byte.
_BLOCK_STARTS = 10 * np.arange(BLOCKS)
_FIRST_OF_TWO = np.tile(np.array([[old, 128] for old in (0, 1, 2, 3, 5, 6, 7, 8)], np.uint8).ravel(), BLOCKS)
_SECOND_OF_TWO = _FIRST_OF_TWO + (_FIRST_OF_TWO < 128)


class Layers(NamedTuple):
    """The pixels of all layers, and the table that `corners` takes."""

    values: NDArray[np.uint8]
    table: NDArray[np.int64]


def build_layers(pixels: NDArray[np.uint8], count: int | None) -> Layers:
    """The pyramid of a picture in which `count` corners are sought."""
    table, size = _layout(*pixels.shape, count)
    values = np.empty(size + pixels.shape[1] + 2 * _PADDING, np.uint8)
    values[: pixels.size] = pixels.ravel()
    _downsample(values, table, size + _PADDING)
    return Layers(values, table)


def multiscale_corners(working: WorkingImage, layers: Layers, count: int | None) -> NDArray[np.float32]:
    """The rows x, y and scale of at most `count` corners, best first, in the working image."""
    keys = corners(*layers, None, _MARGIN, working)
    shifts, ranking = np.empty((2, len(keys) + LANES), np.float32), np.empty(len(keys), np.int64)
    _measure(*layers, keys, shifts, ranking)
    ranking.sort()
    frames = np.empty((3, len(keys) if count is None else min(count, len(keys))), np.float32)
    return np.ascontiguousarray(frames[:, : _choose(keys, shifts, ranking, kernel_mask(working), frames)])


@lru_cache(64)
def _layout(height: int, width: int, count: int | None) -> tuple[NDArray[np.int64], int]:
    places, end = [(0, width, height)], width * height
    while len(places) < _MAX_LAYERS and min(width := width * 4 // 5, height := height * 4 // 5) > 4 * _MARGIN:
        places.append((end, width, height))
        end += width * height
    shares = _SHARES[: len(places)]
    quotas = np.ceil(shares * (_CANDIDATES * (end if count is None else min(count, end)) / shares.sum()))
    return np.column_stack([places, quotas]).astype(np.int64), end


@inline
def _blend(first: Vector, second: Vector, fraction: Vector) -> Vector:
    return first + v.times_fraction(second - first, fraction)


@kernel
def _downsample(values: NDArray, layers: NDArray, line: int) -> None:
    """Fill each layer of `values` with 4/5 of the one before. A row buffer starts at ``values[line]``."""
    across, firsts = load(_FRACTIONS, 0), load(_FIRST_OF_TWO, 0)
    for layer in range(1, len(layers)):
        source, source_width = layers[layer - 1, START], layers[layer - 1, WIDTH]
        start, width = layers[layer, START], layers[layer, WIDTH]
        for y in range(layers[layer, HEIGHT]):
            upper, down = source + (y + y // 4) * source_width, splat(_FRACTIONS[y % 4])
            for x in range(0, source_width, SHORT_LANES):
                lower = load(values, upper + source_width + x, np.int16)
                store(values, line + x, _blend(load(values, upper + x, np.int16), lower, down))
            for x in range(0, width, SHORT_LANES):
                old = v.load_blocks(values, _BLOCK_STARTS, 0, line + x + (x >> 2))
                left = v.reinterpret(v.look_up(old, firsts), np.int16)
                right = v.reinterpret(v.look_up(old, load(_SECOND_OF_TWO, 0)), np.int16)
                store(values, start + y * width + x, _blend(left, right, across))


@inline
def _harris(patch: NDArray) -> Vector:
    """From Sobel gradients, summed over all of the patch that has them."""
    xx = xy = yy = splat(np.float32(0))
    for row in range(2 * _PATCH_RADIUS - 1):
        for at in range(row * _PATCH_ROW, row * _PATCH_ROW + (2 * _PATCH_RADIUS - 1) * LANES, LANES):
            dx, dy = smoothed_gradient(patch, (at, at + _PATCH_ROW, at + 2 * _PATCH_ROW), LANES, SOBEL)
            xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
    return harris_measure(xx, xy, yy, _HARRIS_K)


@kernel
def _measure(values: NDArray, layers: NDArray, keys: NDArray, shifts: NDArray, ranking: NDArray) -> None:
    """Write each corner's subpixel `shifts` in x and y, and a `ranking` key that sorts by Harris response."""
    patch, scores = scratch(_PATCH_SIZE, np.float32), scratch(_PATCH_ROW, np.float32)
    places, widths, strengths = scratch(LANES, np.int32), scratch(LANES, np.int32), scratch(LANES, np.int32)
    centre = _PATCH_RADIUS * (_PATCH_ROW + LANES)
    for first in range(0, len(keys), LANES):
        for lane in range(LANES):
            key = keys[min(first + lane, len(keys) - 1)]
            widths[lane] = layers[key[LAYER], WIDTH]
            places[lane] = (
                layers[key[LAYER], START] + (key[Y] - _PATCH_RADIUS) * widths[lane] + key[X] - _PATCH_RADIUS
            )
        for row in range(2 * _PATCH_RADIUS + 1):
            for column in range(0, 2 * _PATCH_RADIUS + 1, 4):
                four = v.gather(values, load(places, 0) + load(widths, 0) * row + column, np.int32)
                for byte in range(4):
                    store(patch, row * _PATCH_ROW + (column + byte) * LANES, (four >> 8 * byte) & 255)

        for number, step in enumerate((-LANES, LANES, -_PATCH_ROW, _PATCH_ROW, 0)):
            store(scores, number * LANES, corner_scores((patch, centre + step, LANES, _PATCH_ROW)))
        for axis in range(2):
            before, after = load(scores, 2 * axis * LANES), load(scores, (2 * axis + 1) * LANES)
            curvature = load(scores, 4 * LANES) * 4 - (before + after) * 2
            store(shifts[axis], first, (after - before) / curvature)
        # Positive floats order as their bits do.
        store(strengths, 0, 0x7FFFFFFF - v.reinterpret(v.maximum(_harris(patch), 0), np.int32))
        for number in range(first, min(first + LANES, len(keys))):
            rank = np.int64(keys[number, LAYER]) << 31 | strengths[number - first]
            ranking[number] = rank << _NUMBER_BITS | number


@kernel
def _choose(keys: NDArray, shifts: NDArray, ranking: NDArray, mask: NDArray, frames: NDArray) -> int:
    """Write x, y and scale of the best corners to the rows of `frames`, and return their number.

    The next corner comes from the layer that has used least of its share, so others make up for one that
    runs out.
    """
    starts, taken = scratch(_MAX_LAYERS, np.int64), scratch(_MAX_LAYERS, np.int64)
    costs, count = scratch(_MAX_LAYERS, np.float64), 0
    taken[:], costs[:] = 0, np.inf
    for number in range(len(keys) - 1, -1, -1):
        layer = keys[number, LAYER]
        starts[layer], costs[layer] = number, 1 / _SHARES[layer]
    for _ in range(len(keys)):
        if count == frames.shape[1]:
            break
        best, least = 0, costs[0]
        for other in range(1, _MAX_LAYERS):
            best, least = other if costs[other] < least else best, min(costs[other], least)
        at, scale = starts[best] + taken[best], _SCALES[best]
        taken[best] += 1
        has_more = at + 1 < len(keys) and keys[at + 1, LAYER] == best
        costs[best] = (taken[best] + 1) / _SHARES[best] if has_more else np.inf
        number = ranking[at] & (1 << _NUMBER_BITS) - 1
        for axis in X, Y:
            frames[axis, count] = (np.float64(shifts[axis, number]) + keys[number, axis] + 0.5) * scale - 0.5
        frames[2, count] = DEFAULT_SCALE * scale
        # The shift may have crossed the mask's edge.
        count += mask.size == 1 or mask[round(frames[Y, count]), round(frames[X, count])]
    return count

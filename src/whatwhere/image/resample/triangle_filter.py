"""The triangle filter, by which pictures and patches are resized. Pillow calls it bilinear.

A new pixel is the mean of the old ones under a triangle that reaches to its neighbours, or to the old
neighbours if those lie farther. So enlarging is linear interpolation, and shrinking skips no pixel.

It runs down into 16-bit values and then across, four rows at a time. A row is taken as plain values, whatever
its channels. Across, a *block* of four new values is made by a few *reads*: each loads eight old values, of
which a shuffle hands two to each new one. The reads are planned once for all rows.

Stored models depend on the exact rounding: the weights' bits, and the order of the two passes.
"""

import math
from functools import lru_cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.buffers import CACHE_LINE
from whatwhere.simd.vector import (
    BLOCKS,
    LANES,
    SHORT_LANES,
    Vector,
    load,
    load_blocks,
    look_up,
    pair_dot,
    prefetch,
    reinterpret,
    scratch,
    store,
    times_fraction,
)

_Four: TypeAlias = tuple[Vector, Vector, Vector, Vector]

_MAX_SHRINK = 16  # in one go; more taps would add up their rounding errors
_MIN_THREAD_BYTES = 2**19
_VALUE_BITS, _WEIGHT_BITS = 7, 14
_SUM_BITS = _VALUE_BITS + 2 * _WEIGHT_BITS - 15  # the fraction after both passes
_ROWS, _BLOCK, _READ, _STRIDE = 4, 4, 8, 4 * SHORT_LANES


def filtered(
    pixels: NDArray[np.uint8], size: tuple[int, int], corner: tuple[float, float], sides: tuple[float, float]
) -> NDArray[np.uint8]:
    """A rectangle within grey or RGB `pixels`, at `size`. Their own top-left `corner` is (0, 0) here."""
    (width, height), rows, columns = size, len(pixels), pixels.shape[1]
    if sides[0] > _MAX_SHRINK * width or sides[1] > _MAX_SHRINK * height:
        between = min(math.ceil(sides[0]) or 1, 4 * width), min(math.ceil(sides[1]) or 1, 4 * height)
        return filtered(filtered(pixels, between, corner, sides), size, (0, 0), between)

    pixels = np.ascontiguousarray(pixels)
    channels, source = (1, pixels) if pixels.ndim == 2 else (3, pixels.reshape(rows, -1))
    if channels * columns < _STRIDE:
        source = np.concatenate([source, np.empty((rows, _STRIDE), np.uint8)], axis=1)
    plan = _taps(corner[1], sides[1], rows, height) + _reads(corner[0], sides[0], columns, width, channels)
    length, pitch = channels * width, source.shape[1] + _READ
    result = np.empty((height + -height % _ROWS, max(length, LANES)), np.uint8)
    in_parallel(
        lambda share: _filter(source, *plan, np.empty((_ROWS, pitch), np.int16), *share, result),
        shares(height, _MIN_THREAD_BYTES // (pitch + length) + 1, _ROWS),
    )
    result = result[:height] if length >= LANES else result[:height, :length].copy()
    return result if channels == 1 else result.reshape(height, width, 3)


@lru_cache(128)
def _taps(start: float, side: float, old: int, new: int) -> tuple[NDArray[np.int64], NDArray[np.int16]]:
    """For each new pixel along one axis, the first and the count of its old ones, and their weights."""
    spans, weights = np.empty((new, 2), np.int64), np.empty((new, int(2 * side / new) + 3), np.int16)
    _weigh(start, side / new, old, spans, weights)
    return spans, weights


@lru_cache(128)
def _reads(start: float, side: float, old: int, new: int, channels: int) -> tuple[NDArray, NDArray, NDArray]:
    """Where each vector's reads end, their blocks' offsets, and the shuffle and the weights of each."""
    spans, weights = _taps(start, side, old, new)
    ends = np.empty(-(-channels * new // LANES), np.int64)
    most = len(ends) * _BLOCK * (weights.shape[1] + 1) // 2
    offsets, tables = np.empty((most, BLOCKS), np.uint32), np.empty((most, 2, SHORT_LANES), np.int16)
    _plan_reads(spans, weights, channels, ends, offsets, tables)
    return ends, offsets[: ends[-1]].copy(), tables[: ends[-1]].copy()


@kernel
def _weigh(start: float, step: float, old: int, spans: NDArray, weights: NDArray) -> None:
    reach = max(step, 1.0)
    for pixel in range(len(spans)):
        centre = min((pixel + 0.5) * step + start - 0.5, old - 0.5)
        first, end = max(math.floor(centre - reach) + 1, 0), min(math.ceil(centre + reach), old)
        total, so_far, given = 0.0, 0.0, 0
        for source in range(first, end):
            total += reach - abs(source - centre)
        for source in range(first, end):  # Rounding the running totals makes the weights add up exactly.
            so_far += reach - abs(source - centre)
            before, given = given, round(so_far * (2**_WEIGHT_BITS / total))
            weights[pixel, source - first] = given - before
        spans[pixel, 0], spans[pixel, 1] = first, end - first


@kernel
def _plan_reads(
    spans: NDArray, weights: NDArray, channels: int, ends: NDArray, offsets: NDArray, tables: NDArray
) -> None:
    """A read starts at the first old value that its block still needs."""
    pixels, places, taps = scratch(LANES, np.int64), scratch(LANES, np.int64), scratch(LANES, np.int64)
    length, read = channels * len(spans), 0
    for vector in range(len(ends)):
        x, waiting = max(min(vector * LANES, length - LANES), 0), 0
        for lane in range(LANES):
            at = min(x + lane, length - 1)
            pixel = at // 3 if channels == 3 else at
            pixels[lane], places[lane], taps[lane] = pixel, at + channels * (spans[pixel, 0] - pixel), 0
            waiting += spans[pixel, 1]
        while waiting:
            for block in range(BLOCKS):
                lanes, offset = range(_BLOCK * block, _BLOCK * (block + 1)), -1
                for lane in lanes:
                    if taps[lane] < spans[pixels[lane], 1] and not 0 <= offset <= places[lane]:
                        offset = places[lane]
                offsets[read, block] = max(offset, 0)
                for slot in range(2 * lanes.start, 2 * lanes.stop):
                    lane, index, weight = slot // 2, 0, 0
                    if taps[lane] < spans[pixels[lane], 1] and places[lane] - offset < _READ:
                        index, weight = places[lane] - offset, weights[pixels[lane], taps[lane]]
                        places[lane], taps[lane] = places[lane] + channels, taps[lane] + 1
                        waiting -= 1
                    tables[read, 0, slot], tables[read, 1, slot] = 0x0202 * index + 0x0100, weight
            read += 1
        ends[vector] = read


@inline
def _added(a: _Four, b: _Four) -> _Four:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]


@inline
def _weighed(source: NDArray, at: int, weight: int) -> _Four:
    """Four consecutive vectors of a row."""
    return (
        times_fraction(load(source, at, np.int16) << _VALUE_BITS, weight),
        times_fraction(load(source, at + SHORT_LANES, np.int16) << _VALUE_BITS, weight),
        times_fraction(load(source, at + 2 * SHORT_LANES, np.int16) << _VALUE_BITS, weight),
        times_fraction(load(source, at + 3 * SHORT_LANES, np.int16) << _VALUE_BITS, weight),
    )


@inline
def _mix_down(source: NDArray, top: int, weights: NDArray, mixed: NDArray) -> None:
    length = source.shape[1]
    for step in range(0, length, _STRIDE):
        x = min(step, length - _STRIDE)
        sums = _weighed(source, top * length + x, weights[0])
        for tap in range(1, len(weights)):
            sums = _added(sums, _weighed(source, (top + tap) * length + x, weights[tap]))
        for number, values in enumerate(sums):
            store(mixed, x + number * SHORT_LANES, values)


@inline
def _pairs(row: NDArray, offsets: NDArray, read: int, shuffle: Vector) -> Vector:
    blocks = reinterpret(load_blocks(row, offsets, read * BLOCKS), np.uint8)
    return reinterpret(look_up(blocks, shuffle), np.int16)


@inline
def _read(mixed: NDArray, offsets: NDArray, tables: NDArray, read: int) -> _Four:
    """What one read adds to a vector of each of the four rows."""
    shuffle = reinterpret(load(tables, 2 * read * SHORT_LANES), np.uint8)
    weights = load(tables, (2 * read + 1) * SHORT_LANES)
    return (
        pair_dot(_pairs(mixed[0], offsets, read, shuffle), weights),
        pair_dot(_pairs(mixed[1], offsets, read, shuffle), weights),
        pair_dot(_pairs(mixed[2], offsets, read, shuffle), weights),
        pair_dot(_pairs(mixed[3], offsets, read, shuffle), weights),
    )


@kernel
def _filter(
    source: NDArray,
    spans: NDArray,
    down: NDArray,
    ends: NDArray,
    offsets: NDArray,
    tables: NDArray,
    mixed: NDArray,
    start: int,
    stop: int,
    result: NDArray,
) -> None:
    """Write rows `start` to `stop` of `result` from the (H, W * channels) bytes of `source`.

    `spans` and `down` are from `_taps`, and `ends`, `offsets` and `tables` from `_reads`. `mixed` is scratch
    for four vertically filtered rows.
    """
    length, ahead = result.shape[1], min(source.size * _ROWS // (2 * len(spans) * len(ends)) + 1, CACHE_LINE)
    for y in range(start, stop, _ROWS):
        for row in range(y, min(y + _ROWS, stop)):
            _mix_down(source, spans[row, 0], down[row, : spans[row, 1]], mixed[row - y])
        # The next rows arrive from memory meanwhile, as this pass leaves the bus idle.
        read, coming = 0, (spans[row, 0] + spans[row, 1]) * source.shape[1]
        for vector in range(len(ends)):
            prefetch(source, coming + 2 * vector * ahead)
            prefetch(source, coming + (2 * vector + 1) * ahead)
            sums, read = _read(mixed, offsets, tables, read), read + 1
            while read < ends[vector]:
                sums, read = _added(sums, _read(mixed, offsets, tables, read)), read + 1
            at = y * length + min(vector * LANES, length - LANES)
            for row, values in enumerate(sums):
                store(result, at + row * length, values + (1 << _SUM_BITS - 1) >> _SUM_BITS)

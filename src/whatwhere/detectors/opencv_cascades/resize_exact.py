"""Bilinear resizing without anti-aliasing, with weights of eight bits.

OpenCV's cascades were trained on such pictures. The result equals its ``INTER_LINEAR_EXACT`` bit for bit.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import kernel
from whatwhere.simd.vector import LANES, SHORT_LANES, gather, load, pair_dot, reinterpret, store

_WHOLE = 256  # the sum of two weights
_MIDDLE = 128 * _WHOLE  # is taken off a mixed row, so that it fits signed 16 bits


def resize_bilinear(pixels: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    """(H, W) `pixels` at `size` ``(width, height)``. The outer edges stay where they are."""
    (rows, columns), (width, height) = pixels.shape, size
    if (columns, rows) == size:
        return pixels
    memory, mixed = np.empty(width * height + LANES, np.uint8), np.zeros(columns + 1, np.int16)
    down, across = _taps(rows, height), _taps(columns, width)
    _interpolate(np.ascontiguousarray(pixels), *down, *across, width, height, mixed, memory)
    return memory[:-LANES].reshape(height, width)


@lru_cache(256)
def _taps(old: int, new: int) -> tuple[NDArray[np.int32], NDArray[np.int16]]:
    """Each new pixel's first old one, and the weights of that and the next. The pixels fill whole vectors."""
    centres = ((np.arange(new + -new % LANES) + 0.5) * (1 / (new / old)) - 0.5).clip(0, old - 1)
    starts = centres.astype(np.int32)
    weights = np.rint((centres - starts) * _WHOLE).astype(np.int16)
    return starts, np.column_stack([_WHOLE - weights, weights])


@kernel
def _interpolate(
    source: NDArray,
    tops: NDArray,
    down: NDArray,
    lefts: NDArray,
    across: NDArray,
    width: int,
    height: int,
    mixed: NDArray,
    result: NDArray,
) -> None:
    """Fill the flat `result`, from the `_taps` of both axes. `mixed` has room for one interpolated row."""
    rows, columns = source.shape
    for y in range(height):
        upper, lower = source[tops[y]], source[min(tops[y] + 1, rows - 1)]
        of_upper, of_lower = down[y, 0], down[y, 1]
        if columns < SHORT_LANES:
            for x in range(columns):
                mixed[x] = upper[x] * of_upper + lower[x] * of_lower - _MIDDLE
        else:
            for start in range(0, columns, SHORT_LANES):
                x = min(start, columns - SHORT_LANES)
                total = load(upper, x, np.int16) * of_upper + load(lower, x, np.int16) * of_lower
                store(mixed, x, total - _MIDDLE)
        for x in range(0, width, LANES):
            pairs = reinterpret(gather(mixed, load(lefts, x), np.int32), np.int16)
            value = pair_dot(pairs, load(across, 2 * x)) + (_MIDDLE + _WHOLE // 2) * _WHOLE
            store(result, y * width + x, value >> 16)

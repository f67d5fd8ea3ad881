"""Windows of byte planes: cut out for training, and transposed so that each feature has a row."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from whatwhere.detectors.protocols import Shape
from whatwhere.simd import kernel
from whatwhere.simd.vector import BYTE_LANES, interleaved, load, scratch, store

_SQUARE = BYTE_LANES**2
_SHUFFLES = BYTE_LANES.bit_length() - 1
_BAND = 256  # windows, whose rows stay in the cache


def windows_of(planes: NDArray[np.uint8], rows: NDArray, columns: NDArray, shape: Shape) -> NDArray[np.uint8]:
    """(windows, planes, height, width) copies of what lies below and right of these places."""
    return sliding_window_view(planes, (len(planes), *shape))[0][rows, columns]


def transposed(windows: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(values, windows), contiguous."""
    rows = np.ascontiguousarray(windows).reshape(len(windows), math.prod(windows.shape[1:]))
    if min(rows.shape) < BYTE_LANES:
        return rows.T.copy()
    columns = np.empty(rows.shape[::-1], np.uint8)
    _transpose(rows, columns)
    return columns


@kernel
def _transpose(rows: NDArray, columns: NDArray) -> None:
    """Transposes square tiles, each by interleaving its two halves log2(side) times."""
    (height, width), square, other = rows.shape, scratch(_SQUARE, np.uint8), scratch(_SQUARE, np.uint8)
    for band in range(0, height, _BAND):
        for left in range(0, width, BYTE_LANES):
            for top in range(band, min(band + _BAND, height), BYTE_LANES):
                x, y = min(left, width - BYTE_LANES), min(top, height - BYTE_LANES)
                for row in range(BYTE_LANES):
                    store(square, row * BYTE_LANES, load(rows[y + row], x))
                for _ in range(_SHUFFLES):
                    for at in range(0, _SQUARE // 2, BYTE_LANES):
                        store(other, 2 * at, interleaved(load(square, at), load(square, at + _SQUARE // 2)))
                    square, other = other, square
                for row in range(BYTE_LANES):
                    store(columns[x + row], y, load(square, row * BYTE_LANES))

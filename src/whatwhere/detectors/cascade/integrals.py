"""What a cascade reads of one picture: integral images, and each window's contrast.

Where windows lie two pixels apart, a row holds its even columns and then its odd ones. So the same corner
of neighbouring windows is always one vector. A window's place is the flat offset of its top-left corner.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.integral import box_sums, integral, padded
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import (
    LANES,
    Vector,
    convert,
    even_lanes,
    load,
    odd_lanes,
    reinterpret,
    sqrt,
    store,
    where,
)


def sum_table(layers: list[NDArray[np.int32]], step: int, tilted: bool) -> NDArray[np.int32]:
    """The layers' integral images, then the first one's `tilted` integral, as (planes, rows, step, columns).

    A spare row lets vectors overhang.
    """
    sums = layers[0]
    height, width = sums.shape
    vectors = -(-width // (step * LANES)) | 1  # odd, or the rows would crowd into a few sets of the cache
    table = np.empty((len(layers) + tilted, height + 1, step, vectors * LANES), np.int32)
    for layer, plane in zip(layers, table, strict=False):
        _deinterleave(padded(layer), width, plane)
    if tilted:
        tilted_sums = np.zeros_like(padded(sums))
        _tilt(padded(sums), width, height, np.zeros((2, width + height + LANES), np.int32), tilted_sums)
        _deinterleave(tilted_sums, width, table[1])
    return table


def window_gains(
    pixels: NDArray[np.uint8],
    sums: NDArray[np.int32],
    table: NDArray[np.int32],
    window: tuple[int, int],
    min_deviation: float,
) -> NDArray[np.float32]:
    """At each window's place, ``1 / (area * deviation)`` of all but its rim. Zero where it is too flat."""
    gains = np.empty(table.shape[1:], np.float32)
    squares = integral(pixels, squared=True)
    _fill_gains(padded(sums), padded(squares), sums.shape[1], *window, min_deviation, gains)
    return gains.reshape(-1)


@kernel
def _deinterleave(sums: NDArray, width: int, plane: NDArray) -> None:
    """Copy a flat integral image into a (rows, step, columns) `plane`, the even columns first."""
    rows, step, columns = plane.shape
    for y in range(rows - 1):
        row = plane[y]
        for x in range(0, columns, LANES):
            first = load(sums, y * width + step * x)
            if step == 1:
                store(row, x, first)
            else:
                second = load(sums, y * width + 2 * x + LANES)
                store(row, x, even_lanes(first, second))
                store(row, columns + x, odd_lanes(first, second))


@kernel
def _tilt(sums: NDArray, width: int, height: int, diagonals: NDArray, tilted_sums: NDArray) -> None:
    """Compute the tilted integral image from the upright `sums`, with a running sum for each diagonal.

    Each value is the sum over the triangle that opens upward from its point. What lies beyond the picture
    adds the same to a whole diagonal, and cancels in any box's sum.
    """
    rising, falling = diagonals[0], diagonals[1]
    for y in range(1, height):
        for x in range(0, width, LANES):
            up_to_here = load(sums, y * width + x) - load(sums, (y - 1) * width + x)
            store(rising, x + y, load(rising, x + y) + up_to_here)
            store(falling, x + 1 + height - y, load(falling, x + 1 + height - y) + up_to_here)
        for x in range(0, width, LANES):
            store(tilted_sums, y * width + x, load(rising, x + y) - load(falling, x + height - y))


@inline
def _spaced_sums(sums: NDArray, pitch: int, at: int, width: int, height: int, step: int) -> Vector:
    found = box_sums(sums, pitch, at, width, height)
    if step == 2:
        found = even_lanes(found, box_sums(sums, pitch, at + LANES, width, height))
    return found


@kernel
def _fill_gains(
    sums: NDArray, squares: NDArray, pitch: int, width: int, height: int, min_deviation: float, gains: NDArray
) -> None:
    """Fill `gains`, laid out as a plane of the `sum_table`, from the integrals of pixels and `squares`."""
    step, area = gains.shape[1], (width - 2) * (height - 2)
    for y in range(0, len(gains) - 1 - height, step):
        row = gains[y]
        for x in range(0, (pitch - width + step - 1) // step, LANES):
            at = (y + 1) * pitch + step * x + 1
            total = convert(_spaced_sums(sums, pitch, at, width - 2, height - 2, step), np.float64)
            energy = reinterpret(_spaced_sums(squares, pitch, at, width - 2, height - 2, step), np.uint32)
            spread = convert(convert(energy, np.float64) * area - total * total, np.float32)
            store(row, x, where(spread > (area * min_deviation) ** 2, 1 / sqrt(spread), 0))

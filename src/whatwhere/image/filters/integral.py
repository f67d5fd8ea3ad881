"""Integral images, from which the sum over any upright box takes four reads (Crow 1984)."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import BYTE_LANES, LANES, Vector, last_lane, load, running_sum, splat, store


def integral(pixels: NDArray[np.uint8], *, squared: bool = False) -> NDArray[np.int32]:
    """The (H + 1, W + 1) array whose element ``[y, x]`` sums ``pixels[:y, :x]``, or their squares.

    The sums wrap around, yet a box's sum is right whenever it fits 32 bits itself. Spare memory follows
    the array, which `padded` exposes.
    """
    height, width = pixels.shape
    memory = np.empty((height + 1) * (width + 1) + BYTE_LANES, np.int32)
    memory[: width + 1] = memory[-BYTE_LANES:] = 0
    sums = memory[:-BYTE_LANES].reshape(height + 1, width + 1)
    _accumulate(np.ascontiguousarray(pixels), squared, sums)
    return sums


def padded(sums: NDArray[np.int32]) -> NDArray[np.int32]:
    """An `integral` as a flat array, in which up to four vectors may be read from any of its elements."""
    assert sums.base is not None
    return sums.base


@inline
def box_sums(sums: NDArray, pitch: int, at: int, width: int, height: int) -> Vector:
    """The sums of `LANES` boxes, a pixel apart. The first has its top-left at flat offset `at`."""
    below = at + height * pitch
    return load(sums, below + width) - load(sums, below) - load(sums, at + width) + load(sums, at)


@kernel
def _accumulate(pixels: NDArray, squared: bool, sums: NDArray) -> None:
    height, width = pixels.shape
    in_vectors = width - width % LANES
    for y in range(height):
        row, above, below = pixels[y], sums[y], sums[y + 1]
        below[0], so_far = 0, splat(np.int32(0))
        for x in range(0, in_vectors, LANES):
            values = load(row, x, np.int32)
            within = running_sum(values * values if squared else values)
            store(below, x + 1, within + so_far + load(above, x + 1))
            so_far += last_lane(within)
        total = np.int64(last_lane(so_far))
        for x in range(in_vectors, width):
            value = np.int64(row[x])
            total += value * value if squared else value
            below[x + 1] = above[x + 1] + total

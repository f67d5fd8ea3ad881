"""The kernels that fill colour histograms. `histogram` defines the bins."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.colour_spaces import BLOCK, BLOCK_VALUES, channel, convert_block
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, convert, lane_numbers, minimum, scratch, store

COPIES = 4  # of each counter, so that neighbouring pixels of one colour do not wait for each other
_COUNTER_PITCH = 256 + 16  # so that the counters of one grey do not share a cache set
_COUNTERS = 3 * COPIES * _COUNTER_PITCH


@inline
def _bin(block: NDArray, plane: int, at: int, recipe: NDArray, bins: NDArray) -> Vector:
    return minimum(convert(channel(block, plane, at, recipe), np.int32), bins[plane] - 1)


@inline
def _count_block(block: NDArray, count: int, binning: tuple, counters: NDArray, copies: NDArray) -> None:
    (recipe, bins, joint), bins_before = binning, 0
    for plane in range(1 if joint else 3):
        for at in range(0, count, LANES):
            index = _bin(block, plane, at, recipe, bins)
            if joint:
                index = index * bins[1] + _bin(block, 1, at, recipe, bins)
                index = index * bins[2] + _bin(block, 2, at, recipe, bins)
            store(counters, at, (index + bins_before) * COPIES + (lane_numbers() & (COPIES - 1)))
        for at in range(count):
            copies[counters[at]] += 1
        bins_before += bins[plane]


@kernel
def count_boxes(
    rgb: NDArray,
    starts: NDArray,
    width: int,
    height: int,
    pitch: int,
    recipe: NDArray,
    bins: NDArray,
    joint: bool,
    copies: NDArray,
    counts: NDArray,
    indices: NDArray,
) -> None:
    """Add the histogram of each box to `counts`. Boxes begin at the pixels `starts` of the flat `rgb`.

    `recipe` converts to bin coordinates. `copies` is a buffer that begins and ends as zeros. Unless it is
    empty, `indices` receives each pixel's bin.
    """
    block, counters = scratch(BLOCK_VALUES, np.float32), scratch(BLOCK, np.uint32)
    size = len(copies) // COPIES
    for box in range(len(starts)):
        for row in range(height):
            start = starts[box] + row * pitch
            for first in range(start, start + width, BLOCK):
                count = min(BLOCK, start + width - first)
                convert_block(rgb[3 * first :], count, recipe, block)
                _count_block(block, count, (recipe, bins, joint), counters, copies)
                for at in range(count if len(indices) else 0):
                    indices[np.uint64(first + at)] = counters[at] // COPIES
        for index in range(size):
            for copy in range(COPIES):
                counts[np.uint64(box * size + index)] += copies[np.uint64(index * COPIES + copy)]
        copies[:] = 0


@kernel
def count_bytes(rgb: NDArray, bins: NDArray, counts: NDArray) -> None:
    """Separate R, G and B histograms, which need no conversion: count each byte value, and then bin those."""
    counters, whole = scratch(_COUNTERS, np.int32), len(rgb) - len(rgb) % (3 * COPIES)
    counters[:] = 0
    for first in range(0, whole, 3 * COPIES):
        for byte in range(3 * COPIES):
            counters[np.uint64(byte * _COUNTER_PITCH) + rgb[np.uint64(first + byte)]] += 1
    for at in range(whole, len(rgb)):
        counters[(at - whole) * _COUNTER_PITCH + rgb[at]] += 1
    for plane in range(3):
        for value in range(256):
            total = 0
            for copy in range(COPIES):
                total += counters[(3 * copy + plane) * _COUNTER_PITCH + value]
            counts[np.uint64(value * bins[plane] >> 8)] += total
        counts = counts[bins[plane] :]

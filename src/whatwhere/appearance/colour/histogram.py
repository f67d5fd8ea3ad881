"""Colour histograms, of each channel or of all three at once (Swain and Ballard 1991)."""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from numbers import Integral
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.colour.visible import visible_colours
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.image.colour_spaces import BLOCK, BLOCK_VALUES, RANGES, Space, channel, convert_block, recipe
from whatwhere.image.io.arrays import MIN_THREAD_PIXELS, in_parts
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import LANES, Vector, convert, lane_numbers, minimum, scratch, store

COPIES = 4  # of each counter, so that neighbouring pixels of one colour do not wait for each other
_COUNTER_PITCH = 256 + 16  # so that the counters of one grey do not share a cache set
_COUNTERS = 3 * COPIES * _COUNTER_PITCH
Bins: TypeAlias = int | Sequence[int]

_MAX_BINS = 1 << 18
_EDGE_TOLERANCE = 1e-4  # of a bin: a colour exactly on an edge goes up, however it was rounded
_NO_CELLS, _ONE_BOX = np.empty(0, np.int32), np.zeros(1, np.int64)
_SPACE: Space = "hsv"
_JOINT_BINS = 8


class Binning(NamedTuple):
    """How a colour space is quantised into `size` bins."""

    recipe: NDArray[np.float32]
    bins: NDArray[np.int32]
    joint: bool
    size: int
    is_separate_rgb: bool


def colour_histogram(
    image: ImageLike,
    space: Space = _SPACE,
    bins: Bins | None = None,
    *,
    joint: bool = True,
    mask: ImageLike | None = None,
) -> NDArray[np.float32]:
    """The share of the pixels in each cell of a colour space.

    Parameters
    ----------
    space : "rgb", "hsv", "lab", "luv", "ycbcr", "opponent" or "rg"
    bins : int or three of them, optional
        For each channel, up to 256. The default is 8 for a joint histogram, and otherwise 32.
    joint : bool
        One bin for each combination, the last channel running fastest. Otherwise three histograms in a row.
    mask : picture of the same size, optional
        Only pixels where it is not zero count. Transparent ones never do.

    Returns
    -------
    float32 vector
        It sums to 1, or is all zero if no pixel counts.
    """
    quantiser = binning(space, (_JOINT_BINS if joint else 32) if bins is None else bins, joint)
    return cell_shares(visible_colours(image, mask), quantiser)


def binning(space: Space, bins: Bins, joint: bool = True) -> Binning:
    """Check a caller's choice of bins."""
    return _binning(space, joint, *(bins if isinstance(bins, (tuple, list, np.ndarray)) else (bins,) * 3))


def cell_shares(
    rgb: NDArray[np.uint8], quantiser: Binning, cells: NDArray[np.int32] = _NO_CELLS
) -> NDArray[np.float32]:
    """The histogram of flat `rgb` bytes. `cells`, if given, receives each pixel's joint bin."""
    pixels = len(rgb) // 3
    share = 1 / max(1, pixels if quantiser.joint else 3 * pixels)

    def count(part: tuple[int, int]) -> NDArray[np.int32]:
        (start, stop), counts = part, np.zeros(quantiser.size, np.int32)
        if quantiser.is_separate_rgb:
            _count_bytes(rgb[3 * start : 3 * stop], quantiser.bins, counts)
        else:
            work = np.zeros(quantiser.size * COPIES, np.int32)
            _count_boxes(
                rgb[3 * start :], _ONE_BOX, stop - start, 1, 0, *quantiser[:3], work, counts, cells[start:]
            )
        return counts

    return reduce(np.add, in_parts(count, pixels)).astype(np.float32) * share


def box_histograms(pixels: NDArray[np.uint8], corners: NDArray, size: tuple[int, int]) -> NDArray[np.float32]:
    """The default `colour_histogram` of each box of one `size`, whose top-left pixels are the `corners`."""
    quantiser, rgb, pitch, (width, height) = (
        binning(_SPACE, _JOINT_BINS),
        pixels.ravel(),
        pixels.shape[1],
        size,
    )
    starts, counts = (
        corners @ np.array([1, pitch], np.int64),
        np.zeros((len(corners), quantiser.size), np.int32),
    )

    def count(share: tuple[int, int]) -> None:
        own, work = slice(*share), np.zeros(quantiser.size * COPIES, np.int32)
        _count_boxes(
            rgb, starts[own], width, height, pitch, *quantiser[:3], work, counts[own].ravel(), _NO_CELLS
        )

    in_parallel(count, shares(len(starts), MIN_THREAD_PIXELS // (width * height) + 1))
    return np.multiply(counts, 1 / (width * height), out=counts.view(np.float32), dtype=np.float32)


@lru_cache(64, typed=True)
def _binning(space: Space, joint: bool, *bins: int) -> Binning:
    if len(bins) != 3 or not all(isinstance(count, Integral) and 1 <= count <= 256 for count in bins):
        raise ArgumentError(f"bins must be one or three whole numbers from 1 to 256, got {bins}")
    bins = tuple(map(int, bins))
    size = math.prod(bins) if joint else sum(bins)
    if size > _MAX_BINS:
        raise ArgumentError(f"a joint histogram has at most {_MAX_BINS:,} cells, got {size:,}")
    # The 256 values of a byte channel are divided evenly among the bins.
    ranges = RANGES.get(space, RANGES["rgb"])
    spans = [n * (255 / 256 if ends == (0, 255) else 1) for n, ends in zip(bins, ranges, strict=True)]
    return Binning(
        recipe(space, tuple(spans), _EDGE_TOLERANCE),
        np.array(bins, np.int32),
        bool(joint),
        size,
        space == "rgb" and not joint,
    )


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
def _count_boxes(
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
def _count_bytes(rgb: NDArray, bins: NDArray, counts: NDArray) -> None:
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

"""MPEG-7's colour layout: the lowest frequencies of an 8 x 8 thumbnail in YCbCr.

E. Kasutani and A. Yamada, "The MPEG-7 color layout descriptor", ICIP 2001. The coefficients are left as
floats, where the standard quantises them for its bit stream.
"""

from functools import cache
from numbers import Integral

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.image.colour_spaces import YCBCR, load_colours
from whatwhere.image.io.arrays import in_parts
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import SHORT_LANES, load, scratch, splat, store

_SIDE = 8
_ROWS_AT_ONCE = 16  # Their sum fits 16 bits.


def colour_layout(
    image: ImageLike, luma: int = 6, chroma: int = 3, *, mask: ImageLike | None = None
) -> NDArray[np.float32]:
    """Where colours lie: `luma` cosine coefficients of Y, then `chroma` each of Cb and Cr, in zigzag order.

    Each channel's first is its mean, with 255 as 1 and grey as no chroma. With a `mask` or transparency the
    thumbnail spans the box around what counts, and its empty blocks take the mean colour.
    """
    transform = _transform(luma, chroma)
    pixels, used = load_colours(image, mask)
    if used is None:
        return (transform @ _block_means(pixels).ravel()).astype(np.float32)
    if not used.any():
        return np.zeros(len(transform), np.float32)
    rows, columns = np.flatnonzero(used.any(axis=1)), np.flatnonzero(used.any(axis=0))
    box = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    counted = np.ascontiguousarray(used[box][..., None], np.uint8)
    colours, coverage = _block_means(pixels[box] * counted), _block_means(counted)
    mean = colours.sum(axis=(0, 1)) / coverage.sum()
    thumbnail = np.where(coverage > 0, colours / np.maximum(coverage, 1e-12), mean)
    return (transform @ thumbnail.ravel()).astype(np.float32)


@cache
def _transform(luma: int, chroma: int) -> NDArray[np.float64]:
    """The change of colour space, the cosine transform and the zigzag scan, as one matrix."""
    if not all(isinstance(count, Integral) and 1 <= count <= _SIDE**2 for count in (luma, chroma)):
        raise ArgumentError(f"luma and chroma must be whole numbers from 1 to 64, got {luma!r}, {chroma!r}")
    cosines = np.sqrt(2) / _SIDE * np.cos(np.outer(np.arange(_SIDE), np.arange(_SIDE) + 0.5) * np.pi / _SIDE)
    cosines[0] = 1 / _SIDE
    zigzag = sorted(np.ndindex(_SIDE, _SIDE), key=lambda at: (sum(at), at[1 - sum(at) % 2]))
    patterns = np.array([np.outer(cosines[down], cosines[across]).ravel() for down, across in zigzag])
    channels = zip((luma, chroma, chroma), YCBCR[:, :3] / 255, strict=True)
    return np.concatenate([np.kron(patterns[:count], weights) for count, weights in channels])


def _block_means(pixels: NDArray[np.uint8]) -> NDArray[np.float64]:
    height, width, channels = pixels.shape
    rows, means = np.ascontiguousarray(pixels).reshape(height, -1), np.empty((_SIDE, _SIDE, channels))

    def average(part: tuple[int, int]) -> None:
        first, last = part[0] * _SIDE // (height * width), part[1] * _SIDE // (height * width)
        _average(rows, first, last, np.empty(width * channels, np.int64), means)

    in_parts(average, height * width)
    return means


@inline
def _block(number: int, length: int) -> tuple[int, int]:
    """Where a block starts and stops. In a tiny picture, blocks share pixels."""
    start = number * length // _SIDE
    return start, max(start + 1, (number + 1) * length // _SIDE)


@kernel
def _average(rows: NDArray, first_band: int, last_band: int, columns: NDArray, means: NDArray) -> None:
    """Fill some rows of the (8, 8, channels) `means`. `columns` is a buffer for the column sums of `rows`."""
    (height, length), channels = rows.shape, means.shape[2]
    whole, totals = length - length % SHORT_LANES, scratch(SHORT_LANES, np.uint16)
    for band in range(first_band, last_band):
        top, bottom = _block(band, height)
        columns[:] = 0
        for first in range(top, bottom, _ROWS_AT_ONCE):
            last = min(first + _ROWS_AT_ONCE, bottom)
            for at in range(0, whole, SHORT_LANES):
                total = splat(np.uint16(0))
                for y in range(first, last):
                    total += load(rows, y * length + at, np.uint16)
                store(totals, 0, total)
                for lane in range(SHORT_LANES):
                    columns[np.uint64(at + lane)] += totals[lane]
            for y in range(first, last):
                for at in range(whole, length):
                    columns[at] += rows[y, at]
        for block in range(_SIDE):
            left, right = _block(block, length // channels)
            for plane in range(channels):
                amount = 0
                for x in range(left, right):
                    amount += columns[x * channels + plane]
                means[band, block, plane] = amount / ((bottom - top) * (right - left))

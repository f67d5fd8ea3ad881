"""Fractal dimension: how fast the number of boxes that cover a set grows as they shrink.

A grey picture is a surface, and a column of boxes of side `s` needs ``(max - min) / s`` of them to cover it
(Sarkar and Chaudhuri, "An efficient differential box-counting approach to compute fractal dimension of
image", SMC 24(1), 1994). Unlike the paper's, our columns share their borders and our counts are not rounded
up. Either of its choices would pull rough surfaces towards 2, and the second would let contrast matter.
"""

import math
from collections.abc import Iterator
from statistics import linear_regression
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.texture.greys import Used, grey_pixels
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import BYTE_LANES, Vector, even_lanes, load, maximum, minimum, odd_lanes, store


def fractal_dimension(
    image: ImageLike,
    of: Literal["surface", "silhouette", "outline"] = "surface",
    *,
    mask: ImageLike | None = None,
) -> NDArray[np.float32]:
    """The box-counting dimension, from boxes of 4, 8, 16... pixels up to an eighth of the picture.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    of : "surface", "silhouette" or "outline"
        The greys as heights, from 2 if smooth to 3 if rough. Or else, from 0 to 2, the pixels that are
        lighter than mid-grey, or the border between those and the rest.
    mask : picture of the same size, optional

    Returns
    -------
    (1,) float32 ndarray
        The lower end of its range if there is nothing to measure.
    """
    if of not in ("surface", "silhouette", "outline"):
        raise ArgumentError(f"of must be surface, silhouette or outline, got {of!r}")
    pixels, used = grey_pixels(image, mask)
    least, most = (2, 3) if of == "surface" else (0, 2)
    counts = _surface_boxes(pixels, used) if of == "surface" else _binary_boxes(pixels, used, of == "outline")
    logarithms = [math.log2(count) for count in counts if count]
    if len(logarithms) < 2:
        return np.array([least], np.float32)
    slope = linear_regression(range(len(logarithms)), logarithms).slope
    return np.array([min(max(-slope, least), most)], np.float32)


def _surface_boxes(pixels: NDArray[np.uint8], used: Used) -> Iterator[float]:
    """The boxes for each pixel. Columns that the border or mask cuts would need too few, so are left out."""
    flags = None if used is None else _extremes(used.view(np.uint8), used.view(np.uint8), True)
    for side, low, high in _extremes(pixels, pixels, True):
        whole = slice(len(pixels) // side), slice(pixels.shape[1] // side)
        heights = high[whole] - low[whole]
        if flags is not None:
            heights = heights[next(flags)[1][whole] > 0]
        yield int(heights.sum()) / max(heights.size, 1) / side**3


def _binary_boxes(pixels: NDArray[np.uint8], used: Used, outline: bool) -> Iterator[float]:
    unused_light, unused_dark = (
        pixels if used is None else np.where(used, pixels, grey) for grey in (255, 0)
    )
    for _, low, high in _extremes(unused_light, unused_dark, outline):
        yield int(np.count_nonzero((high > 127) & (low <= 127) if outline else high > 127))


def _extremes(low: NDArray, high: NDArray, share_borders: bool) -> Iterator[tuple[int, NDArray, NDArray]]:
    """For each side of box, the least of `low` and the greatest of `high` in each box."""
    largest = max(8, min(low.shape) // 8)
    low, high = _halved(low, high, 2 if share_borders else 1)
    for level in range(2, largest.bit_length()):
        low, high = _halved(low, high, 1)
        yield 2**level, low, high


def _halved(low: NDArray, high: NDArray, reach: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    height, width = low.shape
    halves = np.empty((2, (height + 1) // 2, (width + 1) // 2), np.uint8)
    in_parallel(
        lambda rows: _halve(
            low, high, reach, *rows, np.empty((2, width + 2 * BYTE_LANES + 2), np.uint8), halves
        ),
        shares(halves.shape[1], 2**19 // width),
    )
    return halves[0], halves[1]


@inline
def _every_second(row: NDArray, start: int, reach: int) -> tuple[Vector, Vector, Vector]:
    """Every second pixel from `start`, their neighbours, and those `reach` further on."""
    first, second = load(row, start), load(row, start + BYTE_LANES)
    far = even_lanes(load(row, start + reach), load(row, start + reach + BYTE_LANES))
    return even_lanes(first, second), odd_lanes(first, second), far


@kernel
def _halve(
    low: NDArray, high: NDArray, reach: int, top: int, bottom: int, rows: NDArray, halves: NDArray
) -> None:
    """The extremes of the pixels 0 to `reach` right of and below every second one."""
    height, width = low.shape
    lows, highs = rows[0], rows[1]
    for y in range(top, bottom):
        second, third = min(2 * y + 1, height - 1), min(2 * y + reach, height - 1)
        a, b, c = low[2 * y], low[second], low[third]
        for x in range(width):
            lows[x] = min(a[x], b[x], c[x])
        a, b, c = high[2 * y], high[second], high[third]
        for x in range(width):
            highs[x] = max(a[x], b[x], c[x])
        lows[width] = lows[width + 1] = lows[width - 1]
        highs[width] = highs[width + 1] = highs[width - 1]
        for x in range(0, halves.shape[2], BYTE_LANES):
            left, right, far = _every_second(lows, 2 * x, reach)
            store(lows, x, minimum(minimum(left, right), far))
            left, right, far = _every_second(highs, 2 * x, reach)
            store(highs, x, maximum(maximum(left, right), far))
        for extreme in range(2):
            source, target = rows[extreme], halves[extreme, y]
            for x in range(len(target)):
                target[x] = source[x]

"""Correlating tiles with a template through the FFT (Cooley and Tukey 1965).

Sides are powers of two. A vector holds neighbouring columns, so each pass transforms down the picture,
and a transposition lies between the two passes.

A real tile of N rows takes a complex transform of only N / 2: its lower half becomes the imaginary part, and
row y is weighted by ``exp(i pi y / N)``. That negates what wraps around, which is discarded anyway.
(R. Crandall and B. Fagin, "Discrete weighted transforms and large-integer arithmetic", Math. Comp. 62, 1994.)
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.fft.spectral import bit_reversal, unit_circle
from whatwhere.simd import inline, kernel
from whatwhere.simd.buffers import aligned
from whatwhere.simd.vector import (
    LANES,
    Vector,
    even_lanes,
    gather,
    high_half,
    load,
    low_half,
    odd_lanes,
    reinterpret,
    scratch,
    splat,
    store,
)

MIN_TILE_SIDE = 32

_PADDING = 16  # Rows a power of two apart would evict each other from the cache.
_NO_PRODUCTS = np.empty((0, 0), np.float32)


class TileSpectrum:
    """A template's transform for tiles of `rows` x `columns`, for one thread. Greys are less `offset`."""

    def __init__(self, template: NDArray[np.uint8], offset: int, rows: int, columns: int) -> None:
        planes = aligned(6 * (rows // 2 + _PADDING) * (columns + _PADDING), np.float32).reshape(3, 2, -1)
        self._shape = template.shape
        self._plan: tuple = offset, columns - template.shape[1] + 1, *_tables(rows, columns), planes
        _correlate(template, _NO_PRODUCTS, *self._plan)

    def products(self, pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
        """For a row of tiles, the sums of pixels times the template's. A spare vector ends each row."""
        rows, columns = len(pixels) - self._shape[0] + 1, pixels.shape[1] - self._shape[1] + 1
        products = np.empty((rows, columns + LANES), np.float32)
        _correlate(pixels, products, *self._plan)
        return products


@cache
def _tables(rows: int, columns: int) -> tuple[NDArray, ...]:
    """The rows' complex weights, and then for each axis the twiddle factors and the bit-reversal
    permutation.
    """
    tables: list[NDArray] = [unit_circle(np.arange(rows // 2) / (2 * rows))]
    for side in rows // 2, columns:
        tables += [unit_circle(-np.arange(side) / side), bit_reversal(side).astype(np.int32)]
    return tuple(tables)


@inline
def _read(planes: NDArray, at: int) -> tuple:
    return load(planes[0], at), load(planes[1], at)


@inline
def _write(planes: NDArray, at: int, value: tuple) -> None:
    store(planes[0], at, value[0])
    store(planes[1], at, value[1])


@inline
def _sum_and_difference(a: tuple, b: tuple) -> tuple:
    return (a[0] + b[0], a[1] + b[1]), (a[0] - b[0], a[1] - b[1])


@inline
def _times(a: tuple, b: tuple) -> tuple:
    return a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]


@inline
def _transform_columns(planes: NDArray, pitch: int, columns: int, roots: NDArray) -> None:
    """Decimation in frequency, two stages at a time. It leaves the rows in bit-reversed order."""
    span = len(roots)
    while span >= 4:
        quarter = span // 4 * pitch
        for first in range(0, len(roots), span):
            for row in range(span // 4):
                exponent, start = row * (len(roots) // span), (first + row) * pitch
                once, twice = (
                    (roots[exponent, 0], roots[exponent, 1]),
                    (roots[2 * exponent, 0], roots[2 * exponent, 1]),
                )
                thrice = roots[3 * exponent, 0], roots[3 * exponent, 1]
                for at in range(start, start + columns, LANES):
                    a, c = _sum_and_difference(_read(planes, at), _read(planes, at + 2 * quarter))
                    b, d = _sum_and_difference(_read(planes, at + quarter), _read(planes, at + 3 * quarter))
                    a, b = _sum_and_difference(a, b)
                    c, d = _sum_and_difference(c, (d[1], -d[0]))
                    _write(planes, at, a)
                    _write(planes, at + quarter, _times(b, twice))
                    _write(planes, at + 2 * quarter, _times(c, once))
                    _write(planes, at + 3 * quarter, _times(d, thrice))
        span //= 4
    if span == 2:
        for start in range(0, len(roots) * pitch, 2 * pitch):
            for at in range(start, start + columns, LANES):
                a, b = _sum_and_difference(_read(planes, at), _read(planes, at + pitch))
                _write(planes, at, a)
                _write(planes, at + pitch, b)


@inline
def _transpose(source: NDArray, order: NDArray, rows: int, columns: int, side: int, target: NDArray) -> None:
    """The first `rows` in their `order`. Of the `side` columns, those beyond `columns` count as zeros."""
    pitch = len(order) + _PADDING
    for part in range(2):
        for y in range(0, rows, LANES):
            starts = load(order, y) * (side + _PADDING)
            for x in range(0, columns, 2):  # One 64-bit read serves two columns.
                pairs = reinterpret(gather(source[part, x:], starts, np.int64), np.float32)
                store(target[part], x * pitch + y, even_lanes(low_half(pairs), high_half(pairs)))
                store(target[part], (x + 1) * pitch + y, odd_lanes(low_half(pairs), high_half(pairs)))
        for at in range(columns * pitch, side * pitch, LANES):
            store(target[part], at, splat(np.float32(0)))


@inline
def _greys(pixels: NDArray, y: int, x: int, offset: float) -> Vector:
    """Zeros beyond the picture."""
    height, width = pixels.shape
    if y >= height:
        return splat(np.float32(0))
    if x + LANES <= width:
        return load(pixels, y * width + x, np.float32) - offset
    rest = scratch(LANES, np.float32)
    for lane in range(LANES):
        rest[lane] = pixels[y, x + lane] - offset if x + lane < width else 0
    return load(rest, 0)


@kernel
def _correlate(
    pixels: NDArray,
    products: NDArray,
    offset: float,
    step: int,
    row_weights: NDArray,
    row_roots: NDArray,
    row_order: NDArray,
    column_roots: NDArray,
    column_order: NDArray,
    work: NDArray,
) -> None:
    """Fill `products` from a row of tiles of `pixels`, `step` apart. The tables are those of `_tables`.

    `work` holds three complex planes. If `products` is empty, `pixels` are the template, whose spectrum is
    left in ``work[2]``.
    """
    half, side = len(row_weights), len(column_order)
    first, second, template = work[0], work[1 if len(products) else 2], work[2]
    pitch, transposed_pitch, positions = side + _PADDING, half + _PADDING, products.shape[1] - LANES
    for left in range(0, max(positions, 1), step):
        filled = min(side, (pixels.shape[1] - left + LANES - 1) & -LANES)
        wanted = (min(step, positions - left) + LANES - 1) & -LANES
        for y in range(half):
            for x in range(0, filled, LANES):
                greys = _greys(pixels, y, left + x, offset), _greys(pixels, y + half, left + x, offset)
                _write(first, y * pitch + x, _times(greys, (row_weights[y, 0], row_weights[y, 1])))

        for stage in range(4):  # down and across, and then back across and down
            planes, columns = second if stage % 2 else first, (filled, half, half, wanted)[stage]
            is_across = 1 <= stage <= 2
            roots = column_roots if is_across else row_roots
            _transform_columns(planes, transposed_pitch if is_across else pitch, columns, roots)
            if stage % 2 == 0:
                order, rows = (column_order, wanted) if is_across else (row_order, half)
                _transpose(first, order, rows, columns, half if is_across else side, second)
            elif not len(products):
                return
            elif is_across:  # Swapping the two parts before and after a transform inverts it.
                for row in range(side):
                    at, to = row * transposed_pitch, column_order[row] * transposed_pitch
                    for x in range(0, half, LANES):
                        factor = _read(template, at + x)
                        real, imaginary = _times(_read(second, at + x), (factor[0], -factor[1]))
                        _write(first, to + x, (imaginary, real))

        for y in range(min(half, len(products))):
            back = row_weights[y, 0] / (half * side), row_weights[y, 1] / (half * side)
            for x in range(0, wanted, LANES):
                lower, upper = _times(_read(second, row_order[y] * pitch + x), back)
                store(products[y], left + x, upper)
                if y + half < len(products):
                    store(products[y + half], left + x, lower)

"""Correlating tiles with a template through the FFT (Cooley and Tukey 1965).

Sides are powers of two. A vector holds neighbouring columns, so each pass transforms down the picture,
and a transposition lies between the two passes. As the template is real, two tiles go through at once,
as the real and the imaginary part.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import (
    LANES,
    even_lanes,
    gather,
    high_half,
    load,
    low_half,
    odd_lanes,
    reinterpret,
    store,
)

SMALLEST_SIDE = 16

_PADDING = 16  # Rows a power of two apart would evict each other from the cache.


class TileSpectrum:
    """The transform of a template's `weights`, for tiles of up to `rows` x `columns` pixels."""

    def __init__(self, weights: NDArray[np.int16], rows: int, columns: int) -> None:
        self._rows, self._columns = rows, columns
        self._values = self._forward([weights / np.float32(rows * columns)])[1]

    def products(self, tiles: list[NDArray[np.uint8]]) -> NDArray[np.float32]:
        """For one or two tiles, the sums of weights times pixels, by the template's top-left pixel."""
        planes, spectrum = self._forward(tiles)
        _times_conjugate(spectrum.reshape(2, -1), self._values.reshape(2, -1))
        _transform(spectrum, planes, *_tables(self._columns), *_tables(self._rows))
        return planes[::-1]  # Swapping the two parts before and after a transform inverts it.

    def _forward(self, parts: list[NDArray]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        planes = _planes(self._rows, self._columns)
        spectrum = _planes(self._columns, self._rows)
        for plane, part in zip(planes, parts, strict=False):
            plane[: len(part), : part.shape[1]] = part
        _transform(planes, spectrum, *_tables(self._rows), *_tables(self._columns))
        return planes, spectrum


def _planes(rows: int, columns: int) -> NDArray[np.float32]:
    """Real and imaginary zeros, in rows that each start on a cache line."""
    memory = np.zeros(2 * rows * (columns + _PADDING) + _PADDING, np.float32)
    start = -memory.ctypes.data // memory.itemsize % _PADDING
    return memory[start : start - _PADDING].reshape(2, rows, -1)


@cache
def _tables(side: int) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """The roots of unity, and the numbers below `side` with their bits reversed."""
    angles = np.arange(side) * (-2 * np.pi / side)
    order = np.arange(side, dtype=np.int32).reshape((2,) * (side.bit_length() - 1)).T.ravel()
    return np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32), order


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
def _transform_columns(planes: NDArray, roots: NDArray) -> None:
    """Decimation in frequency, two stages at a time. It leaves the rows in bit-reversed order."""
    span, pitch = len(roots), planes.shape[2]
    while span >= 4:
        quarter = span // 4 * pitch
        for first in range(0, len(roots), span):
            for row in range(span // 4):
                turn, start = row * (len(roots) // span), (first + row) * pitch
                once, twice = (roots[turn, 0], roots[turn, 1]), (roots[2 * turn, 0], roots[2 * turn, 1])
                thrice = roots[3 * turn, 0], roots[3 * turn, 1]
                for at in range(start, start + pitch - _PADDING, LANES):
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
            for at in range(start, start + pitch - _PADDING, LANES):
                a, b = _sum_and_difference(_read(planes, at), _read(planes, at + pitch))
                _write(planes, at, a)
                _write(planes, at + pitch, b)


@kernel
def _transform(
    source: NDArray,
    target: NDArray,
    roots: NDArray,
    order: NDArray,
    target_roots: NDArray,
    target_order: NDArray,
) -> None:
    """Write the transposed transform of `source`, which is spoiled."""
    _transform_columns(source, roots)
    pitch = target.shape[2]
    for part in range(2):
        for y in range(0, len(order), LANES):
            rows = load(order, y) * source.shape[2]
            for x in range(0, len(target_order), 2):  # One 64-bit read serves two columns.
                pairs = reinterpret(gather(source[part], rows + x, np.int64), np.float32)
                store(target[part], x * pitch + y, even_lanes(low_half(pairs), high_half(pairs)))
                store(target[part], (x + 1) * pitch + y, odd_lanes(low_half(pairs), high_half(pairs)))
    _transform_columns(target, target_roots)
    for row in range(len(target_order)):
        if row < target_order[row]:
            for x in range(0, len(order), LANES):
                here, there = row * pitch + x, target_order[row] * pitch + x
                one, other = _read(target, here), _read(target, there)
                _write(target, here, other)
                _write(target, there, one)


@kernel
def _times_conjugate(values: NDArray, factors: NDArray) -> None:
    """The product's real and imaginary parts change places."""
    for at in range(0, values.shape[1], LANES):
        factor = _read(factors, at)
        real, imaginary = _times(_read(values, at), (factor[0], -factor[1]))
        _write(values, at, (imaginary, real))

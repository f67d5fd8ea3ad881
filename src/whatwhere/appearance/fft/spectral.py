"""Filtering a square through its spectrum, with one complex filter in each lane of a vector.

The spectrum is multiplied by the filters' transfer functions, and inverted by a radix-4 FFT that treats all
lanes alike, so nothing is ever transposed. Frequencies that no filter passes are skipped. To get only every
`step`-th response, the product is folded onto a square `step` times smaller, which is exact.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.simd.buffers import aligned
from whatwhere.simd.vector import LANES, Vector, load, splat, sqrt, store

#: Where `moments` puts its sums: of the real and imaginary parts apart, and of the whole response.
ABSOLUTES, SQUARES, MAGNITUDE = slice(0, 2), slice(2, 4), 4

_POINT = 2 * LANES  # the real parts of one position, then the imaginary ones


class FilterGroup:
    """At most `LANES` filters, given as (N, side, side) transfer functions. `side` is a power of two.

    Gains below `negligible` times a filter's largest are taken for zero.
    """

    def __init__(self, transfers: NDArray, step: int, negligible: float) -> None:
        count, side, _ = transfers.shape
        gains = np.abs(transfers)
        rows, columns = np.nonzero((gains > negligible * gains.max(axis=(1, 2), keepdims=True)).any(axis=0))
        self.side = side // step
        order = _bit_reversal(self.side)
        by_target = np.argsort(order[rows % self.side], kind="stable")
        rows, columns = rows[by_target], columns[by_target]
        passed = transfers[:, rows, columns].T
        self._weights = aligned(len(rows) * _POINT, np.float32).reshape(-1, 2, LANES)
        self._weights[:, :, count:] = 0
        self._weights[:, 0, :count], self._weights[:, 1, :count] = passed.real, passed.imag
        sources, targets = 2 * (rows * side + columns), _POINT * order[columns % self.side]
        self._routes = np.stack([sources, targets], axis=1).astype(np.uint32)
        self._row_starts = np.searchsorted(order[rows % self.side], np.arange(self.side + 1))

    def respond(
        self, spectrum: NDArray[np.complex64], columns: range, memory: NDArray
    ) -> NDArray[np.float32]:
        """The (side, side + 1, 2, LANES) responses, which lie in `memory`. Only `columns` are worked out."""
        # The spare column keeps the points of a column from competing for one set of the cache.
        responses = memory[: self.side * (self.side + 1) * _POINT].reshape(self.side, -1, 2, LANES)
        filters = self._row_starts, self._routes, self._weights, _twiddles(self.side)
        _filter(spectrum.reshape(-1).view(np.float32), *filters, columns.start, columns.stop, responses)
        return responses


def spectrum_of(square: NDArray[np.float32]) -> NDArray[np.complex64]:
    """The Fourier transform over the area. Without a `norm`, NumPy would work in double precision."""
    half = np.fft.rfft2(square, norm="forward")
    spectrum, middle = np.empty(square.shape, np.complex64), half.shape[1]
    spectrum[:, :middle] = half
    np.conjugate(half[0, -2:0:-1], out=spectrum[0, middle:])
    np.conjugate(half[:0:-1, -2:0:-1], out=spectrum[1:, middle:])
    return spectrum


def memory_for(side: int) -> NDArray[np.float32]:
    """Room for the responses of a group."""
    return aligned(side * (side + 1) * _POINT, np.float32)


def moments(responses: NDArray[np.float32], used: NDArray[np.bool_], boxes: NDArray[np.int64]) -> NDArray:
    """The (N, 5, LANES) sums over the `used` positions in each of N boxes ``(top, bottom, left, right)``."""
    sums = np.zeros((len(boxes), 5, LANES), np.float32)
    _add_moments(responses, used.view(np.uint8), boxes, sums)
    return sums


@cache
def _bit_reversal(side: int) -> NDArray[np.int64]:
    return np.arange(side).reshape((2,) * (side.bit_length() - 1)).T.ravel()


@cache
def _twiddles(side: int) -> NDArray[np.float32]:
    return np.exp(2j * np.pi * np.arange(side) / side).astype(np.complex64).view(np.float32).reshape(side, 2)


@inline
def _multiply(spectrum: NDArray, routes: NDArray, weights: NDArray, points: NDArray) -> None:
    """Fill a row of `points`. A route leads from a frequency to the point that it is folded onto."""
    for at in range(0, points.size, LANES):
        store(points, at, splat(np.float32(0)))
    for number in range(len(routes)):
        source, target = routes[number, 0], routes[number, 1]
        real, imaginary = spectrum[source], spectrum[source + 1]
        a, b = load(weights, number * _POINT), load(weights, number * _POINT + LANES)
        store(points, target, load(points, target) + a * real - b * imaginary)
        store(points, target + LANES, load(points, target + LANES) + a * imaginary + b * real)


@inline
def _turned(points: NDArray, at: int, twiddles: NDArray, turn: int) -> tuple[Vector, Vector]:
    a, b = load(points, at), load(points, at + LANES)
    cosine, sine = twiddles[np.uint64(turn), 0], twiddles[np.uint64(turn), 1]
    return a * cosine - b * sine, a * sine + b * cosine


@inline
def _store_pair(points: NDArray, at: int, apart: int, first: tuple, second: tuple) -> None:
    """Write the sum of two complex vectors, and further on their difference."""
    store(points, at, first[0] + second[0])
    store(points, at + LANES, first[1] + second[1])
    store(points, at + apart, first[0] - second[0])
    store(points, at + apart + LANES, first[1] - second[1])


@inline
def _point(points: NDArray, at: int) -> tuple[Vector, Vector]:
    return load(points, at), load(points, at + LANES)


@inline
def _butterfly(points: NDArray, at: int, apart: int, b: tuple, c: tuple, d: tuple) -> None:
    a = _point(points, at)
    _store_pair(points, at, 2 * apart, (a[0] + b[0], a[1] + b[1]), (c[0] + d[0], c[1] + d[1]))
    _store_pair(points, at + apart, 2 * apart, (a[0] - b[0], a[1] - b[1]), (d[1] - c[1], c[0] - d[0]))


@kernel
def _filter(
    spectrum: NDArray,
    row_starts: NDArray,
    routes: NDArray,
    weights: NDArray,
    twiddles: NDArray,
    first_column: int,
    stop_column: int,
    points: NDArray,
) -> None:
    """Fill each row in bit-reversed order and transform it while it is in the cache; then some columns."""
    side = len(points)
    pitch = (side + 1) * _POINT
    for line in range(side + stop_column - first_column):
        if line < side:
            first, stop = row_starts[line], row_starts[line + 1]
            _multiply(spectrum, routes[first:stop], weights[first:stop], points[line])
            if first == stop:
                continue
        start, stride = (
            (line * pitch, _POINT) if line < side else ((first_column + line - side) * _POINT, pitch)
        )
        done, blocks = 1, side // 4  # Transforms of length `done` are joined, four to a block.
        if side & 0xAAAA:  # not a power of four
            for pair in range(side // 2):
                at = start + 2 * pair * stride
                _store_pair(points, at, stride, _point(points, at), _point(points, at + stride))
            done, blocks = 2, side // 8
        while blocks:
            apart = done * stride
            for block in range(blocks):
                at = start + 4 * block * apart
                b, c = _point(points, at + apart), _point(points, at + 2 * apart)
                _butterfly(points, at, apart, b, c, _point(points, at + 3 * apart))
                for within in range(1, done):
                    at, turn = at + stride, within * blocks
                    b = _turned(points, at + apart, twiddles, 2 * turn)
                    c = _turned(points, at + 2 * apart, twiddles, turn)
                    _butterfly(points, at, apart, b, c, _turned(points, at + 3 * apart, twiddles, 3 * turn))
            done, blocks = 4 * done, blocks // 4


@kernel
def _add_moments(points: NDArray, used: NDArray, boxes: NDArray, sums: NDArray) -> None:
    for box in range(len(boxes)):
        for y in range(boxes[box, 0], boxes[box, 1]):
            abs_a = abs_b = square_a = square_b = magnitude = splat(np.float32(0))
            for x in range(boxes[box, 2], boxes[box, 3]):
                if used[np.uint64(y), np.uint64(x)]:
                    a, b = _point(points, (y * points.shape[1] + x) * _POINT)
                    abs_a, abs_b = abs_a + abs(a), abs_b + abs(b)
                    square_a, square_b = square_a + a * a, square_b + b * b
                    magnitude += sqrt(a * a + b * b)
            of_row = abs_a, abs_b, square_a, square_b, magnitude
            for moment in range(5):
                at = (box * 5 + moment) * LANES
                store(sums, at, load(sums, at) + of_row[moment])

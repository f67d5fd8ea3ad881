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
        order = bit_reversal(self.side)
        by_target = np.argsort(order[rows % self.side], kind="stable")
        rows, columns = rows[by_target], columns[by_target]
        passed = transfers[:, rows, columns].T
        self._weights = aligned(len(rows) * _POINT, np.float32).reshape(-1, 2, LANES)
        self._weights[:, :, count:] = 0
        self._weights[:, 0, :count], self._weights[:, 1, :count] = passed.real, passed.imag
        sources, targets = 2 * (rows * side + columns), _POINT * order[columns % self.side]
        self._index_pairs = np.stack([sources, targets], axis=1).astype(np.uint32)
        self._row_starts = np.searchsorted(order[rows % self.side], np.arange(self.side + 1))

    def respond(
        self, spectrum: NDArray[np.complex64], columns: range, memory: NDArray
    ) -> NDArray[np.float32]:
        """The (side, side + 1, 2, LANES) responses, which lie in `memory`. Only `columns` are worked out."""
        # The spare column keeps the points of a column from competing for one set of the cache.
        responses = memory[: self.side * (self.side + 1) * _POINT].reshape(self.side, -1, 2, LANES)
        filters = self._row_starts, self._index_pairs, self._weights, _twiddles(self.side)
        _filter(spectrum.reshape(-1).view(np.float32), *filters, columns.start, columns.stop, responses)
        return responses


def spectrum_of(square: NDArray[np.float32], imaginary: NDArray | None = None) -> NDArray[np.complex64]:
    """The Fourier transform, divided by the area. Without a `norm`, NumPy would use double precision."""
    if imaginary is not None:
        return np.ascontiguousarray(np.fft.fft2(square + 1j * imaginary, norm="forward"), np.complex64)
    half = np.fft.rfft2(square, norm="forward")
    spectrum, middle = np.empty(square.shape, np.complex64), half.shape[1]
    spectrum[:, :middle] = half
    np.conjugate(half[0, -2:0:-1], out=spectrum[0, middle:])
    np.conjugate(half[:0:-1, -2:0:-1], out=spectrum[1:, middle:])
    return spectrum


def response_buffer(side: int) -> NDArray[np.float32]:
    """A buffer for `FilterGroup.respond`."""
    return aligned(side * (side + 1) * _POINT, np.float32)


def moments(responses: NDArray[np.float32], used: NDArray[np.bool_], boxes: NDArray[np.int64]) -> NDArray:
    """The (N, 5, LANES) sums over the `used` positions in each of N boxes ``(top, bottom, left, right)``."""
    sums = np.zeros((len(boxes), 5, LANES), np.float32)
    _add_moments(responses, used.view(np.uint8), boxes, sums)
    return sums


def unit_circle(turns: NDArray) -> NDArray[np.float32]:
    """Rows of cosine and sine, for angles in whole turns."""
    return np.exp(2j * np.pi * turns).astype(np.complex64).view(np.float32).reshape(-1, 2)


@cache
def bit_reversal(side: int) -> NDArray[np.int64]:
    """The bit-reversal permutation of a power of two."""
    return np.arange(side).reshape((2,) * (side.bit_length() - 1)).T.ravel()


@cache
def _twiddles(side: int) -> NDArray[np.float32]:
    return unit_circle(np.arange(side) / side)


@inline
def _multiply(spectrum: NDArray, index_pairs: NDArray, weights: NDArray, points: NDArray) -> None:
    """Fill a row of `points`. Each index pair is a frequency and the point that it is folded onto."""
    for at in range(0, points.size, LANES):
        store(points, at, splat(np.float32(0)))
    for number in range(len(index_pairs)):
        source, target = index_pairs[number, 0], index_pairs[number, 1]
        real, imaginary = spectrum[source], spectrum[source + 1]
        a, b = load(weights, number * _POINT), load(weights, number * _POINT + LANES)
        store(points, target, load(points, target) + a * real - b * imaginary)
        store(points, target + LANES, load(points, target + LANES) + a * imaginary + b * real)


@inline
def _twiddled(points: NDArray, at: int, twiddles: NDArray, exponent: int) -> tuple[Vector, Vector]:
    a, b = load(points, at), load(points, at + LANES)
    cosine, sine = twiddles[np.uint64(exponent), 0], twiddles[np.uint64(exponent), 1]
    return a * cosine - b * sine, a * sine + b * cosine


@inline
def _store_pair(points: NDArray, at: int, distance: int, first: tuple, second: tuple) -> None:
    """Write the sum of two complex vectors, and further on their difference."""
    store(points, at, first[0] + second[0])
    store(points, at + LANES, first[1] + second[1])
    store(points, at + distance, first[0] - second[0])
    store(points, at + distance + LANES, first[1] - second[1])


@inline
def _point(points: NDArray, at: int) -> tuple[Vector, Vector]:
    return load(points, at), load(points, at + LANES)


@inline
def _butterfly(points: NDArray, at: int, distance: int, b: tuple, c: tuple, d: tuple) -> None:
    a = _point(points, at)
    _store_pair(points, at, 2 * distance, (a[0] + b[0], a[1] + b[1]), (c[0] + d[0], c[1] + d[1]))
    _store_pair(points, at + distance, 2 * distance, (a[0] - b[0], a[1] - b[1]), (d[1] - c[1], c[0] - d[0]))


@kernel
def _filter(
    spectrum: NDArray,
    row_starts: NDArray,
    index_pairs: NDArray,
    weights: NDArray,
    twiddles: NDArray,
    first_column: int,
    stop_column: int,
    points: NDArray,
) -> None:
    """Multiply `spectrum` by the `weights` of a `FilterGroup`, and transform it back into `points`.

    Each row is filled in bit-reversed order and transformed while it is in the cache. The wanted columns
    follow.
    """
    side = len(points)
    pitch = (side + 1) * _POINT
    for line in range(side + stop_column - first_column):
        if line < side:
            first, stop = row_starts[line], row_starts[line + 1]
            _multiply(spectrum, index_pairs[first:stop], weights[first:stop], points[line])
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
            distance = done * stride
            for block in range(blocks):
                at = start + 4 * block * distance
                b, c = _point(points, at + distance), _point(points, at + 2 * distance)
                _butterfly(points, at, distance, b, c, _point(points, at + 3 * distance))
                for within in range(1, done):
                    at, exponent = at + stride, within * blocks
                    b = _twiddled(points, at + distance, twiddles, 2 * exponent)
                    c = _twiddled(points, at + 2 * distance, twiddles, exponent)
                    _butterfly(
                        points,
                        at,
                        distance,
                        b,
                        c,
                        _twiddled(points, at + 3 * distance, twiddles, 3 * exponent),
                    )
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

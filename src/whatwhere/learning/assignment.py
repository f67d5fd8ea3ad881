"""Hard and soft assignment of descriptors to visual words, as a sparse matrix that the encodings sum."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.simd import kernel, stream_in_parallel
from whatwhere.simd.exp import exp
from whatwhere.simd.vector import (
    LANES,
    lane_bits,
    lane_max,
    lane_sum,
    load,
    lowest_bit,
    maximum,
    splat,
    store,
)

Result = TypeVar("Result")

PADDING_SCORE = -3e38  # the log-likelihood of a word that only pads a SIMD vector
_BATCH = 1024  # Fixed, so that sums do not depend on the number of threads.


def in_batches(function: Callable[[slice], Result], count: int) -> Iterator[Result]:
    """The results for consecutive slices of `count` rows. A slice is small enough for the cache."""
    return stream_in_parallel(function, [slice(at, at + _BATCH) for at in range(0, count, _BATCH)])


def summed(function: Callable[[slice], NDArray], count: int) -> NDArray:
    """The sum of what `function` returns for each batch of at least one row."""
    batches = in_batches(function, count)
    total = next(batches)
    for part in batches:
        total += part
    return total


class Codes(NamedTuple):
    """A sparse (descriptors, words) matrix in coordinate form: its non-zero entries, as parallel arrays."""

    rows: NDArray[np.int32]
    words: NDArray[np.int32]
    weights: NDArray[np.float32]

    @classmethod
    def empty(cls, capacity: int) -> Self:
        """Room for a kernel to fill."""
        return cls(np.empty(capacity, np.int32), np.empty(capacity, np.int32), np.empty(capacity, np.float32))

    @classmethod
    def hard(cls, words: NDArray[np.int32]) -> Self:
        """Each row belongs wholly to one word."""
        return cls(np.arange(len(words), dtype=np.int32), words, np.ones(len(words), np.float32))

    @classmethod
    def soft(cls, scores: NDArray[np.float32], least: float, softness: float = 1) -> Self:
        """The softmax of ``scores / softness``, without the words below `least` times a row's best.

        The rows of `scores` are padded to whole SIMD vectors.
        """
        room = cls.empty(scores.size + LANES)
        return room.first(_softmax(scores, 1 / softness, math.log(least) * softness, *room))

    def first(self, count: int) -> Self:
        return type(self)(self.rows[:count], self.words[:count], self.weights[:count])

    def in_cells(self, cells: NDArray[np.int32], word_count: int) -> Self:
        """The same, with `word_count` words of its own for each pyramid cell. `cells` has the cell of each
        row.
        """
        return self._replace(words=cells.take(self.rows) * np.int32(word_count) + self.words)

    def totals(self, word_count: int) -> NDArray[np.float64]:
        """The weight that each word has gathered."""
        return np.bincount(self.words, self.weights, word_count).astype(np.float64, copy=False)

    def sums(self, values: NDArray, word_count: int) -> NDArray[np.float32]:
        """For each word, the weighted sum of the rows of `values`."""
        # A padding word wins where all the others' scores have overflowed.
        if self.words.max(initial=0) >= word_count:
            raise ArgumentError("the descriptors are too large for this codebook: its scores overflow")
        sums = np.zeros((word_count, values.shape[1]), np.float32)
        _add_rows(*self, np.ascontiguousarray(values, np.float32), sums)
        return sums


@kernel
def _softmax(
    scores: NDArray, sharpness: float, margin: float, rows: NDArray, words: NDArray, weights: NDArray
) -> int:
    """Write the sparse softmax of the (N, K) `scores` into `rows`, `words` and `weights`, and count its
    entries.

    Only scores within the negative `margin` of their row's best are kept.
    """
    width, count = scores.shape[1], 0
    for row in range(len(scores)):
        highest = load(scores, row * width)
        for at in range(LANES, width, LANES):
            highest = maximum(highest, load(scores, row * width + at))
        best, start = lane_max(highest), count
        for first in range(0, width, 64):
            bits = 0  # One loop for 64 words, since the end of each is mispredicted.
            for at in range(first, min(first + 64, width), LANES):
                bits |= lane_bits(load(scores, row * width + at) - best > margin) << (at - first)
            while bits:
                word = first + lowest_bit(bits)
                rows[count], words[count], weights[count] = row, word, scores[row, word] - best
                bits, count = bits & (bits - 1), count + 1
        store(weights, count, splat(np.float32(PADDING_SCORE)))
        total = splat(np.float32(0))
        for at in range(start, count, LANES):
            odds = exp(load(weights, at) * sharpness)
            store(weights, at, odds)
            total += odds
        for at in range(start, count, LANES):
            store(weights, at, load(weights, at) / lane_sum(total))
    return count


@kernel
def _add_rows(rows: NDArray, words: NDArray, weights: NDArray, values: NDArray, sums: NDArray) -> None:
    """For each entry of the sparse matrix, add its row of `values`, weighted, to its word's row of `sums`."""
    width = values.shape[1]
    whole = width - width % LANES
    for entry in range(len(rows)):
        row, word, weight = rows[entry], words[entry], weights[entry]
        for column in range(0, whole, LANES):
            at = word * width + column
            store(sums, at, load(sums, at) + load(values, row * width + column) * weight)
        for column in range(whole, width):
            sums[word, column] += values[row, column] * weight

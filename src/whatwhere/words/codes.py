"""How much of each descriptor belongs to each word: a sparse matrix, which every encoding sums up."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.simd import kernel, stream_in_parallel
from whatwhere.simd.vector import LANES, lane_bits, lane_max, load, lowest_bit, maximum, store

Result = TypeVar("Result")

NEVER = -3e38  # the log-likelihood of a word that only fills a vector
_BATCH = 1024  # Fixed, so that sums do not depend on the number of threads.


def in_batches(function: Callable[[slice], Result], count: int) -> Iterator[Result]:
    """The results for consecutive slices of `count` rows. A slice is small enough for the cache."""
    return stream_in_parallel(function, [slice(at, at + _BATCH) for at in range(0, count, _BATCH)])


def summed(function: Callable[[slice], tuple[NDArray, ...]], count: int) -> list[NDArray]:
    """The sum of each array that `function` returns, over the batches of at least one row."""
    batches = in_batches(function, count)
    totals = list(next(batches))
    for parts in batches:
        for total, part in zip(totals, parts, strict=True):
            total += part
    return totals


class Codes(NamedTuple):
    """The entries that are not zero, as parallel arrays."""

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

        The rows of `scores` are whole vectors.
        """
        room = cls.empty(scores.size)
        rows, words, gaps = room.first(_near_best(scores, float(np.log(least) * softness), *room))
        weights = np.exp(gaps / softness)
        weights /= np.bincount(rows, weights).astype(np.float32).take(rows)
        return cls(rows, words, weights)

    def first(self, count: int) -> Self:
        return type(self)(self.rows[:count], self.words[:count], self.weights[:count])

    def in_cells(self, cells: NDArray[np.int32], word_count: int) -> Self:
        """With a run of words for each cell, given the cell of each row."""
        return self._replace(words=cells.take(self.rows) * np.int32(word_count) + self.words)

    def totals(self, word_count: int) -> NDArray[np.float64]:
        """The weight that each word has gathered."""
        return np.bincount(self.words, self.weights, word_count).astype(np.float64, copy=False)

    def sums(self, values: NDArray, word_count: int) -> NDArray[np.float32]:
        """For each word, the weighted sum of the rows of `values`."""
        if (
            self.words.max(initial=0) >= word_count
        ):  # Even a word that only fills a vector has beaten the rest.
            raise ArgumentError("the descriptors are too large for this codebook: its scores overflow")
        sums = np.zeros((word_count, values.shape[1]), np.float32)
        _add_rows(*self, np.ascontiguousarray(values, np.float32), sums)
        return sums


@kernel
def _near_best(scores: NDArray, margin: float, rows: NDArray, words: NDArray, gaps: NDArray) -> int:
    """List the scores that come within the negative `margin` of their row's best, and count them."""
    width, count = scores.shape[1], 0
    for row in range(len(scores)):
        highest = load(scores, row * width)
        for at in range(LANES, width, LANES):
            highest = maximum(highest, load(scores, row * width + at))
        best = lane_max(highest)
        for first in range(0, width, 64):
            bits = 0  # One loop for 64 words, since the end of each is mispredicted.
            for at in range(first, min(first + 64, width), LANES):
                bits |= lane_bits(load(scores, row * width + at) - best > margin) << (at - first)
            while bits:
                word = first + lowest_bit(bits)
                rows[count], words[count], gaps[count] = row, word, scores[row, word] - best
                bits, count = bits & (bits - 1), count + 1
    return count


@kernel
def _add_rows(rows: NDArray, words: NDArray, weights: NDArray, values: NDArray, sums: NDArray) -> None:
    width = values.shape[1]
    whole = width - width % LANES
    for entry in range(len(rows)):
        row, word, weight = rows[entry], words[entry], weights[entry]
        for column in range(0, whole, LANES):
            at = word * width + column
            store(sums, at, load(sums, at) + load(values, row * width + column) * weight)
        for column in range(whole, width):
            sums[word, column] += values[row, column] * weight

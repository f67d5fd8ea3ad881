"""Where words occur on an object, and the generalised Hough transform by which they vote for its place.

A word w at the offset o from a point votes ``log p(w | o, object) / p(w | background)`` for that point. The
numerator is a kernel density of the word's occurrences, mixed with the denominator, which bounds the cost of
a word out of place. A word that is as common on the background votes 0.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.parts.codebook import VOID
from whatwhere.simd import kernel
from whatwhere.simd.vector import LANES, load, store
from whatwhere.storage.models import MAX_WINDOW_CELLS, expect, expect_array, weights_are_bounded

#: Instances are split into this many folds, and each is scored by the votes learned from the others.
GROUPS = 4
_CLUTTER = 0.7  # the share of an object's words that are taken to come from the background
_BAND = 32  # rows of words whose votes stay in the cache


class WordGrids(NamedTuple):
    """(N, rows, columns) `words` of instances, their (N,) `groups`, and each word's share of `background`."""

    words: NDArray[np.int16]
    groups: NDArray[np.intp]
    background: NDArray[np.float64]


def likelihood_ratios(sample: WordGrids, spread: float) -> NDArray[np.float32]:
    """(GROUPS + 1, words, rows, columns) log ratios: without each group, and last from all.

    An occurrence counts for its surroundings too, by a Gaussian of `spread` cells.
    """
    (_, rows, columns), count = sample.words.shape, len(sample.background)
    places = (sample.groups[:, None, None] * count + sample.words) * (rows * columns)
    places += np.arange(rows * columns).reshape(rows, columns)
    seen = np.bincount(places.ravel(), minlength=(GROUPS + 1) * count * rows * columns).astype(np.float32)
    seen = seen.reshape(GROUPS + 1, count, rows, columns)
    seen[:, VOID] = 0
    seen = _gaussian(rows, spread) @ (seen.sum(axis=0) - seen) @ _gaussian(columns, spread)
    shares = seen / np.maximum(seen.sum(axis=1, keepdims=True), 1e-6)
    ratios = np.log(_CLUTTER + (1 - _CLUTTER) * shares / sample.background.astype(np.float32)[:, None, None])
    ratios[:, VOID] = 0
    return ratios


def window_votes(tables: NDArray[np.float32], groups: NDArray | int, words: NDArray) -> NDArray[np.float32]:
    """The vote of each of (N, rows, columns) `words` for its own window, by the table of its group."""
    _, count, rows, columns = tables.shape
    starts = (np.reshape(groups, (-1, 1, 1)) * count + words) * (rows * columns)
    return tables.take(starts + np.arange(rows * columns).reshape(rows, columns))


def expect_votes(votes: NDArray, dimensions: int) -> None:
    expect_array(votes, np.float32, *[None] * dimensions)
    expect(votes.size and max(votes.shape[-2:]) <= MAX_WINDOW_CELLS, "votes have a bounded reach")
    expect(weights_are_bounded(votes), "votes have a bounded strength")


class HoughVoter:
    """Casts the (words, rows, columns) `votes` that each word has at each place in a window."""

    def __init__(self, votes: NDArray[np.float32]) -> None:
        self._shape = votes.shape[1:]
        self._stamps = np.pad(votes[:, ::-1, ::-1], [(0, 0), (0, 0), (0, -votes.shape[2] % LANES)])

    def cast(self, words: NDArray[np.int16]) -> NDArray[np.float32]:
        """The sum of votes for every window that lies within `words`, by its top-left cell."""
        (height, width), (rows, columns) = words.shape, self._shape
        accumulator = np.zeros((height + rows, width + self._stamps.shape[2]), np.float32)
        _cast(np.ascontiguousarray(words), np.ascontiguousarray(self._stamps), accumulator)
        return accumulator[rows - 1 : height, columns - 1 : width]


def _gaussian(length: int, spread: float) -> NDArray[np.float32]:
    distances = np.subtract.outer(np.arange(length), np.arange(length)) / spread
    return np.where(abs(distances) < 4, np.exp(-0.5 * distances**2), 0).astype(np.float32)


@kernel
def _cast(words: NDArray, stamps: NDArray, accumulator: NDArray) -> None:
    """Add each word's (rows, pitch) stamp of votes to the `accumulator`, at the word's place.

    It runs down the columns, as the next word then loads the very vectors that this one stored.
    """
    _, rows, pitch = stamps.shape
    for top in range(0, len(words), _BAND):
        for x in range(words.shape[1]):
            for y in range(top, min(top + _BAND, len(words))):
                if words[y, x] == VOID:
                    continue
                for row in range(rows):
                    source, target = (words[y, x] * rows + row) * pitch, (y + row) * accumulator.shape[1] + x
                    for at in range(0, pitch, LANES):
                        store(
                            accumulator,
                            target + at,
                            load(accumulator, target + at) + load(stamps, source + at),
                        )

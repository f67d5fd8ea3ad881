"""A bag of words: how often a picture's descriptors fall to each word of a k-means codebook.

Csurka, Dance, Fan, Willamowski and Bray, "Visual categorization with bags of keypoints", 2004. Soft
assignment is the codeword uncertainty of van Gemert, Veenman, Smeulders and Geusebroek, "Visual word
ambiguity", PAMI 2010: a descriptor is shared among words in proportion to ``exp(-distance^2 / softness)``.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.lazy import cached_property
from whatwhere.learning.assignment import Codes, summed
from whatwhere.learning.kmeans import MAX_WORDS, Centres, expect_centres, find_centres
from whatwhere.simd import in_parallel
from whatwhere.storage.models import expect, expect_array, storable
from whatwhere.validation import check_whole
from whatwhere.words.encoding.descriptors import Described, Size, pictures_of, rows_of, sample
from whatwhere.words.encoding.spatial_pyramid import all_cells, encoded_length, finest_cells, match_weights

_SAMPLES_PER_WORD = 100
_MIN_SHARE = 0.01  # relative to that of the nearest word
_SOFTNESS_SAMPLE = 2000


@storable("bag codebook")
@dataclass(frozen=True, eq=False)
class BagCodebook:
    """(K, D) `centres`, and each one's weight `idf`. A `softness` of 0 is hard assignment."""

    centres: NDArray
    idf: NDArray[np.float32]
    levels: int = 0
    softness: float = 0

    def __post_init__(self) -> None:
        expect_centres(self.centres)
        expect_array(self.idf, np.float32, len(self.centres))
        expect(
            self.idf.min() > 0 and 0 <= self.softness < np.inf, "weights are positive, softness not negative"
        )
        expect(self.length, "the encoding has values")

    @classmethod
    def train(
        cls,
        descriptors: Described | Iterable[Described],
        words: int = 400,
        *,
        levels: int = 0,
        soft: bool = False,
        idf: bool = False,
        seed: int = 0,
    ) -> Self:
        """Find the words in a sample of the descriptors.

        Parameters
        ----------
        descriptors : Features, (N, D) array, or a list of them with an item for each picture
        words : int
        levels : int
            Of the spatial pyramid, weighted so that histogram intersection is the pyramid match kernel.
        soft : bool
            Share each descriptor among the words near it. The softness is half the median difference
            in squared distance between the nearest word and the second.
        idf : bool
            Weigh each word by ``1 + log((1 + pictures) / (1 + pictures that have it))``.
        seed : int
        """
        check_whole("words", words, 1, MAX_WORDS)
        encoded_length(levels, words)
        pictures = pictures_of(descriptors)
        rows = sample(pictures, words * _SAMPLES_PER_WORD, seed).rows
        centres = find_centres(rows, words)
        weights = _idf(BagCodebook(centres, np.ones(words, np.float32)), pictures) if idf else 1
        softness = _median_margin(rows[:_SOFTNESS_SAMPLE], centres) / 2 if soft and words > 1 else 0
        return cls(centres, np.full(words, weights, np.float32), levels, softness)

    @property
    def length(self) -> int:
        """The number of values in an encoding."""
        return encoded_length(self.levels, len(self.centres))

    def encode(self, features: Described, size: Size | None = None) -> NDArray[np.float32]:
        """The histogram of a picture whose ``(width, height)`` is `size`. It sums to 1, or is zeros."""
        rows, count = rows_of(features, self.centres.shape[1]), len(self.centres)
        if not len(rows):
            return np.zeros(self.length, np.float32)
        cells = finest_cells(features, size, self.levels)

        def gather(batch: slice) -> NDArray:
            return self._assign(rows[batch]).in_cells(cells[batch], count).totals(4**self.levels * count)

        counts = all_cells(summed(gather, len(rows)), self.levels) * self.idf
        return (counts * (match_weights(self.levels)[:, None] / counts[0].sum())).astype(np.float32).ravel()

    def _assign(self, rows: NDArray) -> Codes:
        if self.softness:
            return Codes.soft(self._words.closeness(rows), _MIN_SHARE, self.softness)
        return self._words.nearest(rows)

    @cached_property
    def _words(self) -> Centres:
        return Centres(self.centres)


def _idf(plain: BagCodebook, pictures: list[Described]) -> NDArray[np.float64]:
    document_counts = np.sum(in_parallel(lambda picture: plain.encode(picture) > 0, pictures), axis=0)
    return 1 + np.log((1 + len(pictures)) / (1 + document_counts))


def _median_margin(rows: NDArray, centres: NDArray) -> float:
    second, best = np.partition(Centres(centres).closeness(rows), -2, axis=1)[:, -2:].T
    return float(np.median(best - second))

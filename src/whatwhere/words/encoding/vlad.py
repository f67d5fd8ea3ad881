"""VLAD: for each word of a k-means codebook, the sum of the residuals of its descriptors.

Jégou, Douze, Schmid and Pérez, "Aggregating local descriptors into a compact image representation",
CVPR 2010. Intra-normalisation is from Arandjelović and Zisserman, "All about VLAD", CVPR 2013.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.lazy import cached_property
from whatwhere.learning.kmeans import MAX_WORDS, Centres, expect_centres, find_centres
from whatwhere.storage.models import expect, storable
from whatwhere.validation import check_positive_fraction, check_whole
from whatwhere.words.encoding.descriptors import Described, Size, pictures_of, rows_of, sample
from whatwhere.words.encoding.spatial_pyramid import (
    all_cells,
    encoded_length,
    finest_cells,
    signed_power,
    unit_length,
)

_SAMPLES_PER_WORD = 500  # More than a bag's, since an error in a centre enters every residual.


@storable("vlad codebook")
@dataclass(frozen=True, eq=False)
class VladCodebook:
    """(K, D) `centres`, and how the sums are normalised."""

    centres: NDArray
    levels: int = 0
    intra: bool = True
    power: float = 0.5

    def __post_init__(self) -> None:
        expect_centres(self.centres)
        check_positive_fraction("power", self.power)
        expect(self.length, "the encoding has values")

    @classmethod
    def train(
        cls,
        descriptors: Described | Iterable[Described],
        words: int = 64,
        *,
        levels: int = 0,
        intra: bool = True,
        power: float = 0.5,
        seed: int = 0,
    ) -> Self:
        """Find the words in a sample of the descriptors.

        Parameters
        ----------
        descriptors : Features, (N, D) array, or a list of them
        words : int
        levels : int
            Of the spatial pyramid. Each cell is normalised by itself.
        intra : bool
            Scale each word's sum to length 1, after the power, so that no word dominates.
        power : float
            The exponent of the signed power. 1 leaves the values as they are.
        seed : int
        """
        check_whole("words", words, 1, MAX_WORDS)
        check_positive_fraction("power", power)
        rows = sample(pictures_of(descriptors), words * _SAMPLES_PER_WORD, seed).rows
        encoded_length(levels, words * rows.shape[1])
        return cls(find_centres(rows, words), levels, bool(intra), power)

    @property
    def length(self) -> int:
        """The number of values in an encoding."""
        return encoded_length(self.levels, self.centres.size)

    def encode(self, features: Described, size: Size | None = None) -> NDArray[np.float32]:
        """The unit vector of a picture whose ``(width, height)`` is `size`. No descriptors give zeros."""
        rows = rows_of(features, self.centres.shape[1])
        if not len(rows):
            return np.zeros(self.length, np.float32)
        finest = self._words.members(rows, finest_cells(features, size, self.levels), 4**self.levels)
        sizes, sums = (all_cells(each, self.levels) for each in finest)
        offsets = signed_power(
            sums.reshape(-1, *self.centres.shape) - sizes[..., None] * self.centres, self.power
        )
        offsets = unit_length(offsets) if self.intra else offsets
        return unit_length(unit_length(offsets.reshape(len(offsets), -1)).ravel())

    @cached_property
    def _words(self) -> Centres:
        return Centres(self.centres)

"""Novelty detection by nearest neighbours (Sun et al., ICML 2022).

A head that has seen an object in every picture learns to find whatever stands out. So a box must also
resemble the labelled objects about as much as those resemble each other, which takes no pictures of other
things.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.neural.backbones import DINO_CHANNELS
from whatwhere.storage.models import expect, expect_array, is_number, storable, weights_are_bounded

_MAX_EXEMPLARS = 256
_QUANTILE = 0.1  # of the objects' similarities to those of other pictures
_MAX_SIMILARITY = 0.75  # Frames of one video resemble each other more than a new picture would.
_PENALTY = 10.0  # the margin that is lost for each unit of similarity that is lacking


@storable("exemplars")
@dataclass(frozen=True, eq=False)
class Exemplars:
    """The unit `embeddings` of a class's objects, and how similar to the nearest a new one should be."""

    embeddings: NDArray[np.float32]
    min_similarity: float

    def __post_init__(self) -> None:
        expect_array(self.embeddings, np.float32, None, DINO_CHANNELS)
        expect(weights_are_bounded(self.embeddings), "embeddings are bounded")
        expect(is_number(self.min_similarity, -2, 1), "a similarity is a cosine")

    @classmethod
    def of(cls, embeddings: NDArray[np.float32], pictures: NDArray[np.intp]) -> Self:
        """`pictures` numbers the picture that each embedding comes from."""
        kept = np.linspace(0, len(pictures) - 1, min(len(pictures), _MAX_EXEMPLARS)).astype(np.intp)
        table = np.where(pictures[:, None] == pictures[kept], 0, embeddings @ embeddings[kept].T)
        usual = float(np.quantile(table.max(axis=1, initial=0), _QUANTILE)) if len(kept) else 0.0
        return cls(embeddings[kept], min(usual, _MAX_SIMILARITY))

    def similarities(self, embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
        return (embeddings @ self.embeddings.T).max(axis=1, initial=0)

    def costs(self, embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
        """The margin that each box loses for being unlike all exemplars."""
        return _PENALTY * (self.min_similarity - self.similarities(embeddings)).clip(0)

"""The encodings as scikit-learn transformers. Each `X` is a list of `Features`, or of (N, D) arrays.

The parameters are those of the codebook's ``train``, and the fitted codebook is ``codebook_``.
"""

from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from whatwhere.simd import stream_in_parallel
from whatwhere.words.encoding.bag import BagCodebook
from whatwhere.words.encoding.descriptors import Described, pictures_of
from whatwhere.words.encoding.fisher import FisherCodebook
from whatwhere.words.encoding.sparse_coding import SparseCodebook
from whatwhere.words.encoding.vlad import VladCodebook


class _EncodingTransformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    _codebook: ClassVar[Any]

    def fit(self, X: Iterable[Described], y: Any = None) -> Self:
        """Train the codebook on a sample of the pictures' descriptors. Labels play no part."""
        self.codebook_ = self._codebook.train(X, **self.get_params())
        return self

    def transform(self, X: Iterable[Described]) -> NDArray[np.float32]:
        """A row for each picture."""
        check_is_fitted(self)
        pictures = pictures_of(X)
        row = np.dtype((np.float32, (self.codebook_.length,)))
        return np.fromiter(stream_in_parallel(self.codebook_.encode, pictures), row, len(pictures))

    def fit_transform(self, X: Iterable[Described], y: Any = None) -> NDArray[np.float32]:
        pictures = pictures_of(X)  # An iterator serves only once.
        return self.fit(pictures).transform(pictures)


class BagOfWords(_EncodingTransformer):
    """Histograms of visual words, for an intersection or chi-squared kernel. See `BagCodebook.train`."""

    _codebook = BagCodebook

    def __init__(
        self, words: int = 400, *, levels: int = 0, soft: bool = False, idf: bool = False, seed: int = 0
    ) -> None:
        self.words, self.levels, self.soft, self.idf, self.seed = words, levels, soft, idf, seed


class Vlad(_EncodingTransformer):
    """Summed offsets from visual words, for a linear classifier or a search. See `VladCodebook.train`."""

    _codebook = VladCodebook

    def __init__(
        self, words: int = 64, *, levels: int = 0, intra: bool = True, power: float = 0.5, seed: int = 0
    ) -> None:
        self.words, self.levels, self.intra, self.power, self.seed = words, levels, intra, power, seed


class FisherVectors(_EncodingTransformer):
    """Improved Fisher vectors, for a linear classifier. See `FisherCodebook.train`."""

    _codebook = FisherCodebook

    def __init__(
        self,
        components: int = 64,
        *,
        dimensions: int = 64,
        levels: int = 0,
        positions: bool = False,
        power: float = 0.5,
        seed: int = 0,
    ) -> None:
        self.components, self.dimensions, self.levels = components, dimensions, levels
        self.positions, self.power, self.seed = positions, power, seed


class SparseCoding(_EncodingTransformer):
    """Pooled sparse codes, for a linear classifier. See `SparseCodebook.train`."""

    _codebook = SparseCodebook

    def __init__(
        self, atoms: int = 512, *, levels: int = 0, pooling: str = "max", penalty: float = 0.3, seed: int = 0
    ) -> None:
        self.atoms, self.levels, self.pooling, self.penalty, self.seed = atoms, levels, pooling, penalty, seed

"""Eigenfaces and Fisherfaces as scikit-learn transformers. Each `X` is a list of images.

The parameters are those of `Subspace.eigenfaces`, and the fitted `Subspace` is ``subspace_``.
"""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from whatwhere.categories.features.subspaces import SIZE, Subspace
from whatwhere.image import ImageLike
from whatwhere.simd import stream_in_parallel


class _Projector(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    subspace_: Subspace

    def __init__(self, components: int = 50, size: tuple[int, int] = SIZE) -> None:
        self.components, self.size = components, size

    def transform(self, X: Iterable[ImageLike]) -> NDArray[np.float32]:
        """A row of coordinates for each picture."""
        check_is_fitted(self)
        row = np.dtype((np.float32, (len(self.subspace_.axes),)))
        return np.fromiter(stream_in_parallel(self.subspace_, X), row)

    def fit_transform(self, X: Iterable[ImageLike], y: Any = None) -> NDArray[np.float32]:
        images = list(X)  # An iterator serves only once.
        return self.fit(images, y).transform(images)


class Eigenfaces(_Projector):
    """Coordinates along the directions in which the pictures vary most."""

    def fit(self, X: Iterable[ImageLike], y: Any = None) -> Self:
        """Find the `subspace_` of a list of images. Labels play no part."""
        self.subspace_ = Subspace.eigenfaces(X, self.components, self.size)
        return self


class Fisherfaces(_Projector):
    """Coordinates along the directions that tell the classes `y` apart."""

    def fit(self, X: Iterable[ImageLike], y: ArrayLike | None) -> Self:
        """Find the `subspace_` that tells the classes `y` of a list of images apart."""
        self.subspace_ = Subspace.fisherfaces(X, y, self.components, self.size)
        return self

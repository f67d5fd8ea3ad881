"""Learned features as scikit-learn transformers. Each `X` is a list of images.

The fitted network is ``network_``, a function from any image to a vector.
"""

import os
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from whatwhere.appearance.networks.pretrained import DEFAULT_NETWORK, PretrainedNetwork
from whatwhere.categories.learned.training import STEPS, train
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike, name_of
from whatwhere.results import Progress
from whatwhere.simd import stream_in_parallel


class _Network(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    network_: Callable[[ImageLike], NDArray[np.float32]]

    def transform(self, X: Iterable[ImageLike]) -> NDArray[np.float32]:
        """A row of length 1 for each picture. One that cannot be read raises `ImageError`."""
        check_is_fitted(self)
        rows = list(stream_in_parallel(self.network_, _listed(X)))
        return np.stack(rows) if rows else np.empty((0, 0), np.float32)

    def fit_transform(self, X: Iterable[ImageLike], y: Any = None, **options: Any) -> NDArray[np.float32]:
        images = _listed(X)  # An iterator serves only once.
        return self.fit(images, y, **options).transform(images)


class _TrainedNetwork(_Network):
    _method: ClassVar[str]
    steps: int
    seed: int

    def fit(
        self, X: Iterable[ImageLike], y: ArrayLike | None = None, progress: Progress | None = None
    ) -> Self:
        """Train for `steps` batches of 32 patches. `progress` is told ``(done, total)`` after each."""
        self.network_ = train(self._method, _listed(X), y, self.steps, self.seed, progress)
        return self


class Autoencoder(_TrainedNetwork):
    """The encoder of a denoising autoencoder. Labels play no part."""

    _method = "autoencoder"

    def __init__(self, steps: int = STEPS["autoencoder"], seed: int = 0) -> None:
        self.steps, self.seed = steps, seed


class Gan(_TrainedNetwork):
    """The discriminator of a DCGAN. Labels play no part."""

    _method = "gan"

    def __init__(self, steps: int = STEPS["gan"], seed: int = 0) -> None:
        self.steps, self.seed = steps, seed


class Cnn(_TrainedNetwork):
    """A network that learns the classes `y`. Keep it inside the pipeline that is cross-validated."""

    _method = "cnn"

    def __init__(self, steps: int = STEPS["cnn"], seed: int = 0) -> None:
        self.steps, self.seed = steps, seed


class Pretrained(_Network):
    """A network by `name` or folder, as for `whatwhere.features.pretrained`."""

    def __init__(self, name: str | os.PathLike = DEFAULT_NETWORK) -> None:
        self.name = name

    def fit(self, X: Iterable[ImageLike] = (), y: Any = None) -> Self:
        """Settle which revision the name means. The pictures play no part."""
        self.network_ = PretrainedNetwork.named(self.name)
        return self


def _listed(images: Iterable[ImageLike]) -> list[ImageLike]:
    if isinstance(images, str | bytes | os.PathLike) or not isinstance(images, Iterable):
        raise ArgumentError(f"a transformer takes a list of images, got {name_of(images)}")
    return list(images)

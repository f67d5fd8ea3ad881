"""Any feature as a scikit-learn transformer."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from copy import deepcopy
from functools import partial
from itertools import chain
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from whatwhere import features
from whatwhere.appearance.networks.modules import as_feature
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike, load, name_of
from whatwhere.image.batch import answer_each, unless_failed
from whatwhere.image.resample.resize import resize
from whatwhere.keypoints.features import Features

Size: TypeAlias = int | tuple[int, int] | None


class Extractor(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Describe each of a list of images. There is nothing to fit.

    Parameters
    ----------
    feature : str or callable
        A name in `whatwhere.features`, a function from an (H, W, 3) uint8 array to numbers or `Features`,
        or a PyTorch module.
    options : dict, optional
        The feature's keyword arguments.
    size : int or (width, height), optional
        Reduce each picture to this long side at most, or resize it to exactly this size.
    executor : concurrent.futures.Executor, optional
        Where the work runs, if not on whatwhere's threads. Clones share it, and a pickle leaves it out.
    """

    def __init__(
        self,
        feature: str | Callable[..., Any] = "dense_sift",
        options: dict[str, Any] | None = None,
        size: Size = None,
        executor: Executor | None = None,
    ) -> None:
        self.feature, self.options, self.size, self.executor = feature, options, size, executor

    def fit(self, X: Iterable[ImageLike], y: Any = None) -> Self:
        """There is nothing to learn."""
        return self

    def transform(self, X: Iterable[ImageLike]) -> NDArray[np.float32] | list[Features]:
        """A matrix with a row for each image, or for a local feature a list of `Features`.

        Raises
        ------
        ImageError
            For the first image that cannot be read, since leaving it out would shift the labels.
        """
        if not (callable(self.feature) or self.feature in dir(features)):
            raise ArgumentError(f"{self.feature!r} is not a feature: choose from {', '.join(dir(features))}")
        if isinstance(X, str | bytes | os.PathLike) or not isinstance(X, Iterable):
            raise ArgumentError(f"an Extractor takes a list of images, got {name_of(X)}")
        if isinstance(self.size, tuple | list) and len(self.size) != 2:
            raise ArgumentError(f"size must be a long side or (width, height), got {self.size!r}")
        images = list(X)
        if not images:
            return np.empty((0, 0), np.float32)
        feature = as_feature(self.feature) if callable(self.feature) else self.feature
        describe = partial(_describe, feature, self.options or {}, self.size)
        answers = map(unless_failed, answer_each(describe, images, self.executor))
        first = next(answers)
        return [first, *answers] if isinstance(first, Features) else _matrix(first, answers, images)

    def __sklearn_clone__(self) -> Self:
        return type(self)(self.feature, deepcopy(self.options), self.size, self.executor)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"executor": None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags


def _describe(
    feature: str | Callable[..., Any], options: dict[str, Any], size: Size, image: ImageLike
) -> Any:
    if isinstance(size, tuple | list):
        image = resize(load(image, colour=True).pixels, size)
    elif size is not None:
        image = load(image, colour=True, max_side=size)
    if callable(feature):
        return feature(load(image, colour=True).pixels, **options)
    return getattr(features, feature)(image, **options)


def _matrix(first: Any, others: Iterator[Any], images: list[ImageLike]) -> NDArray[np.float32]:
    matrix = np.empty((len(images), np.size(first)), np.float32)
    for row, answer, image in zip(matrix, chain([first], others), images, strict=True):
        values = np.ravel(answer)
        if values.dtype.kind not in "biuf":
            raise ArgumentError(f"a feature must give numbers or Features, got a {type(answer).__name__}")
        if len(values) != len(row):
            raise ArgumentError(
                f"{name_of(image)}: the feature has {len(values)} values here and {len(row)} in the first "
                "picture. Pass size=(width, height)"
            )
        row[:] = values
    return matrix

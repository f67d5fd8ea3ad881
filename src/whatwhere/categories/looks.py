"""A `Look` is a global feature extractor: it turns a picture of any size into a vector of fixed length.

>>> look = Look.fit("gist", ["examples/photo.jpg"])
>>> look("examples/objects/cat.jpg").shape, look.metric
((512,), 'chi2')
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.appearance.networks.modules import as_feature
from whatwhere.appearance.networks.pretrained import PretrainedNetwork
from whatwhere.categories.features import fitting
from whatwhere.categories.features.inputs import FitData, prepared
from whatwhere.categories.features.lookup import (
    CustomFeature,
    Describe,
    Feature,
    spec_of,
    vector_features,
    vector_function,
)
from whatwhere.errors import ArgumentError, ModelError
from whatwhere.feature_registry import FEATURES, FeatureSpec
from whatwhere.image import ImageLike
from whatwhere.image.batch import answer_each, unless_failed
from whatwhere.metrics.distances import METRICS
from whatwhere.progress import no_progress
from whatwhere.storage.models import expect, expect_array, storable

_MAX_STANDARDISING_PICTURES = 300


def register_look(name: str, function: Callable[[NDArray[np.uint8]], ArrayLike], metric: str = "l2") -> None:
    """Name a function of an (H, W, 3) uint8 array, or a module, so that a model that uses it can be saved.

    The file holds only the name: register the function again before loading it.
    """
    spec = FEATURES.get(name, FeatureSpec())
    is_taken = spec.metric and not isinstance(spec.vector, CustomFeature)
    if is_taken or not name.isidentifier():
        raise ArgumentError(f"a look needs a name of its own, of letters, digits and _, got {name!r}")
    if not callable(function) or metric not in METRICS:
        raise ArgumentError(f"a look needs a function, and a metric out of {', '.join(METRICS)}")
    FEATURES[name] = spec._replace(metric=metric, vector=CustomFeature(as_feature(function)))


@storable("look")
@dataclass(frozen=True, eq=False)
class Look:
    """A feature by name, as a function from any image to a vector.

    Make one with `fit`, and compare its vectors by ``distances(a, b, look.metric)``.
    """

    name: str
    metric: str
    learned: Any = field(default=None, repr=False)
    mean_and_deviation: NDArray[np.float32] | None = field(default=None, repr=False)
    _describe: Describe = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.learned is None and self.name not in vector_features():
            raise ModelError(f"the model uses the feature {self.name!r}: give that to register_look first")
        object.__setattr__(self, "_describe", self.learned or vector_function(self.name))
        expect(callable(self._describe) and self.metric in METRICS, "a look describes, and has a metric")
        if self.mean_and_deviation is not None:
            expect_array(self.mean_and_deviation, np.float32, 2, None)
            expect(self.mean_and_deviation[1].min() > 0, "deviations are positive")

    @staticmethod
    def fit(
        feature: Feature,
        images: Sequence[ImageLike],
        labels: ArrayLike | None = None,
        seed: int = 0,
        advance: Callable[[], object] = no_progress,
    ) -> "Look":
        """Make a look, from readable `images` where it learns. Only a supervised one needs `labels`."""
        look = _fitted(feature, images, labels, seed, advance)
        if not spec_of(feature).standardised:
            return look
        return _standardised(look, look.matrix(images[:: len(images) // _MAX_STANDARDISING_PICTURES + 1]))

    def __call__(self, image: ImageLike) -> NDArray[np.float32]:
        """The picture's vector."""
        vector = np.asarray(self._describe(prepared(image)), np.float32).ravel()
        return _z_scores(vector, self.mean_and_deviation)

    @property
    def holds_function(self) -> bool:
        """Whether it is a caller's function with no registered name, which cannot be saved."""
        return isinstance(self.learned, CustomFeature)

    @property
    def is_self_contained(self) -> bool:
        """Whether it works without a caller's function and without a download."""
        return not (self.needs_weights or isinstance(self._describe, CustomFeature | PretrainedNetwork))

    @property
    def needs_weights(self) -> bool:
        """Whether it runs one of whatwhere's own networks."""
        return self.learned is None and FEATURES[self.name].needs_weights

    def matrix(self, images: Sequence[ImageLike], executor: Executor | None = None) -> NDArray[np.float32]:
        """A row for each picture. One that cannot be read raises `ImageError`."""
        return matrices([self], images, executor)[0]


def matrices(
    looks: Sequence[Look],
    images: Sequence[ImageLike],
    executor: Executor | None = None,
    advance: Callable[[], object] = no_progress,
) -> list[NDArray[np.float32]]:
    """Each look's `Look.matrix`, decoding each picture once, after which `advance` is called."""
    found = [np.empty((0, 0), np.float32) for _ in looks]
    answers = answer_each(partial(vectors_of, looks), list(images), executor)
    for row, vectors in enumerate(map(unless_failed, answers)):
        if not row:
            found = [np.empty((len(images), len(vector)), np.float32) for vector in vectors]
        for look, matrix, vector in zip(looks, found, vectors, strict=True):
            if len(vector) != matrix.shape[1]:
                lengths = f"{matrix.shape[1]} and {len(vector)}"
                raise ArgumentError(f"{look.name} must give vectors of one length, and gave {lengths}")
            matrix[row] = vector
        advance()
    return found


def vectors_of(looks: Sequence[Look], image: ImageLike) -> list[NDArray[np.float32]]:
    """Each look's vector for one picture, which is decoded once."""
    picture = prepared(image)
    return [look(picture) for look in looks]


def fit_and_describe(
    features: Sequence[Feature],
    images: Sequence[ImageLike],
    labels: ArrayLike,
    seed: int,
    executor: Executor | None,
    advance: Callable[[], object],
) -> tuple[list[Look], list[NDArray[np.float32]]]:
    """`Look.fit` and then `matrices` on the same pictures, without describing any picture twice."""
    looks = [_fitted(feature, images, labels, seed, advance) for feature in features]
    found = matrices(looks, images, executor, advance)
    for at, feature in enumerate(features):
        if spec_of(feature).standardised:
            looks[at] = _standardised(looks[at], found[at])
            found[at] = _z_scores(found[at], looks[at].mean_and_deviation)
    return looks, found


def _fitted(
    feature: Feature,
    images: Sequence[ImageLike],
    labels: ArrayLike | None,
    seed: int,
    advance: Callable[[], object],
) -> Look:
    spec = spec_of(feature)
    if callable(feature):
        return Look(
            getattr(feature, "__name__", type(feature).__name__),
            spec.metric,
            CustomFeature(as_feature(feature)),
        )
    if spec.supervised and labels is None:
        raise ArgumentError(f"{feature} learns from labels, and there are none: choose another feature")
    classes = np.unique(np.asarray(labels), return_inverse=True)[1] if spec.supervised else None
    data = FitData(images, classes, feature.partition(":")[2], seed, advance)
    return Look(feature, spec.metric, getattr(fitting, spec.fit)(data) if spec.fit else None)


def _standardised(look: Look, vectors: NDArray[np.float32]) -> Look:
    mean, deviation = vectors.mean(axis=0), vectors.std(axis=0)
    deviation[deviation <= 1e-4 * abs(mean) + 1e-6] = 1  # Rounding errors are no variation.
    return replace(look, mean_and_deviation=np.stack([mean, deviation]))


def _z_scores(vectors: NDArray[np.float32], mean_and_deviation: NDArray | None) -> NDArray[np.float32]:
    if mean_and_deviation is None:
        return vectors
    return (vectors - mean_and_deviation[0]) / mean_and_deviation[1]

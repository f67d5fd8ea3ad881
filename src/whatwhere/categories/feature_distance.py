"""The distance between two pictures by one or more global features, with no labels to learn from.

Each feature's distance is divided by its mean over the collection, so that none outweighs the others.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories import embedded
from whatwhere.categories.features.fitting import fitting_steps
from whatwhere.categories.features.inputs import prepared
from whatwhere.categories.features.lookup import Feature, listed, spec_of, vector_features
from whatwhere.categories.looks import Look, vectors_of
from whatwhere.categories.sources import ImageCollection
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image import ImageLike, Picture
from whatwhere.image.batch import attempt_each, usable
from whatwhere.learning.blas import serial_blas
from whatwhere.metrics.distances import distances
from whatwhere.progress import ProgressTracker, advancing
from whatwhere.results import Progress
from whatwhere.validation import check_seed

By: TypeAlias = Feature | Sequence[Feature]
#: A matrix for each feature, with a row for each picture.
Rows: TypeAlias = list[NDArray[np.float32]]

_PRESETS = {
    "colour": ("colour_histogram", "fisher:colour"),
    "color": ("colour_histogram", "fisher:colour"),
    "texture": ("lbp", "haralick", "fisher:folded_sift"),
    "shape": ("shape_signature",),
}
_MAX_FITTING_PICTURES = 300
_MAX_LENGTH = 2048  # values. Longer vectors are count-sketched, where their metric allows it.
_MIN_MEAN_DISTANCE = 1e-3  # Less is the rounding error of a feature that sees no difference.


class FeatureDistance:
    """The features that `by` names, fitted on a sample of a collection. The caller finishes the `steps`."""

    def __init__(self, collection: ImageCollection, by: By, seed: int, progress: Progress | None) -> None:
        check_seed(seed)
        named = _features_of(by)
        features = [each for each in named if each != embedded.FEATURE]
        self._embedded = embedded.EmbeddedPictures(collection) if len(features) < len(named) else None
        learns = any(callable(each) or spec_of(each).fit or spec_of(each).standardised for each in features)
        sampled = min(_MAX_FITTING_PICTURES if learns else 1, len(collection))
        self.steps = ProgressTracker(
            progress, len(collection) + sampled + sum(fitting_steps(each, sampled) for each in features)
        )
        self._collection = collection
        self._decoded = _readable_sample(collection, sampled, seed, self.steps.advance)
        sample = list(self._decoded.values())
        with serial_blas(with_scipy=False):
            self._looks = [Look.fit(each, sample, seed=seed, advance=self.steps.advance) for each in features]
        self._metrics = [look.metric for look in self._looks] + [embedded.METRIC] * bool(self._embedded)
        self._mean_distances = [1.0] * len(self._metrics)

    def describe(self, image: ImageLike) -> Rows:
        """A matrix of one row for each feature."""
        return self._rows_of_looks(image) + ([embedded.vector_of(image)[None]] if self._embedded else [])

    def describe_all(self, numbers: Sequence[int]) -> tuple[list[int], Rows]:
        """The numbers of the pictures that can be read, and their rows. The others get a warning."""
        kept: list[int] = []
        rows: Rows = []
        answers = advancing(attempt_each(self._describe_own, numbers), self.steps.advance)
        for number, own in usable(numbers, answers):
            rows = rows or [np.empty((len(numbers), each.shape[1]), np.float32) for each in own]
            for matrix, row in _matching(rows, own):
                matrix[len(kept)] = row
            kept.append(number)
        return kept, [matrix[: len(kept)] for matrix in rows]

    def calibrate(self, rows: Rows) -> None:
        """Measure each feature's mean distance on the `rows` of the collection."""
        some = (matrix[:: -(-len(matrix) // _MAX_FITTING_PICTURES)] for matrix in rows)
        means = (
            distances(each, None, metric).mean() for each, metric in zip(some, self._metrics, strict=True)
        )
        self._mean_distances = [max(float(mean), _MIN_MEAN_DISTANCE) for mean in means]

    def distances(self, a: Rows, b: Rows) -> NDArray[np.float32]:
        """From each picture of `a` to each of `b`: 0 for the same, and about 1 for two at random."""
        total = np.zeros((len(a[0]), len(b[0])), np.float32)
        for (ours, theirs), metric, unit in zip(
            _matching(a, b), self._metrics, self._mean_distances, strict=True
        ):
            total += distances(ours, theirs, metric) / (unit * len(self._metrics))
        return total

    def _describe_own(self, number: int) -> Rows:
        decoded = self._decoded.pop(number, None)
        rows = self._rows_of_looks(decoded or self._collection.image(number)) if self._looks else []
        return rows + ([self._embedded.vector(number)[None]] if self._embedded else [])

    def _rows_of_looks(self, image: ImageLike) -> Rows:
        pairs = zip(self._looks, vectors_of(self._looks, image) if self._looks else [], strict=True)
        return [
            (_count_sketch(vector) if look.metric in ("cosine", "l2") else vector)[None]
            for look, vector in pairs
        ]


def _features_of(by: By) -> list[Feature]:
    """The features that `by` names, with presets expanded. Raises `ArgumentError` for an unknown one."""
    given = listed(by)
    features = [
        each for one in given for each in (_PRESETS.get(one, [one]) if isinstance(one, str) else [one])
    ]
    for feature in features or [""]:
        if not callable(feature) and str(feature).partition(":")[0] not in vector_features():
            raise ArgumentError(
                f"{feature!r} is not a feature: choose from {', '.join([*_PRESETS, *vector_features()])}"
            )
        if spec_of(feature).supervised:
            raise ArgumentError(f"{feature} learns from labels, and there are none: choose another feature")
    return features


def _matching(a: Rows, b: Rows) -> Iterator[tuple[NDArray[np.float32], NDArray[np.float32]]]:
    for ours, theirs in zip(a, b, strict=True):
        if ours.shape[1] != theirs.shape[1]:
            lengths = f"{ours.shape[1]} and {theirs.shape[1]}"
            raise ArgumentError(f"a feature must give vectors of one length, and gave {lengths}")
        yield ours, theirs


def _readable_sample(
    collection: ImageCollection, count: int, seed: int, advance: Callable[[], object]
) -> dict[int, Picture]:
    """A random sample of the readable pictures, by their numbers."""
    order = np.random.default_rng(seed).permutation(len(collection)).tolist()
    sample, fault = {}, "there are none"
    for number, picture in zip(
        order, attempt_each(lambda at: prepared(collection.image(at)), order), strict=True
    ):
        if isinstance(picture, ImageError):
            fault = str(picture)
        else:
            sample[number] = picture
            advance()
        if len(sample) == count:
            break
    if not sample:
        raise ImageError(f"no picture can be used: {fault}")
    return sample


def _count_sketch(vector: NDArray[np.float32]) -> NDArray[np.float32]:
    """Shorten a long vector by summing its parts with random signs. Dot products change by about 0.02."""
    if len(vector) <= _MAX_LENGTH:
        return vector
    signed = np.pad(vector * _signs(len(vector)), (0, -len(vector) % _MAX_LENGTH))
    return signed.reshape(-1, _MAX_LENGTH).sum(axis=0)


@cache
def _signs(count: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), count)

"""Ranking pictures by how they look, where a catalog ranks them by the objects that they share.

How unlike two pictures look, by one or more features, with no labels to learn from.

Each feature's distance counts in units of its mean over the collection, so that none outweighs the others.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.features.fitting import fitting_steps
from whatwhere.categories.features.inputs import prepared
from whatwhere.categories.features.lookup import Feature, listed, spec_of, vector_features
from whatwhere.categories.looks import Look, vectors_of
from whatwhere.categories.sources import Album, Pictures
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image import ImageLike, Picture
from whatwhere.image.batch import attempt_each, usable
from whatwhere.image.draw.notebook import Hits
from whatwhere.image.io.loading import cut_out
from whatwhere.learning.blas import serial_blas
from whatwhere.metrics.distances import distances
from whatwhere.progress import ProgressTracker, advancing
from whatwhere.results import Hit, Progress
from whatwhere.validation import check_seed

By: TypeAlias = Feature | Sequence[Feature]
#: A matrix for each look, with a row for each picture.
Rows: TypeAlias = list[NDArray[np.float32]]

PLAIN_WORDS = {
    "colour": ("colour_histogram", "fisher:colour"),
    "color": ("colour_histogram", "fisher:colour"),
    "texture": ("lbp", "haralick", "fisher:folded_sift"),
    "shape": ("shape_signature",),
}
_FITTING_PICTURES = 300
_LONGEST = 2048  # Longer vectors are sketched, where their metric allows it.
_LEAST_UNIT = 1e-3  # Less is the rounding error of a look that sees no difference.


def features_of(by: By) -> list[Feature]:
    """The looks that `by` names. Raises `ArgumentError` for an unknown one."""
    given = listed(by)
    features = [
        each for one in given for each in (PLAIN_WORDS.get(one, [one]) if isinstance(one, str) else [one])
    ]
    for feature in features or [""]:
        if not callable(feature) and str(feature).partition(":")[0] not in vector_features():
            raise ArgumentError(
                f"{feature!r} is not a feature: choose from {', '.join([*PLAIN_WORDS, *vector_features()])}"
            )
        if spec_of(feature).supervised:
            raise ArgumentError(f"{feature} learns from labels, and there are none: choose another feature")
    return features


class Likeness:
    """The looks that `by` names, fitted on an album. Its user finishes the `steps`."""

    def __init__(self, album: Album, by: By, seed: int, progress: Progress | None) -> None:
        check_seed(seed)
        features = features_of(by)
        learns = any(callable(each) or spec_of(each).fit or spec_of(each).standardised for each in features)
        sampled = min(_FITTING_PICTURES if learns else 1, len(album))
        self.steps = ProgressTracker(
            progress, len(album) + sampled + sum(fitting_steps(each, sampled) for each in features)
        )
        self._album = album
        self._decoded = _readable_sample(album, sampled, seed, self.steps.advance)
        sample = list(self._decoded.values())
        with serial_blas(with_scipy=False):
            self._looks = [Look.fit(each, sample, seed=seed, advance=self.steps.advance) for each in features]
        self._units = [1.0] * len(features)

    def describe(self, image: ImageLike) -> Rows:
        """One picture's."""
        pairs = zip(self._looks, vectors_of(self._looks, image), strict=True)
        return [
            (_sketch(vector) if look.metric in ("cosine", "l2") else vector)[None] for look, vector in pairs
        ]

    def describe_all(self, numbers: Sequence[int]) -> tuple[list[int], Rows]:
        """Those of the album's pictures that can be read, and their rows. The others get a warning."""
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
        """Take each look's unit from the collection's `rows`."""
        some = (matrix[:: -(-len(matrix) // _FITTING_PICTURES)] for matrix in rows)
        means = (
            distances(each, None, look.metric).mean() for each, look in zip(some, self._looks, strict=True)
        )
        self._units = [max(float(mean), _LEAST_UNIT) for mean in means]

    def distances(self, a: Rows, b: Rows) -> NDArray[np.float32]:
        """From each picture of `a` to each of `b`: 0 for the same, and about 1 for two at random."""
        total = np.zeros((len(a[0]), len(b[0])), np.float32)
        for (ours, theirs), look, unit in zip(_matching(a, b), self._looks, self._units, strict=True):
            total += distances(ours, theirs, look.metric) / (unit * len(self._looks))
        return total

    def _describe_own(self, number: int) -> Rows:
        decoded = self._decoded.pop(number, None)
        return self.describe(decoded or self._album.image(number))


def _matching(a: Rows, b: Rows) -> Iterator[tuple[NDArray[np.float32], NDArray[np.float32]]]:
    for ours, theirs in zip(a, b, strict=True):
        if ours.shape[1] != theirs.shape[1]:
            lengths = f"{ours.shape[1]} and {theirs.shape[1]}"
            raise ArgumentError(f"a feature must give vectors of one length, and gave {lengths}")
        yield ours, theirs


def _readable_sample(album: Album, most: int, seed: int, advance: Callable[[], object]) -> dict[int, Picture]:
    """Pictures at random, by their numbers."""
    order = np.random.default_rng(seed).permutation(len(album)).tolist()
    sample, fault = {}, "there are none"
    for number, picture in zip(order, attempt_each(lambda at: prepared(album.image(at)), order), strict=True):
        if isinstance(picture, ImageError):
            fault = str(picture)
        else:
            sample[number] = picture
            advance()
        if len(sample) == most:
            break
    if not sample:
        raise ImageError(f"no picture can be used: {fault}")
    return sample


def _sketch(vector: NDArray[np.float32]) -> NDArray[np.float32]:
    """Fold a long vector onto itself with random signs, which keeps dot products to about 0.02."""
    if len(vector) <= _LONGEST:
        return vector
    signed = np.pad(vector * _signs(len(vector)), (0, -len(vector) % _LONGEST))
    return signed.reshape(-1, _LONGEST).sum(axis=0)


@cache
def _signs(count: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), count)


class Gallery:
    """Pictures, described once and kept in memory. One that cannot be read is left out, with a warning.

    Parameters
    ----------
    pictures : folder, list of images, dict of them by label, or Catalog
    by : name, function, or list of them
        ``"colour"``, ``"texture"``, ``"shape"``, or any feature that a `Classifier` takes and that needs
        no labels. Several count alike.
    seed : int
        For the features that learn from the pictures.
    progress : callable, optional
        Is told ``(done, total)``.

    Examples
    --------
    >>> Gallery("examples/objects", by="colour").search("examples/objects/cat.jpg", top=1)[0].label
    'cat'
    """

    def __init__(
        self, pictures: Pictures, by: By = "colour", *, seed: int = 0, progress: Progress | None = None
    ) -> None:
        self._album = Album(pictures)
        self._likeness = Likeness(self._album, by, seed, progress)
        self._numbers, self._rows = self._likeness.describe_all(range(len(self._album)))
        self._likeness.calibrate(self._rows)
        self._likeness.steps.finish()
        self._first_views = {self._album.labels[number]: number for number in reversed(self._numbers)}

    def __len__(self) -> int:
        return len(self._first_views)

    def search(self, image: ImageLike, top: int = 10, *, region: Sequence[float] | None = None) -> list[Hit]:
        """The labels that look most like a photo, each by its best view, best first.

        A score is 1 for the same look, and about 0.5 for a picture taken from the gallery at random.

        Parameters
        ----------
        image : path, bytes, Pillow image or array
        top : int
            How many labels to list, if there are so many.
        region : (x0, y0, x1, y1), optional
            Search for this part of the photo, given in its original pixels.
        """
        if not isinstance(top, Integral) or top < 1:
            raise ArgumentError(f"top must be a whole number of at least 1, got {top!r}")
        query = self._likeness.describe(image if region is None else cut_out(image, region, colour=True))
        distances = self._likeness.distances(query, self._rows)[0]
        scores: dict[str, float] = {}
        for row in np.argsort(distances, kind="stable"):
            scores.setdefault(self._album.labels[self._numbers[row]], 0.5 ** float(distances[row]))
            if len(scores) == top:
                break
        return Hits(Hit(label, score) for label, score in scores.items()).shown_with(image, self)

    def image(self, label: str) -> ImageLike:
        """The picture with this label, or its first view."""
        if label not in self._first_views:
            raise ArgumentError(f"the gallery has no picture labelled {label!r}")
        return self._album.image(self._first_views[label])

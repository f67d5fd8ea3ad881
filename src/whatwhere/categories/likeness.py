"""How unlike two pictures look, by one or more features, with no labels to learn from.

Each feature's distance counts in units of its mean over the collection, so that none outweighs the others.
"""

import warnings
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.albums import Album
from whatwhere.categories.learned.training import training_steps
from whatwhere.categories.lessons import prepared
from whatwhere.categories.looks import LOOKS, Feature, Look, listed, recipe_of, vectors_of
from whatwhere.errors import ArgumentError, ImageError, WhatwhereWarning
from whatwhere.image import ImageLike, Picture
from whatwhere.image.checks import check_whole
from whatwhere.metrics.blas import serial_blas
from whatwhere.metrics.distances import distances
from whatwhere.results import Progress
from whatwhere.simd import stream_in_parallel

By: TypeAlias = Feature | Sequence[Feature]
#: A matrix for each look, with a row for each picture.
Rows: TypeAlias = list[NDArray[np.float32]]

PLAIN_WORDS = {
    "colour": ("colour_histogram", "fisher:colour"),
    "color": ("colour_histogram", "fisher:colour"),
    "texture": ("lbp", "haralick", "fisher"),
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
        if not callable(feature) and str(feature).partition(":")[0] not in LOOKS:
            raise ArgumentError(
                f"{feature!r} is not a feature: choose from {', '.join([*PLAIN_WORDS, *LOOKS])}"
            )
        if recipe_of(feature).supervised:
            raise ArgumentError(f"{feature} learns from labels, and there are none: choose another feature")
    return features


class Likeness:
    """The looks that `by` names, fitted on an album."""

    def __init__(self, album: Album, by: By, seed: int, progress: Progress | None) -> None:
        check_whole("seed", seed, 0, 2**32 - 1)
        features = features_of(by)
        self._album, self._progress, self._done = album, progress, 0
        self._total = len(album) + sum(map(training_steps, features))
        learns = any(recipe.fit or recipe.standardised for recipe in map(recipe_of, features))
        sample = _readable_sample(album, _FITTING_PICTURES if learns else 1, seed)
        with serial_blas():
            self._looks = [
                Look.fit(feature, sample, seed=seed, advance=self._advance) for feature in features
            ]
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
        for number, own in zip(numbers, stream_in_parallel(self._try, numbers), strict=True):
            if isinstance(own, str):
                warnings.warn(f"{own}: left out", WhatwhereWarning, 3)
            else:
                rows = rows or [np.empty((len(numbers), each.shape[1]), np.float32) for each in own]
                for matrix, row in _matching(rows, own):
                    matrix[len(kept)] = row
                kept.append(number)
            self._advance()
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

    def _advance(self) -> None:
        self._done += 1
        if self._progress:
            self._progress(self._done, self._total)

    def _try(self, number: int) -> Rows | str:
        try:
            return self.describe(self._album.image(number))
        except ImageError as error:
            return str(error)


def _matching(a: Rows, b: Rows) -> Iterator[tuple[NDArray[np.float32], NDArray[np.float32]]]:
    for ours, theirs in zip(a, b, strict=True):
        if ours.shape[1] != theirs.shape[1]:
            lengths = f"{ours.shape[1]} and {theirs.shape[1]}"
            raise ArgumentError(f"a feature must give vectors of one length, and gave {lengths}")
        yield ours, theirs


def _readable_sample(album: Album, most: int, seed: int) -> list[Picture]:
    def attempt(number: int) -> Picture | str:
        try:
            return prepared(album.image(number))
        except ImageError as error:
            return str(error)

    sample, fault = [], "there are none"
    for picture in stream_in_parallel(attempt, np.random.default_rng(seed).permutation(len(album)).tolist()):
        if isinstance(picture, str):
            fault = picture
        else:
            sample.append(picture)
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

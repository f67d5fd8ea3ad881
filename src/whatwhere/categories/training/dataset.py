"""The training set: readable pictures, without duplicates, in an order that depends only on their content."""

import hashlib
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.features.inputs import prepared
from whatwhere.datasets.classes import read_classes
from whatwhere.datasets.fingerprints import fingerprint, reduced
from whatwhere.errors import ArgumentError, ImageError, WhatwhereWarning
from whatwhere.image import ImageLike, Picture, name_of
from whatwhere.image.batch import answer_each, usable
from whatwhere.progress import advancing

ClassPictures: TypeAlias = str | os.PathLike | Iterable[ImageLike]

SAMPLE = 2000  # pictures whose vectors are held in memory
FOLDS = 5
_MIN_SAMPLED_PER_CLASS = 3
_MAX_KEPT_DECODED = 600
_MIN_CHROMA = 2  # grey levels between channels, on average


def labelled(pictures: ClassPictures, labels: Iterable[object] | None) -> tuple[list[ImageLike], list[str]]:
    """The pictures of a folder of classes, or of a list, and the label of each."""
    if isinstance(pictures, str | os.PathLike):
        if labels is not None:
            raise ArgumentError(f"{name_of(pictures)}: a folder's subfolders are its labels: give no others")
        classes = read_classes(pictures)
        paths: list[ImageLike] = [path for each in classes.values() for path in each]
        return paths, [name for name, each in classes.items() for _ in each]
    if not all(
        isinstance(each, Iterable) and not isinstance(each, str | bytes) for each in (pictures, labels)
    ):
        raise ArgumentError("give a folder of classes, or a list of pictures and a list of their labels")
    images, names = list(pictures), [str(label) for label in labels]  # type: ignore[union-attr]
    if len(images) != len(names):
        raise ArgumentError(f"got {len(images)} pictures but {len(names)} labels")
    if len(set(names)) < 2:
        found = f"{names[0]!r} is the only class" if names else "there are no pictures"
        raise ArgumentError(f"{found}: a classifier needs two classes or more")
    return images, names


def group_names(groups: Iterable[object] | None, pictures: ClassPictures, count: int) -> list[str] | None:
    """The group of each of `count` pictures, as text."""
    if groups is None:
        return None
    is_listed = isinstance(groups, Iterable) and not isinstance(groups, str | bytes)
    names = [str(group) for group in groups] if is_listed else []
    if len(names) != count or isinstance(pictures, str | os.PathLike):
        raise ArgumentError("groups must be a list with an entry for each of a list of pictures")
    return names


@dataclass(frozen=True)
class LabelledImages:
    """Pictures in order of class.

    Attributes
    ----------
    classes : tuple of str
    counts : (classes,) ndarray
    sample, labels
        The pictures that features are chosen on, with their classes as numbers. Large classes are subsampled.
    folds : (N,) ndarray
        Of the `sample`. A picture that is alone in its class is never held out, and has -1.
    groups : (N,) ndarray or None
        Of the `sample`, if the folds hold whole groups.
    rest, rest_labels
        The other pictures.
    duplicates, unreadable : int
        How many were left out.
    has_colour : bool
    fingerprints : ndarray
        Of all the pictures.
    """

    classes: tuple[str, ...]
    counts: NDArray[np.intp]
    sample: list[ImageLike]
    labels: NDArray[np.intp]
    folds: NDArray[np.intp]
    groups: NDArray[np.intp] | None
    rest: list[ImageLike]
    rest_labels: NDArray[np.intp]
    duplicates: int
    unreadable: int
    has_colour: bool
    fingerprints: NDArray[np.uint64]

    @classmethod
    def read(
        cls,
        images: list[ImageLike],
        names: list[str],
        groups: list[str] | None,
        seed: int,
        executor: Executor | None,
        advance: Callable[[], object],
    ) -> Self:
        """Decode every picture once, and warn of those that fail and of classes of one picture."""
        distinct: dict[tuple[str, bytes], ImageLike] = {}
        group_of: dict[tuple[str, bytes], str] = {}
        unreadable, colourful, fingerprints = len(images), 0, set()
        answers = chain(
            answer_each(partial(_inspect, seed, True), images[:_MAX_KEPT_DECODED], executor),
            answer_each(partial(_inspect, seed, False), images[_MAX_KEPT_DECODED:], executor),
        )
        given = zip(images, names, groups or [""] * len(names), strict=True)
        for (image, name, group), inspection in usable(given, advancing(answers, advance)):
            group_of[name, inspection.digest] = group
            fingerprints.add(inspection.fingerprint)
            distinct[name, inspection.digest] = inspection.picture or image
            unreadable, colourful = unreadable - 1, colourful + inspection.is_colourful

        classes, order = tuple(sorted(set(names))), sorted(distinct)
        counts = _checked_counts(classes, Counter(name for name, _ in order))
        labels = np.repeat(np.arange(len(classes)), counts)
        is_sampled = np.arange(len(order)) - (counts.cumsum() - counts)[labels] < _quota(counts)
        sample, rest = (
            [distinct[order[at]] for at in np.flatnonzero(each)] for each in (is_sampled, ~is_sampled)
        )
        folds = np.where(counts[labels[is_sampled]] > 1, np.arange(len(sample)) % FOLDS, -1)
        numbers = None
        if groups is not None:
            first_seen: dict[str, int] = {}
            numbers = np.array([first_seen.setdefault(group_of[key], len(first_seen)) for key in order])
            grouped = _group_folds(numbers[is_sampled], labels[is_sampled])
            folds, numbers = (folds, None) if grouped is None else (grouped, numbers[is_sampled])
        duplicates = len(images) - unreadable - len(order)
        return cls(
            classes,
            counts,
            sample,
            labels[is_sampled],
            folds,
            numbers,
            rest,
            labels[~is_sampled],
            duplicates,
            unreadable,
            colourful > 0,
            np.array(sorted(fingerprints), np.uint64),
        )

    def held_out_folds(self) -> list[NDArray[np.bool_]]:
        """Which of the `sample` each fold holds. Every class has a picture outside each."""
        return [self.folds == fold for fold in range(FOLDS) if fold in self.folds]


class _Inspection(NamedTuple):
    digest: bytes
    fingerprint: int
    is_colourful: bool
    picture: Picture | None


def _inspect(seed: int, keep: bool, image: ImageLike) -> _Inspection:
    decoded = reduced(image)
    picture = prepared(decoded)
    digest = hashlib.sha256(f"{seed} {picture.size}".encode() + picture.pixels.tobytes()).digest()
    chroma = abs(np.diff(picture.pixels[::4, ::4].astype(np.int16))).mean()
    return _Inspection(digest, fingerprint(decoded), bool(chroma > _MIN_CHROMA), picture if keep else None)


def _group_folds(groups: NDArray[np.intp], labels: NDArray[np.intp]) -> NDArray[np.intp] | None:
    """Stratified folds of whole groups, or None if they would leave a class with nothing to learn from."""
    shows = np.zeros((groups.max() + 1, labels.max() + 1))
    shows[groups, labels] = 1
    shares = shows / shows.sum(axis=0)
    filled, fold_of = np.zeros((FOLDS, shows.shape[1])), np.zeros(len(shows), np.intp)
    for group in np.argsort(-shares.max(axis=1), kind="stable"):  # The rarest classes choose first.
        fold_of[group] = np.lexsort((filled.sum(axis=1), filled @ shares[group]))[0]
        filled[fold_of[group]] += shares[group]
    return fold_of[groups] if (np.count_nonzero(filled, axis=0) > 1).all() else None


def _checked_counts(classes: tuple[str, ...], counts: Counter[str]) -> NDArray[np.intp]:
    for name in classes:
        if not counts[name]:
            raise ImageError(f"{name}: none of this class's pictures can be read")
        if counts[name] == 1:
            message = f"{name}: this class has only one distinct picture, too few to validate: add more"
            warnings.warn(message, WhatwhereWarning, stacklevel=5)
    return np.array([counts[name] for name in classes])


def _quota(counts: NDArray[np.intp]) -> int:
    """The largest number of pictures from each class that keeps the sample within its size."""
    totals = np.minimum.outer(np.arange(1, SAMPLE + 1), counts).sum(axis=1)
    return max(int(np.searchsorted(totals, SAMPLE, side="right")), _MIN_SAMPLED_PER_CLASS)

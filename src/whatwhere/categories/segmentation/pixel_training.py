"""Counting the colours under masks, and weighing the cues on photos that the counts leave out.

A first pass adds up histograms, in which every photo counts alike. A second takes each photo's own colours
out again, and samples its cues. Logistic regression weighs those, and a cue is kept if it raises the area
under the ROC curve on held-out photos.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.segmentation.pixel_features import (
    CELLS,
    CUES,
    Evidence,
    cells_of,
    likelihood_ratios,
)
from whatwhere.datasets.masks import read_mask
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image import ImageLike, load
from whatwhere.image.batch import attempt_each, usable
from whatwhere.learning.blas import serial_blas
from whatwhere.learning.logistic import fit_logistic
from whatwhere.metrics.roc import roc_area
from whatwhere.progress import advancing
from whatwhere.simd import stream_in_parallel

Pair: TypeAlias = tuple[ImageLike, ImageLike]

_LEAST_SIDE, _LONGEST_SIDE = 640, 1280
_VALIDATED_PHOTOS, _FEWEST_PHOTOS, _FOLDS = 100, 3, 4
_SAMPLES_A_SIDE = 400  # of a photo's class, and of its rest
_WORTHWHILE = 0.001  # the gain in area for which a cue is kept


class Learned(NamedTuple):
    """The fields of a `PixelClassifier`."""

    ratios: NDArray[np.float32]
    weights: dict[str, tuple[float, ...]]
    bias: float
    validation: float | None


class _Photo(NamedTuple):
    pixels: NDArray[np.uint8]
    cells: NDArray[np.int32]
    sides: tuple[NDArray[np.bool_], NDArray[np.bool_]]  # the rest, and the class

    def counts(self) -> NDArray[np.float64]:
        counts = np.array([np.bincount(self.cells[side], minlength=CELLS) for side in self.sides])
        return counts / max(counts.sum(), 1)


def most_steps(photos: int) -> int:
    """How often `learn` advances, at most."""
    return photos + min(photos, _VALIDATED_PHOTOS) + math.comb(len(CUES), 2) + 2


def learn(
    pairs: Sequence[Pair], cues: Sequence[str] | None, seed: int, advance: Callable[[], object]
) -> Learned:
    """With no `cues`, validation chooses them."""
    counts, photos = np.zeros((2, CELLS)), []
    counted = attempt_each(lambda pair: _read(pair).counts(), pairs)
    for pair, own in usable(pairs, advancing(counted, advance)):
        counts += own
        photos.append((pair, own.sum(axis=1)))
    rest, wanted = counts.sum(axis=1)
    if not (rest and wanted):
        fault = (
            "no picture can be used" if not photos else f"the masks mark {'every' if wanted else 'no'} pixel"
        )
        raise ImageError(f"{fault}: training needs pixels of the class, and others")

    photos.sort(key=lambda entry: entry[1][1])  # so that each fold gets its part of the class
    held_out = photos[:: -math.ceil(len(photos) / _VALIDATED_PHOTOS)]
    if np.count_nonzero([shares for _, shares in held_out], axis=0).min() < _FEWEST_PHOTOS:
        if cues is not None and set(cues) != {"colour"}:
            raise ArgumentError(f"weighing cues takes {_FEWEST_PHOTOS} photos of the class and of the rest")
        return Learned(likelihood_ratios(counts), {"colour": (1.0,)}, math.log(wanted / rest), None)
    sampled = stream_in_parallel(partial(_sample, counts, seed), [pair for pair, _ in held_out])
    samples = _Samples(list(advancing(sampled, advance)), advance)
    with serial_blas(with_scipy=False):
        chosen = _choose(samples.area) if cues is None else [cue for cue in CUES if cue in cues]
        in_order, area = iter(samples.fit(chosen).tolist()), samples.area(chosen)
    weights = {cue: tuple(next(in_order) for _ in range(CUES[cue])) for cue in chosen}
    return Learned(likelihood_ratios(counts), weights, next(in_order), area)


def _read(pair: Pair) -> _Photo:
    picture = load(pair[0], colour=True, min_side=_LEAST_SIDE, max_side=_LONGEST_SIDE, share=True)
    wanted = read_mask(pair[1], picture)
    rest = ~wanted if picture.mask is None else picture.mask & ~wanted
    return _Photo(picture.pixels, cells_of(picture.pixels), (rest, wanted))


def _sample(counts: NDArray[np.float64], seed: int, pair: Pair) -> dict[str, NDArray]:
    """Each cue's terms at some pixels, their truth, and how much of the photo each stands for."""
    photo, random = _read(pair), np.random.default_rng(seed)
    evidence = Evidence(photo.pixels, likelihood_ratios((counts - photo.counts()).clip(0)))
    sides = [np.flatnonzero(side) for side in photo.sides]
    at = np.concatenate([random.choice(side, _SAMPLES_A_SIDE) if len(side) else side for side in sides])
    (height, width), (across, down) = photo.cells.shape, evidence.map_size
    on_map = (2 * (at // width) + 1) * down // (2 * height), (2 * (at % width) + 1) * across // (2 * width)
    cells, truth = photo.cells.take(at), photo.sides[1].take(at)
    terms = {
        cue: np.column_stack([term[cells if term.ndim == 1 else on_map] for term in evidence.terms(cue)])
        for cue in CUES
    }
    rest, wanted = map(len, sides)
    return terms | {"truth": truth, "weight": np.where(truth, wanted, rest) / max(rest + wanted, 1)}


class _Samples:
    def __init__(self, photos: list[dict[str, NDArray]], advance: Callable[[], object]) -> None:
        self._advance = advance
        self._columns = {name: np.concatenate([photo[name] for photo in photos]) for name in photos[0]}
        self._truth, self._weights = self._columns["truth"], self._columns["weight"]
        self._folds = np.repeat(np.arange(len(photos)) % _FOLDS, [len(photo["truth"]) for photo in photos])

    def fit(self, cues: list[str]) -> NDArray[np.float64]:
        """A weight for each of their terms, and the bias."""
        return fit_logistic(self._terms(cues), self._truth, self._weights)

    def area(self, cues: list[str]) -> float:
        margins, terms = np.empty(len(self._truth)), self._terms(cues)
        for fold in np.unique(self._folds):
            held = self._folds == fold
            factors = fit_logistic(terms[~held], self._truth[~held], self._weights[~held])
            margins[held] = terms[held] @ factors[:-1] + factors[-1]
        self._advance()
        return roc_area(self._truth, margins, self._weights)

    def _terms(self, cues: list[str]) -> NDArray[np.float64]:
        return np.concatenate([self._columns[cue] for cue in cues], axis=1, dtype=float)


def _choose(area: Callable[[list[str]], float]) -> list[str]:
    """Start from colour, and add the most helpful cue while any helps."""
    chosen = ["colour"]
    best = area(chosen)
    while areas := {cue: area([*chosen, cue]) for cue in CUES if cue not in chosen}:
        cue = max(areas, key=areas.__getitem__)
        if areas[cue] < best + _WORTHWHILE:
            break
        chosen, best = [*chosen, cue], areas[cue]
    return chosen

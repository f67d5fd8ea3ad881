"""Training a pixel classifier: colour histograms under the masks, and a weight for each cue.

A first pass sums the histograms, with every photo weighted equally. A second samples each photo's cues from
leave-one-out histograms. Logistic regression weights the cues, and forward selection keeps those that raise
the area under the ROC curve on held-out photos.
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
    PixelCues,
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

ImageAndMask: TypeAlias = tuple[ImageLike, ImageLike]

_MIN_SIDE = 640  # pixels
_MAX_SIDE = 1280
_MAX_VALIDATED_PHOTOS = 100
_MIN_PHOTOS = 3  # that show the class, and that show the rest, for validation
_FOLDS = 4
_SAMPLES_PER_CLASS = 400  # pixels of a photo inside its mask, and as many outside
_MIN_AUC_GAIN = 0.001  # in the area under the ROC curve, for a cue to be kept


class FittedCues(NamedTuple):
    """The fields of a `PixelClassifier`."""

    ratios: NDArray[np.float32]
    weights: dict[str, tuple[float, ...]]
    bias: float
    validation: float | None


class _MaskedPhoto(NamedTuple):
    pixels: NDArray[np.uint8]
    cells: NDArray[np.int32]
    sides: tuple[NDArray[np.bool_], NDArray[np.bool_]]  # the rest, and the class

    def counts(self) -> NDArray[np.float64]:
        counts = np.array([np.bincount(self.cells[side], minlength=CELLS) for side in self.sides])
        return counts / max(counts.sum(), 1)


def max_steps(photos: int) -> int:
    """The steps of progress that `learn` takes, at most."""
    return photos + min(photos, _MAX_VALIDATED_PHOTOS) + math.comb(len(CUES), 2) + 2


def learn(
    pairs: Sequence[ImageAndMask], cues: Sequence[str] | None, seed: int, advance: Callable[[], object]
) -> FittedCues:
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
    held_out = photos[:: -math.ceil(len(photos) / _MAX_VALIDATED_PHOTOS)]
    if np.count_nonzero([shares for _, shares in held_out], axis=0).min() < _MIN_PHOTOS:
        if cues is not None and set(cues) != {"colour"}:
            raise ArgumentError(f"weighing cues takes {_MIN_PHOTOS} photos of the class and of the rest")
        return FittedCues(likelihood_ratios(counts), {"colour": (1.0,)}, math.log(wanted / rest), None)
    sampled = stream_in_parallel(partial(_sample, counts, seed), [pair for pair, _ in held_out])
    samples = _CueSamples(list(advancing(sampled, advance)), advance)
    with serial_blas(with_scipy=False):
        chosen = _forward_selection(samples.area) if cues is None else [cue for cue in CUES if cue in cues]
        in_order, area = iter(samples.fit(chosen).tolist()), samples.area(chosen)
    weights = {cue: tuple(next(in_order) for _ in range(CUES[cue])) for cue in chosen}
    return FittedCues(likelihood_ratios(counts), weights, next(in_order), area)


def _read(pair: ImageAndMask) -> _MaskedPhoto:
    picture = load(pair[0], colour=True, min_side=_MIN_SIDE, max_side=_MAX_SIDE, share=True)
    wanted = read_mask(pair[1], picture)
    rest = ~wanted if picture.mask is None else picture.mask & ~wanted
    return _MaskedPhoto(picture.pixels, cells_of(picture.pixels), (rest, wanted))


def _sample(counts: NDArray[np.float64], seed: int, pair: ImageAndMask) -> dict[str, NDArray]:
    """Each cue's terms at a sample of pixels, with their truth and the share of the photo that each
    represents.
    """
    photo, random = _read(pair), np.random.default_rng(seed)
    evidence = PixelCues(photo.pixels, likelihood_ratios((counts - photo.counts()).clip(0)))
    sides = [np.flatnonzero(side) for side in photo.sides]
    at = np.concatenate([random.choice(side, _SAMPLES_PER_CLASS) if len(side) else side for side in sides])
    (height, width), (across, down) = photo.cells.shape, evidence.map_size
    on_map = (2 * (at // width) + 1) * down // (2 * height), (2 * (at % width) + 1) * across // (2 * width)
    cells, truth = photo.cells.take(at), photo.sides[1].take(at)
    terms = {
        cue: np.column_stack([term[cells if term.ndim == 1 else on_map] for term in evidence.terms(cue)])
        for cue in CUES
    }
    rest, wanted = map(len, sides)
    return terms | {"truth": truth, "weight": np.where(truth, wanted, rest) / max(rest + wanted, 1)}


class _CueSamples:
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
            coefficients = fit_logistic(terms[~held], self._truth[~held], self._weights[~held])
            margins[held] = terms[held] @ coefficients[:-1] + coefficients[-1]
        self._advance()
        return roc_area(self._truth, margins, self._weights)

    def _terms(self, cues: list[str]) -> NDArray[np.float64]:
        return np.concatenate([self._columns[cue] for cue in cues], axis=1, dtype=float)


def _forward_selection(area: Callable[[list[str]], float]) -> list[str]:
    """Start from colour, and add the most helpful cue while any helps."""
    chosen = ["colour"]
    best = area(chosen)
    while areas := {cue: area([*chosen, cue]) for cue in CUES if cue not in chosen}:
        cue = max(areas, key=areas.__getitem__)
        if areas[cue] < best + _MIN_AUC_GAIN:
            break
        chosen, best = [*chosen, cue], areas[cue]
    return chosen

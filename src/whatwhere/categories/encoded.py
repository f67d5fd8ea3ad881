"""Looks that encode a picture's local descriptors with a codebook, such as ``"fisher"`` or ``"vlad:orb"``."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere import features
from whatwhere.categories.lessons import Lesson, mirrored, prepared
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image import ImageLike, Picture, load
from whatwhere.image.resizing import resize
from whatwhere.keypoints.dense_sift import dense_sift
from whatwhere.keypoints.features import Features
from whatwhere.simd import in_parallel
from whatwhere.storage.models import expect, storable
from whatwhere.words.bag import BagCodebook
from whatwhere.words.fisher import FisherCodebook
from whatwhere.words.pooling import signed_power, unit_length
from whatwhere.words.sparse_coding import SparseCodebook
from whatwhere.words.vlad import VladCodebook

Codebook: TypeAlias = BagCodebook | FisherCodebook | SparseCodebook | VladCodebook

_TRAINING_PICTURES, _KEPT_A_PICTURE = 150, 1000
_KEYPOINTS = 500
_SIZES, _STEPS, _STEPS_IF_SMALL = (12, 16, 24, 32, 48), (6, 4, 6, 8, 6), (3, 4, 3, 4, 6)
_SMALL = 160**2  # pixels
_LEAST_SLOPE = 0.2
_COLOUR_CELL, _COLOUR_CELLS = 6, 3
_LARGEST_VALUE, _FARTHEST = 256, 1e33  # in a descriptor, and well within float32


def _dense_sifts(picture: Picture) -> Features:
    grey = load(picture)
    steps = _STEPS if grey.pixels.size > _SMALL else _STEPS_IF_SMALL
    grids = zip(steps, _SIZES, strict=True)
    return Features.joined([dense_sift(grey, step, size, min_slope=_LEAST_SLOPE) for step, size in grids])


def _colour_patches(picture: Picture) -> Features:
    """The mean colours of 3 x 3 cells, and the mean departure from them (after Clinchant et al. 2007)."""
    width, height = picture.size
    grid = width // _COLOUR_CELL, height // _COLOUR_CELL
    means = resize(picture.pixels, grid)
    smooth = resize(means, picture.size)
    departures = resize(np.maximum(picture.pixels, smooth) - np.minimum(picture.pixels, smooth), grid)
    cells = np.dstack([means, 16 * np.sqrt(departures, dtype=np.float32)])
    windows = np.lib.stride_tricks.sliding_window_view(cells, (_COLOUR_CELLS,) * 2, axis=(0, 1))
    rows, columns = np.indices(windows.shape[:2], np.float32).reshape(2, -1) + _COLOUR_CELLS / 2
    points = np.stack([columns * (width / grid[0]), rows * (height / grid[1])], axis=1) - 0.5
    return Features(points, np.ones_like(rows), np.zeros_like(rows), windows.reshape(len(rows), -1))


def _detected(name: str, picture: Picture) -> Features:
    return getattr(features, name)(picture, _KEYPOINTS)


_ON_A_GRID = {"dense_sift": _dense_sifts, "colour": _colour_patches}
DESCRIPTORS: dict[str, Callable[[Picture], Features]] = _ON_A_GRID | {
    name: partial(_detected, name)
    for name in ("sift", "surf", "gloh", "patches", "orb", "brief", "brisk", "freak")
}


def _farthest(codebook: Codebook) -> float:
    """A bound on any descriptor's squared distance to a word. Kernels need every word to be within reach."""
    if not isinstance(codebook, FisherCodebook):
        words = codebook.atoms if isinstance(codebook, SparseCodebook) else codebook.centres
        return float(np.square(abs(words.astype(float)) + _LARGEST_VALUE).sum(axis=1).max())
    reach = ((abs(codebook.mean.astype(float)) + _LARGEST_VALUE) @ abs(codebook.projection)).max()
    offsets = abs(codebook.mixture.means.astype(float)) + reach + _LARGEST_VALUE
    return float((np.square(offsets) / np.minimum(codebook.mixture.variances, 1)).sum(axis=1).max())


@storable("encoded look")
@dataclass(frozen=True, eq=False)
class Encoded:
    """A codebook for one of the `DESCRIPTORS`.

    Those on a grid are upright, so the encodings of a picture and of its mirror image are averaged. That
    does as much as training on both.
    """

    descriptor: str
    codebook: Codebook

    def __post_init__(self) -> None:
        expect(self.descriptor in DESCRIPTORS and isinstance(self.codebook, Codebook), "a codebook is known")
        expect(_farthest(self.codebook) < _FARTHEST, "no distance to a word overflows")

    @classmethod
    def fit(cls, train: Callable[..., Codebook], lesson: Lesson) -> Self:
        """`train` is a codebook's, and the lesson's argument names the descriptor."""
        name = lesson.argument or "dense_sift"
        if name not in DESCRIPTORS:
            raise ArgumentError(f"{name!r} is no local descriptor: choose from {', '.join(DESCRIPTORS)}")

        def sample(image: ImageLike) -> Features:
            found = DESCRIPTORS[name](prepared(image))
            return found[np.random.default_rng(lesson.seed).permutation(len(found))[:_KEPT_A_PICTURE]]

        samples = in_parallel(sample, lesson.some(_TRAINING_PICTURES))
        if not any(map(len, samples)):
            raise ImageError(f"{name} finds no keypoint in the pictures: choose another feature")
        return cls(name, train(samples, seed=lesson.seed))

    def __call__(self, picture: Picture) -> NDArray[np.float32]:
        views = [picture, mirrored(picture)] if self.descriptor in _ON_A_GRID else [picture]
        describe = DESCRIPTORS[self.descriptor]
        mean = np.mean([self.codebook.encode(describe(view), view.size) for view in views], axis=0)
        # A second root damps bursts further, which helps where there are few pictures to learn from.
        return unit_length(signed_power(mean, 0.5)) if isinstance(self.codebook, FisherCodebook) else mean

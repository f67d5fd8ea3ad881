"""Looks that encode a picture's local descriptors with a codebook, such as ``"fisher"`` or ``"vlad:orb"``.

The local descriptors that an encoding can take, by name. Each describes a `prepared` picture.

``folded_sift`` is dense SIFT in which a patch and its mirror image are one: a patch that darkens towards the
right is mirrored, and its place with it (Xie, Wang, Lin, Zhang and Tian, "RIDE: reversal invariant descriptor
enhancement", ICCV 2015). That does nearly as well as describing the mirrored picture too, in half the time.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere import features
from whatwhere.categories.features.inputs import Lesson, mirrored, prepared
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image import ImageLike, Picture, load
from whatwhere.image.resample.resize import resize
from whatwhere.keypoints.describe.dense_sift import dense_sift
from whatwhere.keypoints.features import Features
from whatwhere.storage.models import expect, storable
from whatwhere.words.encoding.bag import BagCodebook
from whatwhere.words.encoding.fisher import FisherCodebook
from whatwhere.words.encoding.sparse_coding import SparseCodebook
from whatwhere.words.encoding.spatial_pyramid import signed_power, unit_length
from whatwhere.words.encoding.vlad import VladCodebook

_KEYPOINTS = 500
_SIZES, _STEPS, _STEPS_IF_SMALL = (12, 16, 24, 32, 48), (6, 4, 6, 8, 6), (3, 4, 3, 4, 6)
_SMALL = 160**2  # pixels
_LEAST_SLOPE = 0.2
_COLOUR_CELL, _COLOUR_CELLS = 6, 3
# A SIFT descriptor has 4 x 4 cells of 8 directions, of which the first points right.
_RIGHTWARDS = np.tile(np.array([10, 7, 0, -7, -10, -7, 0, 7], np.int32), 16)
_MIRRORED = np.arange(128).reshape(4, 4, 8)[:, ::-1, (4 - np.arange(8)) % 8].ravel()


def _dense_sifts(picture: Picture) -> Features:
    grey = load(picture)
    steps = _STEPS if grey.pixels.size > _SMALL else _STEPS_IF_SMALL
    grids = zip(steps, _SIZES, strict=True)
    return Features.joined([dense_sift(grey, step, size, min_slope=_LEAST_SLOPE) for step, size in grids])


def _folded_sifts(picture: Picture) -> Features:
    # Grids start at the left, so a picture and its mirror image must also agree on which side that is.
    grey = load(picture)
    found = _dense_sifts(min(grey, mirrored(grey), key=lambda view: view.pixels.tobytes()))
    leftwards = np.flatnonzero(np.einsum("ij,j", found.descriptors, _RIGHTWARDS) < 0)
    found.descriptors[leftwards] = found.descriptors.take(leftwards, axis=0).take(_MIRRORED, axis=1)
    found.points[leftwards, 0] = picture.size[0] - 1 - found.points[leftwards, 0]
    return found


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


#: Upright ones, to which a picture and its mirror image differ.
HANDED = {"dense_sift": _dense_sifts, "colour": _colour_patches}
DESCRIPTORS: dict[str, Callable[[Picture], Features]] = (
    HANDED
    | {"folded_sift": _folded_sifts}
    | {
        name: partial(_detected, name)
        for name in ("sift", "surf", "gloh", "patches", "orb", "brief", "brisk", "freak")
    }
)


Codebook: TypeAlias = BagCodebook | FisherCodebook | SparseCodebook | VladCodebook

TRAINING_PICTURES, _KEPT_A_PICTURE = 150, 1000
_LARGEST_VALUE, _FARTHEST = 256, 1e33  # in a descriptor, and well within float32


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

    If it is `HANDED`, the encodings of a picture and of its mirror image are averaged. That does as much as
    training on both.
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

        samples = lesson.each(sample, TRAINING_PICTURES)
        if not any(map(len, samples)):
            raise ImageError(f"{name} finds no keypoint in the pictures: choose another feature")
        return cls(name, train(samples, seed=lesson.seed))

    def __call__(self, picture: Picture) -> NDArray[np.float32]:
        views = [picture, mirrored(picture)] if self.descriptor in HANDED else [picture]
        describe = DESCRIPTORS[self.descriptor]
        mean = np.mean([self.codebook.encode(describe(view), view.size) for view in views], axis=0)
        # A second root damps bursts further, which helps where there are few pictures to learn from.
        return unit_length(signed_power(mean, 0.5)) if isinstance(self.codebook, FisherCodebook) else mean

"""Textons: typical responses to Leung and Malik's filters, and a texture as the share of each.

The picture is scaled to unit variance. A pixel's responses, of length `L`, are then scaled to the length
``log(1 + L / 0.03)``, after Weber's law, and stored as bytes for k-means and the nearest neighbour search.

M. Varma and A. Zisserman, "A statistical approach to texture classification from single images",
IJCV 62(1), 2005.
"""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.texture.filter_bank import Result, Tile
from whatwhere.appearance.texture.greys import Used, grey_pixels
from whatwhere.appearance.texture.leung_malik import leung_malik_bank
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike, list_images
from whatwhere.keypoints.match.l2 import two_nearest
from whatwhere.learning.kmeans_uint8 import LENGTH, kmeans
from whatwhere.simd import kernel, stream_in_parallel
from whatwhere.simd.vector import LANES, convert, lane_sum, load, maximum, minimum, splat, store
from whatwhere.validation import check_seed, check_whole

_FILTERS = 48
_WEBER_CONSTANT = 0.03
#: Bytes hold ``_ZERO + _UNIT * response``. With these limits they are no longer than a SIFT descriptor.
_ZERO, _UNIT, _MAX_LENGTH = 30, 10, 4.4
_SAMPLES_PER_TEXTON = 256


@dataclass(frozen=True, eq=False)
class Textons:
    """A dictionary of textons. To keep one, save its `centres`.

    Attributes
    ----------
    centres : (N, 48) uint8 ndarray
    """

    centres: NDArray[np.uint8] = field(repr=False)

    def __post_init__(self) -> None:
        centres = self.centres
        is_bytes = isinstance(centres, np.ndarray) and centres.dtype == np.uint8
        if not (is_bytes and centres.shape[1:] == (_FILTERS,) and len(centres)):
            raise ArgumentError(f"centres must be an (N, {_FILTERS}) uint8 array with at least one row")

    def __len__(self) -> int:
        return len(self.centres)

    @classmethod
    def train(
        cls, pictures: Iterable[ImageLike] | ImageLike, count: int = 128, *, seed: int = 0
    ) -> "Textons":
        """Find `count` textons by k-means, on an equal sample of the opaque pixels of each picture.

        `pictures` is a folder, one image or several.
        """
        check_whole("count", count, 1, 4096)
        check_seed(seed)
        if isinstance(pictures, str | os.PathLike):
            pictures = [found.path for found in list_images(pictures)]
        images = [pictures] if isinstance(pictures, ImageLike) else list(pictures)
        each = math.ceil(count * _SAMPLES_PER_TEXTON / max(len(images), 1))
        samples = list(stream_in_parallel(lambda image: _sample(image, each, seed), images))
        if not sum(map(len, samples)):
            raise ArgumentError("textons need at least one picture that is not wholly transparent")
        rows = np.pad(np.concatenate(samples), ((0, 0), (0, LENGTH - _FILTERS)))
        return cls(kmeans(rows, count, seed=seed).centres[:, :_FILTERS].copy())

    def map(self, image: ImageLike, *, mask: ImageLike | None = None) -> NDArray[np.int32]:
        """The (H, W) number of each pixel's nearest texton. Negative outside the mask."""
        pixels, used = grey_pixels(image, mask)
        nearest = np.empty(pixels.shape, np.int32)

        def assign(place: tuple[slice, slice], responses: NDArray[np.uint8]) -> None:
            found = two_nearest(responses.reshape(-1, _FILTERS), self.centres)
            nearest[place] = found.index.reshape(responses.shape[:2])

        _for_responses(pixels, used, assign)
        if used is not None:
            nearest[~used] = -1
        return nearest

    def histogram(self, image: ImageLike, *, mask: ImageLike | None = None) -> NDArray[np.float32]:
        """The share of the pixels that each texton has."""
        counts = np.bincount(self.map(image, mask=mask).ravel() + 1, minlength=len(self) + 1)[1:]
        return (counts / max(counts.sum(), 1)).astype(np.float32)


def textons(
    image: ImageLike, dictionary: Textons | None = None, *, mask: ImageLike | None = None
) -> NDArray[np.float32]:
    """The histogram of a picture's textons.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    dictionary : Textons, optional
        From `Textons.train`. The default needs no training. Its 97 textons are the responses to ideal edges,
        bars and spots (each filter's own pattern, then their negatives), and last to a flat patch.
    mask : picture of the same size, optional

    Returns
    -------
    (len(dictionary),) float32 ndarray
        Sums to 1, or to 0 if the mask is empty.
    """
    if not isinstance(dictionary, Textons | None):
        raise ArgumentError(f"dictionary must come from Textons.train, got {type(dictionary).__name__}")
    return (dictionary or _ideal_textons()).histogram(image, mask=mask)


@cache
def _ideal_textons() -> Textons:
    kernels = leung_malik_bank().kernels.reshape(_FILTERS, -1).astype(float)
    responses = kernels @ kernels.T
    responses *= 2 * _UNIT / np.linalg.norm(responses, axis=1, keepdims=True)
    return Textons(np.rint(_ZERO + np.vstack([responses, -responses, np.zeros(_FILTERS)])).astype(np.uint8))


def _sample(image: ImageLike, count: int, seed: int) -> NDArray[np.uint8]:
    pixels, used = grey_pixels(image, None)
    available = pixels.size if used is None else np.count_nonzero(used)
    picks = np.random.default_rng(seed).choice(available, min(count, available), replace=False)
    chosen = np.zeros(pixels.shape, bool)
    chosen.flat[picks if used is None else np.flatnonzero(used)[picks]] = True
    return np.concatenate(_for_responses(pixels, used, lambda place, responses: responses[chosen[place]]))


def _for_responses(
    pixels: NDArray[np.uint8], used: Used, use: Callable[[tuple[slice, slice], NDArray[np.uint8]], Result]
) -> list[Result]:
    """The results of calling `use` on each tile's place and its (h, w, 48) responses as bytes."""
    greys = pixels if used is None else pixels[used]
    # Below one grey level, rounding errors would pass for texture.
    weber = _WEBER_CONSTANT * max(float(greys.std(dtype=np.float32)) if greys.size else 0, 1)

    def to_bytes(tile: Tile) -> Result:
        responses = np.empty((*pixels[tile.place].shape, _FILTERS), np.float32)
        squares = np.zeros(responses.shape[:2], np.float32)
        for number, group in enumerate(tile.groups):
            _collect(group, tile.box[0], tile.box[2], 2 * LANES * number, responses, squares)
        lengths = np.sqrt(squares) + 1e-9
        factors = _UNIT * np.minimum(np.log(1 + lengths / weber), _MAX_LENGTH) / lengths
        result = np.empty(responses.shape, np.uint8)
        _scale(responses, factors.reshape(-1), result)
        return use(tile.place, result)

    return leung_malik_bank().for_tiles(pixels, to_bytes)


@kernel
def _collect(group: NDArray, top: int, left: int, first: int, responses: NDArray, squares: NDArray) -> None:
    """Copy the responses of the filters from `first` on, and add up their squares."""
    height, width = squares.shape
    for y in range(height):
        for x in range(width):
            source, target = ((top + y) * group.shape[1] + left + x) * 2 * LANES, (y * width + x) * _FILTERS
            total = splat(np.float32(0))
            for part in range(0, 2 * LANES, LANES):
                if first + part < _FILTERS:
                    values = load(group, source + part)
                    store(responses, target + first + part, values)
                    total += values * values
            squares[y, x] += lane_sum(total)


@kernel
def _scale(responses: NDArray, factors: NDArray, result: NDArray) -> None:
    for pixel in range(len(factors)):
        for first in range(0, _FILTERS, LANES):
            level = load(responses, pixel * _FILTERS + first) * factors[pixel] + (_ZERO + 0.5)
            store(result, pixel * _FILTERS + first, convert(minimum(maximum(level, 0), 2 * _ZERO), np.int32))

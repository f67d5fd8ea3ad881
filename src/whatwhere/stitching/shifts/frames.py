"""The planes on which shifts are sought: stretched alike, without shading, and masked where fixed."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from whatwhere.image import Picture, load
from whatwhere.image.filters.gaussian import blurred
from whatwhere.image.io.stored import load_16_bits
from whatwhere.image.resample.resize import resize
from whatwhere.simd import in_parallel
from whatwhere.stitching.compositing.exposure import agree
from whatwhere.stitching.fixed import Fixed, find_fixed, stretched_to
from whatwhere.stitching.inputs import InputImage
from whatwhere.verification.overlap import GreyImage

#: The value of one grey level in a `Level`.
UNIT = 32

_FINE_AREA, _COARSE_AREA = 1.1e6, 75_000  # pixels, at most
_SMOOTHING = 1.2  # pixels
_SHADING = 0.06  # of the side: the deviation of the Gaussian that shading is taken to be
_SHADING_SIDE = 64
_NOISE_ROWS, _NOISE_DEVIATIONS = 64, 4
_EXPOSURE_GRID = 48
_FAINT = 12  # grey levels. Removing the shading leaves halos as strong as this.
# White is this percentile of each tile's pixels, and then that of the tiles, so a speck of debris does not
# set it.
_BRIGHT_PIXELS, _BRIGHT_TILES = 99.9, 75


class Level(NamedTuple):
    """Smoothed `values`, which are 0 where a pixel is not `valid`. Each spans `step` original pixels."""

    values: NDArray[np.int16]
    valid: NDArray[np.bool_]
    step: int
    noise: float  # the variance of the values where there is nothing to see


class Frame(NamedTuple):
    """One picture: `coarse` for searching, `fine` for scoring, and `greys` for the shared verifier."""

    coarse: Level
    fine: Level
    greys: GreyImage
    pixels: NDArray[np.uint8]  # those that `fine` was made from


class Frames:
    """The `Frame` of each of some photos, and what is `fixed` in them."""

    def __init__(self, photos: list[InputImage], seek_fixed: bool) -> None:
        self.photos, area = photos, max(math.prod(photo.size) for photo in photos)
        step = math.ceil(math.sqrt(area / _FINE_AREA))
        self._factor = math.ceil(math.sqrt(area / step**2 / _COARSE_AREA))
        values = in_parallel(lambda photo: _reduced(_greys(photo)[0], step), photos)
        lows, highs = np.array([np.percentile(_reduced(each, 4), [0, _BRIGHT_PIXELS]) for each in values]).T
        self._black, self._white = (
            float(lows.min()),
            float(np.percentile(highs, _BRIGHT_TILES, method="lower")),
        )
        pictures = [self._stretched(each) for each in values]
        self.fixed: Fixed | None = find_fixed(pictures) if seek_fixed else None
        self._frames = in_parallel(lambda at: self._frame(photos[at], pictures[at], step), range(len(photos)))

    def __getitem__(self, number: int) -> Frame:
        return self._frames[number]

    def full_size(self, number: int) -> Level:
        """The `fine` level without reduction. That of a large photo is decoded again."""
        if self[number].fine.step == 1:
            return self[number].fine
        values, opaque = _greys(self.photos[number])
        return _level(self._stretched(values), self._valid(opaque, values.shape), 1)

    def are_exposed_alike(self, a: int, b: int, shift: NDArray) -> bool:
        """Whether they agree in brightness, with the top-left pixel of `b` at `shift` in `a`."""
        first, second = self[a], self[b]
        shift = np.rint(shift / first.fine.step).astype(int)
        ends = (
            np.maximum(shift, 0),
            np.minimum(first.pixels.shape[::-1], shift + second.pixels.shape[::-1]) - 1,
        )
        points = np.stack(np.meshgrid(*np.linspace(*ends, _EXPOSURE_GRID).astype(int).T), axis=-1).reshape(
            -1, 2
        )
        in_a, in_b = tuple(points.T[::-1]), tuple((points - shift).T[::-1])
        both = first.fine.valid[in_a] & second.fine.valid[in_b]
        unit = min((self._white - self._black) / (self.photos[a].white or 255), 1) / 255
        return not both.any() or agree(
            points[both], np.array([first.pixels[in_a], second.pixels[in_b]])[:, both, None] * unit
        )

    def _stretched(self, values: NDArray) -> NDArray[np.uint8]:
        levels = (values - np.float32(self._black)) * np.float32(255 / max(self._white - self._black, 16))
        return levels.clip(0, 255, out=levels).astype(np.uint8)

    def _valid(self, opaque: NDArray[np.bool_] | None, shape: tuple[int, ...]) -> NDArray[np.bool_]:
        valid = np.ones(shape, bool) if self.fixed is None else ~stretched_to(self.fixed.mask, shape)
        return valid if opaque is None else valid & stretched_to(opaque, shape)

    def _frame(self, photo: InputImage, pixels: NDArray[np.uint8], step: int) -> Frame:
        valid, coarse_step = self._valid(photo.thumbnail.mask, pixels.shape), step * self._factor
        small, small_valid = (
            _reduced(pixels, self._factor),
            _reduced(valid * np.uint8(255), self._factor) == 255,
        )
        to_original = np.array([[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2], [0, 0, 1]], float)
        fine = _level(pixels, valid, step)
        greys = GreyImage(Picture(_denoised(fine), None if valid.all() else valid, photo.size, to_original))
        return Frame(_level(small, small_valid, coarse_step, _SMOOTHING / 2), fine, greys, pixels)


def _greys(photo: InputImage) -> tuple[NDArray, NDArray[np.bool_] | None]:
    """At full size, and in 16 bits if the set has them."""
    if photo.white is not None:
        return load_16_bits(photo.image).mean(axis=2, dtype=np.float32), photo.thumbnail.mask
    picture = load(photo.whole or photo.image, share=True)
    return picture.pixels, picture.mask


def _reduced(values: NDArray, factor: int) -> NDArray:
    return values if factor == 1 else np.asarray(Image.fromarray(values).reduce(factor))


def _level(
    pixels: NDArray[np.uint8], valid: NDArray[np.bool_], step: int, sigma: float = _SMOOTHING
) -> Level:
    size = (_SHADING_SIDE, _SHADING_SIDE)
    sums, weights = (
        ndimage.gaussian_filter(resize(each, size), _SHADING * _SHADING_SIDE, output=np.float32)
        for each in (pixels * valid, valid * np.uint8(255))
    )
    shading = Image.fromarray(255 * sums / (weights + 1e-3)).resize(
        pixels.shape[::-1], Image.Resampling.BILINEAR
    )
    values = blurred(
        ((pixels - np.asarray(shading)) * UNIT).clip(-8191, 8191).astype(np.int16) * valid, sigma
    )
    sample = pixels[:: len(pixels) // _NOISE_ROWS + 1].astype(np.int16)
    bends = abs(np.diff(sample, 2))  # Of white noise, their median is 1.65 deviations.
    deviation = float(np.median(bends)) / 1.65 * UNIT if bends.size else 0
    return Level(values * valid, valid, step, deviation**2 / (4 * math.pi * sigma**2))


def _denoised(level: Level) -> NDArray[np.uint8]:
    """The verifier takes any gradient for detail, so what does not rise above the noise is flattened."""
    limit = max(round(_NOISE_DEVIATIONS * math.sqrt(level.noise)), _FAINT * UNIT)
    return (
        ((level.values - level.values.clip(-limit, limit) + UNIT) // (2 * UNIT) + 127)
        .clip(0, 255)
        .astype(np.uint8)
    )

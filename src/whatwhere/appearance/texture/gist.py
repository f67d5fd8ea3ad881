"""GIST: how much structure of each scale and direction lies in each part of a scene.

The logarithm of the picture is whitened, by taking away its low frequencies, and divided by its local
contrast. It then passes filters with the gain ``exp(-3.5 (f / f0 - 1)^2 - 2 pi (angle - angle0)^2)``, where
``f0 = 0.3 / 1.85^scale`` cycles a pixel, and the magnitudes are averaged over a grid. They change slowly, so
they are worked out at every second or fourth pixel only.

A. Oliva and A. Torralba, "Modeling the shape of the scene", IJCV 42(3), 2001.
"""

from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.fft.spectral import MAGNITUDE, FilterGroup, moments, response_buffer, spectrum_of
from whatwhere.appearance.texture.greys import grey_pixels
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.image.resample.resize import resize
from whatwhere.simd.vector import LANES
from whatwhere.validation import check_whole

_ORIENTATIONS = 8
_STEPS = 2, 4, 4, 4  # between the pixels that are averaged, for each scale
_SIZES = 112, 224, 448  # With their mirrored margins, these are powers of two.
_HALF_GAIN_CYCLES = 4  # cycles per picture at which the prefilter's low pass has half its gain
_COSINES = 24  # The low pass leaves next to nothing of the others.
_CONTRAST_FLOOR = 0.2


def gist(
    image: ImageLike, size: int = 224, grid: int = 4, *, mask: ImageLike | None = None
) -> NDArray[np.float32]:
    """Describe the layout of a scene.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    size : 112, 224 or 448
        The picture is squeezed to a square of this side.
    grid : int
        The number of cells along a side.
    mask : picture of the same size, optional

    Returns
    -------
    float32 ndarray
        The mean magnitude by scale (4, finest first), direction (8), row and column: 512 values by default.
    """
    if size not in _SIZES:
        raise ArgumentError(f"size must be 112, 224 or 448, got {size!r}")
    check_whole("grid", grid, 1, 28)
    size, margin = int(size), int(size) // 14
    pixels, used = grey_pixels(image, mask)
    # The leading margin is a pixel short, which centres each sample in the block that it represents.
    mirrored = np.r_[margin - 2 : -1 : -1, :size, size - 1 : size - margin - 2 : -1]
    square = _prefiltered(resize(pixels, (size, size)))
    spectrum = spectrum_of(square[mirrored][:, mirrored])
    if used is not None:
        used = (resize(used * np.uint8(255), (size, size)) > 127)[np.ix_(mirrored, mirrored)]

    memory, means = response_buffer(len(spectrum) // min(_STEPS)), []
    for step, groups in zip(_STEPS, _filters(len(spectrum)), strict=True):
        inside = range(margin // step, (margin + size) // step)
        cells, counts = _cells(inside, grid)
        if used is None:
            counted = np.ones((inside.stop,) * 2, bool)
        else:
            counted = used[::step, ::step].copy()
            counts = np.array([counted[top:bottom, left:right].sum() for top, bottom, left, right in cells])
        sums = [moments(group.respond(spectrum, inside, memory), counted, cells) for group in groups]
        means.append(np.concatenate(sums, axis=2)[:, MAGNITUDE, :_ORIENTATIONS].T / np.maximum(counts, 1))
    return np.concatenate(means, axis=None, dtype=np.float32)


def _prefiltered(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Whiten the logarithm of a square picture, stretched to the full range, and even out its contrast."""
    darkest, lightest = int(pixels.min()), int(pixels.max())
    stretched = np.arange(-darkest, 256 - darkest).clip(0) * (255 / max(lightest - darkest, 1))
    light = np.log1p(stretched, dtype=np.float32).take(pixels)
    to_cosines, from_cosines = _low_pass(len(pixels))
    light -= from_cosines @ (to_cosines @ light @ to_cosines.T) @ from_cosines.T
    variance = from_cosines @ (to_cosines @ np.square(light) @ to_cosines.T) @ from_cosines.T
    deviation = np.sqrt(np.abs(variance, out=variance), out=variance)
    light /= np.add(deviation, _CONTRAST_FLOOR, out=deviation)
    return light


@cache
def _low_pass(size: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Two thin matrices whose product is a Gaussian blur with mirrored borders."""
    cycles = np.arange(_COSINES)[:, None] / 2
    cosines = np.cos(2 * np.pi * cycles * (np.arange(size) + 0.5) / size)
    gains = 0.5 ** ((cycles / _HALF_GAIN_CYCLES) ** 2) / np.square(cosines).sum(axis=1, keepdims=True)
    return cosines.astype(np.float32), (gains * cosines).T.astype(np.float32)


@cache
def _cells(inside: range, grid: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Their boxes and areas."""
    spans = list(pairwise(inside.start + np.arange(grid + 1) * len(inside) // grid))
    boxes = np.array([(*rows, *columns) for rows in spans for columns in spans], np.int64)
    return boxes, np.diff(boxes)[:, ::2].prod(axis=1)


@cache
def _filters(side: int) -> list[list[FilterGroup]]:
    along = np.fft.fftfreq(side)
    frequencies = along + 1j * along[:, None]
    directions = np.exp(1j * np.pi * np.arange(_ORIENTATIONS) / _ORIENTATIONS)[:, None, None]
    angular = np.exp(-2 * np.pi * np.angle(frequencies / directions) ** 2)
    groups = []
    for scale, step in enumerate(_STEPS):
        gains = angular * np.exp(-3.5 * (np.abs(frequencies) * 1.85**scale / 0.3 - 1) ** 2)
        groups.append(
            [FilterGroup(gains[at : at + LANES], step, 3e-3) for at in range(0, _ORIENTATIONS, LANES)]
        )
    return groups

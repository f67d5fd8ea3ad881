"""Star detection and centroiding: small bright spots on an even background.

A star is a peak of the slightly smoothed picture after its local mean is subtracted, which removes gradients
and vignetting. It must stand out from the local noise, which is high on trees and buildings. Values keep
their full bit depth, because a faint 16-bit sky would not survive 8 bits.
"""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from whatwhere.image import ImageLike, Picture, load
from whatwhere.image.io.decoding import Decoder
from whatwhere.image.io.tiff import is_negative
from whatwhere.simd import kernel
from whatwhere.simd import vector as v
from whatwhere.simd.vector import LANES

_WORKING_SIDE = 1600  # pixels
_MAX_SIDE = 8192  # pixels, when loading
_RADIUS, _CORE, _CELL = 7, 4, 32  # pixels of the working size
_MIN_DEVIATIONS = 5.0
_MIN_PEAK = 1e-4  # of the strongest peak, for pictures without noise
_MAX_RING_VARIATION = 0.2  # of the background around a star, beyond the noise, as a share of its peak
_HOT = 0.05  # A hot pixel's neighbours rise by less than this share of it.
_MAX_PEAKS = 2000
MAX_STARS = 400
_REGIONS, _STARS_PER_REGION = 8, 4

_BOX, _GAUSSIAN = np.ones(2 * _RADIUS + 1), np.exp(-0.5 * np.arange(-2, 3) ** 2)
_Y, _X = np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1].reshape(2, -1)
_IN_CORE, _IN_RING = np.hypot(_X, _Y) <= _CORE + 0.5, abs(np.hypot(_X, _Y) - _RADIUS) <= 0.7


def find_stars(photo: ImageLike) -> tuple[NDArray[np.float64], tuple[int, int]]:
    """Up to 400 (x, y), and the photo's size. The brightest come first, and the doubtful ones last."""
    values, to_original, size = brightness(photo)
    step = math.ceil(max(values.shape) / _WORKING_SIDE)
    if min(values.shape) // step <= 2 * _RADIUS:
        return np.empty((0, 2)), size
    small = _binned(values, step)
    flat = small - _smoothed(small, _BOX)
    x, y = _peaks(flat, rounding=1e-6 * abs(small).max())
    patches = np.pad(flat, _RADIUS, "reflect")[y[:, None] + _Y + _RADIUS, x[:, None] + _X + _RADIUS]
    ring = np.sort(patches[:, _IN_RING], axis=1)
    low, sky, high = (ring[:, int(share * ring.shape[1])] for share in (0.1, 0.5, 0.9))
    core = patches[:, _IN_CORE] - sky[:, None]
    noise = np.median(abs(np.diff(patches, axis=1)), axis=1)
    points, fluxes = _centroids(core)
    points += np.column_stack([x, y])

    is_star = (high - low < _MAX_RING_VARIATION * core.max(axis=1) + 4 * noise) & (fluxes > 0)
    is_hot = _are_hot(
        values, (x - 1) * step, (y - 1) * step, 3 * step, (sky + small[y, x] - flat[y, x]) / step**2
    )
    order = np.flatnonzero(is_star)[np.lexsort((-fluxes[is_star], is_hot[is_star]))]
    is_crowded = _rank_in_region(points[order], max(small.shape)) >= _STARS_PER_REGION
    order = order[np.lexsort((is_crowded, is_hot[order]))][:MAX_STARS]
    return (points[order] * step + (step - 1) / 2) * to_original.diagonal()[:2] + to_original[:2, 2], size


def brightness(photo: ImageLike) -> tuple[NDArray, NDArray, tuple[int, int]]:
    """The upright grey values, the matrix from them to the original, and its size."""
    if not isinstance(photo, Picture):
        with Decoder(photo) as decoder:
            raster = photo if isinstance(photo, np.ndarray) else decoder.decode()[0]
        if isinstance(raster, Image.Image) and raster.mode.startswith(("I", "F")) and not is_negative(raster):
            raster = np.asarray(ImageOps.exif_transpose(raster))
        if isinstance(raster, np.ndarray) and raster.dtype.itemsize > 1:
            channels = np.atleast_3d(raster)
            values = channels[..., : 3 if channels.shape[2] > 2 else 1].sum(axis=2, dtype=np.float32)
            if not (is_known := np.isfinite(values)).all():
                values[~is_known] = np.median(values[is_known]) if is_known.any() else 0
            return values, np.eye(3), (values.shape[1], values.shape[0])
        photo = raster
    picture = load(photo, max_side=_MAX_SIDE, min_side=_MAX_SIDE // 2, share=True)
    return picture.pixels, picture.to_original, picture.size


def _binned(values: NDArray, step: int) -> NDArray[np.float32]:
    """Sums of squares of `step` pixels."""
    height, width = (side // step * step for side in values.shape)
    rows = values[:height, :width].reshape(-1, step, width).sum(axis=1, dtype=np.float32)
    return np.add.reduce([rows[:, first::step] for first in range(step)])


def _smoothed(values: NDArray[np.float32], weights: NDArray) -> NDArray[np.float32]:
    """Separable smoothing in floats, because the shared Gaussian filter keeps only 8 bits."""
    (height, width), radius = values.shape, len(weights) // 2
    padded = np.pad(values, [(radius, radius + 1), (radius, radius)], "symmetric")  # One row is spare.
    for stride in padded.shape[1], 1:
        _convolve(padded, (weights / weights.sum()).astype(np.float32), stride)
    return padded[:height, :width]


@kernel
def _convolve(values: NDArray, weights: NDArray, stride: int) -> None:
    """Correlate the flattened `values` in place with `weights`, whose taps lie `stride` apart."""
    for at in range(0, values.size - (len(weights) - 1) * stride - LANES + 1, LANES):
        total = v.load(values, at) * weights[0]
        for tap in range(1, len(weights)):
            total += v.load(values, at + tap * stride) * weights[tap]
        v.store(values, at, total)


def _peaks(values: NDArray[np.float32], rounding: float) -> tuple[NDArray, NDArray]:
    detail = _smoothed(values, _GAUSSIAN)
    cell = min(_CELL, *values.shape) // 2
    rows, columns = (side // 2 // cell for side in values.shape)
    cells = abs(detail[::2, ::2][: rows * cell, : columns * cell]).reshape(rows, cell, columns, cell)
    cells = np.sort(cells.swapaxes(1, 2).reshape(rows, columns, -1), axis=2)
    floor = max(_MIN_PEAK * detail.max(), rounding)
    limits = np.maximum(_MIN_DEVIATIONS * cells[..., int(0.68 * cell**2)], floor)
    cell_y, cell_x = (np.arange(side) // (2 * cell) for side in values.shape)
    is_high = detail > limits.take(cell_x, axis=1, mode="clip").take(cell_y, axis=0, mode="clip")
    y, x = np.divmod(np.flatnonzero(is_high[2:-2, 2:-2]), values.shape[1] - 4) + np.array(2)
    for down, across in np.ndindex(5, 5):
        here, there = detail[y, x], detail[y + down - 2, x + across - 2]
        is_peak = here > there if (down, across) < (2, 2) else here >= there  # A plateau has one.
        x, y = x[is_peak], y[is_peak]
    strongest = np.argsort(-detail[y, x], kind="stable")[:_MAX_PEAKS]
    return x[strongest], y[strongest]


def _centroids(cores: NDArray) -> tuple[NDArray, NDArray]:
    """Each core's offset and flux under a Gaussian window that follows it, and so ignores most noise."""
    offsets = np.column_stack([_X[_IN_CORE], _Y[_IN_CORE]])
    centres = np.zeros((len(cores), 2))
    for _ in range(8):
        squares = (offsets[:, 0] - centres[:, :1]) ** 2 + (offsets[:, 1] - centres[:, 1:]) ** 2
        weights = cores * np.exp(-squares / (2 * 1.8**2))
        fluxes = weights.sum(axis=1)
        centres = (weights @ offsets / np.where(fluxes > 0, fluxes, np.inf)[:, None]).clip(-_CORE, _CORE)
    return centres, fluxes


def _are_hot(values: NDArray, left: NDArray, top: NDArray, side: int, sky: NDArray) -> NDArray[np.bool_]:
    """Whether the brightest pixel of each square of `side` pixels stands alone, as no star would."""
    down, across = np.divmod(np.arange(side**2), side)
    brightest = values[top[:, None] + down, left[:, None] + across].argmax(axis=1)
    y, x = top + down[brightest], left + across[brightest]
    around = np.median([values[y - 1, x], values[y + 1, x], values[y, x - 1], values[y, x + 1]], axis=0)
    return around - sky < _HOT * (values[y, x] - sky)


def _rank_in_region(points: NDArray, side: int) -> NDArray[np.intp]:
    """How many earlier points lie in each one's region. A town's lights must not push out every star."""
    regions = (points * _REGIONS // side) @ (1, _REGIONS + 1)
    return np.tril(regions[:, None] == regions, -1).sum(axis=1)

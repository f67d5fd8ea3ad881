"""The orthonormal Haar wavelet transform, and the energies of its sub-bands.

Each block of 2 x 2 values gives half their sum, which the next level takes, and three details: half of top
minus bottom, of left minus right, and of one diagonal minus the other. An odd last row or column is repeated.

S. Mallat, "A theory for multiresolution signal decomposition", PAMI 11(7), 1989.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.texture.greys import grey_pixels
from whatwhere.image import ImageLike
from whatwhere.simd import in_parallel, kernel, shares
from whatwhere.simd.vector import LANES, even_lanes, lane_sum, load, odd_lanes, splat, store
from whatwhere.validation import check_whole

_RUN = 1024  # squares that are summed in single precision


class HaarTransform(NamedTuple):
    """Wavelet coefficients, in grey levels.

    Attributes
    ----------
    approximation : (h, w) float32 ndarray
        What the last level leaves.
    details : list of (3, h, w) float32 ndarray
        For each level, finest first: the horizontal, vertical and diagonal edges.
    """

    approximation: NDArray[np.float32]
    details: list[NDArray[np.float32]]


def haar_transform(image: ImageLike, levels: int = 4, *, mask: ImageLike | None = None) -> HaarTransform:
    """The Haar wavelet coefficients of a picture.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    levels : int
        How often the picture is halved, 1 to 16.
    mask : picture of the same size, optional
        Pixels outside it are taken for the mean of those inside.
    """
    return _transform(grey_pixels(image, mask)[0], levels)


def haar_wavelets(image: ImageLike, levels: int = 4, *, mask: ImageLike | None = None) -> NDArray[np.float32]:
    """The energy of each sub-band of `haar_transform`, over the blocks that lie wholly in the mask.

    Returns
    -------
    (3 * levels,) float32 ndarray
        The root mean square of the horizontal, vertical and diagonal details, finest level first.
    """
    pixels, used = grey_pixels(image, mask)
    by_level = _transform(pixels, levels).details
    energies = np.empty((levels, 3), np.float32)
    for details, energy in zip(by_level, energies, strict=True):
        count = details[0].size
        if used is not None:
            used = np.pad(used, [(0, side % 2) for side in used.shape], mode="edge")
            used = used[::2] & used[1::2]
            used = used[:, ::2] & used[:, 1::2]
            details, count = details * used, max(np.count_nonzero(used), 1)
        _measure(details.reshape(3, -1), count, energy)
    return energies.ravel()


def _measure(bands: NDArray[np.float32], count: int, energies: NDArray[np.float32]) -> None:
    parts = shares(len(bands), 2**18 // bands.shape[1] + 1)
    in_parallel(lambda part: _root_mean_squares(bands, *part, count, energies), parts)


def _transform(values: NDArray, levels: int) -> HaarTransform:
    check_whole("levels", levels, 1, 16)
    details = []
    for _ in range(levels):
        bands = _level(values)
        values = bands[0]
        details.append(bands[1:])
    return HaarTransform(values, details)


def _level(values: NDArray) -> NDArray[np.float32]:
    height, width = values.shape
    bands = np.empty((4, (height + 1) // 2, (width + 1) // 2), np.float32)
    in_parallel(lambda rows: _split(values, *rows, bands), shares(bands.shape[1], 2**17 // width))
    return bands


@kernel
def _split(values: NDArray, top: int, bottom: int, bands: NDArray) -> None:
    height, width = values.shape
    _, rows, columns = bands.shape
    in_vectors = width // 2 if width >= 2 * LANES else 0
    for y in range(top, bottom):
        above, below = values[2 * y], values[min(2 * y + 1, height - 1)]
        for step in range(0, in_vectors, LANES):
            x = min(step, in_vectors - LANES)
            a, b = load(above, 2 * x, np.float32) * 0.5, load(above, 2 * x + LANES, np.float32) * 0.5
            c, d = load(below, 2 * x, np.float32) * 0.5, load(below, 2 * x + LANES, np.float32) * 0.5
            for band in range(2):  # the sums of the two rows, then their differences
                first, second = (a - c, b - d) if band else (a + c, b + d)
                left, right = even_lanes(first, second), odd_lanes(first, second)
                store(bands, (band * rows + y) * columns + x, left + right)
                store(bands, ((band + 2) * rows + y) * columns + x, left - right)
        for x in range(in_vectors, columns):
            beside = min(2 * x + 1, width - 1)
            for band in range(2):
                on_left = 0.5 * above[2 * x] + (0.5 - band) * below[2 * x]
                on_right = 0.5 * above[beside] + (0.5 - band) * below[beside]
                bands[band, y, x], bands[band + 2, y, x] = on_left + on_right, on_left - on_right


@kernel
def _root_mean_squares(bands: NDArray, start: int, stop: int, count: int, energies: NDArray) -> None:
    for number in range(start, stop):
        band, total = bands[number], 0.0
        in_vectors = len(band) - len(band) % LANES
        for first in range(0, in_vectors, _RUN):
            squares = splat(np.float32(0))
            for at in range(first, min(first + _RUN, in_vectors), LANES):
                squares += load(band, at) * load(band, at)
            total += lane_sum(squares)
        for value in band[in_vectors:]:
            total += value * value
        energies[number] = (total / count) ** 0.5

"""Gabor texture features: complex waves under Gaussian windows, at several scales and directions.

The centre frequencies fall by equal ratios from 0.4 to 0.05 cycles a pixel, and the windows are such that the
half-peak contours of neighbouring filters touch in the spectrum. Unlike the paper's, every filter has a peak
gain of 1, so that responses are in grey levels.

B. Manjunath and W. Ma, "Texture features for browsing and retrieval of image data", PAMI 18(8), 1996.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.texture.filter_bank import FilterBank
from whatwhere.appearance.texture.greys import grey_pixels
from whatwhere.image import ImageLike
from whatwhere.validation import check_whole

_MAX_FREQUENCY = 0.4  # cycles per pixel
_MIN_FREQUENCY = 0.05
_DEVIATIONS = 2.5  # the kernels' radius, in deviations of the widest window


def gabor(
    image: ImageLike, scales: int = 4, orientations: int = 6, *, mask: ImageLike | None = None
) -> NDArray[np.float32]:
    """The mean and deviation of each Gabor filter's magnitude.

    Magnitudes change slowly, so they are taken at every second pixel of every second row.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    scales : int
        2 to 8.
    orientations : int
        3 to 16. Wave `n` runs at ``pi n / orientations`` from the x axis towards the y axis.
    mask : picture of the same size, optional

    Returns
    -------
    float32 ndarray
        A mean and a deviation, by scale (finest first) and then orientation: 48 values by default.
    """
    return gabor_bank(scales, orientations).statistics(*grey_pixels(image, mask), step=2)


def gabor_bank(scales: int = 4, orientations: int = 6) -> FilterBank:
    """The complex filters of `gabor`, with their ``.kernels`` and ``.responses(image)``."""
    check_whole("scales", scales, 2, 8)
    check_whole("orientations", orientations, 3, 16)
    return _bank(scales, orientations)


@lru_cache(4)
def _bank(scales: int, orientations: int) -> FilterBank:
    ratio = (_MAX_FREQUENCY / _MIN_FREQUENCY) ** (1 / (scales - 1))
    # Half-peak widths in the spectrum, relative to the centre frequency.
    radial = (ratio - 1) / (ratio + 1)
    angular = math.tan(math.pi / (2 * orientations)) * math.sqrt(1 - radial**2)
    along, across = (math.sqrt(2 * math.log(2)) / (2 * math.pi * width) for width in (radial, angular))

    radius = math.ceil(_DEVIATIONS * max(along, across) / _MIN_FREQUENCY)
    y, x = np.ogrid[-radius : radius + 1, -radius : radius + 1]
    kernels = []
    for scale, orientation in np.ndindex(scales, orientations):
        cycles = (
            (x + 1j * y) * np.exp(-1j * np.pi * orientation / orientations) * _MAX_FREQUENCY / ratio**scale
        )
        window = np.exp(-((cycles.real / along) ** 2 + (cycles.imag / across) ** 2) / 2)
        wave, window = np.exp(2j * np.pi * cycles.real), window / window.sum()
        kernels.append(window * (wave - (window * wave).sum()))  # with no DC response
    return FilterBank(kernels)

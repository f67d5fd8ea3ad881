"""Leung and Malik's 48 filters: edges, bars and spots, each with zero mean and absolute values that sum to 1.

- 0 to 17. Edges: first derivatives of 3:1 Gaussians, by 3 scales and then 6 directions.
- 18 to 35. Bars: the second derivatives likewise.
- 36 to 47. Spots: for each of 4 scales a Gaussian, its Laplacian, and a Laplacian 3 times as wide.

T. Leung and J. Malik, "Representing and recognizing the visual appearance of materials using
three-dimensional textons", IJCV 43(1), 2001.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.texture.filter_bank import FilterBank
from whatwhere.appearance.texture.greys import grey_pixels
from whatwhere.image import ImageLike

_RADIUS = 24
_SIGMAS = np.sqrt(2) ** np.arange(1, 5)
_DIRECTIONS = 6


def leung_malik(image: ImageLike, *, mask: ImageLike | None = None) -> NDArray[np.float32]:
    """The mean and deviation of the absolute response to each of Leung and Malik's filters.

    Returns
    -------
    (96,) float32 ndarray
        A mean and a deviation for each filter: 18 edges, 18 bars and 12 spots.
    """
    return leung_malik_bank().statistics(*grey_pixels(image, mask))


@cache
def leung_malik_bank() -> FilterBank:
    """The filters of `leung_malik`, with their ``.kernels`` and ``.responses(image)``."""
    y, x = np.ogrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1]
    edges, bars, spots = [], [], []
    for scale, direction in np.ndindex(3, _DIRECTIONS):
        rotated = (x + 1j * y) * np.exp(-1j * np.pi * direction / _DIRECTIONS) / _SIGMAS[scale]
        gaussian = np.exp(-((rotated.real / 3) ** 2 + rotated.imag**2) / 2)
        edges.append(-rotated.imag * gaussian)
        bars.append((rotated.imag**2 - 1) * gaussian)
    for sigma in _SIGMAS:
        narrow, wide = ((x**2 + y**2) / (2 * width**2) for width in (sigma, 3 * sigma))
        spots += [np.exp(-narrow), (narrow - 1) * np.exp(-narrow), (wide - 1) * np.exp(-wide)]
    kernels = np.array(edges + bars + spots)
    kernels -= kernels.mean(axis=(1, 2), keepdims=True)
    return FilterBank(kernels / np.abs(kernels).sum(axis=(1, 2), keepdims=True))

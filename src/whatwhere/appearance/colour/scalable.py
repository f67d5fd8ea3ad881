"""MPEG-7's scalable colour: the Haar transform of an HSV histogram, which can be cut short.

B. Manjunath, J.-R. Ohm, V. Vasudevan and A. Yamada, "Color and texture descriptors", IEEE TCSVT 11(6), 2001.
A square root stands in for the standard's table, which likewise gives rare colours more weight, and the
coefficients are left as floats.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.colour.histogram import colour_histogram
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike

_BINS = 16, 4, 4
_HALVED_AXES = 0, 1, 2, 0, 1, 2, 0, 0  # from 256 bins down to one
_LENGTHS = 16, 32, 64, 128, 256


def scalable_colour(
    image: ImageLike, length: int = 64, *, mask: ImageLike | None = None
) -> NDArray[np.float32]:
    """The first 16, 32, 64, 128 or 256 coefficients, coarsest first. A short vector begins each longer one.

    The transform is orthonormal, so at full length Euclidean distance is Hellinger's between the histograms.
    """
    if length not in _LENGTHS:
        raise ArgumentError(f"length must be 16, 32, 64, 128 or 256, got {length!r}")
    return _haar()[: int(length)] @ np.sqrt(colour_histogram(image, "hsv", _BINS, mask=mask))


@cache
def _haar() -> NDArray[np.float32]:
    sums = np.eye(256).reshape(*_BINS, 256)
    differences = []
    for axis in _HALVED_AXES:
        even, odd = (sums.take(range(start, sums.shape[axis], 2), axis) / np.sqrt(2) for start in (0, 1))
        sums = even + odd
        differences.append((even - odd).reshape(-1, 256))
    return np.concatenate([sums.reshape(1, 256), *reversed(differences)], dtype=np.float32)

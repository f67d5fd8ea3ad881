"""The simplest descriptor: the greys around a keypoint, with their mean and deviation taken out.

The squared distance between two such patches falls as their normalised correlation rises. They are
sampled more sparsely than the blur, which makes them tolerate small shifts.

M. Brown, R. Szeliski and S. Winder, "Multi-image matching using multi-scale oriented patches", CVPR 2005.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.image.filters.gaussian import GREY_STEP
from whatwhere.keypoints.describe.common import detect_and_describe
from whatwhere.keypoints.describe.sampling import MAX_SIDE, patches_around
from whatwhere.keypoints.detect.scale_space import Pyramid
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import Keypoints

_WIDTH = 12.0  # in scales
_MEAN, _DEVIATION = 64, 16
_MIN_DEVIATION = 0.1 * GREY_STEP  # A flatter patch holds only rounding errors, which must not be stretched.


def patches(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    keypoints: Keypoints | None = None,
    orient: bool = True,
    mask: ImageLike | None = None,
    side: int = 8,
) -> Features:
    """Describe keypoints, by default those of `sift`, by a small square picture of each, 12 scales wide.

    `image`, `max_features`, `keypoints`, `orient` and `mask` are as for `sift`.

    Parameters
    ----------
    side : int
        Samples along a side, from 2 to 32.

    Returns
    -------
    Features
        With (N, side * side) uint8 descriptors: row by row, of mean 64 and deviation 16, within 0..127.
    """
    if side not in range(2, MAX_SIDE + 1):
        raise ArgumentError(f"side must be a whole number in 2..{MAX_SIDE}, got {side}")
    return detect_and_describe(
        partial(_describe, side=int(side)), image, max_features, keypoints, orient, mask
    )


def _describe(
    pyramid: Pyramid, points: NDArray, scales: NDArray, angles: NDArray, side: int
) -> NDArray[np.uint8]:
    greys = patches_around(pyramid, points, scales, angles, _WIDTH / side, side).reshape(-1, side * side)
    greys -= greys.mean(axis=1, keepdims=True)
    deviations = np.sqrt(np.einsum("ij,ij->i", greys, greys)) / side
    greys *= (_DEVIATION / np.maximum(deviations, _MIN_DEVIATION))[:, None]
    return (greys + (_MEAN + 0.5)).clip(0, 127).astype(np.uint8)

"""FREAK: 43 overlapping fields that grow with their distance from the centre, as a retina's do.

Its 512 pairs are learned as ORB's are. The angle is the sum of the gradients across each ring.

A. Alahi, R. Ortiz and P. Vandergheynst, "FREAK: fast retina keypoint", CVPR 2012.
"""

from functools import cache

import numpy as np

from whatwhere.image import ImageLike
from whatwhere.keypoints.describe.binary import (
    SamplingPattern,
    binary_features,
    gradient_weights,
    learned_pairs,
    rings,
)
from whatwhere.keypoints.features import BinaryFeatures
from whatwhere.keypoints.inputs import Keypoints

_RADII = np.geomspace(10.0, 1.6, 7)
FIELDS = rings([*_RADII, 0], [6] * len(_RADII) + [1], 0.4 * np.append(_RADII, _RADII[-1]))

_OPPOSITES = np.array([(first, first + 3) for first in range(len(FIELDS) - 1) if first % 6 < 3], np.uint8)
ORIENTATION_WEIGHTS = gradient_weights(FIELDS, _OPPOSITES, power=1)


def freak(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    keypoints: Keypoints | None = None,
    orient: bool = True,
    mask: ImageLike | None = None,
) -> BinaryFeatures:
    """Detect and describe keypoints with FREAK's 512 bits.

    The arguments are those of `orb`, but `orient` measures each angle from opposite fields.
    The descriptors are (N, 64) uint8.
    """
    return binary_features(_pattern(), image, max_features, keypoints, orient, mask)


@cache
def _pattern() -> SamplingPattern:
    return SamplingPattern(FIELDS, learned_pairs("freak"), ORIENTATION_WEIGHTS)

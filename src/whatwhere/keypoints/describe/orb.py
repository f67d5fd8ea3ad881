"""ORB: comparisons that are steered by the intensity centroid, and learned to be uncorrelated.

The paper chooses its 256 pairs among all windows of a patch. Here they share 169 fields on rings, which
takes a third of the reads.

E. Rublee, V. Rabaud, K. Konolige and G. Bradski, "ORB: an efficient alternative to SIFT or SURF", ICCV 2011.
"""

from functools import cache

import numpy as np

from whatwhere.image import ImageLike
from whatwhere.keypoints.describe.binary import SamplingPattern, binary_features, learned_pairs, rings
from whatwhere.keypoints.features import BinaryFeatures
from whatwhere.keypoints.inputs import Keypoints

_RADIUS = 6.5
FIELDS = rings(np.linspace(0, _RADIUS, 8), [1, *range(6, 48, 6)], _RADIUS / 5)

# Fields of equal area tile the disc, so that each one's weight in the centroid is its position.
_DISC = rings(np.linspace(0, _RADIUS, 5)[1:], range(6, 30, 6), _RADIUS / 6)
CENTROID = np.hstack([_DISC, _DISC[:, :2]])


def orb(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    keypoints: Keypoints | None = None,
    orient: bool = True,
    mask: ImageLike | None = None,
) -> BinaryFeatures:
    """Detect and describe keypoints with ORB's 256 bits.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    max_features : int or None
        How many FAST corners to take, over all scales. None keeps every one.
    keypoints : Features or (N, 2) array_like, optional
        Describe these instead, row for row. `max_features` and `mask` then do not apply.
    orient : bool
        Measure each angle by the intensity centroid. Otherwise the given angles hold, or else zero.
    mask : picture of the same size, optional
        Corners lie only where it is not zero.

    Returns
    -------
    BinaryFeatures
        Best first, with (N, 32) uint8 descriptors.
    """
    return binary_features(_pattern(), image, max_features, keypoints, orient, mask)


@cache
def _pattern() -> SamplingPattern:
    return SamplingPattern(FIELDS, learned_pairs("orb"), CENTROID)

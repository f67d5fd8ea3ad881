"""BRISK: 60 fields on rings. Near pairs give the bits, and the gradients between far pairs give the angle.

A field's size follows the distance to its neighbours on the ring, so that fields barely overlap.

The rings are not the paper's, which hold 1, 10, 14, 15 and 20 fields at radii in the ratio 0 : 2.9 : 4.9 :
7.4 : 10.8. The paper only draws them, and those numbers are from its authors' code. Here they come from a
formula, and match as well. Pairs go by rank of length, where the paper has thresholds that suit its own
rings. Saved models hold words made of these bits, so the pattern must stay as it is.

S. Leutenegger, M. Chli and R. Siegwart, "BRISK: binary robust invariant scalable keypoints", ICCV 2011.
"""

from functools import cache

import numpy as np

from whatwhere.image import ImageLike
from whatwhere.keypoints.describe.binary import (
    SamplingPattern,
    all_pairs,
    binary_features,
    gradient_weights,
    rings,
)
from whatwhere.keypoints.features import BinaryFeatures
from whatwhere.keypoints.inputs import Keypoints

_RADIUS = 9.0  # of the outermost ring
_COUNTS = 1, 8, 13, 17, 21  # the sampling fields on each ring, from the centre outwards
_BITS = 512


def brisk(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    keypoints: Keypoints | None = None,
    orient: bool = True,
    mask: ImageLike | None = None,
) -> BinaryFeatures:
    """Detect and describe keypoints with BRISK's 512 bits.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    max_features : int or None
        How many FAST corners to take, over all scales. None keeps every one.
    keypoints : Features or (N, 2) array_like, optional
        Describe these instead, row for row. `max_features` and `mask` then do not apply.
    orient : bool
        Measure each angle from far pairs of fields. Otherwise the given angles hold, or else zero.
    mask : picture of the same size, optional
        Corners lie only where it is not zero.

    Returns
    -------
    BinaryFeatures
        Best first, with (N, 64) uint8 descriptors.
    """
    return binary_features(_pattern(), image, max_features, keypoints, orient, mask)


@cache
def _pattern() -> SamplingPattern:
    radii = _RADIUS * np.linspace(0, 1, len(_COUNTS)) ** 1.1
    half_sides = 1.3 * radii * np.sin(np.pi / np.array(_COUNTS))
    half_sides[0] = half_sides[1]
    fields = rings(radii, _COUNTS, half_sides)
    pairs, lengths = all_pairs(fields)
    nearest = pairs[np.argsort(lengths, kind="stable")[:_BITS]]
    return SamplingPattern(
        fields, nearest, gradient_weights(fields, pairs[lengths > np.median(lengths)], power=2)
    )

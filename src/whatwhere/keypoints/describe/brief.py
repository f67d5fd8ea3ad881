"""BRIEF: comparisons between random places, drawn from a Gaussian around the keypoint (the paper's G II).

Unlike in the paper, the pattern grows with the keypoint's scale, and each field serves four of the 256
pairs, which takes a quarter of the reads.

M. Calonder, V. Lepetit, C. Strecha and P. Fua, "BRIEF: binary robust independent elementary features",
ECCV 2010.
"""

from functools import cache
from random import Random
from statistics import NormalDist

import numpy as np

from whatwhere.image import ImageLike
from whatwhere.keypoints.describe.binary import SamplingPattern, binary_features
from whatwhere.keypoints.describe.orb import CENTROID
from whatwhere.keypoints.features import BinaryFeatures
from whatwhere.keypoints.inputs import Keypoints

_SIDE = 24.0  # of the patch
_HALF_SIDE = 1.75
_FIELDS = 128


def brief(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    keypoints: Keypoints | None = None,
    orient: bool = False,
    mask: ImageLike | None = None,
) -> BinaryFeatures:
    """Detect and describe keypoints with BRIEF's 256 bits, which are upright unless told otherwise.

    The arguments are those of `orb`, and `orient` measures each angle as ORB does.
    The descriptors are (N, 32) uint8.
    """
    return binary_features(_pattern(), image, max_features, keypoints, orient, mask)


@cache
def _pattern() -> SamplingPattern:
    draw = Random(0).random  # Python promises this sequence for all its versions, and NumPy does not.
    centres = np.reshape([NormalDist(0, _SIDE / 5).inv_cdf(draw()) for _ in range(2 * _FIELDS)], (-1, 2))
    fields = np.column_stack([centres.clip(-_SIDE / 2, _SIDE / 2), np.full(_FIELDS, _HALF_SIDE)])
    pairs = [(first, (first + step) % _FIELDS) for step in (1, 11) for first in range(_FIELDS)]
    return SamplingPattern(fields.astype(np.float32), np.array(pairs, np.uint8), CENTROID)

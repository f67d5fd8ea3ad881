"""Whether a class holds the mirror images of its instances, left to right or top to bottom.

If it does, an instance and its mirror image are equally likely to be the more similar to some other
instance. That is so for faces, and for cars that face both ways, but not for letters or arrows.
"""

from collections.abc import Sequence

import numpy as np

from whatwhere.detectors.patches import patch_gradients
from whatwhere.detectors.training.images import TrainingImage
from whatwhere.image.resample.resize import cut

_MAX_INSTANCES = 120
_SIDE = 24  # pixels of a patch
#: The share of mirror images that must be as near to another instance as the originals. Symmetry gives half.
_MIN_SHARE = 0.25
_NEAR_DISTANCE = 0.3  # A distance within this share of a descriptor's length is near in any case.


def is_mirror_symmetric(images: Sequence[TrainingImage], number: int, axis: int) -> bool | None:
    """Whether the class is symmetric along this `axis` of the pixels. None if it has only one instance."""
    found = [(at, box) for at, image in enumerate(images) for box in image.boxes_of(number)]
    found = found[:: -(-len(found) // _MAX_INSTANCES)]
    if len(found) < 2:
        return None
    patches = [cut(images[at].frames[0], box, (_SIDE, _SIDE)) for at, box in found]
    plain, mirrored = (
        np.array([patch_gradients(np.flip(patch, axes)).ravel() for patch in patches], float)
        for axes in ((), axis)
    )
    places = np.array([at for at, _ in found])
    # Instances in one picture share its lighting, and those in the next may be the same ones.
    apart = min(1 + np.ptp(places) // 8, np.ptp(places))
    related = abs(places[:, None] - places) < apart if apart else np.eye(len(found), dtype=bool)
    lengths = (plain**2).sum(axis=1)
    own, other = (
        np.where(related, np.inf, lengths[:, None] + lengths - 2 * each @ plain.T).min(axis=1).clip(0) ** 0.5
        for each in (plain, mirrored)
    )
    return bool(np.mean(other <= np.maximum(own, _NEAR_DISTANCE * lengths**0.5)) >= _MIN_SHARE)

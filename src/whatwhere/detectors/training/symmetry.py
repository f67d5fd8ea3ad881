"""Whether a class holds the mirror images of its instances, left to right or top to bottom.

If it does, an instance and its mirror image are equally likely to be the more similar to some other
instance. That is so for faces, and for cars that face both ways, but not for letters or arrows.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from whatwhere.detectors.boxes import patch_gradients
from whatwhere.image.resample.resize import cut

if TYPE_CHECKING:
    from whatwhere.detectors.training.dataset import Scene

_MOST_INSTANCES = 120
_SIDE = 24
#: So many mirror images must be as near to another instance as their originals are. Symmetry gives half.
_LEAST_SHARE = 0.25
_ALIKE = 0.3  # A distance within this share of a descriptor's length is near in any case.


def is_mirror_symmetric(scenes: Sequence["Scene"], number: int, axis: int) -> bool | None:
    """Along this `axis` of the pixels. Of one instance, nothing can be said."""
    found = [(at, box) for at, scene in enumerate(scenes) for box in scene.boxes_of(number)]
    found = found[:: -(-len(found) // _MOST_INSTANCES)]
    if len(found) < 2:
        return None
    patches = [cut(scenes[at].frames[0], box, (_SIDE, _SIDE)) for at, box in found]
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
    return bool(np.mean(other <= np.maximum(own, _ALIKE * lengths**0.5)) >= _LEAST_SHARE)

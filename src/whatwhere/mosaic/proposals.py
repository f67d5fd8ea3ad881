"""Poses that keypoints suggest between two photos, from quick glances to thorough ones.

D. Mishkin, J. Matas and M. Perdoch, "MODS: fast and robust method for two-view matching", CVIU 141, 2015.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import find_poses, transform_points
from whatwhere.keypoints.glances import Glance, LazyGlance, Photo
from whatwhere.keypoints.matching import match
from whatwhere.simd import in_parallel

_RATIO = 0.85
_FEWEST_INLIERS = 5
_POSES_A_PAIR = 3
_SLANTS = (2.2, 5), (4.5, 10)  # a squash, and in how many directions


class Proposal(NamedTuple):
    """A matrix from one photo to the other, and the matches that suggest it, in original pixels."""

    matrix: NDArray[np.float64]
    points_a: NDArray[np.float64]
    points_b: NDArray[np.float64]

    def reversed(self) -> "Proposal":
        return Proposal(np.linalg.inv(self.matrix), self.points_b, self.points_a)


def rounds_of_proposals(a: Photo, b: Photo) -> Iterator[list[Proposal]]:
    """Each round takes more effort than the last, and lists its proposals with most matches first."""
    quick_a, quick_b = _taken([a.quick, b.quick])
    yield _between([(quick_a, quick_b)])
    sharp_a, sharp_b = _taken([a.sharp, b.sharp])
    yield _between([(sharp_a, sharp_b)])

    seen_a, seen_b = [quick_a], [quick_b]
    for slant in _SLANTS:
        new_a, new_b = _taken(a.slants(*slant)), _taken(b.slants(*slant))
        yield _between([*product(new_a, seen_b + new_b), *product(seen_a, new_b)])
        seen_a, seen_b = seen_a + new_a, seen_b + new_b


def _taken(glances: Sequence[LazyGlance]) -> list[Glance]:
    return in_parallel(lambda take: take(), glances)


def _between(pairs: Sequence[tuple[Glance, Glance]]) -> list[Proposal]:
    found = in_parallel(lambda pair: _proposals(*pair), pairs)
    return sorted((each for part in found for each in part), key=lambda each: -len(each.points_a))


def _proposals(a: Glance, b: Glance) -> list[Proposal]:
    in_a, in_b = match(a.features, b.features, ratio=_RATIO).T
    if len(in_a) < _FEWEST_INLIERS:
        return []
    source, target = a.features.without_descriptors()[in_a], b.features.without_descriptors()[in_b]
    size = a.features.points.max(axis=0) + 1
    return [
        Proposal(
            b.to_photo @ pose.matrix @ np.linalg.inv(a.to_photo),
            transform_points(a.to_photo, source.points[pose.inliers]),
            transform_points(b.to_photo, target.points[pose.inliers]),
        )
        for pose in find_poses(source, target, size, min_inliers=_FEWEST_INLIERS)[:_POSES_A_PAIR]
    ]

"""Poses that keypoints suggest between two photos, from quick glances to thorough ones.

D. Mishkin, J. Matas and M. Perdoch, "MODS: fast and robust method for two-view matching", CVIU 141, 2015.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from whatwhere.alignment.overlap import Overlap, Side
from whatwhere.geometry import find_poses, transform_points
from whatwhere.keypoints.match.ratio_test import match
from whatwhere.keypoints.view_synthesis import LazyQueryView, QueryView
from whatwhere.simd import in_parallel

_FEWEST_MATCHES = 4
_RATIO = 0.85
_SLANTS = (2.4, 4), (4.8, 8)  # a squash, and in how many directions
_SLANT_FEATURES = 600  # Each slant is matched with each of the other photo.
_CLOSER_SIDE = 400
_FAR_LARGER = 4  # times the pixels of the other photo, which may then show a small part of this one


@dataclass(frozen=True, eq=False)
class Proposal:
    """A matrix from one photo to the other, and the matches that suggest it, in original pixels."""

    matrix: NDArray
    points_a: NDArray[np.float64]
    points_b: NDArray[np.float64]

    @property
    def count(self) -> int:
        return len(self.points_a)

    def reversed(self) -> "Proposal":
        return Proposal(np.linalg.inv(self.matrix), self.points_b, self.points_a)


def rounds_of_proposals(a: Side, b: Side) -> Iterator[list[Proposal]]:
    """Each round takes more effort than the last."""
    quick_a, quick_b = in_parallel(lambda side: side.coarse, [a, b])
    yield from _each_way([quick_a], [quick_b])
    sharp_a, sharp_b = _taken([a.photo.fine, b.photo.fine])
    yield from _each_way([sharp_a], [sharp_b])

    if math.prod(a.size) >= _FAR_LARGER * math.prod(b.size):
        yield from _each_way(_taken(a.photo.tiles()), [quick_b])
    if math.prod(b.size) >= _FAR_LARGER * math.prod(a.size):
        yield from _each_way([quick_a], _taken(b.photo.tiles()))

    seen_a, seen_b = [quick_a], [quick_b]
    for slant in _SLANTS:
        new_a, new_b = (_taken(side.photo.affine_views(*slant), _SLANT_FEATURES) for side in (a, b))
        yield _between(new_a, seen_b + new_b) + _between(seen_a, new_b)
        seen_a, seen_b = seen_a + new_a, seen_b + new_b


def closer_proposal(overlap: Overlap) -> Proposal | None:
    """The best from matching anew in the frame of a rough pose, which leaves no slant or zoom to bear."""
    to_frame, size = overlap.frame(min(overlap.side, _CLOSER_SIDE))
    to_a = overlap.to_a @ to_frame
    views = (overlap.a, to_a), (overlap.b, overlap.matrix @ to_a)
    a, b = _taken([partial(side.photo.rectified, to_photo, size) for side, to_photo in views])
    return max(_proposals(a, b), key=lambda proposal: proposal.count, default=None)


def self_proposals(side: Side) -> list[Proposal]:
    """Poses that lay a picture onto itself, from matching half of its keypoints with the others."""
    features, to_photo = side.coarse
    return _proposals(QueryView(features[::2], to_photo), QueryView(features[1::2], to_photo), ratio=None)


def mirrored_matches(a: Side, b: Side) -> int:
    """How many matches agree on one pose at a quick glance, once `b` is flipped."""
    return max((proposal.count for proposal in _proposals(a.coarse, b.photo.mirrored().coarse())), default=0)


def _taken(glances: Sequence[LazyQueryView], most_features: int | None = None) -> list[QueryView]:
    taken = in_parallel(lambda take: take(), glances)
    return [QueryView(glance.features[:most_features], glance.to_photo) for glance in taken]


def _each_way(of_a: list[QueryView], of_b: list[QueryView]) -> Iterator[list[Proposal]]:
    """A pose is sought for all of its source, which suits an object better than the scene around it."""
    yield _between(of_a, of_b)
    yield [proposal.reversed() for proposal in _between(of_b, of_a)]


def _between(of_a: list[QueryView], of_b: list[QueryView]) -> list[Proposal]:
    found = in_parallel(lambda pair: _proposals(*pair), list(product(of_a, of_b)))
    return [proposal for proposals in found for proposal in proposals]


def _proposals(a: QueryView, b: QueryView, ratio: float | None = _RATIO) -> list[Proposal]:
    in_a, in_b = match(a.features, b.features, ratio=ratio).T
    if len(in_a) < _FEWEST_MATCHES:
        return []
    source, target = a.features.without_descriptors()[in_a], b.features.without_descriptors()[in_b]
    # Poses are sought for the box around the keypoints, which in a slanted view need not begin at 0.
    low, high, to_box = a.features.points.min(axis=0), a.features.points.max(axis=0), np.eye(3)
    in_box, to_box[:2, 2] = replace(source, points=source.points - low), -low
    return [
        Proposal(
            b.to_photo @ pose.matrix @ to_box @ np.linalg.inv(a.to_photo),
            transform_points(a.to_photo, source.points[pose.inliers]),
            transform_points(b.to_photo, target.points[pose.inliers]),
        )
        for pose in find_poses(in_box, target, high - low + 1, min_inliers=_FEWEST_MATCHES)
    ]

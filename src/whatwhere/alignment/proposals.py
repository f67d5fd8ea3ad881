"""Poses that matched keypoints propose between two pictures, in rounds of ever more synthesised views.

D. Mishkin, J. Matas and M. Perdoch, "MODS: fast and robust method for two-view matching", CVIU 141, 2015.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from whatwhere.alignment.inputs import AlignmentInput
from whatwhere.geometry import find_poses, transform_points
from whatwhere.keypoints.match.ratio_test import match
from whatwhere.keypoints.view_synthesis import LazyQueryView, QueryView
from whatwhere.simd import in_parallel
from whatwhere.verification.overlap import Overlap, overlap_of

_MIN_MATCHES = 4
_RATIO, _AFFINE_RATIO = 0.85, 0.9  # of the ratio test
# A tilt, in how many directions, and at what zoom. The last lies between the others, and shows finer detail.
_AFFINE_ROUNDS = (2.4, 4, 1.0), (4.8, 8, 1.0), (3.4, 7, 1.6)
_MIN_PIXELS_TO_ZOOM = 400_000  # A smaller picture has no finer detail.
_MAX_REMATCHED, _MAX_REMATCHES = 4, 3  # poses of a round, and times each
_RECTIFIED_SIDE = 400  # pixels
_TILING_RATIO = 4  # A picture with so many times the other's pixels is also searched in tiles.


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


def coarse_rounds(a: AlignmentInput, b: AlignmentInput) -> Iterator[list[Proposal]]:
    """From both pictures at about 800 pixels, which is enough for most pairs."""
    coarse_a, coarse_b = in_parallel(lambda image: image.coarse, [a, b])
    yield from _each_way([coarse_a], [coarse_b])


def fine_rounds(a: AlignmentInput, b: AlignmentInput) -> Iterator[list[Proposal]]:
    """From twice that resolution, and from the tiles of a picture that is far larger than the other."""
    fine_a, fine_b = _extracted([a.photo.fine, b.photo.fine])
    yield from _each_way([fine_a], [fine_b])
    if math.prod(a.size) >= _TILING_RATIO * math.prod(b.size):
        yield from _each_way(_extracted(a.photo.tiles()), [b.coarse])
    if math.prod(b.size) >= _TILING_RATIO * math.prod(a.size):
        yield from _each_way([a.coarse], _extracted(b.photo.tiles()))


def affine_rounds(a: AlignmentInput, b: AlignmentInput) -> Iterator[Iterator[list[Proposal]]]:
    """Stages of views that undo a slant. In each, the best poses are then matched again, rectified."""

    def stage(tilt: float, directions: int, zoom: float) -> Iterator[list[Proposal]]:
        if zoom > 1 and max(math.prod(a.size), math.prod(b.size)) < _MIN_PIXELS_TO_ZOOM:
            return
        new_a, new_b = (_extracted(image.photo.affine_views(tilt, directions, zoom)) for image in (a, b))
        proposals = _between(new_a, seen_b + new_b, _AFFINE_RATIO) + _between(seen_a, new_b, _AFFINE_RATIO)
        seen_a.extend(new_a)
        seen_b.extend(new_b)
        yield proposals
        best = sorted(proposals, key=lambda proposal: -proposal.count)[:_MAX_REMATCHED]
        yield [grown for grown in in_parallel(partial(_grown, a, b), best) if grown is not None]

    seen_a, seen_b = [a.coarse], [b.coarse]
    return (stage(*each) for each in _AFFINE_ROUNDS)


def rectified_proposal(a: AlignmentInput, b: AlignmentInput, overlap: Overlap) -> Proposal | None:
    """The best from matching again in the frame of a rough pose, where both have one tilt and scale."""
    to_frame, size = overlap.frame(min(overlap.side, _RECTIFIED_SIDE))
    to_a = overlap.to_a @ to_frame
    frames = (a, to_a), (b, overlap.matrix @ to_a)
    of_a, of_b = _extracted([partial(image.photo.rectified, to_photo, size) for image, to_photo in frames])
    return max(_proposals(of_a, of_b), key=lambda proposal: proposal.count, default=None)


def self_proposals(image: AlignmentInput) -> list[Proposal]:
    """Poses that lay a picture onto itself, from matching half of its keypoints with the others."""
    features, to_photo = image.coarse
    return _proposals(QueryView(features[::2], to_photo), QueryView(features[1::2], to_photo), ratio=None)


def _grown(a: AlignmentInput, b: AlignmentInput, seed: Proposal) -> Proposal | None:
    """A few matches give a pose that is right only near them. Each rematch reaches a little farther."""
    best = seed
    for _ in range(_MAX_REMATCHES):
        overlap = overlap_of(a, b, best.matrix)
        found = None if overlap is None else rectified_proposal(a, b, overlap)
        if found is None or found.count <= best.count:
            break
        best = found
    return None if best is seed else best


def _extracted(views: Sequence[LazyQueryView]) -> list[QueryView]:
    return in_parallel(lambda extract: extract(), views)


def _each_way(of_a: list[QueryView], of_b: list[QueryView]) -> Iterator[list[Proposal]]:
    """Both directions are tried, as pose voting works best from the object to the scene around it."""
    yield _between(of_a, of_b)
    yield [proposal.reversed() for proposal in _between(of_b, of_a)]


def _between(of_a: list[QueryView], of_b: list[QueryView], ratio: float = _RATIO) -> list[Proposal]:
    found = in_parallel(lambda pair: _proposals(*pair, ratio), list(product(of_a, of_b)))
    return [proposal for proposals in found for proposal in proposals]


def _proposals(a: QueryView, b: QueryView, ratio: float | None = _RATIO) -> list[Proposal]:
    in_a, in_b = match(a.features, b.features, ratio=ratio).T
    if len(in_a) < _MIN_MATCHES:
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
        for pose in find_poses(in_box, target, high - low + 1, min_inliers=_MIN_MATCHES)
    ]

"""Other explanations for what agrees: a pattern that fits as well one tile further, or a mirror image."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from whatwhere.alignment.hypothesis import PairHypothesis, inliers_of
from whatwhere.alignment.inputs import AlignmentInput
from whatwhere.alignment.proposals import Proposal, self_proposals
from whatwhere.verification.mirrors import mirrored_matches
from whatwhere.verification.repeats import is_ambiguous, repeating_shifts
from whatwhere.verification.symmetric_comparison import MIRROR_RATIO

_MAX_ALTERNATIVES = 4  # poses of each kind
_MIN_ALTERNATIVE_MATCHES = 0.1  # as a share of the hypothesis's matches
_MAX_ALTERNATIVE_DISTANCE = 0.5  # of the overlap's side. Farther off lies another copy of a whole object.
_WHOLE = 0.8  # An overlap that covers this share of a picture holds all of an object.
_MIN_MATCHES_TO_SKIP_MIRROR = 100


def fits_one_tile_further(
    a: AlignmentInput, b: AlignmentInput, found: PairHypothesis, proposals: Sequence[Proposal], model: str
) -> bool:
    """Whether another pose over the same place agrees about as well, or better."""
    others = (
        other.matrix
        for other in proposals
        if other.count >= _MIN_ALTERNATIVE_MATCHES * found.proposal.count
        and inliers_of(found.overlap, other).mean() < 0.5
    )
    return is_ambiguous(
        found.comparison,
        found.proposal.points_a,
        model,
        tile_poses=_tile_poses(a, b, found),
        other_poses=_nearby(found, others),
    )


def is_mirror_image(a: AlignmentInput, b: AlignmentInput, found: PairHypothesis) -> bool:
    """Whether the pictures match far better flipped. What agreed is then only something symmetric."""
    count = found.proposal.count
    explained = (
        found.comparison.agreement * max(found.overlap.shares) * (count >= _MIN_MATCHES_TO_SKIP_MIRROR)
    )
    if MIRROR_RATIO * explained > 1 or MIRROR_RATIO * count >= len(a.coarse.features):
        return False  # Too little is left for anything to match far better.
    return mirrored_matches(a.coarse.features, b.photo.mirrored().coarse().features) > MIRROR_RATIO * count


def _tile_poses(a: AlignmentInput, b: AlignmentInput, found: PairHypothesis) -> list[NDArray[np.float64]]:
    """The pose, moved by each map that lays a picture onto itself.

    Only the picture that the overlap covers more counts, as a scene may well hold a row of one object.
    """
    matrix, is_a = found.overlap.matrix, found.overlap.shares[0] >= found.overlap.shares[1]
    image, points = (a, found.proposal.points_a) if is_a else (b, found.proposal.points_b)

    def moved(onto_itself: NDArray) -> NDArray[np.float64]:
        return matrix @ onto_itself if is_a else onto_itself @ matrix

    shifts = repeating_shifts(image, np.median(points, axis=0))
    shifted = [moved(shift) for each in shifts for shift in each[:_MAX_ALTERNATIVES]]
    # Tiles in perspective do not repeat by a shift, but their keypoints still match one another.
    return [*shifted, *_nearby(found, (moved(other.matrix) for other in self_proposals(image)))]


def _nearby(found: PairHypothesis, matrices: Iterable[NDArray]) -> Iterator[NDArray[np.float64]]:
    overlap, points = found.overlap, found.proposal.points_a
    limit = _MAX_ALTERNATIVE_DISTANCE if max(overlap.shares) > _WHOLE else math.inf
    return islice(
        (matrix for matrix in matrices if overlap.distance_to(matrix, points) < limit), _MAX_ALTERNATIVES
    )

"""Other explanations for what agrees: a pattern that fits as well one tile further, or a mirror image."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.edge_cells import REACH
from whatwhere.mosaic.proposals import Proposal, ambiguous_proposals, mirrored_matches
from whatwhere.mosaic.refinement import TEST_SIDE, settled
from whatwhere.mosaic.trials import Trial, near

_CLEAR_LEAD = 0.03
_MOST_RIVALS = 4  # of each kind
_RIVAL_MATCHES = 0.1  # as many as the trial has
_RIVAL_DISTANCE = 0.5  # of the overlap's side; farther off lies another copy of the object
_TILE_PIXELS, _LARGEST_SIDE = 8, 480  # Rivals are compared at a size that shows their distance.
_MANY_MATCHES, _MIRROR_LEAD = 100, 3


def fits_one_tile_further(trial: Trial, proposals: Sequence[Proposal], model: str) -> bool:
    """Whether another pose over the same place agrees about as well, or better."""
    overlap, points = trial.overlay.overlap, trial.proposal.points_a
    agreements = {TEST_SIDE: trial.overlay.agreement}
    for matrix in (*_tile_shifts(trial), *_close_proposals(trial, proposals)):
        distance = overlap.distance_to(matrix, points)
        if distance * overlap.side < REACH or (start := overlap.under(matrix)) is None:
            continue
        side = TEST_SIDE if distance * TEST_SIDE >= _TILE_PIXELS else _LARGEST_SIDE
        rival = settled(start, model, side)
        if overlap.distance_to(rival.overlap.matrix, points) < distance / 2:
            continue  # It slid back.
        if side not in agreements:
            agreements[side] = settled(overlap, model, side).agreement
        own = agreements[side]
        # Two planes of one scene agree in different cells, so their shares add up to no more than 1.
        if rival.agreement > max(own - _CLEAR_LEAD, 1 - own):
            return True
    return False


def is_mirror_image(trial: Trial) -> bool:
    """Whether the pictures match far better flipped. What agreed is then only something symmetric."""
    overlap, count = trial.overlay.overlap, trial.proposal.count
    if count >= _MANY_MATCHES and _MIRROR_LEAD * trial.overlay.agreement * max(overlap.shares) > 1:
        return False  # Too little is left unexplained for anything to match far better.
    return mirrored_matches(overlap.a.photo, overlap.b.photo) > _MIRROR_LEAD * count


def _tile_shifts(trial: Trial) -> Iterator[NDArray[np.float64]]:
    """Only the picture that is covered more counts: a scene may well hold a row of one object."""
    overlap, proposal = trial.overlay.overlap, trial.proposal
    if overlap.shares[0] >= overlap.shares[1]:
        for shifts in overlap.a.repeats(np.median(proposal.points_a, axis=0)):
            yield from (overlap.matrix @ shift for shift in shifts[:_MOST_RIVALS])
    else:
        for shifts in overlap.b.repeats(np.median(proposal.points_b, axis=0)):
            yield from (shift @ overlap.matrix for shift in shifts[:_MOST_RIVALS])


def _close_proposals(trial: Trial, proposals: Sequence[Proposal]) -> list[NDArray[np.float64]]:
    """Tiles seen in perspective do not repeat by a shift, but their keypoints still propose other poses."""
    overlap, own = trial.overlay.overlap, trial.proposal
    if own.count < _MANY_MATCHES:
        proposals = [*proposals, *ambiguous_proposals(overlap.a.photo, overlap.b.photo)]
    return [
        other.matrix
        for other in proposals
        if other.count >= _RIVAL_MATCHES * own.count
        and near(overlap, other).mean() < 0.5
        and overlap.distance_to(other.matrix, own.points_a) < _RIVAL_DISTANCE
    ][:_MOST_RIVALS]

"""Other explanations for what agrees: a pattern that fits as well one tile further, or a mirror image."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import transform_points
from whatwhere.geometry.edge_cells import REACH
from whatwhere.mosaic.overlays import Overlay
from whatwhere.mosaic.proposals import Proposal, mirrored_matches, self_proposals
from whatwhere.mosaic.refinement import TEST_SIDE, settled
from whatwhere.mosaic.trials import Trial, near

_CLEAR_LEAD, _BEYOND_CHANCE, _FITS_THE_TILES = 0.03, 0.35, 0.6
_FEWEST_FAILURES = 2  # One rival may fail at a place only because it was fitted badly.
_MOST_RIVALS = 4  # of each kind
_RIVAL_MATCHES = 0.1  # as many as the trial has
_RIVAL_DISTANCE = 0.5  # of the overlap's side; farther off lies another copy of a whole object
_WHOLE = 0.8  # of a picture
_TILE_PIXELS, _LARGEST_SIDE = 8, 480  # Rivals are compared at a size that shows their distance.
_MANY_MATCHES, _MIRROR_LEAD = 100, 3


def fits_one_tile_further(trial: Trial, proposals: Sequence[Proposal], model: str) -> bool:
    """Whether another pose over the same place agrees about as well, or better."""
    tiles = [*_tile_shifts(trial), *_nearby(trial, _onto_itself(trial))]
    others = _nearby(trial, _other_poses(trial, proposals))
    as_good, beaten = [], []
    for matrices, may_be_stamp in (tiles, trial.is_upright), (others, False):
        for rival, own in _settled_rivals(trial, matrices, model):
            # A tiled watermark fits better at one shift than at the next by luck, as far as anything differs.
            is_stamp = may_be_stamp and rival.agreement > max(own - (1 - own), _BEYOND_CHANCE)
            if is_stamp or _is_as_good(rival.agreement, own):
                as_good.append(rival)
            elif rival.agreement > _FITS_THE_TILES:
                beaten.append(rival)
    if not as_good:
        return False
    # A distant rival may leave out the one thing that lies on the tiles, and then it agrees for that reason.
    landmark = _landmark(trial, beaten)
    return not len(landmark) or any(_judged(trial, rival, landmark)[0].mean() > 0.5 for rival in as_good)


def _landmark(trial: Trial, beaten: Sequence[Overlay]) -> NDArray[np.float64]:
    """The points of a where `trial` agrees and rivals that fit the tiles fail. Empty if there are too few."""
    points = trial.overlay.agreeing_points()
    failures, is_repeated = np.zeros((2, len(points)), int), np.zeros(len(points), bool)
    for rival in beaten:
        is_seen, agrees = _judged(trial, rival, points)
        failures += is_seen & ~agrees
        is_repeated |= agrees.any(axis=0)
    # It must stand out in both pictures, which something that hides the tiles in one of them does not.
    is_unique = (failures.min(axis=0) >= _FEWEST_FAILURES) & ~is_repeated
    return points[is_unique] if is_unique.sum() > _CLEAR_LEAD * len(points) else points[:0]


def _judged(trial: Trial, rival: Overlay, points: NDArray) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether `rival` overlaps these points of a, and whether it agrees there.

    Each answer has two rows. The second is for the points of b to which `trial` takes them.
    """
    overlap = rival.overlap
    in_b = transform_points(trial.overlay.overlap.matrix, points)
    from_b = transform_points(np.linalg.inv(overlap.matrix), in_b)
    partners = (transform_points(overlap.matrix, points), overlap.b.size), (from_b, overlap.a.size)
    is_seen = np.array([((at >= 0) & (at < size)).all(axis=1) for at, size in partners])
    return is_seen, is_seen & [rival.explains(points), rival.explains(from_b)]


def is_mirror_image(trial: Trial) -> bool:
    """Whether the pictures match far better flipped. What agreed is then only something symmetric."""
    overlap, count = trial.overlay.overlap, trial.proposal.count
    explained = trial.overlay.agreement * max(overlap.shares) if count >= _MANY_MATCHES else 0
    if _MIRROR_LEAD * explained > 1 or _MIRROR_LEAD * count >= len(overlap.a.quick.features):
        return False  # Too little is left for anything to match far better.
    return mirrored_matches(overlap.a, overlap.b) > _MIRROR_LEAD * count


def _is_as_good(rival: float, own: float) -> bool:
    """Two planes of one scene agree in different cells, so their shares add up to no more than 1."""
    return rival > max(own - _CLEAR_LEAD, 1 - own)


def _settled_rivals(trial: Trial, rivals: Iterable[NDArray], model: str) -> Iterator[tuple[Overlay, float]]:
    """Each rival that settles somewhere else, and the trial's own agreement at the same size."""
    overlap, points = trial.overlay.overlap, trial.proposal.points_a
    agreements = {TEST_SIDE: trial.overlay.agreement}
    for matrix in rivals:
        distance = overlap.distance_to(matrix, points)
        if distance * overlap.side < REACH or (start := overlap.under(matrix)) is None:
            continue
        side = TEST_SIDE if distance * TEST_SIDE >= _TILE_PIXELS else _LARGEST_SIDE
        rival = settled(start, model, side)
        if overlap.distance_to(rival.overlap.matrix, points) < distance / 2:
            continue  # It slid back.
        if side not in agreements:
            agreements[side] = settled(overlap, model, side).agreement
        yield rival, agreements[side]


def _tile_shifts(trial: Trial) -> Iterator[NDArray[np.float64]]:
    """Only the picture that is covered more counts: a scene may well hold a row of one object."""
    overlap, proposal = trial.overlay.overlap, trial.proposal
    if overlap.shares[0] >= overlap.shares[1]:
        for shifts in overlap.a.repeats(np.median(proposal.points_a, axis=0)):
            yield from (overlap.matrix @ shift for shift in shifts[:_MOST_RIVALS])
    else:
        for shifts in overlap.b.repeats(np.median(proposal.points_b, axis=0)):
            yield from (shift @ overlap.matrix for shift in shifts[:_MOST_RIVALS])


def _onto_itself(trial: Trial) -> list[NDArray[np.float64]]:
    """Tiles in perspective do not repeat by a shift, but their keypoints still match one another."""
    overlap = trial.overlay.overlap
    if overlap.shares[0] >= overlap.shares[1]:
        return [overlap.matrix @ other.matrix for other in self_proposals(overlap.a)]
    return [other.matrix @ overlap.matrix for other in self_proposals(overlap.b)]


def _other_poses(trial: Trial, proposals: Sequence[Proposal]) -> Iterator[NDArray[np.float64]]:
    for other in proposals:
        is_rival = other.count >= _RIVAL_MATCHES * trial.proposal.count
        if is_rival and near(trial.overlay.overlap, other).mean() < 0.5:
            yield other.matrix


def _nearby(trial: Trial, matrices: Iterable[NDArray]) -> Iterator[NDArray[np.float64]]:
    overlap, points = trial.overlay.overlap, trial.proposal.points_a
    reach = _RIVAL_DISTANCE if max(overlap.shares) > _WHOLE else math.inf
    return islice(
        (matrix for matrix in matrices if overlap.distance_to(matrix, points) < reach), _MOST_RIVALS
    )

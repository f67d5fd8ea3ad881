"""The guard against repeating patterns: a pose is ambiguous if another one fits the pixels as well.

The other poses come from the pattern's autocorrelation, or from the caller's unused matches. Each is refined
like the pose itself, and has to lose by a margin.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import transform_points
from whatwhere.image import Picture
from whatwhere.image.filters.gaussian import to_pixels
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.verification.comparison import Comparison
from whatwhere.verification.edge_cells import REACH
from whatwhere.verification.overlap import GreyImage
from whatwhere.verification.reference_template import ReferenceTemplate
from whatwhere.verification.refine import refine_at
from whatwhere.verification.symmetric_comparison import TEST_SIDE, SymmetricComparison, verify_overlap
from whatwhere.verification.watermarks import is_upright

_MIN_MARGIN = 0.03  # the agreement by which a pose must beat every other
_MIN_WATERMARK_AGREEMENT = 0.35  # more than chance gives
_MIN_TILE_AGREEMENT = 0.6  # of a pose that fits the tiles, though not what lies on them
_MIN_FAILURES = 2  # A single pose may fail at a place only because it was fitted badly.
_OUTCLASSED = 3  # times as much detail left unexplained, which luck does not give
_MIN_PERIOD = 8  # pixels at `TEST_SIDE`. Poses that lie closer together are compared at `_LARGE_SIDE`.
_LARGE_SIDE = 480
_AUTOCORRELATION_SIDE = 80  # pixels
_CLOSE_UP = 6  # Tiles too small to show in the whole picture do at this magnification.


def best_of_repeats(reference: ReferenceTemplate, photo: Mipmap, comparison: Comparison) -> Comparison | None:
    """Move a repeating reference by whole periods to where it fits best. None if no place stands out."""
    while reference.repeats:
        poses = (comparison.matrix @ shift for shift in reference.repeats)
        others = (refine_at(reference, comparison.template, photo, pose) for pose in poses)
        other = max(others, key=lambda other: other.agreement)
        if _beats(comparison.agreement, other.agreement):
            break
        if not _beats(other.agreement, comparison.agreement):
            return None
        comparison = other
    return comparison


def is_ambiguous(
    comparison: SymmetricComparison,
    points_a: NDArray,
    model: str,
    *,
    tile_poses: Iterable[NDArray] = (),
    other_poses: Iterable[NDArray] = (),
) -> bool:
    """Whether another pose fits two pictures as well as that of `comparison`, found at (N, 2) `points_a`.

    `tile_poses` come from a picture's repeats, and `other_poses` from matches between the two.
    """
    tied, beaten, needs_landmark = [], [], False
    for matrices, are_tiles in (tile_poses, True), (other_poses, False):
        for other, own in _refined_alternatives(comparison, matrices, points_a, model):
            if _is_outclassed(other, own) or (
                own is not comparison and _is_outclassed(_redrawn(other, comparison), comparison)
            ):
                is_tied = is_close = False
            else:
                # Two planes of one scene agree in different cells, so their agreements add up to 1 at most.
                is_tied = not _beats(own.agreement, other.agreement) and own.agreement + other.agreement > 1
                # One shift fits tiles better than another by luck, as far as the pictures differ.
                is_close = other.agreement > max(2 * own.agreement - 1, _MIN_WATERMARK_AGREEMENT)
            if is_tied:
                tied.append(other)
            elif other.agreement > _MIN_TILE_AGREEMENT:
                beaten.append(other)
                needs_landmark |= is_close
            elif is_close and are_tiles and is_upright(comparison):  # as a tiled watermark is
                tied.append(other)
    if not (tied or needs_landmark):
        return False
    # A distant pose may tie only because its overlap leaves out the one thing that lies on the tiles.
    landmark = _landmark(comparison, beaten, _MIN_FAILURES if tied else min(_MIN_FAILURES, len(beaten)))
    return not len(landmark) or any(_judged(comparison, other, landmark)[0].mean() > 0.5 for other in tied)


def repeating_shifts(image: GreyImage, point: NDArray[np.float64]) -> list[list[NDArray[np.float64]]]:
    """`ReferenceTemplate.repeats` of a whole picture and, unless it is small, of a close-up at `point`."""
    size = np.array(image.size)
    shifts = [_shifts_in(image, np.zeros(2), size)]
    if size.prod() >= (2 * _AUTOCORRELATION_SIDE) ** 2:
        corner = np.clip(point - size / _CLOSE_UP / 2, 0, size - size / _CLOSE_UP)
        shifts.append(_shifts_in(image, corner, size / _CLOSE_UP))
    return shifts


def _beats(agreement: float, other: float) -> bool:
    return agreement >= other + _MIN_MARGIN


def _is_outclassed(other: SymmetricComparison, own: SymmetricComparison) -> bool:
    """Whether `own` leaves far less of one picture unexplained, as of a blank form beside a filled one."""
    ours, theirs = (max(each.forward.agreement, each.backward.agreement) for each in (own, other))
    return _beats(ours, theirs) and 1 - theirs > _OUTCLASSED * (1 - ours)


def _redrawn(other: SymmetricComparison, like: SymmetricComparison) -> SymmetricComparison:
    """At a smaller size, marks on a form no longer count, and where its rows begin and end still does."""
    return SymmetricComparison(other.overlap, like.max_side)


def _refined_alternatives(
    comparison: SymmetricComparison, matrices: Iterable[NDArray], points_a: NDArray, model: str
) -> Iterator[tuple[SymmetricComparison, SymmetricComparison]]:
    """Each pose that converges somewhere else, with the found pose compared at the same size."""
    overlap, own = comparison.overlap, {comparison.max_side: comparison}
    for matrix in matrices:
        distance = overlap.distance_to(matrix, points_a)
        if distance * overlap.side < REACH or (start := overlap.under(matrix)) is None:
            continue
        side = TEST_SIDE if distance * TEST_SIDE >= _MIN_PERIOD else _LARGE_SIDE
        other = verify_overlap(start, model, side)
        if overlap.distance_to(other.overlap.matrix, points_a) >= distance / 2:
            if side not in own:
                own[side] = verify_overlap(overlap, model, side)
            yield other, own[side]


def _landmark(
    comparison: SymmetricComparison, beaten: Sequence[SymmetricComparison], min_failures: int
) -> NDArray[np.float64]:
    """The points of a where the pose agrees and those that fit only the tiles fail. Empty if they are few."""
    points = comparison.agreeing_points()
    failures, is_repeated = np.zeros((2, len(points)), int), np.zeros(len(points), bool)
    for other in beaten:
        is_seen, agrees = _judged(comparison, other, points)
        failures += is_seen & ~agrees
        is_repeated |= agrees.any(axis=0)
    # It must stand out in both pictures, which something that hides the tiles in one of them does not.
    is_unique = (failures.min(axis=0) >= min_failures) & ~is_repeated
    return points[is_unique] if is_unique.sum() > _MIN_MARGIN * len(points) else points[:0]


def _judged(
    comparison: SymmetricComparison, other: SymmetricComparison, points: NDArray
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Whether the overlap of `other` holds these points of a, and whether it agrees there.

    Each answer has two rows. The second is for the points of b to which `comparison` takes them.
    """
    overlap, in_b = other.overlap, transform_points(comparison.overlap.matrix, points)
    from_b = transform_points(np.linalg.inv(overlap.matrix), in_b)
    partners = (transform_points(overlap.matrix, points), overlap.b.size), (from_b, overlap.a.size)
    is_seen = np.array([((at >= 0) & (at < size)).all(axis=1) for at, size in partners])
    return is_seen, is_seen & [other.forward.explains(points), other.forward.explains(from_b)]


def _shifts_in(image: GreyImage, corner: NDArray, extents: NDArray) -> list[NDArray[np.float64]]:
    step = math.sqrt(extents.prod()) / _AUTOCORRELATION_SIDE
    width, height = np.ceil(extents / step).astype(int).tolist()
    to_original = np.array([[step, 0, corner[0]], [0, step, corner[1]], [0, 0, 1]])
    plane, inside = image.view(to_original, (width, height))
    template = ReferenceTemplate(Picture(to_pixels(plane), inside, (width, height), np.eye(3)))
    return [to_original @ shift @ np.linalg.inv(to_original) for shift in template.repeats]

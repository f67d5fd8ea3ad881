"""The guard against repeating patterns: a pose is ambiguous if another one fits the pixels as well.

The other poses come from the pattern's autocorrelation, or from the caller's unused matches. Each is refined
like the pose itself, and `RepeatGuard.is_tie` compares the two.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import Picture
from whatwhere.image.filters.gaussian import to_pixels
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.verification.comparison import Comparison
from whatwhere.verification.edge_cells import REACH
from whatwhere.verification.overlap import GreyImage
from whatwhere.verification.reference_template import ReferenceTemplate
from whatwhere.verification.refine import refine_at
from whatwhere.verification.symmetric_comparison import TEST_SIDE, SymmetricComparison, verify_overlap

_MIN_WATERMARK_AGREEMENT = 0.35  # more than chance gives
_MIN_PERIOD = 8  # pixels at `TEST_SIDE`. Poses that lie closer together are compared at `_LARGE_SIDE`.
_LARGE_SIDE = 480
_AUTOCORRELATION_SIDE = 80  # pixels
_CLOSE_UP = 6  # Tiles too small to show in the whole picture do at this magnification.


@dataclass(frozen=True)
class RepeatGuard:
    """When another pose counts as fitting as well as the one that was found."""

    #: The agreement by which a pose must beat every other.
    margin: float = 0.03
    #: Two planes of one scene agree in different cells, so their agreements add up to 1 at most: no tie.
    allows_planes: bool = True
    #: A tiled watermark fits better at one shift than the next by luck, by as much as the pictures differ.
    suspects_watermark: bool = False

    def is_tie(self, own: float, other: float) -> bool:
        """Whether the agreement of another pose comes too close to the pose's `own`, or exceeds it."""
        if self.suspects_watermark and other > max(own - (1 - own), _MIN_WATERMARK_AGREEMENT):
            return True
        return other > own - self.margin and not (self.allows_planes and own + other <= 1)

    def is_ambiguous(
        self, comparison: SymmetricComparison, matrices: Iterable[NDArray], points_a: NDArray, model: str
    ) -> bool:
        """Whether any of `matrices` ties with the pose between two pictures, found at `points_a`."""
        overlap, own = comparison.overlap, {comparison.max_side: comparison.agreement}
        for matrix in matrices:
            distance = overlap.distance_to(matrix, points_a)
            if distance * overlap.side < REACH or (start := overlap.under(matrix)) is None:
                continue
            side = TEST_SIDE if distance * TEST_SIDE >= _MIN_PERIOD else _LARGE_SIDE
            other = verify_overlap(start, model, side)
            if overlap.distance_to(other.overlap.matrix, points_a) < distance / 2:
                continue  # It converged to the pose itself.
            if side not in own:
                own[side] = verify_overlap(overlap, model, side).agreement
            if self.is_tie(own[side], other.agreement):
                return True
        return False


def best_of_repeats(reference: ReferenceTemplate, photo: Mipmap, comparison: Comparison) -> Comparison | None:
    """Move a repeating reference by whole periods to where it fits best. None if no place stands out."""
    guard = RepeatGuard(allows_planes=False)
    while reference.repeats:
        poses = (comparison.matrix @ shift for shift in reference.repeats)
        others = (refine_at(reference, comparison.template, photo, pose) for pose in poses)
        other = max(others, key=lambda other: other.agreement)
        if not guard.is_tie(comparison.agreement, other.agreement):
            break
        if guard.is_tie(other.agreement, comparison.agreement):
            return None
        comparison = other
    return comparison


def repeating_shifts(image: GreyImage, point: NDArray[np.float64]) -> list[list[NDArray[np.float64]]]:
    """`ReferenceTemplate.repeats` of a whole picture and, unless it is small, of a close-up at `point`."""
    size = np.array(image.size)
    shifts = [_shifts_in(image, np.zeros(2), size)]
    if size.prod() >= (2 * _AUTOCORRELATION_SIDE) ** 2:
        corner = np.clip(point - size / _CLOSE_UP / 2, 0, size - size / _CLOSE_UP)
        shifts.append(_shifts_in(image, corner, size / _CLOSE_UP))
    return shifts


def _shifts_in(image: GreyImage, corner: NDArray, extents: NDArray) -> list[NDArray[np.float64]]:
    step = math.sqrt(extents.prod()) / _AUTOCORRELATION_SIDE
    width, height = np.ceil(extents / step).astype(int).tolist()
    to_original = np.array([[step, 0, corner[0]], [0, step, corner[1]], [0, 0, 1]])
    plane, inside = image.view(to_original, (width, height))
    template = ReferenceTemplate(Picture(to_pixels(plane), inside, (width, height), np.eye(3)))
    return [to_original @ shift @ np.linalg.inv(to_original) for shift in template.repeats]

"""Correcting a pose on the pixels.

A few matched keypoints give a pose that is right only near them. Each cell that agrees at a small shift is a
new correspondence. A fit to those corrects the pose and brings more cells within reach, until the whole
object is aligned or nothing is gained. `refine` is that loop, for every kind of comparison.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.estimation.fit import fit_robustly
from whatwhere.geometry.hough.find_poses import small_correction
from whatwhere.geometry.points import transform_points
from whatwhere.geometry.quadrilateral import could_be_seen, is_plausible
from whatwhere.geometry.transforms import jacobian
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.verification.comparison import Comparison, compare
from whatwhere.verification.edge_cells import compare_cells
from whatwhere.verification.reference_template import CELL_SIDES, ReferenceTemplate, ScaledTemplate

_MAX_CORRECTIONS = 5
_MIN_GAIN = 0.015  # in agreement, for another correction to be worth trying
_MIN_CELL_INLIERS = 8
_MIN_SHARE_FOR_PERSPECTIVE = 0.6  # of the object. Perspective fitted to less puts the far corners anywhere.


class _Supported(Protocol):
    @property
    def support(self) -> float: ...


_Compared = TypeVar("_Compared", bound=_Supported)


@dataclass(frozen=True)
class CellFit:
    """A robust fit to the shifts of cells, to a fraction of a pixel."""

    min_similarity: float
    min_weight: float
    threshold: float  # pixels of the template
    max_trials: int

    def usable(self, comparison: Comparison) -> NDArray[np.bool_]:
        """Which cells are informative enough, and fit well enough, to be correspondences."""
        is_similar = comparison.cells.best_similarity > self.min_similarity
        return is_similar & (comparison.weights > self.min_weight)

    def correction(self, model: str, source: NDArray, target: NDArray) -> NDArray[np.float64] | None:
        """The matrix that takes most of the (N, 2) `source` to `target`. None if too few cells follow it."""
        if len(source) < _MIN_CELL_INLIERS:
            return None
        fit = fit_robustly(model, source, target, threshold=self.threshold, max_trials=self.max_trials)
        return None if fit is None or fit.inliers.sum() < _MIN_CELL_INLIERS else fit.matrix


def refine(
    start: _Compared,
    corrected: Callable[[_Compared], _Compared | None],
    max_steps: int,
    min_gain: Callable[[_Compared], float],
) -> _Compared:
    """Correct a pose for as long as that gains support, and return the best comparison.

    `corrected` compares again at a corrected pose, or gives None if it has no correction. `min_gain` is the
    support that a step from a comparison must gain for another step to follow.
    """
    best = start
    for _ in range(max_steps):
        if (following := corrected(best)) is None:
            break
        gain, needed = following.support - best.support, min_gain(best)
        if gain > 0:
            best = following
        if gain < needed:
            break
    return best


def verify(
    reference: ReferenceTemplate, photo: Mipmap, matrix: NDArray[np.float64], is_rough: bool
) -> Comparison:
    """Correct a reference's pose, and compare there. A rough pose is first corrected at a small size."""
    left, top, right, bottom = reference.box
    a, b, c, d = jacobian(matrix.tolist(), (left + right) / 2, (top + bottom) / 2)
    side_in_photo = reference.side * math.sqrt(abs(a * d - b * c)) / photo.pixel_size
    sides = [side for side in CELL_SIDES if side <= min(side_in_photo, reference.side)] or [min(CELL_SIDES)]
    if is_rough and len(sides) > 2:
        matrix = refine_at(reference, reference.scaled(sides[2]), photo, matrix).matrix
    return refine_at(reference, reference.scaled(sides[0]), photo, matrix, is_rough)


def refine_at(
    reference: ReferenceTemplate,
    template: ScaledTemplate,
    photo: Mipmap,
    matrix: NDArray[np.float64],
    is_rough: bool = True,
) -> Comparison:
    """`refine` a reference's pose at the size of one `template`."""

    def corrected(comparison: Comparison) -> Comparison | None:
        if comparison.loose_agreement < comparison.agreement + _MIN_GAIN:
            return None
        # A rough pose needs every cell. A good one must not be pulled away by isolated cells on an occluder.
        pairs = comparison.correspondences(include_isolated=is_rough)
        if (correction := small_correction(pairs[:, :2], pairs[:, 2:], template.size)) is None:
            return None
        pose = comparison.corrected_by(correction)
        return compare(template, photo, pose) if could_be_seen(pose.tolist(), *reference.size) else None

    start = compare(template, photo, matrix)
    return refine(start, corrected, _MAX_CORRECTIONS, lambda best: _MIN_GAIN * best.detail)


class SubpixelRefiner:
    """Aligns one `template` of a reference with photos to a fraction of a pixel, which `verify` does not."""

    _FIT = CellFit(min_similarity=0.55, min_weight=0.3, threshold=0.7, max_trials=20)  # Few are outliers.

    def __init__(self, reference: ReferenceTemplate, template: ScaledTemplate) -> None:
        self._size, self.template = reference.size, template
        # Edges cross a cell's border, so even against itself its similarity peaks a little off centre.
        cells = compare_cells(template.edges, template.edges, template.mask, template.cell_side)
        itself = Comparison(np.eye(3), template, cells)
        self._peaks = itself.centres + itself.shifts

    def matches(self, photo: Mipmap, matrix: NDArray[np.float64]) -> tuple[NDArray, NDArray]:
        """(N, 2) points of the reference, and where the photo shows them, sought near `matrix`."""
        source, target = self._correspondences(compare(self.template, photo, matrix))
        to_reference = self.template.to_reference
        return transform_points(to_reference, source), transform_points(matrix @ to_reference, target)

    def refine(self, comparison: Comparison) -> NDArray[np.float64]:
        """A better matrix than that of a comparison with this template, or the same if few cells fit."""
        has_perspective = comparison.agreement * comparison.visible > _MIN_SHARE_FOR_PERSPECTIVE
        model = "projective" if has_perspective else "similarity"
        if (correction := self._FIT.correction(model, *self._correspondences(comparison))) is None:
            return comparison.matrix
        matrix = comparison.corrected_by(correction)
        return matrix if is_plausible(matrix, self._size) else comparison.matrix

    def _correspondences(self, comparison: Comparison) -> tuple[NDArray, NDArray]:
        usable = self._FIT.usable(comparison)
        return self._peaks[usable], (comparison.centres + comparison.shifts)[usable]

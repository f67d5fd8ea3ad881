"""Testing a pose on the pixels: warp the photo back onto the reference, and compare their edges.

A few matched keypoints give a pose that is right near them only. The cells that agree at a small shift
correct it, which brings more cells within reach, until the whole object is aligned or nothing is gained.

Aligning a reference with a photo to a fraction of a pixel, which is more than verifying it needs.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.estimation.fit import fit_robustly
from whatwhere.geometry.hough.find_poses import small_correction
from whatwhere.geometry.points import transform_points
from whatwhere.geometry.quadrilateral import could_be_seen, is_plausible
from whatwhere.geometry.transforms import jacobian
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.verification.comparison import Comparison, compare
from whatwhere.verification.edge_cells import MARGIN, compare_cells
from whatwhere.verification.reference_template import CELL_SIDES, ReferenceTemplate, ScaledTemplate

_MAX_CORRECTIONS = 5
_WORTHWHILE_GAIN = 0.015
_CLEAR_LEAD = 0.03


def verify(
    pattern: ReferenceTemplate, photo: Mipmap, matrix: NDArray[np.float64], is_rough: bool
) -> Comparison:
    """Correct a pose on the pixels, and compare there. A rough one is first corrected at a small size."""
    left, top, right, bottom = pattern.box
    a, b, c, d = jacobian(matrix.tolist(), (left + right) / 2, (top + bottom) / 2)
    side_in_photo = pattern.side * math.sqrt(abs(a * d - b * c)) / photo.pixel_size
    sides = [side for side in CELL_SIDES if side <= min(side_in_photo, pattern.side)] or [min(CELL_SIDES)]
    if is_rough and len(sides) > 2:
        matrix = _settle(pattern, pattern.scaled(sides[2]), photo, matrix).matrix
    return _settle(pattern, pattern.scaled(sides[0]), photo, matrix, is_rough)


def best_of_repeats(pattern: ReferenceTemplate, photo: Mipmap, comparison: Comparison) -> Comparison | None:
    """On a pattern that repeats, move by whole tiles to the best place. None if no place stands out."""
    while pattern.repeats:
        others = [
            _settle(pattern, comparison.template, photo, comparison.matrix @ tile) for tile in pattern.repeats
        ]
        other = max(others, key=lambda other: other.agreement)
        if abs(other.agreement - comparison.agreement) < _CLEAR_LEAD:
            return None
        if other.agreement < comparison.agreement:
            break
        comparison = other
    return comparison


def _settle(
    pattern: ReferenceTemplate,
    template: ScaledTemplate,
    photo: Mipmap,
    matrix: NDArray[np.float64],
    is_rough: bool = True,
) -> Comparison:
    best = compare(template, photo, matrix)
    for _ in range(_MAX_CORRECTIONS):
        if best.loose_agreement < best.agreement + _WORTHWHILE_GAIN:
            break
        corrected = _corrected(best, is_rough)
        if corrected is None or not could_be_seen(corrected.tolist(), *pattern.size):
            break
        trial = compare(template, photo, corrected)
        gain = (trial.support - best.support) / best.detail
        if gain > 0:
            best = trial
        if gain < _WORTHWHILE_GAIN:
            break
    return best


def _corrected(comparison: Comparison, is_rough: bool) -> NDArray[np.float64] | None:
    """The pose that takes each telling cell to where it fits best."""
    # A rough pose needs every hint. A firm one must not be drawn off by lone cells on what hides the object.
    correspondences = comparison.correspondences(lone_too=is_rough)
    correction = small_correction(correspondences[:, :2], correspondences[:, 2:], comparison.template.size)
    return None if correction is None else comparison.corrected_by(correction)


_LEAST_LIKENESS, _LEAST_WEIGHT = 0.55, 0.3
_FEWEST_CELLS = 8
_MOST_SAMPLES = 20  # Most telling cells are right.
_ENOUGH_FOR_PERSPECTIVE = 0.6  # of the object
_TOLERANCE = 0.7  # pixels of the template


class SubpixelRefiner:
    """Matches the cells of one `template` of a pattern with photos."""

    def __init__(self, pattern: ReferenceTemplate, template: ScaledTemplate) -> None:
        self._size, self.template = pattern.size, template
        # Edges cross a cell's border, so even against itself its likeness peaks a little off centre.
        itself = compare_cells(template.edges, template.edges, template.mask, template.cell_side)
        rows, columns = np.indices(itself.seen.shape)
        self._middles = (np.dstack([columns, rows]) + 0.5) * template.cell_side + (MARGIN - 0.5)
        self._peaks = self._middles + np.dstack([itself.shift_x, itself.shift_y])

    def matches(self, photo: Mipmap, matrix: NDArray[np.float64]) -> tuple[NDArray, NDArray]:
        """(N, 2) points of the reference, and where the photo shows them, sought near `matrix`."""
        source, target = self._shifts(compare(self.template, photo, matrix))
        to_reference = self.template.to_reference
        return transform_points(to_reference, source), transform_points(matrix @ to_reference, target)

    def refine(self, comparison: Comparison) -> NDArray[np.float64]:
        """A better matrix than that of a comparison with this template, or the same if few cells tell."""
        source, target = self._shifts(comparison)
        # Perspective that is fitted to a small part throws the far corners about.
        model = (
            "projective"
            if comparison.agreement * comparison.visible > _ENOUGH_FOR_PERSPECTIVE
            else "similarity"
        )
        fit = fit_robustly(model, source, target, threshold=_TOLERANCE, max_trials=_MOST_SAMPLES)
        if fit is None or fit.inliers.sum() < _FEWEST_CELLS:
            return comparison.matrix
        matrix = comparison.corrected_by(fit.matrix)
        return matrix if is_plausible(matrix, self._size) else comparison.matrix

    def _shifts(self, comparison: Comparison) -> tuple[NDArray, NDArray]:
        cells = comparison.cells
        telling = (cells.best_similarity > _LEAST_LIKENESS) & (comparison.weights > _LEAST_WEIGHT)
        return self._peaks[telling], (self._middles + np.dstack([cells.shift_x, cells.shift_y]))[telling]

"""Testing a pose on the pixels: warp the photo back onto the reference, and compare their edges.

A few matched keypoints give a pose that is right near them only. The cells that agree at a small shift
correct it, which brings more cells within reach, until the whole object is aligned or nothing is gained.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.edge_cells import MARGIN, Cells, compare_cells, edge_field
from whatwhere.geometry.matrices import jacobian
from whatwhere.geometry.outlines import could_be_seen
from whatwhere.geometry.pattern import CELL_SIDES, Pattern, Template
from whatwhere.geometry.points import transform_points
from whatwhere.geometry.poses import refit
from whatwhere.image.mipmap import Mipmap
from whatwhere.keypoints.features import Features
from whatwhere.lazy import derived

_BY_CHANCE, _CLEARLY = 0.25, 0.65  # the likeness that unrelated cells reach, and that few of them do
_FULL_DETAIL = 0.3
_GUIDING_LIKENESS = 0.45
_SAME_SHIFT = 1.2  # pixels
_MAX_CORRECTIONS = 5
_WORTHWHILE_GAIN = 0.015
_CLEAR_LEAD = 0.03


@dataclass(frozen=True, eq=False)
class Comparison:
    """A reference beside the part of a photo that `matrix` maps it to."""

    matrix: NDArray[np.float64]
    template: Template
    cells: Cells

    @derived
    def weights(self) -> NDArray[np.float32]:
        """How much each cell can tell: little if it is plain, or a straight edge, which chance matches."""
        cells = self.cells
        return (
            cells.seen
            * np.minimum(cells.detail / _FULL_DETAIL, 1)
            * np.minimum(0.25 + 1.5 * cells.variety, 1)
        )

    @derived
    def votes(self) -> NDArray[np.float32]:
        """For each cell, from 0 if it differs to 1 if it agrees."""
        return ramp(self.cells.likeness, _BY_CHANCE, _CLEARLY)

    @derived
    def support(self) -> float:
        """How many cells' worth agree."""
        return float((self.weights * self.votes).sum())

    @derived
    def agreement(self) -> float:
        """The share of the object's detail within the photo that agrees."""
        return self.support / (float(self.weights.sum()) + 1e-6)

    @property
    def loose_agreement(self) -> float:
        """The same with each cell free to shift a little, as on a bent or solid object."""
        return float(
            (self.weights * ramp(self.cells.best_likeness, _BY_CHANCE, _CLEARLY)).sum()
            / (self.weights.sum() + 1e-6)
        )

    @property
    def visible(self) -> float:
        """The share of the object that lies within the photo."""
        pixels = float(self.cells.seen.sum()) * self.template.cell_side**2
        return pixels / max(int(np.count_nonzero(self.template.belongs)), 1)

    @derived
    def has_company(self) -> NDArray[np.bool_]:
        """The cells that fit at some shift, and have a neighbour that fits at nearly the same."""
        cells = self.cells
        shifts = np.where(cells.best_likeness > _GUIDING_LIKENESS, cells.shift_x + 1j * cells.shift_y, np.nan)
        has_company = np.zeros(shifts.shape, bool)
        for one, other in (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]):
            alike = abs(shifts[one] - shifts[other]) < _SAME_SHIFT
            has_company[one] |= alike
            has_company[other] |= alike
        return has_company

    def covers(self, points: NDArray) -> NDArray[np.bool_]:
        """Which of the photo's (N, 2) `points` lie within the object's box."""
        return self._look_up(np.ones_like(self.votes, bool), points)

    def explains(self, points: NDArray) -> NDArray[np.bool_]:
        """Which of the photo's (N, 2) `points` lie in a cell that agrees."""
        return self._look_up(self.votes > 0.5, points)

    def agreeing_points(self) -> NDArray[np.float64]:
        """The middle of each cell that agrees, in the photo."""
        return transform_points(self._from_cells, np.argwhere(self.votes > 0.5)[:, ::-1] + 0.5)

    @derived
    def _from_cells(self) -> NDArray[np.float64]:
        side, edge = self.template.cell_side, MARGIN - 0.5
        return self.matrix @ self.template.to_reference @ [[side, 0, edge], [0, side, edge], [0, 0, 1]]

    def _look_up(self, marks: NDArray[np.bool_], points: NDArray) -> NDArray[np.bool_]:
        x, y = transform_points(np.linalg.inv(self._from_cells), points).T
        inside = (x >= 0) & (x < marks.shape[1]) & (y >= 0) & (y < marks.shape[0])
        inside[inside] = marks[y[inside].astype(int), x[inside].astype(int)]
        return inside


def compare(template: Template, photo: Mipmap, matrix: NDArray[np.float64]) -> Comparison:
    """Compare at one pose, which maps the reference to the photo."""
    plane, inside = photo.view(matrix @ template.to_reference, template.size)
    cells = compare_cells(template.edges, edge_field(plane), template.belongs & inside, template.cell_side)
    return Comparison(matrix, template, cells)


def verify(pattern: Pattern, photo: Mipmap, matrix: NDArray[np.float64], is_rough: bool) -> Comparison:
    """Correct a pose on the pixels, and compare there. A rough one is first corrected at a small size."""
    left, top, right, bottom = pattern.box
    a, b, c, d = jacobian(matrix.tolist(), (left + right) / 2, (top + bottom) / 2)
    side_in_photo = pattern.side * math.sqrt(abs(a * d - b * c)) / photo.pixel_size
    sides = [side for side in CELL_SIDES if side <= min(side_in_photo, pattern.side)] or [min(CELL_SIDES)]
    if is_rough and len(sides) > 2:
        matrix = _settle(pattern, pattern.template(sides[2]), photo, matrix).matrix
    return _settle(pattern, pattern.template(sides[0]), photo, matrix, is_rough)


def best_of_repeats(pattern: Pattern, photo: Mipmap, comparison: Comparison) -> Comparison | None:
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


def ramp(values: NDArray[np.float32], low: float, high: float) -> NDArray[np.float32]:
    """0 up to `low`, 1 from `high` on, and linear between."""
    return np.minimum(np.maximum((values - low) / (high - low), 0), 1)


def _settle(
    pattern: Pattern, template: Template, photo: Mipmap, matrix: NDArray[np.float64], is_rough: bool = True
) -> Comparison:
    best = compare(template, photo, matrix)
    for _ in range(_MAX_CORRECTIONS):
        if best.loose_agreement < best.agreement + _WORTHWHILE_GAIN:
            break
        corrected = _corrected(best, is_rough)
        if corrected is None or not could_be_seen(corrected.tolist(), *pattern.size):
            break
        trial = compare(template, photo, corrected)
        gain = (trial.support - best.support) / float(best.weights.sum())
        if gain > 0:
            best = trial
        if gain < _WORTHWHILE_GAIN:
            break
    return best


def _corrected(comparison: Comparison, is_rough: bool) -> NDArray[np.float64] | None:
    """The pose that takes each telling cell to where it fits best."""
    cells, template = comparison.cells, comparison.template
    # A rough pose needs every hint. A firm one must not be drawn off by lone cells on what hides the object.
    guides = cells.best_likeness > _GUIDING_LIKENESS if is_rough else comparison.has_company
    rows, columns = np.nonzero(guides & (comparison.weights > 0.2))
    if len(rows) < 4:
        return None
    centres = (np.column_stack([columns, rows]) + 0.5) * template.cell_side + (MARGIN - 0.5)
    shifted = centres + np.column_stack([cells.shift_x[rows, columns], cells.shift_y[rows, columns]])
    ones = np.ones((len(rows), 1), np.float32)
    source, target = (
        Features(points.astype(np.float32), ones[:, 0], 0 * ones[:, 0], ones) for points in (centres, shifted)
    )
    correction = refit(source, target, template.size, np.eye(3))
    if correction is None:
        return None
    to_reference = template.to_reference
    return comparison.matrix @ to_reference @ correction.matrix @ np.linalg.inv(to_reference)

"""Two pictures laid over each other and compared cell by cell, which both tests and corrects a pose.

Blurring the sharper of two aligned planes to match the other.

Blur merges neighbouring edges and so moves them. They lie at the same places only if it is alike.

Correcting a pose on the pixels, from coarse to fine.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.alignment.overlap import Overlap
from whatwhere.geometry import fit_robustly, transform_points
from whatwhere.image.filters.gaussian import blurred
from whatwhere.verification.comparison import Comparison
from whatwhere.verification.edge_cells import MARGIN, compare_cells, edge_field
from whatwhere.verification.reference_template import ScaledTemplate

_BLURS = 0.7, 1.0, 1.4, 2.0, 2.8, 4.0  # pixels
_SAMPLED_ROWS = 40
_SAME = 1.1  # Sharpness differs by this factor through noise and light alone.


def equally_sharp(
    a: NDArray[np.int16], b: NDArray[np.int16], shared: NDArray[np.bool_]
) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
    """The two planes, one perhaps blurred. Only their `shared` pixels are measured."""
    of_a, of_b = _sharpness(a, shared), _sharpness(b, shared)
    if of_a > _SAME * of_b:
        return _softened(a, of_b, shared), b
    if of_b > _SAME * of_a:
        return a, _softened(b, of_a, shared)
    return a, b


def _softened(plane: NDArray[np.int16], sharpness: float, shared: NDArray[np.bool_]) -> NDArray[np.int16]:
    for sigma in _BLURS:
        softer = blurred(plane, sigma)
        if _sharpness(softer, shared) < _SAME * sharpness:
            break
    return softer


def _sharpness(plane: NDArray[np.int16], shared: NDArray[np.bool_]) -> float:
    """The energy of differences over two pixels against that over eight: 1/16 on a ramp, 1 in noise."""
    rows = slice(None, None, max(len(plane) // _SAMPLED_ROWS, 1))
    greys, counted = plane[rows].astype(np.float32), shared[rows, 8:] & shared[rows, :-8]
    near, far = (greys[:, 5:-3] - greys[:, 3:-5])[counted], (greys[:, 8:] - greys[:, :-8])[counted]
    return float(np.square(near).sum() / (np.square(far).sum() + 1))


_GUIDING_LIKENESS, _GUIDING_WEIGHT = 0.5, 0.2
_FEWEST_GUIDES = 8
_TOLERANCE = 1.0  # pixels of the overlay


class Overlay:
    """An overlap, drawn from both pictures with about `side` squared pixels, if they have as many.

    Each is compared with the other in cells of `cell_side` pixels. With `refocus`, at equal blur.
    """

    def __init__(self, overlap: Overlap, side: float, cell_side: int, *, refocus: bool = False) -> None:
        self.overlap, self.side, self._cell_side = overlap, min(side, overlap.side), cell_side
        to_frame, size = overlap.frame(self.side, cell_side, MARGIN)
        self._to_a = overlap.to_a @ to_frame

        plane_a, in_a = overlap.a.view(self._to_a, size)
        plane_b, in_b = overlap.b.view(overlap.matrix @ self._to_a, size)
        shared = in_a & in_b
        if refocus:
            plane_a, plane_b = equally_sharp(plane_a, plane_b, shared)
        edges_a, edges_b = edge_field(plane_a), edge_field(plane_b)
        self._forth = self._compare(edges_a, edges_b, shared)
        self._back = self._compare(edges_b, edges_a, shared)

    @property
    def support(self) -> float:
        """How many cells' worth agree."""
        return (self._forth.support + self._back.support) / 2

    @property
    def agreement(self) -> float:
        """The share of the detail that agrees, in the picture where that is less."""
        return min(self._forth.agreement, self._back.agreement)

    @property
    def breadth(self) -> float:
        """The deviation of the agreeing cells from the line nearest to them, in sides."""
        centres = self._agreeing_centres()
        return math.sqrt(abs(np.linalg.eigvalsh(np.cov(centres.T))[0])) / self.side if len(centres) > 2 else 0

    def agreement_with(self, others: Sequence["Overlay"]) -> float:
        """The share that agrees here or in any of `others`, which may each hold a plane of one scene."""
        weights, votes = self._forth.weights.ravel(), self._forth.votes.ravel()
        points = transform_points(self._to_a, self._centres(np.ones_like(self._forth.votes, bool)))
        for other in others:
            votes = np.maximum(votes, other._forth.explains(points))
        return float(weights @ votes / self._forth.detail)

    def repeats(self, other: "Overlay") -> bool:
        """Whether most of what agrees in `other` agrees here too."""
        return bool(self._forth.explains(other.agreeing_points()).mean() >= 0.5)

    def agreeing_points(self) -> NDArray[np.float64]:
        """The middle of each telling cell that agrees, in a."""
        return transform_points(self._to_a, self._agreeing_centres())

    def corrected(self, model: str) -> Overlap | None:
        """The overlap under the matrix that takes most cells to where they fit best."""
        forth, back = self._forth.cells, self._back.cells
        is_guide = (
            self._is_telling()
            & (np.minimum(forth.best_similarity, back.best_similarity) > _GUIDING_LIKENESS)
            & (np.hypot(forth.shift_x + back.shift_x, forth.shift_y + back.shift_y) < _TOLERANCE)
        )
        if np.count_nonzero(is_guide) < _FEWEST_GUIDES:
            return None
        # The edges just outside a cell bias its shift, alike both ways. The difference is free of that.
        shifts = np.dstack([forth.shift_x - back.shift_x, forth.shift_y - back.shift_y])[is_guide] / 2
        centres = self._centres(is_guide)
        source, target = centres - shifts / 2, centres + shifts / 2
        fit = fit_robustly(model, source, target, threshold=_TOLERANCE, max_trials=500)
        if fit is None:
            return None
        return self.overlap.under(self.overlap.matrix @ self._to_a @ fit.matrix @ np.linalg.inv(self._to_a))

    def _compare(self, edges: NDArray, other_edges: NDArray, shared: NDArray[np.bool_]) -> Comparison:
        cells = compare_cells(edges, other_edges, shared, self._cell_side)
        return Comparison(np.eye(3), ScaledTemplate(self._to_a, edges, shared, self._cell_side), cells)

    def _is_telling(self) -> NDArray[np.bool_]:
        return np.minimum(self._forth.weights, self._back.weights) > _GUIDING_WEIGHT

    def _agreeing_centres(self) -> NDArray[np.float64]:
        return self._centres((self._forth.votes > 0.5) & self._is_telling())

    def _centres(self, cells: NDArray[np.bool_]) -> NDArray[np.float64]:
        return (np.argwhere(cells)[:, ::-1] + 0.5) * self._cell_side + (MARGIN - 0.5)


#: Poses are tested at this size, the side of a square of equal area.
TEST_SIDE = 160

_TEST_CELL = 10
_FINE_SIDE, _FINEST_SIDE, _FINE_CELL = 384, 1000, 16
_MAX_CORRECTIONS, _WORTHWHILE_GAIN = 8, 1.05
_MAX_POLISHES, _AT_REST = 4, 0.5  # pixels


def settled(overlap: Overlap, model: str, side: float = TEST_SIDE) -> Overlay:
    """The pictures compared, with the pose corrected for as long as that makes more of them agree."""
    best = Overlay(overlap, side, _TEST_CELL)
    for _ in range(_MAX_CORRECTIONS):
        if (corrected := best.corrected(model)) is None:
            break
        before, trial = best.support, Overlay(corrected, side, _TEST_CELL)
        if trial.support > before:
            best = trial
        if trial.support < _WORTHWHILE_GAIN * before:
            break
    return best


def polished(overlay: Overlay, model: str) -> Overlap:
    """A settled pose, corrected at a larger size until it rests, and once more if the pictures are huge."""
    overlap = overlay.corrected(model) or overlay.overlap
    for _ in range(_MAX_POLISHES):
        before, overlap = overlap, _corrected_at(overlap, _FINE_SIDE, model)
        if before.shift_to(overlap) * _FINE_SIDE < _AT_REST:
            break
    return _corrected_at(overlap, _FINEST_SIDE, model) if overlap.side > _FINEST_SIDE else overlap


def _corrected_at(overlap: Overlap, side: float, model: str) -> Overlap:
    return Overlay(overlap, side, _FINE_CELL, refocus=True).corrected(model) or overlap

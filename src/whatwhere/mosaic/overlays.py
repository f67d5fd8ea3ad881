"""Two pictures laid over each other and compared cell by cell, which both tests and corrects a pose."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import fit_robustly, transform_points
from whatwhere.geometry.comparison import Comparison
from whatwhere.geometry.edge_cells import MARGIN, compare_cells, edge_field
from whatwhere.geometry.pattern import Template
from whatwhere.mosaic.focus import equally_sharp
from whatwhere.mosaic.overlap import Overlap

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
            votes = np.maximum(votes, other.explains(points))
        return float(weights @ votes / self._forth.detail)

    def explains(self, points: NDArray) -> NDArray[np.bool_]:
        """Which of these (N, 2) points of a lie in a cell that agrees."""
        return self._forth.explains(points)

    def repeats(self, other: "Overlay") -> bool:
        """Whether most of what agrees in `other` agrees here too."""
        return bool(self.explains(other.agreeing_points()).mean() >= 0.5)

    def agreeing_points(self) -> NDArray[np.float64]:
        """The middle of each telling cell that agrees, in a."""
        return transform_points(self._to_a, self._agreeing_centres())

    def corrected(self, model: str) -> Overlap | None:
        """The overlap under the matrix that takes most cells to where they fit best."""
        forth, back = self._forth.cells, self._back.cells
        is_guide = (
            self._is_telling()
            & (np.minimum(forth.best_likeness, back.best_likeness) > _GUIDING_LIKENESS)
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
        return Comparison(np.eye(3), Template(self._to_a, edges, shared, self._cell_side), cells)

    def _is_telling(self) -> NDArray[np.bool_]:
        return np.minimum(self._forth.weights, self._back.weights) > _GUIDING_WEIGHT

    def _agreeing_centres(self) -> NDArray[np.float64]:
        return self._centres((self._forth.votes > 0.5) & self._is_telling())

    def _centres(self, cells: NDArray[np.bool_]) -> NDArray[np.float64]:
        return (np.argwhere(cells)[:, ::-1] + 0.5) * self._cell_side + (MARGIN - 0.5)

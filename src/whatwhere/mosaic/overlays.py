"""Two pictures laid over each other and compared cell by cell, which both tests and corrects a pose."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import fit_robustly
from whatwhere.geometry.edge_cells import MARGIN, compare_cells, edge_field
from whatwhere.geometry.pattern import Template
from whatwhere.geometry.verification import Comparison
from whatwhere.mosaic.overlap import Overlap

_GUIDING_LIKENESS, _GUIDING_WEIGHT = 0.5, 0.2
_FEWEST_GUIDES = 8


class Overlay:
    """An overlap drawn from both pictures, with about `side` squared pixels.

    Attributes
    ----------
    to_a : (3, 3) ndarray
        From the pixels drawn.
    """

    def __init__(self, overlap: Overlap, side: float, cell_side: int) -> None:
        self.overlap, self.side, self._cell_side = overlap, side, cell_side
        inner = np.ceil((overlap.high - overlap.low) * side / cell_side) * cell_side
        width, height = (inner + 2 * MARGIN).astype(int).tolist()
        x0, y0 = (overlap.low + overlap.high - np.array([width - 1, height - 1]) / side) / 2
        self.to_a = overlap.to_a @ [[1 / side, 0, x0], [0, 1 / side, y0], [0, 0, 1]]

        plane_a, in_a = overlap.a.view(self.to_a, (width, height))
        plane_b, in_b = overlap.b.view(overlap.matrix @ self.to_a, (width, height))
        edges, shared = (edge_field(plane_a), edge_field(plane_b)), in_a & in_b
        self._forth, self._back = (
            Comparison(
                np.eye(3),
                Template(np.eye(3), one, shared, cell_side),
                compare_cells(one, other, shared, cell_side),
            )
            for one, other in (edges, edges[::-1])
        )

    @property
    def support(self) -> float:
        """How many cells' worth agree."""
        return (self._forth.support + self._back.support) / 2

    @property
    def agreement(self) -> float:
        """The share of the detail that agrees, in the picture where that is less."""
        return min(self._forth.agreement, self._back.agreement)

    @property
    def loose_agreement(self) -> float:
        """The same with each cell free to shift a little, as in a scene that is not flat."""
        return min(self._forth.loose_agreement, self._back.loose_agreement)

    def corrected(self, model: str, threshold: float) -> NDArray[np.float64] | None:
        """The matrix that takes most cells to within `threshold` pixels of where they fit best."""
        forth, back = self._forth.cells, self._back.cells
        # A cell's shift is biased by the edges just outside it, alike both ways. The difference is not.
        shifts = np.stack([forth.shift_x - back.shift_x, forth.shift_y - back.shift_y], axis=-1) / 2
        is_guide = (
            (np.minimum(forth.best_likeness, back.best_likeness) > _GUIDING_LIKENESS)
            & (np.minimum(self._forth.weights, self._back.weights) > _GUIDING_WEIGHT)
            & (np.hypot(forth.shift_x + back.shift_x, forth.shift_y + back.shift_y) < 1)
        )
        centres = (np.argwhere(is_guide)[:, ::-1] + 0.5) * self._cell_side + (MARGIN - 0.5)
        if len(centres) < _FEWEST_GUIDES:
            return None
        half = shifts[is_guide] / 2
        fit = fit_robustly(model, centres - half, centres + half, threshold=threshold, max_trials=500)
        if fit is None:
            return None
        return self.overlap.matrix @ self.to_a @ fit.matrix @ np.linalg.inv(self.to_a)

"""Comparing a reference with a part of a photo at one pose: which cells agree, and their totals."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.points import transform_points
from whatwhere.geometry.transforms import adjugate, project, read_matrix
from whatwhere.image.picture import invert_scale_shift
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.lazy import cached_property
from whatwhere.simd import inline, kernel
from whatwhere.verification.edge_cells import MARGIN, Cells, compare_cells, edge_field
from whatwhere.verification.reference_template import ScaledTemplate

_CHANCE_SIMILARITY = 0.25  # Unrelated cells reach this correlation.
_CLEAR_SIMILARITY = 0.65  # Few unrelated cells reach this one.
_FULL_DETAIL = 0.3  # A cell with this mean squared edge vector has its full weight.
_MIN_MATCH_SIMILARITY = 0.45  # for a cell's best shift to count as a correspondence
_MIN_MATCH_WEIGHT = 0.2
_MAX_SHIFT_DIFFERENCE = 1.2  # pixels, between neighbouring cells that are coherent
_ISOLATED, _COHERENT = 1, 2


class _CellScores(NamedTuple):
    """What `Comparison`'s properties are read from. The arrays have an entry for each cell."""

    weights: NDArray[np.float32]
    votes: NDArray[np.float32]
    coherent: NDArray[np.float32]
    match_kinds: NDArray[np.float32]  # 0 for no correspondence, `_ISOLATED` or `_COHERENT`
    moves: NDArray[np.float64]  # (rows, columns, 4): each cell's centre, and where it fits best
    detail: float
    support: float
    loose_support: float
    seen: float


@dataclass(frozen=True, eq=False)
class Comparison:
    """A reference beside the part of a photo that `matrix` maps it to."""

    matrix: NDArray[np.float64]
    template: ScaledTemplate
    cells: Cells

    @property
    def weights(self) -> NDArray[np.float32]:
        """How informative each cell is. Plain cells and straight edges count little, as chance fits them."""
        return self._scores.weights

    @property
    def votes(self) -> NDArray[np.float32]:
        """For each cell, from 0 if it differs to 1 if it agrees."""
        return self._scores.votes

    @property
    def coherent_support(self) -> NDArray[np.float32]:
        """How far each cell agrees, at a shift that a neighbour shares. Parallax passes; chance fails."""
        return self._scores.coherent

    @property
    def centres(self) -> NDArray[np.float64]:
        """(rows, columns, 2): the centre of each cell, in the template."""
        return self._scores.moves[..., :2]

    @property
    def shifts(self) -> NDArray[np.float32]:
        """(rows, columns, 2): the shift at which each cell fits best, in the template's pixels."""
        return np.dstack([self.cells.shift_x, self.cells.shift_y])

    @property
    def detail(self) -> float:
        """The sum of the weights, which is the most support that a pose could have."""
        return self._scores.detail

    @property
    def support(self) -> float:
        """The weighted number of cells that agree."""
        return self._scores.support

    @property
    def agreement(self) -> float:
        """The share of the object's detail within the photo that agrees."""
        return self.support / (self.detail + 1e-6)

    @property
    def loose_agreement(self) -> float:
        """The same with each cell free to shift a little, as on a bent or solid object."""
        return self._scores.loose_support / (self.detail + 1e-6)

    @property
    def visible(self) -> float:
        """The share of the object that lies within the photo."""
        pixels = self._scores.seen * self.template.cell_side**2
        return pixels / max(int(np.count_nonzero(self.template.mask)), 1)

    def correspondences(self, include_isolated: bool) -> NDArray[np.float64]:
        """(N, 4): the centre of each informative cell in the template, and where it fits best.

        Without `include_isolated`, a cell counts only if a neighbour fits at nearly the same shift.
        """
        return self._scores.moves[self._scores.match_kinds >= (_ISOLATED if include_isolated else _COHERENT)]

    def corrected_by(self, correction: NDArray[np.float64]) -> NDArray[np.float64]:
        """`matrix` after a correction that is given in the template's pixels."""
        return self._from_template.dot(correction).dot(invert_scale_shift(self.template.to_reference))

    def covers(self, points: NDArray) -> NDArray[np.bool_]:
        """Which of the photo's (N, 2) `points` lie within the object's box."""
        return self._have_votes_above(-1, points)

    def explains(self, points: NDArray) -> NDArray[np.bool_]:
        """Which of the photo's (N, 2) `points` lie in a cell that agrees."""
        return self._have_votes_above(0.5, points)

    def agreeing_points(self) -> NDArray[np.float64]:
        """The middle of each cell that agrees, in the photo."""
        return transform_points(self._from_template, self._scores.moves[self.votes > 0.5, :2])

    @cached_property
    def _from_template(self) -> NDArray[np.float64]:
        return self.matrix.dot(self.template.to_reference)

    @cached_property
    def _scores(self) -> _CellScores:
        shape = self.cells.seen.shape
        maps, moves, totals = np.empty((4, *shape), np.float32), np.empty((*shape, 4)), np.empty(4)
        _score_cells(*self.cells[:3], *self.cells[4:], self.template.cell_side, maps, moves, totals)
        return _CellScores(maps[0], maps[1], maps[2], maps[3], moves, *totals.tolist())

    def _have_votes_above(self, threshold: float, points: NDArray) -> NDArray[np.bool_]:
        points, marks = np.ascontiguousarray(points, np.float64).reshape(-1, 2), np.empty(len(points), bool)
        _look_up(self.votes, threshold, self._from_template, self.template.cell_side, points, marks)
        return marks


def compare(template: ScaledTemplate, photo: Mipmap, matrix: NDArray[np.float64]) -> Comparison:
    """Compare at one pose, which maps the reference to the photo."""
    plane, inside = photo.view(matrix.dot(template.to_reference), template.size)
    cells = compare_cells(template.edges, edge_field(plane), template.mask & inside, template.cell_side)
    return Comparison(matrix, template, cells)


@inline
def _ramp(value: float, low: float, high: float) -> float:
    """0 up to `low`, 1 from `high` on, and linear between."""
    return min(max((value - low) / (high - low), 0.0), 1.0)


@kernel
def _score_cells(
    seen: NDArray,
    detail: NDArray,
    variety: NDArray,
    similarity: NDArray,
    best_similarity: NDArray,
    shift_x: NDArray,
    shift_y: NDArray,
    side: int,
    maps: NDArray,
    moves: NDArray,
    totals: NDArray,
) -> None:
    """From the fields of `Cells`, fill those of `_CellScores`: its four `maps`, `moves` and four `totals`."""
    rows, columns = seen.shape
    weights = support = loose_support = shown = 0.0
    for row in range(rows):
        for column in range(columns):
            cell, kind = (row, column), 0
            if best_similarity[cell] > _MIN_MATCH_SIMILARITY:
                kind = _ISOLATED
                for down, across in (-1, 0), (1, 0), (0, -1), (0, 1):
                    other = row + down, column + across
                    if (
                        0 <= other[0] < rows
                        and 0 <= other[1] < columns
                        and best_similarity[other] > _MIN_MATCH_SIMILARITY
                    ):
                        x, y = shift_x[other] - shift_x[cell], shift_y[other] - shift_y[cell]
                        kind = _COHERENT if x * x + y * y < _MAX_SHIFT_DIFFERENCE**2 else kind

            weight = seen[cell] * min(detail[cell] / _FULL_DETAIL, 1.0) * min(0.25 + 1.5 * variety[cell], 1.0)
            vote, best = (
                _ramp(1.0 * similarity[cell], _CHANCE_SIMILARITY, _CLEAR_SIMILARITY),
                1.0 * best_similarity[cell],
            )
            maps[0, row, column], maps[1, row, column] = weight, vote
            maps[2, row, column] = weight * (kind == _COHERENT) * _ramp(best, 0.45, 0.75)
            maps[3, row, column] = kind * (weight > _MIN_MATCH_WEIGHT)
            move = moves[cell]
            move[0], move[1] = (column + 0.5) * side + MARGIN - 0.5, (row + 0.5) * side + MARGIN - 0.5
            move[2], move[3] = move[0] + shift_x[cell], move[1] + shift_y[cell]
            weights, support, shown = weights + weight, support + weight * vote, shown + seen[cell]
            loose_support += weight * _ramp(best, _CHANCE_SIMILARITY, _CLEAR_SIMILARITY)
    totals[0], totals[1], totals[2], totals[3] = weights, support, loose_support, shown


@kernel
def _look_up(
    votes: NDArray, threshold: float, from_template: NDArray, side: int, points: NDArray, marks: NDArray
) -> None:
    """Mark those of the photo's (N, 2) `points` that lie in a cell whose vote exceeds `threshold`."""
    to_template = adjugate(read_matrix(from_template))
    for at in range(len(points)):
        x, y, _ = project(to_template, points[at, 0], points[at, 1])
        column, row = (x - (MARGIN - 0.5)) / side, (y - (MARGIN - 0.5)) / side
        is_inside = 0 <= column < votes.shape[1] and 0 <= row < votes.shape[0]
        marks[at] = is_inside and votes[int(row), int(column)] > threshold

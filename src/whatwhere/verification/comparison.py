"""A reference beside a part of a photo, at one pose: which cells agree, and what they add up to."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.points import transform_points
from whatwhere.geometry.transforms import adjugate, project, read_matrix
from whatwhere.image.resample.mipmap import Mipmap
from whatwhere.lazy import cached_property
from whatwhere.simd import inline, kernel
from whatwhere.verification.edge_cells import MARGIN, Cells, compare_cells, edge_field
from whatwhere.verification.reference_template import ScaledTemplate

_BY_CHANCE, _CLEARLY = 0.25, 0.65  # the likeness that unrelated cells reach, and that few of them do
_FULL_DETAIL = 0.3
_GUIDING_LIKENESS, _GUIDING_WEIGHT = 0.45, 0.2
_SAME_SHIFT = 1.2  # pixels
_LONE, _IN_COMPANY = 1, 2


class _Verdict(NamedTuple):
    weights: NDArray[np.float32]
    votes: NDArray[np.float32]
    coherent: NDArray[np.float32]
    guidance: NDArray[np.float32]  # 0, `_LONE` or `_IN_COMPANY`
    moves: NDArray[np.float64]  # (rows, columns, 4): each cell's middle, and where it fits best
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
        """How much each cell can tell: little if it is plain, or a straight edge, which chance matches."""
        return self._verdict.weights

    @property
    def votes(self) -> NDArray[np.float32]:
        """For each cell, from 0 if it differs to 1 if it agrees."""
        return self._verdict.votes

    @property
    def coherent_support(self) -> NDArray[np.float32]:
        """How far each cell agrees, at a shift that a neighbour shares. Parallax passes; chance fails."""
        return self._verdict.coherent

    @property
    def detail(self) -> float:
        """How many cells' worth could have agreed."""
        return self._verdict.detail

    @property
    def support(self) -> float:
        """How many cells' worth agree."""
        return self._verdict.support

    @property
    def agreement(self) -> float:
        """The share of the object's detail within the photo that agrees."""
        return self.support / (self.detail + 1e-6)

    @property
    def loose_agreement(self) -> float:
        """The same with each cell free to shift a little, as on a bent or solid object."""
        return self._verdict.loose_support / (self.detail + 1e-6)

    @property
    def visible(self) -> float:
        """The share of the object that lies within the photo."""
        pixels = self._verdict.seen * self.template.cell_side**2
        return pixels / max(int(np.count_nonzero(self.template.mask)), 1)

    def correspondences(self, lone_too: bool) -> NDArray[np.float64]:
        """(N, 4): the middle of each telling cell in the template, and where it fits best.

        Without `lone_too`, only those count that have a neighbour which fits at nearly the same shift.
        """
        return self._verdict.moves[self._verdict.guidance >= (_LONE if lone_too else _IN_COMPANY)]

    def corrected_by(self, correction: NDArray[np.float64]) -> NDArray[np.float64]:
        """`matrix` after a correction that is given in the template's pixels."""
        (across, _, left), (_, down, top), _ = self.template.to_reference.tolist()
        to_template = [1 / across, 0, -left / across], [0, 1 / down, -top / down], [0, 0, 1.0]
        return self._from_template.dot(correction).dot(to_template)

    def covers(self, points: NDArray) -> NDArray[np.bool_]:
        """Which of the photo's (N, 2) `points` lie within the object's box."""
        return self._have_votes_above(-1, points)

    def explains(self, points: NDArray) -> NDArray[np.bool_]:
        """Which of the photo's (N, 2) `points` lie in a cell that agrees."""
        return self._have_votes_above(0.5, points)

    def agreeing_points(self) -> NDArray[np.float64]:
        """The middle of each cell that agrees, in the photo."""
        return transform_points(self._from_template, self._verdict.moves[self.votes > 0.5, :2])

    @cached_property
    def _from_template(self) -> NDArray[np.float64]:
        return self.matrix.dot(self.template.to_reference)

    @cached_property
    def _verdict(self) -> _Verdict:
        shape = self.cells.seen.shape
        maps, moves, totals = np.empty((4, *shape), np.float32), np.empty((*shape, 4)), np.empty(4)
        _judge(*self.cells, self.template.cell_side, maps, moves, totals)
        return _Verdict(maps[0], maps[1], maps[2], maps[3], moves, *totals.tolist())

    def _have_votes_above(self, least: float, points: NDArray) -> NDArray[np.bool_]:
        points, marks = np.ascontiguousarray(points, np.float64).reshape(-1, 2), np.empty(len(points), bool)
        _look_up(self.votes, least, self._from_template, self.template.cell_side, points, marks)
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
def _judge(
    seen: NDArray,
    detail: NDArray,
    variety: NDArray,
    _: NDArray,
    similarity: NDArray,
    best_similarity: NDArray,
    shift_x: NDArray,
    shift_y: NDArray,
    side: int,
    maps: NDArray,
    moves: NDArray,
    totals: NDArray,
) -> None:
    """Fill the fields of a `_Verdict` from those of `Cells`."""
    rows, columns = seen.shape
    weights = support = loose_support = shown = 0.0
    for row in range(rows):
        for column in range(columns):
            cell, guidance = (row, column), 0
            if best_similarity[cell] > _GUIDING_LIKENESS:
                guidance = _LONE
                for down, across in (-1, 0), (1, 0), (0, -1), (0, 1):
                    other = row + down, column + across
                    if (
                        0 <= other[0] < rows
                        and 0 <= other[1] < columns
                        and best_similarity[other] > _GUIDING_LIKENESS
                    ):
                        x, y = shift_x[other] - shift_x[cell], shift_y[other] - shift_y[cell]
                        guidance = _IN_COMPANY if x * x + y * y < _SAME_SHIFT * _SAME_SHIFT else guidance

            weight = seen[cell] * min(detail[cell] / _FULL_DETAIL, 1.0) * min(0.25 + 1.5 * variety[cell], 1.0)
            vote, best = _ramp(1.0 * similarity[cell], _BY_CHANCE, _CLEARLY), 1.0 * best_similarity[cell]
            maps[0, row, column], maps[1, row, column] = weight, vote
            maps[2, row, column] = weight * (guidance == _IN_COMPANY) * _ramp(best, 0.45, 0.75)
            maps[3, row, column] = guidance * (weight > _GUIDING_WEIGHT)
            move = moves[cell]
            move[0], move[1] = (column + 0.5) * side + MARGIN - 0.5, (row + 0.5) * side + MARGIN - 0.5
            move[2], move[3] = move[0] + shift_x[cell], move[1] + shift_y[cell]
            weights, support, shown = weights + weight, support + weight * vote, shown + seen[cell]
            loose_support += weight * _ramp(best, _BY_CHANCE, _CLEARLY)
    totals[0], totals[1], totals[2], totals[3] = weights, support, loose_support, shown


@kernel
def _look_up(
    votes: NDArray, least: float, from_template: NDArray, side: int, points: NDArray, marks: NDArray
) -> None:
    to_template = adjugate(read_matrix(from_template))
    for at in range(len(points)):
        x, y, _ = project(to_template, points[at, 0], points[at, 1])
        column, row = (x - (MARGIN - 0.5)) / side, (y - (MARGIN - 0.5)) / side
        is_inside = 0 <= column < votes.shape[1] and 0 <= row < votes.shape[0]
        marks[at] = is_inside and votes[int(row), int(column)] > least

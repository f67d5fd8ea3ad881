"""The grid in which tiles were taken, where their order makes it evident.

A stage moves by one step along a line, and by another to the next line, which it runs through in the same
direction (a raster) or back (a snake). Each such layout is tried, and the links between its neighbours vote
for the two steps. J. Chalfoun et al., "MIST: accurate and scalable microscopy image stitching tool with stage
modeling and error minimization", Scientific Reports 7, 2017, takes the layout as given.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.stitching.shifts.links import ShiftLink

_MIN_VOTES = 3  # links, of which two only give the steps
_MARGIN = 1.25  # the ratio of evidence by which a layout must beat the others
_MAX_SKEW = 0.1  # of a step, across its axis


class TileGrid(NamedTuple):
    """Each tile's (N, 2) place along its line and number of its line, and the (2, 2) steps of those."""

    cells: NDArray[np.int64]
    steps: NDArray[np.float64]
    evidence: float

    def shift(self, a: int, b: int) -> NDArray[np.float64]:
        return (self.cells[b] - self.cells[a]) @ self.steps

    def neighbours(self) -> list[tuple[int, int]]:
        numbers = {(x, y): number for number, (x, y) in enumerate(self.cells.tolist())}
        pairs = ((a, numbers.get(cell)) for (x, y), a in numbers.items() for cell in ((x + 1, y), (x, y + 1)))
        return [(min(a, b), max(a, b)) for a, b in pairs if b is not None]


def evident_grid(
    count: int, links: list[ShiftLink], sure: list[ShiftLink], tolerance: float
) -> TileGrid | None:
    """The one layout that many `links` support, and that every `sure` one fits within `tolerance` pixels."""
    grids = []
    for length, snakes in product(range(2, count + 1), (False, True)):
        lines, places = np.divmod(np.arange(count), length)
        if snakes and length == count:
            continue
        cells = np.c_[np.where(snakes & (lines % 2 == 1), length - 1 - places, places), lines]
        grid = _fitted(cells, links, sure, tolerance)
        if grid and all(abs(grid.shift(link.a, link.b) - link.shift).max() <= 2 * tolerance for link in sure):
            grids.append(grid)
    grids.sort(key=lambda grid: -grid.evidence)
    is_tied = len(grids) > 1 and grids[0].evidence < _MARGIN * grids[1].evidence
    return grids[0] if grids and not is_tied else None


def _fitted(
    cells: NDArray, links: list[ShiftLink], sure: list[ShiftLink], tolerance: float
) -> TileGrid | None:
    steps, evidence, votes = np.zeros((2, 2)), 0.0, 0
    for axis in range(2 if cells[:, 1].any() else 1):
        moves = ((link, cells[link.b] - cells[link.a]) for link in links if is_along_an_axis(link.shift))
        own = [(link, move[axis]) for link, move in moves if abs(move[axis]) == 1 and not move[1 - axis]]
        if not own:
            return None
        shifts = np.array([link.shift * sign for link, sign in own])
        are_near = abs(shifts[:, None] - shifts).max(axis=2) <= tolerance
        totals = are_near @ [link.evidence for link, _ in own]
        voters = [own[at][0] for at in np.flatnonzero(are_near[totals.argmax()])]
        if len(voters) < 2 and not any(voters[0] is link for link in sure):
            return None
        steps[axis] = np.median(shifts[are_near[totals.argmax()]], axis=0)
        evidence, votes = evidence + totals.max(), votes + len(voters)
    is_crossed = not cells[:, 1].any() or abs(steps[0]).argmax() != abs(steps[1]).argmax()
    return TileGrid(cells, steps, evidence) if votes >= _MIN_VOTES and is_crossed else None


def is_along_an_axis(shift: NDArray) -> bool:
    """Whether a stage could have taken this step."""
    return bool(abs(shift).min() < _MAX_SKEW * abs(shift).max())

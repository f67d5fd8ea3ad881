"""Counting each point once, however many matches it takes part in.

A keypoint with two orientations is matched twice, and one blob may attract dozens of wrong matches. Neither
is more evidence than a single match.

`point_ids` has four rows, and a column for each match. Two rows give the ids of its source and target points.
An id is the number of the first match that has the point. The other two rows mark, by id, the last pass that
saw each point. An extra column holds the number of the current pass.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.estimation.hash_grid import EMPTY, VALUE, empty_cells, find_cell, slots_for
from whatwhere.geometry.estimation.match_table import PRIOR, WEIGHT, U, V, X, Y
from whatwhere.simd import inline, kernel

_SOURCE, _TARGET, _SOURCE_MARK, _TARGET_MARK = range(4)
_COORDINATE_MASK = 2**31 - 1


def point_ids_of(table: NDArray, count: int, source_cell: float, target_cell: float) -> NDArray[np.int32]:
    """Points that round to the same multiple of their cell size share an id. With a size of 0, none do."""
    point_ids = np.zeros((4, count + 1), np.int32)
    _assign_ids(table, source_cell, target_cell, np.empty((slots_for(count), 2), np.int64), point_ids)
    return point_ids


@inline
def clear_marks(point_ids: NDArray) -> None:
    point_ids[0, -1] += 1


@inline
def mark_if_unseen(point_ids: NDArray, match: int) -> bool:
    """Whether both points of `match` are unmarked since `clear_marks`. If so, mark them."""
    source, target, current = point_ids[_SOURCE, match], point_ids[_TARGET, match], point_ids[0, -1]
    if point_ids[_SOURCE_MARK, source] == current or point_ids[_TARGET_MARK, target] == current:
        return False
    point_ids[_SOURCE_MARK, source] = point_ids[_TARGET_MARK, target] = current
    return True


@kernel
def set_priors(table: NDArray, point_ids: NDArray) -> None:
    """Divide a prior of 1 among the matches of each target point."""
    ids = point_ids[_TARGET]
    for match in range(len(ids) - 1):
        table[PRIOR, ids[match]] += ids[match] != match
    for match in range(len(ids) - 2, -1, -1):  # backwards, as a point's first match holds its total
        table[PRIOR, match] = 1 / table[PRIOR, ids[match]]


@kernel
def keep_distinct(table: NDArray, point_ids: NDArray) -> None:
    """Zero the weight of each match that shares a point with an earlier weighted one."""
    clear_marks(point_ids)
    for match in range(point_ids.shape[1] - 1):
        if table[WEIGHT, match] > 0 and not mark_if_unseen(point_ids, match):
            table[WEIGHT, match] = 0


@kernel
def _assign_ids(
    table: NDArray, source_cell: float, target_cell: float, cells: NDArray, point_ids: NDArray
) -> None:
    for side, x, y, cell_size in (_SOURCE, X, Y, source_cell), (_TARGET, U, V, target_cell):
        empty_cells(cells, len(cells))
        for match in range(point_ids.shape[1] - 1):
            point_ids[side, match] = match
            if cell_size > 0:
                column = math.floor(table[x, match] * (1 / cell_size) + 0.5) & _COORDINATE_MASK
                row = math.floor(table[y, match] * (1 / cell_size) + 0.5) & _COORDINATE_MASK
                cell = find_cell(cells, len(cells), row << 31 | column)
                if cells[cell, VALUE] == EMPTY:
                    cells[cell, VALUE] = match
                point_ids[side, match] = cells[cell, VALUE]

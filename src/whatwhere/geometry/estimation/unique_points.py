"""Counting each point once, however many matches it takes part in.

A keypoint with two orientations is matched twice, and one blob may attract dozens of wrong matches.
Neither is more evidence than a single match.

A *register* has a column for each match. It gives the place of its source and of its target, which is
the first match to have that point, and for each place the last count that met it. A last column holds
the number of the current count.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.estimation.hash_grid import EMPTY, VALUE, empty_cells, find_cell, slots_for
from whatwhere.geometry.estimation.match_table import SHARE, WEIGHT, U, V, X, Y
from whatwhere.simd import inline, kernel

_SOURCE, _TARGET, _SOURCE_MET, _TARGET_MET = range(4)
_COORDINATE_MASK = 2**31 - 1


def register_of(table: NDArray, count: int, source_grain: float, target_grain: float) -> NDArray[np.int32]:
    """Points that round to the same multiples of their grain are one place. With a grain of 0, none are."""
    register = np.zeros((4, count + 1), np.int32)
    _find_places(table, source_grain, target_grain, np.empty((slots_for(count), 2), np.int64), register)
    return register


@inline
def start_count(register: NDArray) -> None:
    register[0, -1] += 1


@inline
def counts_anew(register: NDArray, match: int) -> bool:
    """Whether neither point of `match` has been counted since `start_count`. If so, both now are."""
    source, target, current = register[_SOURCE, match], register[_TARGET, match], register[0, -1]
    if register[_SOURCE_MET, source] == current or register[_TARGET_MET, target] == current:
        return False
    register[_SOURCE_MET, source] = register[_TARGET_MET, target] = current
    return True


@kernel
def share_out(table: NDArray, register: NDArray) -> None:
    """Let the matches of each target place have a share of 1 between them."""
    places = register[_TARGET]
    for match in range(len(places) - 1):
        table[SHARE, places[match]] += places[match] != match
    for match in range(len(places) - 2, -1, -1):  # backwards, as the first of a place holds its total
        table[SHARE, match] = 1 / table[SHARE, places[match]]


@kernel
def keep_distinct(table: NDArray, register: NDArray) -> None:
    """Of the matches that have a weight, leave it to the first at each place."""
    start_count(register)
    for match in range(register.shape[1] - 1):
        if table[WEIGHT, match] > 0 and not counts_anew(register, match):
            table[WEIGHT, match] = 0


@kernel
def _find_places(
    table: NDArray, source_grain: float, target_grain: float, cells: NDArray, register: NDArray
) -> None:
    for side, x, y, grain in (_SOURCE, X, Y, source_grain), (_TARGET, U, V, target_grain):
        empty_cells(cells, len(cells))
        for match in range(register.shape[1] - 1):
            register[side, match] = match
            if grain > 0:
                column = math.floor(table[x, match] * (1 / grain) + 0.5) & _COORDINATE_MASK
                row = math.floor(table[y, match] * (1 / grain) + 0.5) & _COORDINATE_MASK
                cell = find_cell(cells, len(cells), row << 31 | column)
                if cells[cell, VALUE] == EMPTY:
                    cells[cell, VALUE] = match
                register[side, match] = cells[cell, VALUE]

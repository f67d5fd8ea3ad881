"""The match table that kernels work on: a float64 array with a column for each match, padded to vectors."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.transforms import Matrix, project
from whatwhere.simd import inline
from whatwhere.simd.vector import LANES, Vector, load, store

#: How many matches a vector holds.
STEP = LANES // 2

#: Numba compiles a helper anew for each integer width and each literal that it is given. This avoids both.
as_index: Callable[[Any], int] = np.int64  # type: ignore[assignment]

X, Y = as_index(0), as_index(1)  # the source point
U, V = as_index(2), as_index(3)  # the target point
PRIOR = as_index(4)  # its fixed weight: less if it shares a point, and 0 in the padding
WEIGHT = as_index(5)  # its weight in the next least-squares fit
MAPPED_U, MAPPED_V = as_index(6), as_index(7)  # where the last matrix took the source point
_ROWS = 8


def table_of(source: NDArray, target: NDArray) -> NDArray[np.float64]:
    """The table of two (N, 2) arrays of points, each match with a prior and a weight of 1."""
    count = len(source)
    table = np.zeros((_ROWS, (count // STEP + 1) * STEP))
    table[X : Y + 1, :count], table[U : V + 1, :count] = source.T, target.T
    table[PRIOR : WEIGHT + 1, :count] = 1
    return table


@inline
def read(table: NDArray, row: int, at: int) -> Vector:
    return load(table, row * table.shape[1] + at)


@inline
def write(table: NDArray, row: int, at: int, values: Vector) -> None:
    store(table, row * table.shape[1] + at, values)


@inline
def transfer(table: NDArray, at: int, matrix: Matrix) -> tuple[Vector, Vector, Vector, Vector]:
    """`project` for a vector of matches, followed by the squared distances to their targets."""
    u, v, inverse_depth = project(matrix, read(table, X, at), read(table, Y, at))
    across, down = u - read(table, U, at), v - read(table, V, at)
    return u, v, inverse_depth, across * across + down * down

"""``rows @ matrix + offset`` for many rows and one small matrix.

It runs at the pace of BLAS on one thread. Unlike BLAS it starts no threads of its own, and gives the same
bits however the rows are shared out.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, load, store

_PANEL = 2 * LANES  # columns
_TILE = 4  # rows


class Affine:
    """The map, with its (D, K) `matrix` laid out for the kernel.

    Results have more than K columns where that makes whole vectors. Those hold `padding`.
    """

    def __init__(self, matrix: NDArray, offset: NDArray | float = 0, padding: float = 0) -> None:
        length, count = matrix.shape
        self._offset = np.full(count + -count % _PANEL, padding, np.float32)
        self._offset[:count] = offset
        padded = np.zeros((length, len(self._offset)), np.float32)
        padded[:, :count] = matrix
        self._panels = np.ascontiguousarray(padded.reshape(length, -1, _PANEL).swapaxes(0, 1))

    def __call__(self, rows: NDArray, width: int = 0) -> NDArray[np.float32]:
        """Columns of `rows` beyond D are passed over. Any that a larger `width` adds are not set."""
        rows = np.ascontiguousarray(rows, np.float32)
        assert rows.shape[1] >= self._panels.shape[1]
        result = np.empty((len(rows), max(len(self._offset), width)), np.float32)
        _multiply(rows, self._panels, self._offset, result)
        return result


@inline
def _add_four(sums: tuple, weights: Vector, values: tuple) -> tuple:
    a, b, c, d = sums
    return a + weights * values[0], b + weights * values[1], c + weights * values[2], d + weights * values[3]


@kernel
def _multiply(rows: NDArray, panels: NDArray, offset: NDArray, result: NDArray) -> None:
    """Fill `result` from `rows`, the matrix as (K / `_PANEL`, D, `_PANEL`) `panels`, and the `offset`.

    A tile of four rows by two vectors of columns is summed in eight registers.
    """
    length, last, width = panels.shape[1], len(rows) - 1, result.shape[1]
    for row in range(0, len(rows), _TILE):
        tile = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
        a, b, c, d = rows[tile[0]], rows[tile[1]], rows[tile[2]], rows[tile[3]]
        for column in range(0, len(offset), _PANEL):
            first, second = load(offset, column), load(offset, column + LANES)
            left, right = (first, first, first, first), (second, second, second, second)
            for step in range(length):
                inner, at = np.uint64(step), column * length + step * _PANEL
                values = a[inner], b[inner], c[inner], d[inner]
                left = _add_four(left, load(panels, at), values)
                right = _add_four(right, load(panels, at + LANES), values)
            for each in range(_TILE):
                store(result, tile[each] * width + column, left[each])
                store(result, tile[each] * width + column + LANES, right[each])

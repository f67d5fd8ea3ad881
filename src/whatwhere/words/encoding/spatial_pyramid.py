"""The spatial pyramid, and the normalisations that encodings share.

A pyramid of ``levels`` L has grids of 1 x 1, 2 x 2 and so on to 2^L x 2^L cells: 1, 5 or 21 cells for
L = 0, 1 or 2. They follow one another from coarse to fine, each row by row (Lazebnik, Schmid and Ponce,
"Beyond bags of features", CVPR 2006).
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.validation import check_whole
from whatwhere.words.encoding.descriptors import Described, Size, positions_of

_MAX_LEVELS = 4
_MAX_LENGTH = 2**24


def encoded_length(levels: int, cell_length: int) -> int:
    """The length of a whole pyramid. An absurd one is refused."""
    check_whole("levels", levels, 0, _MAX_LEVELS)
    length = (4 ** (levels + 1) - 1) // 3 * cell_length
    if length > _MAX_LENGTH:
        raise ArgumentError(
            f"an encoding of {length:,} values is too long: take fewer levels or words "
            f"(the most is {_MAX_LENGTH:,})"
        )
    return length


def finest_cells(features: Described, size: Size | None, levels: int) -> NDArray[np.int32]:
    """The cell of the finest grid in which each descriptor lies."""
    if not levels:
        return np.zeros(len(features), np.int32)
    side = 1 << levels
    column, row = np.minimum(positions_of(features, size) * side, side - 1).astype(np.int32).T
    return row * np.int32(side) + column


def all_cells(finest: NDArray, levels: int, pool: np.ufunc = np.add) -> NDArray:
    """A row for each cell of the pyramid, from the values of the finest cells, one after another."""
    grids = [finest.reshape(1 << levels, 1 << levels, -1)]
    for _ in range(levels):
        rows = pool(grids[0][::2], grids[0][1::2])
        grids.insert(0, pool(rows[:, ::2], rows[:, 1::2]))
    return np.concatenate([grid.reshape(-1, grid.shape[2]) for grid in grids])


def match_weights(levels: int) -> NDArray[np.float64]:
    """Each cell's weight in the pyramid match kernel: 1/4, 1/4 and 1/2 for the grids of two levels."""
    level = np.arange(levels + 1)
    return np.repeat(0.5 ** (levels + 1 - np.maximum(level, 1)), 4**level)


def unit_length(values: NDArray) -> NDArray:
    """L2-normalised along the last axis. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("...i,...i", values, values))
    return values / np.where(lengths > 0, lengths, 1)[..., None]


def signed_power(values: NDArray, power: float) -> NDArray:
    """Power normalisation, ``sign(v) |v|^power``, which damps the burstiness of a repeated texture."""
    return np.copysign(np.abs(values) ** power, values)

"""The lasso for many rows: the code ``c`` that minimises ``|x - c D|^2 / 2 + penalty * sum(|c|)``.

An active-set method, as in Lee, Battle, Raina and Ng, "Efficient sparse coding algorithms", NIPS 2006. The
atom that correlates most with the residual enters the active set, and the active weights are solved for,
by a Cholesky factor that grows a row at a time. If a weight would change its sign, all move only as far as
its zero, and that atom leaves. It ends when no correlation exceeds the penalty.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.learning.assignment import Codes
from whatwhere.learning.matmul import Affine
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, lane_bits, lane_max, load, lowest_bit, maximum, scratch, splat, store

_MAX_ACTIVE = 32  # atoms in one code
_FACTOR_SIZE = _MAX_ACTIVE * _MAX_ACTIVE
_MAX_STEPS = 4 * _MAX_ACTIVE
_TOLERANCE = 1.001
_MIN_PIVOT = 1e-6  # keeps nearly dependent atoms solvable


class Lasso:
    """The solver for (K, D) `atoms`."""

    def __init__(self, atoms: NDArray[np.float32], penalty: float) -> None:
        self._correlate, self._penalty = Affine(atoms.T), float(penalty)
        self._gram = self._correlate(atoms)

    def __call__(self, rows: NDArray) -> Codes:
        room, residual = Codes.empty(len(rows) * _MAX_ACTIVE), np.empty(self._gram.shape[1], np.float32)
        return room.first(_solve(self._correlate(rows), self._gram, self._penalty, residual, *room))


@inline
def _most_correlated(
    correlations: NDArray, gram: NDArray, atoms: NDArray, weights: NDArray, size: int, residual: NDArray
) -> int:
    """Fill `residual` with each atom's correlation with what the code leaves, and find the largest."""
    width, largest = len(residual), splat(np.float32(0))
    for at in range(0, width, 2 * LANES):
        left, right = load(correlations, at), load(correlations, at + LANES)
        for member in range(size):
            start = atoms[np.uint64(member)] * width + at
            weight = weights[np.uint64(member)]
            left, right = left - load(gram, start) * weight, right - load(gram, start + LANES) * weight
        store(residual, at, left)
        store(residual, at + LANES, right)
        largest = maximum(maximum(abs(left), abs(right)), largest)
    best = lane_max(largest)
    for at in range(0, width, LANES):
        bits = lane_bits(abs(load(residual, at)) == best)
        if bits:
            return at + lowest_bit(bits)
    return 0


@inline
def _extend_cholesky(
    factor: NDArray, forward: NDArray, gram: NDArray, atoms: NDArray, targets: NDArray, new: int
) -> None:
    """Add the row `new` to the factor, whose diagonal is kept inverted, and to the forward substitution."""
    products, row = gram[atoms[new]], new * _MAX_ACTIVE
    pivot, value = products[atoms[new]], targets[new]
    for earlier in range(new):
        entry = products[atoms[earlier]]
        for column in range(earlier):
            entry -= factor[np.uint64(row + column)] * factor[np.uint64(earlier * _MAX_ACTIVE + column)]
        factor[row + earlier] = entry = entry * factor[earlier * _MAX_ACTIVE + earlier]
        pivot, value = pivot - entry * entry, value - entry * forward[earlier]
    factor[row + new] = np.float32(1) / np.sqrt(max(pivot, np.float32(_MIN_PIVOT)))
    forward[new] = value * factor[row + new]


@inline
def _line_search(factor: NDArray, forward: NDArray, signs: NDArray, weights: NDArray, size: int) -> int:
    """Move the weights towards the solution. Return the member whose weight reaches zero first, or -1."""
    solution = scratch(_MAX_ACTIVE, np.float32)
    share, leaving = np.float32(1), -1
    for member in range(size - 1, -1, -1):
        value = forward[member]
        for later in range(size - 1, member, -1):
            value -= factor[np.uint64(later * _MAX_ACTIVE + member)] * solution[np.uint64(later)]
        solution[member] = value = value * factor[member * _MAX_ACTIVE + member]
        if value * signs[member] < 0 and weights[member] / (weights[member] - value) < share:
            share, leaving = weights[member] / (weights[member] - value), member
    for member in range(size):
        weights[member] += share * (solution[member] - weights[member])
    return leaving


@kernel
def _solve(
    correlations: NDArray,
    gram: NDArray,
    penalty: float,
    residual: NDArray,
    rows: NDArray,
    words: NDArray,
    found: NDArray,
) -> int:
    """Write every row's code into `rows`, `words` and `found`, and count the entries.

    `correlations` is (N, K), of the rows with the atoms, and `gram` is (K, K), of the atoms with each other.
    `residual` is room for K values.
    """
    factor, atoms = scratch(_FACTOR_SIZE, np.float32), scratch(_MAX_ACTIVE, np.int64)
    weights, signs = scratch(_MAX_ACTIVE, np.float32), scratch(_MAX_ACTIVE, np.float32)
    targets, forward = scratch(_MAX_ACTIVE, np.float32), scratch(_MAX_ACTIVE, np.float32)
    count = 0
    for row in range(len(correlations)):
        size = 0
        for _ in range(_MAX_STEPS):
            atom = _most_correlated(correlations[row], gram, atoms, weights, size, residual)
            if size == _MAX_ACTIVE or atom >= len(gram) or abs(residual[atom]) <= _TOLERANCE * penalty:
                break
            atoms[size], weights[size], signs[size] = atom, 0, 1 if residual[atom] > 0 else -1
            targets[size] = correlations[row, atom] - penalty * signs[size]
            changed, size = size, size + 1
            while True:
                for member in range(changed, size):
                    _extend_cholesky(factor, forward, gram, atoms, targets, member)
                changed = _line_search(factor, forward, signs, weights, size)
                if changed < 0:
                    break
                size -= 1
                atoms[changed], weights[changed] = atoms[size], weights[size]
                signs[changed], targets[changed] = signs[size], targets[size]
        for member in range(size):
            rows[count], words[count], found[count] = row, atoms[member], weights[member]
            count += 1
    return count

"""A linear SVM by coordinate descent on the dual, with shrinking.

It minimises ``|w|**2 / 2 + sum(cost * max(0, 1 - y * (w @ x + b)))``. The examples are centred, without which
non-negative features converge slowly, and the bias is the weight of a constant feature.

C.-J. Hsieh et al., "A dual coordinate descent method for large-scale linear SVM", ICML 2008.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, lane_sum, load, splat, store

_BLOCK = 64  # Rows are padded to this, which holds four vectors of any CPU.
_CONSTANT = 2.0
_TOLERANCE, _MOST_PASSES = 0.05, 300


def fit_svm(
    positives: NDArray[np.float32], negatives: NDArray[np.float32], costs: tuple[float, float], seed: int = 0
) -> tuple[NDArray[np.float32], float]:
    """The weights and bias for (N, D) and (M, D) examples, given the `costs` of one of each."""
    count, length = len(positives) + len(negatives), positives.shape[1]
    centre = (
        positives[:: 1 + len(positives) // 256].mean(0) + negatives[:: 1 + len(negatives) // 256].mean(0)
    ) / 2
    rows = np.empty((count, length + _BLOCK - length % _BLOCK), np.float32)  # each times its y
    np.subtract(positives, centre, out=rows[: len(positives), :length])
    np.subtract(centre, negatives, out=rows[len(positives) :, :length])
    rows[:, length:] = 0
    rows[:, length] = np.repeat([_CONSTANT, -_CONSTANT], [len(positives), len(negatives)])
    limits, weights = np.repeat(costs, [len(positives), len(negatives)]), np.zeros(rows.shape[1], np.float32)
    _descend(rows, limits.astype(float), seed % 2**31, np.arange(count), np.zeros((2, count)), weights)
    bias = weights[length] * _CONSTANT - np.sum(weights[:length] * centre, dtype=float)
    return weights[:length].copy(), float(bias)


@inline
def _dot(a: NDArray, b: NDArray) -> float:
    first = second = third = fourth = splat(np.float32(0))
    for at in range(0, len(a), 4 * LANES):
        first += load(a, at) * load(b, at)
        second += load(a, at + LANES) * load(b, at + LANES)
        third += load(a, at + 2 * LANES) * load(b, at + 2 * LANES)
        fourth += load(a, at + 3 * LANES) * load(b, at + 3 * LANES)
    return lane_sum((first + second) + (third + fourth))


@kernel
def _descend(
    rows: NDArray, limits: NDArray, state: int, order: NDArray, work: NDArray, weights: NDArray
) -> None:
    duals, squares = work[0], work[1]
    active, worst_before = len(rows), np.inf
    for _ in range(_MOST_PASSES):
        worst, turn, was_all = 0.0, 0, active == len(rows)
        while turn < active:
            state = (state * 1103515245 + 12345) & 0x7FFFFFFF
            drawn = turn + ((state * (active - turn)) >> 31)
            at = order[drawn]
            order[drawn], order[turn] = order[turn], at
            slope = _dot(rows[at], weights) - 1.0
            room = duals[at] if slope > 0 else limits[at] - duals[at]
            if room <= 0 and abs(slope) > worst_before / 2:  # It is firmly at a bound: set it aside.
                active -= 1
                order[turn], order[active] = order[active], at
                continue
            turn += 1
            if room > 0:
                worst = max(worst, abs(slope))
                if squares[at] == 0:
                    squares[at] = _dot(rows[at], rows[at])
                dual = min(max(duals[at] - slope / squares[at], 0.0), limits[at])
                change, duals[at] = np.float32(dual - duals[at]), dual
                for x in range(0, len(weights), LANES):
                    store(weights, x, load(weights, x) + load(rows[at], x) * change)
        if worst < _TOLERANCE:
            if was_all:
                return
            active = len(rows)
        worst_before = max(worst, _TOLERANCE)

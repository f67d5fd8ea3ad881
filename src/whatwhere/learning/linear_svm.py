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
_BIAS_FEATURE = 2.0
_TOLERANCE = 0.05  # of the projected gradient
_MAX_PASSES = 300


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
    rows[:, length] = np.repeat([_BIAS_FEATURE, -_BIAS_FEATURE], [len(positives), len(negatives)])
    limits, weights = np.repeat(costs, [len(positives), len(negatives)]), np.zeros(rows.shape[1], np.float32)
    _coordinate_descent(
        rows, limits.astype(float), seed % 2**31, np.arange(count), np.zeros((2, count)), weights
    )
    bias = weights[length] * _BIAS_FEATURE - np.sum(weights[:length] * centre, dtype=float)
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
def _coordinate_descent(
    rows: NDArray, limits: NDArray, state: int, order: NDArray, work: NDArray, weights: NDArray
) -> None:
    """Fit the (D,) `weights`, which start at zero, to the (N, D) `rows`, each multiplied by its label.

    `limits` bounds each dual variable, `state` seeds the shuffling of `order`, and the two zeroed rows of
    `work` hold the dual variables and the squared lengths of the rows.
    """
    duals, squares = work[0], work[1]
    active, last_violation = len(rows), np.inf
    for _ in range(_MAX_PASSES):
        violation, position, was_all = 0.0, 0, active == len(rows)
        while position < active:
            state = (state * 1103515245 + 12345) & 0x7FFFFFFF
            drawn = position + ((state * (active - position)) >> 31)
            at = order[drawn]
            order[drawn], order[position] = order[position], at
            gradient = _dot(rows[at], weights) - 1.0
            room = duals[at] if gradient > 0 else limits[at] - duals[at]
            if room <= 0 and abs(gradient) > last_violation / 2:  # Shrinking: it is firmly at a bound.
                active -= 1
                order[position], order[active] = order[active], at
                continue
            position += 1
            if room > 0:
                violation = max(violation, abs(gradient))
                if squares[at] == 0:
                    squares[at] = _dot(rows[at], rows[at])
                dual = min(max(duals[at] - gradient / squares[at], 0.0), limits[at])
                change, duals[at] = np.float32(dual - duals[at]), dual
                for x in range(0, len(weights), LANES):
                    store(weights, x, load(weights, x) + load(rows[at], x) * change)
        if violation < _TOLERANCE:
            if was_all:
                return
            active = len(rows)
        last_violation = max(violation, _TOLERANCE)

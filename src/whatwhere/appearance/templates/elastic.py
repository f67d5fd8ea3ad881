"""Scoring a match whose rows and columns may each have moved a little, by dynamic time warping.

Text that is drawn at another size has each letter snapped to whole pixels, so a word can be a tenth longer or
shorter than its resized copy. H. Sakoe and S. Chiba, "Dynamic programming algorithm optimization for spoken
word recognition", IEEE Transactions on Acoustics, Speech, and Signal Processing 26(1), 1978.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.templates.correlation import CorrelationTemplate
from whatwhere.simd import kernel

_ROUNDS = 2
_STEP_COST = 0.15  # of skipping or repeating a column, as a share of the variance of an average one


def elastic_score(
    template: CorrelationTemplate, window: NDArray[np.uint8], normalised: bool, either_sign: bool
) -> tuple[float, NDArray[np.float64]]:
    """The best score in a `window` that has a margin on every side of the template's rigid match.

    With it comes the (x, y) by which the match's outline has moved from there.
    """
    height, width = template.pixels.shape
    top, left = (len(window) - height) // 2, (window.shape[1] - width) // 2
    weights = (
        np.ones((height, width), np.float32) if template.mask is None else template.mask.astype(np.float32)
    )
    own = (template.pixels - np.float32(template.mean)) * weights
    rigid = window[top : top + height, left : left + width][weights > 0]
    gain = np.sqrt(template.energy / template.count) / (rigid.std() + 1)
    if either_sign and own[weights > 0] @ rigid < 0:
        gain = -gain
    values = ((window - rigid.mean()) * gain).astype(np.float32)
    rows = np.arange(top, top + height)
    for _ in range(_ROUNDS):
        columns = _aligned(own, weights, values[rows])
        rows = _aligned(own.T, weights.T, values[:, columns].T)
    score = template.scores(window[np.ix_(rows, columns)], normalised).item()
    moved = np.array([columns[0] + columns[-1] - width + 1, rows[0] + rows[-1] - height + 1]) / 2 - (
        left,
        top,
    )
    return abs(score) if either_sign else score, moved


def _aligned(own: NDArray, weights: NDArray, values: NDArray) -> NDArray[np.int64]:
    """For each of the template's `own` columns, the one of `values` that stands for it."""
    path = np.empty(own.shape[1], np.int64)
    costs = weights.T @ values**2 - 2 * own.T @ values
    _best_path(costs, _STEP_COST * float(np.square(own).sum()) / len(path), path)
    return path


@kernel
def _best_path(costs: NDArray, step_cost: float, path: NDArray) -> None:
    """Give each row of `costs` a column, which is 0, 1 or 2 beyond the row before's. `costs` is spoilt."""
    rows, columns = costs.shape
    for row in range(1, rows):
        for column in range(columns):
            before = costs[row - 1]
            least = before[column] + step_cost
            if column >= 1:
                least = min(least, before[column - 1])
            if column >= 2:
                least = min(least, before[column - 2] + step_cost)
            costs[row, column] += least
    first, last = 0, columns - 1
    for row in range(rows - 1, -1, -1):
        chosen, least = last, np.inf
        for column in range(first, last + 1):
            cost = costs[row, column] + (step_cost if row < rows - 1 and column != last - 1 else 0.0)
            if cost < least:
                chosen, least = column, cost
        path[row], first, last = chosen, max(chosen - 2, 0), chosen

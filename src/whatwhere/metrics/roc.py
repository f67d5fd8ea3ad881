"""The ROC and precision-recall curves of scores for one class.

Importing scikit-learn for them would take longer than most evaluations.
"""

import numpy as np
from numpy.typing import NDArray


def roc_curve(
    truth: NDArray[np.bool_], scores: NDArray, weights: NDArray | float = 1.0
) -> tuple[NDArray, NDArray, NDArray]:
    """The false positive rate, recall and precision: with nothing accepted, then at each distinct score."""
    ranks = np.unique(-scores, return_inverse=True)[1]
    true, false = (np.bincount(ranks, weights * side).cumsum() for side in (truth, ~truth))
    return np.r_[0, false / (false[-1] or 1)], np.r_[0, true / true[-1]], np.r_[1, true / (true + false)]


def roc_area(truth: NDArray[np.bool_], scores: NDArray, weights: NDArray | float = 1.0) -> float:
    """The area under the ROC curve: the chance that a positive outscores a negative. A tie counts half."""
    false_rate, recall, _ = roc_curve(truth, scores, weights)
    return float(np.trapezoid(recall, false_rate))

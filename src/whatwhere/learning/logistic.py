"""Logistic regression by Newton's method, and the area under its ROC curve, for weighted rows.

scikit-learn gives the same numbers, but importing it takes longer than training a pixel classifier does.
"""

import numpy as np
from numpy.typing import NDArray

_MOST_STEPS, _MOST_HALVINGS = 50, 20
_SETTLED = 1e-7  # the fall in loss that a further step promises, for each unit of weight


def fit_logistic(terms: NDArray, truth: NDArray[np.bool_], weights: NDArray) -> NDArray[np.float64]:
    """A factor for each column of `terms`, under a unit Gaussian prior, and then the bias."""
    columns = np.vstack([terms.T, np.ones(len(terms))]) * np.where(truth, 1, -1)
    prior = np.r_[np.ones(terms.shape[1]), 1e-6]  # The bias must stay finite where all rows are of one side.

    def loss_and_errors(factors: NDArray) -> tuple[float, NDArray]:
        odds = np.exp(np.minimum(-factors @ columns, 500))
        return weights @ np.log1p(odds) + prior @ factors**2 / 2, odds / (1 + odds)

    factors = np.zeros(len(columns))
    loss, errors = loss_and_errors(factors)
    for _ in range(_MOST_STEPS):
        slopes = prior * factors - columns @ (weights * errors)
        step = np.linalg.solve(
            (columns * (weights * errors * (1 - errors))) @ columns.T + np.diag(prior), slopes
        )
        if step @ slopes < _SETTLED * weights.sum():
            break
        for _ in range(_MOST_HALVINGS):
            if (tried := loss_and_errors(factors - step))[0] < loss:
                break
            step /= 2
        factors, (loss, errors) = factors - step, tried
    return factors


def roc_area(truth: NDArray[np.bool_], scores: NDArray, weights: NDArray) -> float:
    """The chance that a true row outscores a false one. A tie counts half."""
    ranks = np.unique(scores, return_inverse=True)[1]
    true, false = np.bincount(ranks, weights * truth), np.bincount(ranks, weights * ~truth)
    return float(true @ (false.cumsum() - false / 2) / (true.sum() * false.sum()))

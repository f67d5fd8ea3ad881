"""Logistic regression by Newton's method, and Platt scaling, which is that regression on one score.

scikit-learn gives the same numbers, but importing it takes longer than training a pixel classifier does.

J. Platt, "Probabilistic outputs for support vector machines and comparisons to regularized likelihood
methods", 1999.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.storage.models import expect, storable

_MAX_ITERATIONS = 50
_MAX_HALVINGS = 20  # of a step that does not lower the loss
_WEAK_PENALTY = 1e-6  # It only keeps a coefficient finite, as where all rows are of one class.
_MIN_SLOPE = 1e-3  # log odds for each standard deviation of the margins


def fit_logistic(
    terms: NDArray, truth: NDArray[np.bool_], weights: NDArray, penalty: float = 1, tolerance: float = 1e-7
) -> NDArray[np.float64]:
    """A coefficient for each column of the (N, D) `terms`, and then the bias, for rows with these `weights`.

    `penalty` is that of L2 regularisation. The fit ends when a further step would lower the loss by less than
    `tolerance` for each unit of weight.
    """
    columns = np.vstack([terms.T, np.ones(len(terms))]) * np.where(truth, 1, -1)
    prior = np.r_[np.full(terms.shape[1], penalty), _WEAK_PENALTY]

    def loss_and_errors(coefficients: NDArray) -> tuple[float, NDArray]:
        odds = np.exp(np.minimum(-coefficients @ columns, 500))
        return weights @ np.log1p(odds) + prior @ coefficients**2 / 2, odds / (1 + odds)

    coefficients = np.zeros(len(columns))
    loss, errors = loss_and_errors(coefficients)
    for _ in range(_MAX_ITERATIONS):
        gradient = prior * coefficients - columns @ (weights * errors)
        step = np.linalg.solve(
            (columns * (weights * errors * (1 - errors))) @ columns.T + np.diag(prior), gradient
        )
        if step @ gradient < tolerance * weights.sum():
            break
        for _ in range(_MAX_HALVINGS):
            if (tried := loss_and_errors(coefficients - step))[0] < loss:
                break
            step /= 2
        coefficients, (loss, errors) = coefficients - step, tried
    return coefficients


@storable("sigmoid")
@dataclass(frozen=True)
class Sigmoid:
    """``1 / (1 + exp(-slope * (margin - middle)))``, which always rises, so that it keeps a ranking."""

    slope: float
    middle: float

    def __post_init__(self) -> None:
        expect(0 < self.slope < math.inf and math.isfinite(self.middle), "a sigmoid rises")

    @classmethod
    def fit(cls, margins: ArrayLike, is_right: ArrayLike) -> Self:
        """The maximum-likelihood sigmoid, for margins of examples that the model was not trained on.

        The targets stop short of 0 and 1, as in the paper, so that a few clear examples give no certainty.
        """
        values, right = np.asarray(margins, float), np.asarray(is_right, bool)
        targets = np.where(right, 1 - 1 / (right.sum() + 2), 1 / ((~right).sum() + 2))
        centre, spread = values.mean(), values.std() or 1.0
        # A soft target counts as one true row and one false row, weighted by the target and by the rest.
        terms, truth = np.tile((values - centre) / spread, 2)[:, None], np.repeat([True, False], len(values))
        slope, offset = fit_logistic(terms, truth, np.r_[targets, 1 - targets], _WEAK_PENALTY, 1e-13)
        if slope < _MIN_SLOPE:  # The margins tell nothing, so each gets about the mean target.
            slope = _MIN_SLOPE if values.std() else 1.0
            offset = math.log(targets.mean() / (1 - targets.mean()))
        return cls(float(slope / spread), float(centre - offset * spread / slope))

    def __call__(self, margins: ArrayLike) -> NDArray[np.float64]:
        return np.exp(-np.logaddexp(0, -self.slope * (np.asarray(margins, float) - self.middle)))

    def margin(self, probability: float) -> float:
        """The margin that has this `probability`."""
        if not 0 < probability < 1:
            return math.copysign(math.inf, probability - 0.5)
        return self.middle + math.log(probability / (1 - probability)) / self.slope

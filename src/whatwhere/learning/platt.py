"""Margins as probabilities, by a fitted sigmoid.

J. Platt, "Probabilistic outputs for support vector machines and comparisons to regularized likelihood
methods", 1999.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.storage.models import expect, storable

_GENTLEST = 1e-3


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
        """The likeliest one for margins of examples that the model was not trained on.

        The targets stop short of 0 and 1, as in the paper, so that a few clear examples give no certainty.
        """
        from scipy.optimize import minimize

        values, right = np.asarray(margins, float), np.asarray(is_right, bool)
        targets = np.where(right, 1 - 1 / (right.sum() + 2), 1 / ((~right).sum() + 2))
        centre, spread = values.mean(), values.std() or 1.0
        terms = np.stack([(values - centre) / spread, np.ones(len(values))])

        def loss(weights: NDArray) -> tuple[float, NDArray]:
            logits = weights @ terms
            return np.sum(np.logaddexp(0, logits) - targets * logits), terms @ (_logistic(logits) - targets)

        slope, offset = minimize(loss, [1, 0], jac=True, bounds=[(_GENTLEST, None), (None, None)]).x
        return cls(float(slope / spread), float(centre - offset * spread / slope))

    def __call__(self, margins: ArrayLike) -> NDArray[np.float64]:
        return _logistic(self.slope * (np.asarray(margins, float) - self.middle))

    def margin(self, probability: float) -> float:
        """The margin that has this `probability`."""
        if not 0 < probability < 1:
            return math.copysign(math.inf, probability - 0.5)
        return self.middle + math.log(probability / (1 - probability)) / self.slope


def _logistic(logits: NDArray) -> NDArray[np.float64]:
    return np.exp(-np.logaddexp(0, -logits))

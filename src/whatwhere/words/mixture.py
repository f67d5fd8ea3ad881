"""A mixture of Gaussians with diagonal covariances, fitted by expectation and maximisation.

The log-likelihood of each component is linear in ``[x, x^2]``, so one matrix product gives all. A point
belongs to only a few components, so the sums over points are sparse.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.lazy import derived
from whatwhere.storage.models import expect, expect_array, storable
from whatwhere.words.affine import Affine
from whatwhere.words.centres import Centres, find_centres
from whatwhere.words.codes import NEVER, Codes, summed

_ROUNDS = 15
_LEAST_POSTERIOR = 1e-4  # beside the point's best
_LEAST_VARIANCE = 0.01  # beside that of all points, or a component would shrink onto the flat patches


@storable("mixture")
@dataclass(frozen=True, eq=False)
class Mixture:
    """(K,) `weights`, and (K, D) `means` and `variances`, all float32."""

    weights: NDArray[np.float32]
    means: NDArray[np.float32]
    variances: NDArray[np.float32]

    def __post_init__(self) -> None:
        expect_array(self.weights, np.float32, None)
        expect_array(self.means, np.float32, len(self.weights), None)
        expect_array(self.variances, np.float32, *self.means.shape)
        expect(self.means.size, "a mixture has components")
        expect(self.weights.min() > 0 and self.variances.min() > 0, "weights and variances are positive")

    @classmethod
    def fit(cls, points: NDArray[np.float32], count: int) -> "Mixture":
        """Fit `count` components to shuffled `points`, whose mean is near 0 and variance near 1."""
        overall = points.var(axis=0, dtype=np.float64)
        least = _LEAST_VARIANCE * (overall + _LEAST_VARIANCE)
        powers = with_squares(points)

        def maximised(sizes: NDArray, sums: NDArray) -> Mixture:
            sizes = sizes + 1e-3  # A component may have no points.
            means, squares = np.hsplit(sums / sizes[:, None], 2)
            found = sizes / sizes.sum(), means, np.maximum(squares - np.square(means), least)
            return cls(*(each.astype(np.float32) for each in found))

        def expected(mixture: Mixture) -> list[NDArray]:
            def gather(batch: slice) -> tuple[NDArray, NDArray]:
                codes = mixture.posteriors(powers[batch])
                return codes.totals(count), codes.sums(powers[batch], count)

            return summed(gather, len(powers))

        start = points[: max(len(points) // 4, 20 * count)]
        owners = Centres(find_centres(start, count)).nearest(start)
        mixture = maximised(owners.totals(count), owners.sums(powers, count))
        for _ in range(_ROUNDS):
            mixture = maximised(*expected(mixture))
        return mixture

    def posteriors(self, powers: NDArray[np.float32]) -> Codes:
        """Each component's share of each point, given `with_squares`."""
        return Codes.soft(self._log_likelihoods(powers), _LEAST_POSTERIOR)

    @derived
    def _log_likelihoods(self) -> Affine:
        means, variances = self.means.astype(np.float64), self.variances.astype(np.float64)
        offset = np.log(self.weights) - (np.square(means) / variances + np.log(variances)).sum(axis=1) / 2
        return Affine(np.hstack([means / variances, -0.5 / variances]).T, offset, NEVER)


def with_squares(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """``[x, x^2]`` for each row."""
    return np.concatenate([points, np.square(points)], axis=1)

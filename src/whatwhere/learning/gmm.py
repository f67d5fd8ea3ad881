"""A mixture of Gaussians with diagonal covariances, fitted by expectation-maximisation (EM).

The log-likelihood of each component is linear in ``[x, x^2]``, so one matrix product gives all. A point
belongs to only a few components, so the sums over points are sparse.

A point's *powers* are the row ``[x, x^2, 1]``, padded to whole vectors. Summed over the points, each weighted
by its posterior, they are a component's *moments*: the sufficient statistics for EM and Fisher vectors.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.lazy import cached_property
from whatwhere.learning.assignment import PADDING_SCORE, Codes, summed
from whatwhere.learning.kmeans import Centres, find_centres, growing_samples
from whatwhere.learning.matmul import Affine
from whatwhere.simd import kernel
from whatwhere.simd.vector import LANES, load, store
from whatwhere.storage.models import expect, expect_array, storable

_SHARES = (1 / 8,) * 8 + (1 / 4,) * 4 + (1 / 2,) * 2 + (1,)  # of the points, in each round
_MIN_POSTERIOR = 1e-4  # relative to the point's largest
_MIN_VARIANCE = 0.01  # relative to that of all points, or a component would collapse onto flat patches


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
        least = _MIN_VARIANCE * (overall + _MIN_VARIANCE)
        dimensions = points.shape[1]
        powers = np.empty((len(points), powers_width(dimensions)), np.float32)
        powers[:, :dimensions] = points
        complete_powers(powers, dimensions)

        def m_step(moments: NDArray) -> Mixture:
            sums, squares, sizes = split_moments(moments.astype(np.float64), dimensions)
            sizes = sizes + 1e-3  # A component may have no points.
            means = sums / sizes
            found = sizes[:, 0] / sizes.sum(), means, np.maximum(squares / sizes - np.square(means), least)
            return cls(*(each.astype(np.float32) for each in found))

        def e_step(mixture: Mixture, sample: NDArray) -> NDArray:
            return summed(lambda at: mixture.posteriors(sample[at]).sums(sample[at], count), len(sample))

        start = points[: max(len(points) // 4, 20 * count)]
        mixture = m_step(Centres(find_centres(start, count)).nearest(start).sums(powers, count))
        for sample in growing_samples(powers, _SHARES, count):
            mixture = m_step(e_step(mixture, sample))
        return mixture

    def posteriors(self, powers: NDArray[np.float32]) -> Codes:
        """Each component's share of each point, given its powers."""
        return Codes.soft(self._log_likelihoods(powers), _MIN_POSTERIOR)

    @cached_property
    def _log_likelihoods(self) -> Affine:
        means, variances = self.means.astype(np.float64), self.variances.astype(np.float64)
        offset = np.log(self.weights) - (np.square(means) / variances + np.log(variances)).sum(axis=1) / 2
        return Affine(np.hstack([means / variances, -0.5 / variances]).T, offset, PADDING_SCORE)


def powers_width(dimensions: int) -> int:
    """The columns that the powers of a point take."""
    return (2 * dimensions // LANES + 1) * LANES


def split_moments(moments: NDArray, dimensions: int) -> list[NDArray]:
    """The sums of ``p x``, of ``p x^2`` and of ``p``, along the last axis."""
    return np.split(moments, [dimensions, 2 * dimensions, 2 * dimensions + 1], axis=-1)[:3]


@kernel
def complete_powers(powers: NDArray, dimensions: int) -> None:
    """Fill rows that start with a point, and are at least `powers_width` wide."""
    width, whole = powers.shape[1], dimensions - dimensions % LANES
    for row in range(len(powers)):
        for at in range(row * width, row * width + whole, LANES):
            store(powers, at + dimensions, load(powers, at) * load(powers, at))
        for column in range(whole, width - dimensions):
            powers[row, dimensions + column] = powers[row, column] ** 2 if column < dimensions else 1

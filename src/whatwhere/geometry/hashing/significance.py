"""A contrario matching of two point sets: which points lie closer to targets than chance explains.

Among random targets, the nearest to a point is within ``r`` with a probability of at most ``3 (r / d)^2``, if
the fourth nearest is at ``d``. That holds at any density, and needs no tolerance. The probability that ``j``
of ``n`` points all reach a level ``p`` is at most ``C(n, j) p^j``. The ``j`` that minimises this separates
the matches from the rest.

L. Moisan and B. Stival, "A probabilistic criterion to detect rigid point matches between two images and
estimate the fundamental matrix", IJCV 57(3), 2004.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_NEIGHBOURS = 4
_MIN_PROBABILITY = 1e-6  # No match counts as less likely than this.


class SignificantMatches(NamedTuple):
    """Minus the decimal logarithm of the probability, and (M, 2) indices of the points and their targets."""

    significance: float
    pairs: NDArray[np.intp]


NO_MATCHES = SignificantMatches(0.0, np.empty((0, 2), np.intp))


def significant_matches(points: NDArray, targets: NDArray, fitted: int) -> SignificantMatches:
    """Match `points` to `targets`, one to one. The first `fitted` matches are no evidence."""
    from scipy.spatial import KDTree

    if min(len(points), len(targets)) <= max(fitted, _NEIGHBOURS - 1):
        return NO_MATCHES
    distances, nearest = KDTree(targets).query(points, [1, _NEIGHBOURS])
    chances = (_NEIGHBOURS - 1) * ((distances[:, 0] + 1e-100) / (distances[:, 1] + 1e-100)) ** 2
    order = np.argsort(chances, kind="stable")
    order = order[np.sort(np.unique(nearest[order, 0], return_index=True)[1])]
    if len(order) <= fitted:
        return NO_MATCHES
    counts = np.arange(1, len(order) - fitted + 1)
    choices = np.cumsum(np.log10((len(points) - fitted - counts + 1) / counts))
    significances = -choices - counts * np.log10(np.maximum(chances[order[fitted:]], _MIN_PROBABILITY))
    matched = order[: fitted + significances.argmax() + 1]
    return SignificantMatches(float(significances.max()), np.column_stack([matched, nearest[matched, 0]]))

"""How unlikely it is that points lie as near to others as they do, and which of them do.

Among targets strewn at random, the nearest to a point is within ``r`` with a probability of at most
``3 (r / d)^2`` if the fourth nearest is at ``d``. That holds in a cluster as in a void, and needs no
tolerance. That ``j`` of ``n`` points all reach a probability ``p`` has one of at most ``C(n, j) p^j``, and
the ``j`` that makes this least tells the matches from the rest.

L. Moisan and B. Stival, "A probabilistic criterion to detect rigid point matches between two images and
estimate the fundamental matrix", IJCV 57(3), 2004.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_NEIGHBOURS = 4
_EXACT = 1e-6  # No match counts as less likely than this.


class Coincidence(NamedTuple):
    """Minus the decimal logarithm of the probability, and (M, 2) indices of the points and their targets."""

    surprise: float
    pairs: NDArray[np.intp]


NO_COINCIDENCE = Coincidence(0.0, np.empty((0, 2), np.intp))


def coincidence(points: NDArray, targets: NDArray, fitted: int) -> Coincidence:
    """Match `points` to `targets`, one to one. So many matches as were `fitted` prove nothing."""
    from scipy.spatial import KDTree

    if min(len(points), len(targets)) <= max(fitted, _NEIGHBOURS - 1):
        return NO_COINCIDENCE
    distances, nearest = KDTree(targets).query(points, [1, _NEIGHBOURS])
    chances = (_NEIGHBOURS - 1) * ((distances[:, 0] + 1e-100) / (distances[:, 1] + 1e-100)) ** 2
    order = np.argsort(chances, kind="stable")
    order = order[np.sort(np.unique(nearest[order, 0], return_index=True)[1])]
    if len(order) <= fitted:
        return NO_COINCIDENCE
    counts = np.arange(1, len(order) - fitted + 1)
    choices = np.cumsum(np.log10((len(points) - fitted - counts + 1) / counts))
    surprises = -choices - counts * np.log10(np.maximum(chances[order[fitted:]], _EXACT))
    matched = order[: fitted + surprises.argmax() + 1]
    return Coincidence(float(surprises.max()), np.column_stack([matched, nearest[matched, 0]]))

"""The hash table of geometric hashing: groups of points, found by their codes, and votes among the hits."""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.simd import in_parallel

Coder = Callable[[NDArray, NDArray], tuple[NDArray, NDArray]]

_REACH = 2.0  # No coordinate of a code is larger.
_GROUPS_AT_ONCE = 1 << 14  # which stay in the cache
_FULLEST_CELL = 200  # A code as common as that, on a lattice say, tells little: the rest are not visited.
_MOST_HITS = 2**24  # Their votes take about 3 GB.
_CORNERS = np.array(list(product((0, 1), repeat=4)))


class CodeTable:
    """The `groups` of points at `coordinates`, filed under the codes that a function of `invariants` gives.

    The cells are two tolerances wide, so all that is near a code lies in the 16 cells around it.
    """

    def __init__(self, coder: Coder, coordinates: NDArray, groups: NDArray, tolerance: float) -> None:
        self._tolerance = tolerance
        self._strides = (int(_REACH / tolerance) + 3) ** np.arange(4, dtype=np.int64)
        parts = np.array_split(groups, groups.shape[1] // _GROUPS_AT_ONCE + 1, axis=1)
        coded = in_parallel(lambda part: coder(coordinates, part), parts)
        groups, codes = (np.concatenate([part[at].T for part in coded]) for at in (0, 1))
        keys = self._keys_of(codes)
        order = np.argsort(keys * len(keys) + np.arange(len(keys)))  # as stable, and several times faster
        self._keys, self._groups, self._codes = (rows.take(order, axis=0) for rows in (keys, groups, codes))

    def hits(self, groups: NDArray, codes: NDArray) -> tuple[NDArray, NDArray]:
        """For each filed group whose code is near one of `codes`, a row of the asking group and one of it."""
        codes = np.ascontiguousarray(codes.T)
        lowest = self._keys_of(codes - self._tolerance)
        order = np.argsort(lowest, kind="stable")  # Searching in order spares the cache.
        parts, found, count = np.array_split(order, len(order) // _GROUPS_AT_ONCE + 1), [], 0
        for corner, part in product(_CORNERS @ self._strides, parts):
            found.append(self._near(codes, part, lowest[part] + corner))
            if (count := count + len(found[-1][0])) > _MOST_HITS:
                raise ArgumentError(
                    f"the points are too many or too regular: over {_MOST_HITS:,} groups agree"
                )
        asking, filed = map(np.concatenate, zip(*found, strict=True))
        return groups.T[asking], self._groups[filed]

    def _near(self, codes: NDArray, asking: NDArray, keys: NDArray) -> tuple[NDArray, NDArray]:
        """Pairs of one of `asking` and a filed group whose code is near, and lies in the cell of its key."""
        starts = np.searchsorted(self._keys, keys)
        counts = np.minimum(np.searchsorted(self._keys, keys, "right") - starts, _FULLEST_CELL)
        asking = np.repeat(asking, counts)
        filed = np.arange(len(asking)) + np.repeat(starts - np.cumsum(counts) + counts, counts)
        misses = self._codes.take(filed, axis=0) - codes.take(asking, axis=0)
        is_near = np.einsum("ij,ij->i", misses, misses) < self._tolerance**2
        return asking[is_near], filed[is_near]

    def _keys_of(self, codes: NDArray) -> NDArray[np.int64]:
        return ((codes.clip(-_REACH, _REACH) + _REACH) / (2 * self._tolerance)).astype(int) @ self._strides


def by_votes(asking: NDArray, filed: NDArray) -> NDArray[np.intp]:
    """The order in which to test hits. Each votes for its pairs of points, and has its pairs' votes."""
    pairs = asking.astype(np.int64) << 32 | filed
    _, which, votes = np.unique(pairs.ravel(), return_inverse=True, return_counts=True)
    return np.argsort(-np.log(votes[which]).reshape(pairs.shape).sum(axis=1), kind="stable")

"""The hash table of geometric hashing: groups of points, found by their codes, and votes among the hits."""

from collections.abc import Callable
from itertools import product

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.simd import in_parallel

Coder = Callable[[NDArray, NDArray], tuple[NDArray, NDArray]]

_MAX_CODE = 2.0  # No coordinate of a code is larger.
_GROUPS_AT_ONCE = 1 << 14  # which stay in the cache
_MAX_CELL_ENTRIES = 200  # Further entries are skipped: a code this common, as on a lattice, says little.
_MAX_HITS = 2**24  # Their votes take about 3 GB.
_CORNERS = np.array(list(product((0, 1), repeat=4)))


class CodeTable:
    """The `groups` of points at `coordinates`, stored under the codes that `coder` gives them.

    The cells are two tolerances wide, so everything near a code lies in the 16 cells around it.
    """

    def __init__(self, coder: Coder, coordinates: NDArray, groups: NDArray, tolerance: float) -> None:
        self._tolerance = tolerance
        self._strides = (int(_MAX_CODE / tolerance) + 3) ** np.arange(4, dtype=np.int64)
        parts = np.array_split(groups, groups.shape[1] // _GROUPS_AT_ONCE + 1, axis=1)
        coded = in_parallel(lambda part: coder(coordinates, part), parts)
        groups, codes = (np.concatenate([part[at].T for part in coded]) for at in (0, 1))
        keys = self._keys_of(codes)
        order = np.argsort(keys * len(keys) + np.arange(len(keys)))  # as stable, and several times faster
        self._keys, self._groups, self._codes = (rows.take(order, axis=0) for rows in (keys, groups, codes))

    def hits(self, groups: NDArray, codes: NDArray) -> tuple[NDArray, NDArray]:
        """The query group and the stored group of each pair whose codes are within the tolerance."""
        codes = np.ascontiguousarray(codes.T)
        lowest = self._keys_of(codes - self._tolerance)
        order = np.argsort(lowest, kind="stable")  # Searching in order spares the cache.
        parts, found, count = np.array_split(order, len(order) // _GROUPS_AT_ONCE + 1), [], 0
        for corner, part in product(_CORNERS @ self._strides, parts):
            found.append(self._near(codes, part, lowest[part] + corner))
            if (count := count + len(found[-1][0])) > _MAX_HITS:
                raise ArgumentError(
                    f"the points are too many or too regular: over {_MAX_HITS:,} groups agree"
                )
        queries, stored = map(np.concatenate, zip(*found, strict=True))
        return groups.T[queries], self._groups[stored]

    def _near(self, codes: NDArray, queries: NDArray, keys: NDArray) -> tuple[NDArray, NDArray]:
        """Pairs of one of `queries` and a stored group that is in the cell of its key and has a near code."""
        starts = np.searchsorted(self._keys, keys)
        counts = np.minimum(np.searchsorted(self._keys, keys, "right") - starts, _MAX_CELL_ENTRIES)
        queries = np.repeat(queries, counts)
        stored = np.arange(len(queries)) + np.repeat(starts - np.cumsum(counts) + counts, counts)
        residuals = self._codes.take(stored, axis=0) - codes.take(queries, axis=0)
        is_near = np.einsum("ij,ij->i", residuals, residuals) < self._tolerance**2
        return queries[is_near], stored[is_near]

    def _keys_of(self, codes: NDArray) -> NDArray[np.int64]:
        return ((codes.clip(-_MAX_CODE, _MAX_CODE) + _MAX_CODE) / (2 * self._tolerance)).astype(
            int
        ) @ self._strides


def by_votes(queries: NDArray, stored: NDArray) -> NDArray[np.intp]:
    """The order in which to verify hits. Each votes for its point pairs, and is ranked by their votes."""
    pairs = queries.astype(np.int64) << 32 | stored
    _, which, votes = np.unique(pairs.ravel(), return_inverse=True, return_counts=True)
    return np.argsort(-np.log(votes[which]).reshape(pairs.shape).sum(axis=1), kind="stable")

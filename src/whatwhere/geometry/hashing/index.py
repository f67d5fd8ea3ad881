"""Geometric hashing: which of many point patterns shows among other points, and where.

Groups of neighbouring points are stored under codes that the transform does not change (`invariants`). A
scene's groups are looked up, and the hits vote for pairs of points (`hash_table`). The best supported hits
are refined into transforms, and kept if chance cannot explain their matches (`significance`). The paper
codes every point in every basis. Using only neighbours makes the table linear in the number of points.

Y. Lamdan and H. Wolfson, "Geometric hashing: a general and efficient model-based recognition scheme",
ICCV 1988.
"""

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.estimation.fit import fit
from whatwhere.geometry.hashing.hash_table import Coder, CodeTable, by_votes
from whatwhere.geometry.hashing.invariants import affine_codes, similarity_codes, subgroups
from whatwhere.geometry.hashing.significance import NO_MATCHES, significant_matches
from whatwhere.geometry.points import as_points, transform_points
from whatwhere.validation import check_whole


class _Scheme(NamedTuple):
    coder: Coder
    basis: int
    neighbours_in_pattern: int
    neighbours_in_scene: int  # more, as clutter comes between
    tolerance: float


_SCHEMES = {
    "similarity": _Scheme(similarity_codes, 2, 7, 12, 0.05),
    "affine": _Scheme(affine_codes, 3, 8, 12, 0.03),
}
_MIN_POINTS = 6
_MAX_SCENE_POINTS = 20_000  # These take about 3 GB.
_MAX_INDEX_POINTS = 500_000  # So do these.
_MAX_FAILED_TRIALS = 100
_MAX_ROUNDS = 8
_MAX_FALSE_ALARMS = 1e-3  # per scene


class PatternMatch(NamedTuple):
    """A pattern that shows.

    Attributes
    ----------
    label
        Its key in the index.
    matrix : (3, 3) ndarray
        Maps its points to the scene.
    pairs : (M, 2) ndarray
        Indices of its points, and of the points of the scene that they are.
    """

    label: Hashable
    matrix: NDArray[np.float64]
    pairs: NDArray[np.intp]


class PatternIndex:
    """Patterns of 2D points, to be found among clutter and with points missing.

    Parameters
    ----------
    patterns : mapping from a label to (N, 2) array_like
        Each has at least six points, in any order and unit.
    model : {"similarity", "affine"}
        How a pattern may be transformed. It is never mirrored: add its mirror image to find that.

    Examples
    --------
    >>> a, b, clutter = np.random.default_rng(0).random((3, 20, 2))
    >>> scene = np.vstack([b[5:] @ [[0, 3], [-3, 0]], clutter])
    >>> [found.label for found in PatternIndex({"a": a, "b": b}).find(scene)]
    ['b']
    """

    def __init__(self, patterns: Mapping[Hashable, ArrayLike], model: str = "similarity") -> None:
        if not isinstance(model, str) or model not in _SCHEMES:
            raise ArgumentError(f"model must be one of {', '.join(_SCHEMES)}, got {model!r}")
        if not isinstance(patterns, Mapping) or not patterns:
            raise ArgumentError("patterns must map one or more labels to their points")
        self._model, self._scheme, self._labels = model, _SCHEMES[model], list(patterns)
        self._patterns = [
            as_points(points, f"pattern {label!r}").copy() for label, points in patterns.items()
        ]
        for label, points in zip(self._labels, self._patterns, strict=True):
            if len(points) < _MIN_POINTS:
                raise ArgumentError(f"pattern {label!r} needs {_MIN_POINTS} points, got {len(points)}")
        self._starts = np.cumsum([0, *map(len, self._patterns)])
        check_whole("the number of points in all patterns", int(self._starts[-1]), 0, _MAX_INDEX_POINTS)
        groups = [
            self._groups_of(points, self._scheme.neighbours_in_pattern) + start
            for points, start in zip(self._patterns, self._starts.tolist(), strict=False)
        ]
        coordinates = np.vstack(self._patterns).T.copy()
        self._table = CodeTable(self._scheme.coder, coordinates, np.hstack(groups), self._scheme.tolerance)

    def find(self, points: ArrayLike) -> list[PatternMatch]:
        """Every copy of a pattern among (N, 2) `points`, the surest first. Empty if there is none."""
        scene, scheme = as_points(points, "points"), self._scheme
        if len(scene) < _MIN_POINTS:
            return []
        check_whole("the number of points", len(scene), 0, _MAX_SCENE_POINTS)
        groups = self._groups_of(scene, scheme.neighbours_in_scene)
        seen, stored = self._table.hits(*scheme.coder(scene.T.copy(), groups))
        # Any basis of a pattern might have fallen on any of the scene, and any number of points with it.
        poses = sum(len(pattern) ** (scheme.basis + 1) for pattern in self._patterns)
        min_significance = math.log10(
            poses * len(scene) ** scheme.basis / math.factorial(scheme.basis) / _MAX_FALSE_ALARMS
        )

        found: list[tuple[float, PatternMatch]] = []
        waiting, failures = by_votes(seen, stored), 0
        while len(waiting) and failures < _MAX_FAILED_TRIALS:
            hit, waiting = waiting[0], waiting[1:]
            number = int(np.searchsorted(self._starts, stored[hit, 0], "right")) - 1
            pairs = np.column_stack([stored[hit] - self._starts[number], seen[hit]])
            significance, match = self._verified(number, scene, pairs)
            if match is None or significance < min_significance:
                failures += 1
                continue
            found.append((significance, match))
            waiting = waiting[np.isin(seen[waiting], match.pairs[:, 1]).sum(axis=1) < scheme.basis]
        return _distinct([match for _, match in sorted(found, key=lambda each: -each[0])])

    def _groups_of(self, points: NDArray, neighbours: int) -> NDArray[np.int32]:
        from scipy.spatial import KDTree

        nearest = KDTree(points).query(points, min(neighbours + 1, len(points)))[1]
        groups = np.sort(subgroups(nearest[:, 0], nearest[:, 1:], self._scheme.basis + 2), axis=0)
        groups = groups[:, np.lexsort(groups)]  # Neighbours make the same groups, which must vote once.
        return groups[:, np.diff(groups, axis=1, prepend=-1).any(axis=0)]

    def _verified(self, number: int, scene: NDArray, pairs: NDArray) -> tuple[float, PatternMatch | None]:
        """Alternate fitting and matching, for as long as the significance rises."""
        pattern, best, match = self._patterns[number], NO_MATCHES, None
        for _ in range(_MAX_ROUNDS):
            matrix = fit(self._model, pattern[pairs[:, 0]], scene[pairs[:, 1]])
            if matrix is None or np.linalg.det(matrix) <= 0:
                break
            trial = significant_matches(transform_points(matrix, pattern), scene, self._scheme.basis)
            if trial.significance <= best.significance:
                break
            best, pairs = trial, trial.pairs[np.argsort(trial.pairs[:, 0])]
            match = PatternMatch(self._labels[number], matrix, pairs)
        return best.significance, match


def _distinct(matches: list[PatternMatch]) -> list[PatternMatch]:
    """Drop the matches whose points mostly belong to earlier ones."""
    kept: list[PatternMatch] = []
    taken: set[int] = set()
    for match in matches:
        if 2 * len(taken.intersection(points := match.pairs[:, 1].tolist())) < len(points):
            kept.append(match)
            taken.update(points)
    return kept

"""Fitting transforms and lines: by least squares to clean matches, and by LO-RANSAC among outliers."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.estimation.degeneracy import are_spread
from whatwhere.geometry.estimation.match_table import MAPPED_U, MAPPED_V, WEIGHT, U, V, X, Y, table_of
from whatwhere.geometry.estimation.models import LINE, Model, model_named
from whatwhere.geometry.estimation.msac import reweight, scattering_stride
from whatwhere.geometry.estimation.ransac import lo_ransac
from whatwhere.geometry.estimation.unique_points import keep_distinct, point_ids_of, set_priors
from whatwhere.geometry.points import as_matches, as_points
from whatwhere.geometry.results import Fit, Line
from whatwhere.geometry.transforms import write_matrix
from whatwhere.simd import kernel

_SAME_POINT = 0.01  # in thresholds
_MAX_IGNORED_OUTLIERS = 3  # A few outliers can fit a model that the inliers leave undetermined.
_PROJECTIVE_ROUNDS = 8  # The other models have a closed form.


def fit(model: str, source: ArrayLike, target: ArrayLike) -> NDArray[np.float64] | None:
    """The transform with the least squared distances from mapped `source` points to `target` points.

    Parameters
    ----------
    model : {"translation", "euclidean", "similarity", "affine", "projective"}
    source, target : (N, 2) array_like

    Returns
    -------
    (3, 3) ndarray or None
        None if the points do not determine the model: too few, all in one place, or on one line.
    """
    kind = model_named(model)
    source, target = as_matches(source, target)
    size = kind.sample_size
    outliers = int(size > 3)  # A line and one more point determine an affine map, but no homography.
    tables = table_of(source, target), table_of(target, source)
    if len(source) < size or not all(are_spread(table, size, 0.0, outliers) for table in tables):
        return None
    table, matrix = table_of(source, target), np.empty((3, 3))
    table[MAPPED_U], table[MAPPED_V] = table[U], table[V]
    _solver(kind)(table, _PROJECTIVE_ROUNDS if model == "projective" else 1, matrix)
    return matrix if np.isfinite(matrix).all() else None


def fit_robustly(
    model: str,
    source: ArrayLike,
    target: ArrayLike,
    *,
    threshold: float = 3.0,
    seed: int = 0,
    confidence: float = 0.999,
    max_trials: int = 10_000,
) -> Fit | None:
    """Find the transform that most matches agree with.

    Parameters
    ----------
    model : {"translation", "euclidean", "similarity", "affine", "projective"}
    source, target : (N, 2) array_like
        ``source[i]`` is matched to ``target[i]``. Any order works, and best first works sooner.
    threshold : float
        How far from its target an inlier may land, in the target's units.
    seed : int
        The same input and seed give the same answer.
    confidence : float
        The search stops once it would have met a better transform with this probability.
    max_trials : int
        It stops after this many samples in any case.

    Returns
    -------
    Fit or None
        None if the inliers are too few to determine the model, or lie in one place or on one line.
        The transform never mirrors, and matches that share a target point count once.
    """
    kind = model_named(model)
    source, target = as_matches(source, target)
    return _run_ransac(kind, source, target, _SAME_POINT * threshold, threshold, seed, confidence, max_trials)


def fit_line(
    points: ArrayLike,
    *,
    threshold: float = 3.0,
    seed: int = 0,
    confidence: float = 0.999,
    max_trials: int = 10_000,
) -> Line | None:
    """Find the line that most of (N, 2) `points` lie within `threshold` of, as `fit_robustly` would.

    Its point is the middle of the inliers, and its direction has a positive x, or a positive y if it is
    steeper than 45 degrees. None if the points all lie in one place.
    """
    points = as_points(points, "points")
    found = _run_ransac(LINE, points, points, 0.0, threshold, seed, confidence, max_trials)
    if found is None:
        return None
    projection, offset = found.matrix[:2, :2], found.matrix[:2, 2]
    direction = projection[projection.diagonal().argmax()]
    middle = projection @ points[found.inliers].mean(axis=0) + offset
    return Line(middle, direction / np.linalg.norm(direction), found.inliers)


def _run_ransac(
    model: Model,
    source: NDArray,
    target: NDArray,
    cell_size: float,
    threshold: float,
    seed: int,
    confidence: float,
    max_trials: int,
) -> Fit | None:
    """Run LO-RANSAC. Target points that round to the same multiple of `cell_size` count once."""
    _check_settings(threshold, confidence, max_trials)
    count, size = len(source), model.sample_size
    if count < size:
        return None
    table, sample, matrix = table_of(source, target), table_of(source[:size], target[:size]), np.empty((3, 3))
    point_ids = point_ids_of(table, count, 0.0, cell_size)
    set_priors(table, point_ids)
    settings = threshold, confidence, int(min(max_trials, 2**62)), int(seed), scattering_stride(table)
    lo_ransac(model)(table, count, *settings, sample, matrix)
    keep_distinct(table, point_ids)

    inliers = table[WEIGHT, :count] > 0
    spare = int(np.count_nonzero(inliers)) - size
    table[X], table[Y] = table[U], table[V]  # The threshold is in the target's units.
    is_determined = spare >= 0 and are_spread(table, size, threshold, min(spare // 3, _MAX_IGNORED_OUTLIERS))
    return Fit(matrix, inliers) if is_determined else None


def _check_settings(threshold: float, confidence: float, max_trials: int) -> None:
    if not 0 < threshold < math.inf:
        raise ArgumentError(f"threshold must be positive and finite, got {threshold}")
    if not 0 < confidence < 1:
        raise ArgumentError(f"confidence must lie between 0 and 1, got {confidence}")
    if max_trials < 1:
        raise ArgumentError(f"max_trials must be at least 1, got {max_trials}")


@cache
def _solver(model: Model) -> Callable[..., None]:
    refine = model.refine

    @kernel
    def least_squares(table: NDArray, rounds: int, result: NDArray) -> None:
        for _ in range(rounds):
            matrix = refine(table, table.shape[1])
            write_matrix(result, matrix)
            reweight(table, matrix, math.inf)

    return least_squares

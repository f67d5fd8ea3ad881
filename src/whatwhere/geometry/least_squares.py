"""Fitting a transform to matches that are all right."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.geometry.degeneracy import are_spread
from whatwhere.geometry.matrices import write_matrix
from whatwhere.geometry.models import Model, model_named
from whatwhere.geometry.points import as_matches
from whatwhere.geometry.scoring import reweigh
from whatwhere.geometry.table import MAPPED_U, MAPPED_V, U, V, table_of
from whatwhere.simd import kernel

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
    strays = int(size > 3)  # A line and one more point hold an affine map, but no homography.
    tables = table_of(source, target), table_of(target, source)
    if len(source) < size or not all(are_spread(table, size, 0.0, strays) for table in tables):
        return None
    table, matrix = table_of(source, target), np.empty((3, 3))
    table[MAPPED_U], table[MAPPED_V] = table[U], table[V]
    _solver(kind)(table, _PROJECTIVE_ROUNDS if model == "projective" else 1, matrix)
    return matrix if np.isfinite(matrix).all() else None


@cache
def _solver(model: Model) -> Callable[..., None]:
    refine = model.refine

    @kernel
    def least_squares(table: NDArray, rounds: int, result: NDArray) -> None:
        for _ in range(rounds):
            matrix = refine(table, table.shape[1])
            write_matrix(result, matrix)
            reweigh(table, matrix, math.inf)

    return least_squares

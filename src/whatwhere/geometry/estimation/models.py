"""The models that can be fitted, each as a minimal solver and a least-squares solver."""

from collections.abc import Callable
from typing import NamedTuple

from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.solvers.homography import solve_projective
from whatwhere.geometry.solvers.homography_4pt import solve_four_points
from whatwhere.geometry.solvers.linear import (
    solve_affine,
    solve_euclidean,
    solve_line,
    solve_similarity,
    solve_translation,
)
from whatwhere.geometry.solvers.moments import MatchMoments, moments_of
from whatwhere.geometry.transforms import Matrix
from whatwhere.simd import inline


class Model(NamedTuple):
    """`solve_minimal` takes a table of `sample_size` matches. `refine` takes any table and its count."""

    sample_size: int
    solve_minimal: Callable[[NDArray], Matrix]
    refine: Callable[[NDArray, int], Matrix]


def _closed_form(sample_size: int, solve: Callable[[MatchMoments], Matrix]) -> Model:
    @inline
    def solve_minimal(sample: NDArray) -> Matrix:
        return solve(moments_of(sample, sample.shape[1]))

    @inline
    def refine(table: NDArray, count: int) -> Matrix:
        return solve(moments_of(table, count))

    return Model(sample_size, solve_minimal, refine)


@inline
def _refine_projective(table: NDArray, count: int) -> Matrix:
    return solve_projective(moments_of(table, count), table, count)


LINE = _closed_form(2, solve_line)
_TRANSFORMS = {
    "translation": _closed_form(1, solve_translation),
    "euclidean": _closed_form(2, solve_euclidean),
    "similarity": _closed_form(2, solve_similarity),
    "affine": _closed_form(3, solve_affine),
    "projective": Model(4, solve_four_points, _refine_projective),
}


def model_named(name: str) -> Model:
    if not isinstance(name, str) or name not in _TRANSFORMS:
        raise ArgumentError(f"model must be one of {', '.join(_TRANSFORMS)}, got {name!r}")
    return _TRANSFORMS[name]

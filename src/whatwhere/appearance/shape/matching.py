"""Shape matching: point correspondences between two silhouettes, and the distance between them.

The papers are cited in `context` and `inner_distance`. Belongie's distance is used without its term for
grey levels, which a silhouette lacks. Histograms are compared by squared Hellinger distance.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.shape.context import SECTORS, ShapeContexts, euclidean_histograms, mirrored
from whatwhere.appearance.shape.inner_distance import RINGS, inner_distance_shape_context, inner_histograms
from whatwhere.appearance.shape.ordered_matching import BATCH, OrderedMatcher, packed
from whatwhere.appearance.shape.outline import outline_points, to_xy
from whatwhere.appearance.shape.thin_plate import ThinPlateSpline
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.simd import in_parallel, stream_in_parallel

_STIFFNESSES = 100.0, 3.0, 1.0  # The first warp is nearly affine, as its pairs hold the most mistakes.
_MAX_OUTLIERS = 0.25  # the fraction of the points that may go unmatched
_OUTLIER_COST = 0.25
_BENDING_WEIGHT = 0.3


@dataclass(frozen=True, eq=False)
class ShapeMatch:
    """How one silhouette maps onto another.

    Attributes
    ----------
    distance : float
        0 for equal shapes. Each method has its own scale.
    points_a, points_b : (M, 2) ndarray
        Corresponding points of the two outlines.
    warp : ThinPlateSpline
        Call it on any points of the first picture to find them in the second.
    mirrored : bool
    """

    distance: float
    points_a: NDArray[np.float64] = field(repr=False)
    points_b: NDArray[np.float64] = field(repr=False)
    warp: ThinPlateSpline = field(repr=False)
    mirrored: bool


def match_shapes(
    a: ImageLike,
    b: ImageLike,
    method: Literal["inner_distance", "shape_context"] = "inner_distance",
    points: int = 100,
    *,
    mask_a: ImageLike | None = None,
    mask_b: ImageLike | None = None,
) -> ShapeMatch:
    """Match two silhouettes at so many `points`, whatever their position, scale, rotation and mirroring.

    "inner_distance" keeps the points in their order, and tolerates bent limbs. "shape_context" assigns
    points freely and warps `a` towards `b`, three times in turn.
    """
    if method not in ("inner_distance", "shape_context"):
        raise ArgumentError(f"method must be inner_distance or shape_context, got {method!r}")
    match = _in_order if method == "inner_distance" else _by_assignment
    return match(outline_points(a, points, mask_a), outline_points(b, points, mask_b))


def shape_distances(
    shapes: Iterable[ImageLike | ShapeContexts], others: Iterable[ImageLike | ShapeContexts] | None = None
) -> NDArray[np.float32]:
    """The inner-distance `match_shapes` distance from each of `shapes` (rows) to each of `others`.

    Both are lists of silhouettes, or of their `inner_distance_shape_context`. Without `others`, each pair of
    `shapes` is matched once, the earlier to the later, and the result is symmetric.
    """
    rows = _histograms(shapes)
    columns = rows if others is None else _histograms(others)
    sizes = {each.shape for each in rows + columns}
    if len(sizes) > 1 or any(bins != RINGS * SECTORS for _, bins in sizes):
        raise ArgumentError("shapes must be described by inner_distance_shape_context, all at as many points")
    queries, distances = [packed(each) for each in rows], np.zeros((len(rows), len(columns)), np.float32)

    def fill(first: int) -> None:
        matcher = OrderedMatcher(columns[first : first + BATCH])
        for row, query in enumerate(queries[: first + BATCH] if others is None else queries):
            distances[row, first : first + BATCH] = matcher.distances(query)

    in_parallel(fill, range(0, len(columns), BATCH)[::-1])
    return np.triu(distances, 1) + np.triu(distances, 1).T if others is None else distances


def _histograms(shapes: Iterable[ImageLike | ShapeContexts]) -> list[NDArray[np.float32]]:
    is_one_array = isinstance(shapes, np.ndarray) and shapes.ndim < 3
    if is_one_array or isinstance(shapes, str | bytes) or not isinstance(shapes, Iterable):
        raise ArgumentError("shape_distances takes lists of shapes; match_shapes takes two single ones")

    def describe(shape: ImageLike | ShapeContexts) -> NDArray[np.float32]:
        return (shape if isinstance(shape, ShapeContexts) else inner_distance_shape_context(shape)).histograms

    return list(stream_in_parallel(describe, shapes))


def _in_order(a: NDArray[np.complex128], b: NDArray[np.complex128]) -> ShapeMatch:
    matcher, query = OrderedMatcher([inner_histograms(b)]), packed(inner_histograms(a))
    pairs, is_mirrored = matcher.pairs(query)
    source, target = to_xy(a[pairs[:, 0]]), to_xy(b[pairs[:, 1]])
    return ShapeMatch(
        float(matcher.distances(query)[0]), source, target, ThinPlateSpline(source, target), is_mirrored
    )


def _by_assignment(a: NDArray[np.complex128], b: NDArray[np.complex128]) -> ShapeMatch:
    """Start from the best of an upright, a rotation-invariant and a mirrored match, and refine it upright."""
    upright = euclidean_histograms(b, upright=True)

    def warped(
        costs: NDArray[np.float32], is_mirrored: bool, stiffness: float = _STIFFNESSES[0]
    ) -> tuple[ShapeMatch, NDArray[np.float32]]:
        rows, columns = _assign(costs)
        source, target = to_xy(a[rows]), to_xy(b[columns])
        warp = ThinPlateSpline(source, target, stiffness)
        costs = _costs(euclidean_histograms(warp(to_xy(a)) @ np.array([1, 1j]), upright=True), upright)
        distance = costs.min(axis=0).mean() + costs.min(axis=1).mean() + _BENDING_WEIGHT * warp.bending
        return ShapeMatch(float(distance), source, target, warp, is_mirrored), costs

    first, second = euclidean_histograms(a, upright=False), euclidean_histograms(b, upright=False)
    starts = [
        warped(_costs(euclidean_histograms(a, upright=True), upright), False),
        warped(_costs(first, second), False),
        warped(_costs(mirrored(first)[::-1], second), True),
    ]
    match, costs = min(starts, key=lambda start: start[0].distance)
    for stiffness in _STIFFNESSES[1:]:
        match, costs = warped(costs, match.mirrored, stiffness)
    return match


def _costs(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.maximum(1 - np.sqrt(first) @ np.sqrt(second).T, 0)


def _assign(costs: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows and columns that are paired for the least total cost."""
    from scipy.optimize import linear_sum_assignment

    count = len(costs)
    with_dummies = np.full((count + round(_MAX_OUTLIERS * count),) * 2, _OUTLIER_COST)
    with_dummies[:count, :count] = costs
    rows, columns = linear_sum_assignment(with_dummies)
    real = (rows < count) & (columns < count)
    return rows[real], columns[real]

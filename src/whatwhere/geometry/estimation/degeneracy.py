"""Degeneracy tests: points that coincide, are collinear or are mirrored cannot determine a model."""

from numpy.typing import NDArray

from whatwhere.geometry.estimation.match_table import WEIGHT, U, V, X, Y
from whatwhere.geometry.solvers.linear import inverse_covariance
from whatwhere.geometry.solvers.moments import moments_of, principal_variances
from whatwhere.simd import inline, kernel

_MIN_ASPECT = 0.01  # a point cloud's width divided by its length
_TRIANGLES = (0, 1, 2), (0, 1, 3), (0, 2, 3), (1, 2, 3)
_ROUNDING = 1e-12


@inline
def is_degenerate(sample: NDArray, size: int, threshold: float) -> bool:
    """Whether a minimal sample is not worth solving: too small in the target, or with a flipped triangle."""
    smallest = threshold * threshold
    if size == 2:
        across, down = sample[U, 1] - sample[U, 0], sample[V, 1] - sample[V, 0]
        return across * across + down * down <= smallest
    is_valid = True
    for corners in _TRIANGLES:
        if corners[2] >= size:
            break
        before, after = _area(sample[X], sample[Y], corners), _area(sample[U], sample[V], corners)
        is_valid &= (before * after > 0) & (abs(after) > smallest)
    return not is_valid


@inline
def _area(x: NDArray, y: NDArray, corners: tuple[int, int, int]) -> float:
    a, b, c = corners
    return ((x[b] - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (y[b] - y[a])) / 2


@kernel
def are_spread(table: NDArray, sample_size: int, noise: float, ignoring: int) -> bool:
    """Whether the weighted source points of a match table spread beyond `noise` as the model needs.

    The `ignoring` most outlying points do not count, because a few outliers do not make a line an area. This
    overwrites the weights.
    """
    if sample_size == 1:
        return True
    count, need_area = table.shape[1], sample_size > 2
    for point in range(count):
        table[WEIGHT, point] = table[WEIGHT, point] > 0
    for _ in range(ignoring + 1):
        moments = moments_of(table, count)
        along, across = principal_variances(moments.xx, moments.xy, moments.yy)
        least = max(noise, _ROUNDING * (abs(moments.x) + abs(moments.y))) ** 2
        if not (across > max(least, _MIN_ASPECT**2 * along) if need_area else along > least):
            return False

        xx, xy, yy = inverse_covariance(moments) if need_area else (1.0, 0.0, 1.0)
        outlier, farthest = 0, 0.0
        for point in range(count):
            x, y = table[X, point] - moments.x, table[Y, point] - moments.y
            distance = table[WEIGHT, point] * (xx * x * x + 2 * xy * x * y + yy * y * y)  # Mahalanobis
            if distance > farthest:
                outlier, farthest = point, distance
        table[WEIGHT, outlier] = 0
    return True

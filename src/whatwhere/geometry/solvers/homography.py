"""The least-squares homography.

With ``p = (x, y, 1)``, the rows ``a, b, c`` of a homography should give ``a.p = u c.p`` and
``b.p = v c.p``. Write ``S[f]`` for the weighted mean of ``f p p^T``. For any `c` the best other rows are::

    a = S[1]^-1 S[u] c        b = S[1]^-1 S[v] c

which leaves a 3 x 3 problem in `c` alone (Harker and O'Leary, "Computation of homographies", BMVC 2005)::

    (S[u u' + v v'] - S[u'] S[1]^-1 S[u] - S[v'] S[1]^-1 S[v]) c = 0      in its first two rows

With ``(u', v') = (u, v)`` this minimises the algebraic error. Here they are where the last estimate
mapped the point, and the weights include its ``1 / depth^2``. The equations are then those of a
minimum of the geometric error, which a few repetitions reach.
"""

from numpy.typing import NDArray

from whatwhere.geometry.estimation.match_table import MAPPED_U, MAPPED_V, STEP, WEIGHT, U, V, X, Y, read
from whatwhere.geometry.solvers.linear import inverse_covariance
from whatwhere.geometry.solvers.moments import MatchMoments
from whatwhere.geometry.transforms import Matrix, apply, cross, minus, product, scaled, shift
from whatwhere.simd import inline
from whatwhere.simd.vector import Vector, lane_sum, splat


@inline
def solve_projective(moments: MatchMoments, table: NDArray, count: int) -> Matrix:
    """One iteration, on the first `count` matches of a match table."""
    zero = splat(0.0)
    by_u = by_v = by_mapped_u = by_mapped_v = by_both = zero, zero, zero, zero, zero, zero
    for at in range(0, count, STEP):
        x, y = read(table, X, at) - moments.x, read(table, Y, at) - moments.y
        u, v = read(table, U, at) - moments.u, read(table, V, at) - moments.v
        mapped_u, mapped_v = read(table, MAPPED_U, at) - moments.u, read(table, MAPPED_V, at) - moments.v
        weight = read(table, WEIGHT, at) * (1 / moments.total)
        by_u, by_v = _add_outer(by_u, weight * u, x, y), _add_outer(by_v, weight * v, x, y)
        by_mapped_u = _add_outer(by_mapped_u, weight * mapped_u, x, y)
        by_mapped_v = _add_outer(by_mapped_v, weight * mapped_v, x, y)
        by_both = _add_outer(by_both, weight * (u * mapped_u + v * mapped_v), x, y)

    xx, xy, yy = inverse_covariance(moments)
    inverse = (xx, xy, 0.0), (xy, yy, 0.0), (0.0, 0.0, 1.0)
    first_from_last, second_from_last = product(inverse, _summed(by_u)), product(inverse, _summed(by_v))
    whole = _summed(by_both)
    u_part = product(_summed(by_mapped_u), first_from_last)
    v_part = product(_summed(by_mapped_v), second_from_last)
    last = cross(minus(minus(whole[0], u_part[0]), v_part[0]), minus(minus(whole[1], u_part[1]), v_part[1]))
    last = scaled(last, 1 / last[2])  # a depth of 1 at the mean
    centred = apply(first_from_last, last), apply(second_from_last, last), last
    return product(shift(moments.u, moments.v), product(centred, shift(-moments.x, -moments.y)))


@inline
def _add_outer(sums: tuple, factor: Vector, x: Vector, y: Vector) -> tuple:
    """Add ``factor p p^T`` to the six distinct elements of a symmetric matrix."""
    xx, xy, yy, x1, y1, ones = sums
    by_x, by_y = factor * x, factor * y
    return xx + by_x * x, xy + by_x * y, yy + by_y * y, x1 + by_x, y1 + by_y, ones + factor


@inline
def _summed(sums: tuple) -> Matrix:
    xy, x1, y1 = lane_sum(sums[1]), lane_sum(sums[3]), lane_sum(sums[4])
    return (lane_sum(sums[0]), xy, x1), (xy, lane_sum(sums[2]), y1), (x1, y1, lane_sum(sums[5]))

"""Closed-form least-squares solvers, from the weighted moments of the matches.

S. Umeyama, "Least-squares estimation of transformation parameters between two point patterns", PAMI 1991. D.
Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 2004, section 7.4. K. Pearson, "On
lines and planes of closest fit to systems of points in space", 1901.
"""

import math

from whatwhere.geometry.solvers.moments import MatchMoments, principal_variances, through_means
from whatwhere.geometry.transforms import Matrix
from whatwhere.simd import inline


@inline
def solve_translation(moments: MatchMoments) -> Matrix:
    return through_means(moments, 1.0, 0.0, 0.0, 1.0)


@inline
def solve_similarity(moments: MatchMoments) -> Matrix:
    """For centred complex points the factor is ``sum(target * conj(source)) / sum(|source|^2)``."""
    variance = moments.xx + moments.yy
    real, imaginary = (moments.ux + moments.vy) / variance, (moments.vx - moments.uy) / variance
    return through_means(moments, real, -imaginary, imaginary, real)


@inline
def solve_euclidean(moments: MatchMoments) -> Matrix:
    """In the plane, the best rotation is that of the best similarity, so no SVD is needed."""
    (a, b, _), (c, d, _), _ = solve_similarity(moments)
    scale = math.sqrt(a * d - b * c)
    return through_means(moments, a / scale, b / scale, c / scale, d / scale)


@inline
def inverse_covariance(moments: MatchMoments) -> tuple[float, float, float]:
    """The elements ``xx, xy, yy`` of the inverse of the source's covariance."""
    determinant = moments.xx * moments.yy - moments.xy * moments.xy
    return moments.yy / determinant, -moments.xy / determinant, moments.xx / determinant


@inline
def solve_affine(moments: MatchMoments) -> Matrix:
    """The linear part is ``cov(target, source) cov(source, source)^-1``."""
    xx, xy, yy = inverse_covariance(moments)
    a, b = moments.ux * xx + moments.uy * xy, moments.ux * xy + moments.uy * yy
    c, d = moments.vx * xx + moments.vy * xy, moments.vx * xy + moments.vy * yy
    return through_means(moments, a, b, c, d)


@inline
def solve_line(moments: MatchMoments) -> Matrix:
    """The projection onto the points' principal axis, which is their total least-squares line.

    With each point matched to itself, its transfer error is its distance from the line. So a line is fitted
    just as a transform is.
    """
    along, across = principal_variances(moments.xx, moments.xy, moments.yy)
    gap = along - across
    mixed = moments.xy / gap
    return through_means(moments, (moments.xx - across) / gap, mixed, mixed, (moments.yy - across) / gap)

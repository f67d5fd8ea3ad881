"""The least-squares translation: the difference of the means.

The least-squares rotation and translation.

Umeyama, "Least-squares estimation of transformation parameters between two point patterns", PAMI 1991.
In the plane the rotation is that of the best similarity, and needs no singular value decomposition.

The least-squares scale, rotation and translation.

Umeyama, "Least-squares estimation of transformation parameters between two point patterns", PAMI 1991.
With centred points as complex numbers, ``scale * exp(i angle) = sum(target * conj(source)) /
sum(|source|^2)``, which never mirrors.

The least-squares affine map: ``cov(target, source) cov(source, source)^-1``.

Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 2004, section 7.4. Centring
splits its six normal equations into two systems of two.

The line with the least squared perpendicular distances: the points' main axis.

Pearson, "On lines and planes of closest fit to systems of points in space", 1901.

The answer is the matrix that projects onto the line. With each point matched to itself, its transfer
error is then its distance from the line, so a line is fitted just as a transform is.
"""

import math

from whatwhere.geometry.solvers.moments import Moments, principal_variances, through_means
from whatwhere.geometry.transforms import Matrix
from whatwhere.simd import inline


@inline
def solve_translation(moments: Moments) -> Matrix:
    return through_means(moments, 1.0, 0.0, 0.0, 1.0)


@inline
def solve_similarity(moments: Moments) -> Matrix:
    variance = moments.xx + moments.yy
    real, imaginary = (moments.ux + moments.vy) / variance, (moments.vx - moments.uy) / variance
    return through_means(moments, real, -imaginary, imaginary, real)


@inline
def solve_euclidean(moments: Moments) -> Matrix:
    (a, b, _), (c, d, _), _ = solve_similarity(moments)
    scale = math.sqrt(a * d - b * c)
    return through_means(moments, a / scale, b / scale, c / scale, d / scale)


@inline
def inverse_covariance(moments: Moments) -> tuple[float, float, float]:
    """The elements ``xx, xy, yy`` of the inverse of the source's covariance."""
    determinant = moments.xx * moments.yy - moments.xy * moments.xy
    return moments.yy / determinant, -moments.xy / determinant, moments.xx / determinant


@inline
def solve_affine(moments: Moments) -> Matrix:
    xx, xy, yy = inverse_covariance(moments)
    a, b = moments.ux * xx + moments.uy * xy, moments.ux * xy + moments.uy * yy
    c, d = moments.vx * xx + moments.vy * xy, moments.vx * xy + moments.vy * yy
    return through_means(moments, a, b, c, d)


@inline
def solve_line(moments: Moments) -> Matrix:
    along, across = principal_variances(moments.xx, moments.xy, moments.yy)
    gap = along - across
    mixed = moments.xy / gap
    return through_means(moments, (moments.xx - across) / gap, mixed, mixed, (moments.yy - across) / gap)

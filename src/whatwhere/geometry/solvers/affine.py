"""The least-squares affine map: ``cov(target, source) cov(source, source)^-1``.

Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 2004, section 7.4. Centring
splits its six normal equations into two systems of two.
"""

from whatwhere.geometry.matrices import Matrix
from whatwhere.geometry.moments import Moments, through_means
from whatwhere.simd import inline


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

"""The least-squares scale, rotation and translation.

Umeyama, "Least-squares estimation of transformation parameters between two point patterns", PAMI 1991.
With centred points as complex numbers, ``scale * exp(i angle) = sum(target * conj(source)) /
sum(|source|^2)``, which never mirrors.
"""

from whatwhere.geometry.matrices import Matrix
from whatwhere.geometry.moments import Moments, through_means
from whatwhere.simd import inline


@inline
def solve_similarity(moments: Moments) -> Matrix:
    variance = moments.xx + moments.yy
    real, imaginary = (moments.ux + moments.vy) / variance, (moments.vx - moments.uy) / variance
    return through_means(moments, real, -imaginary, imaginary, real)

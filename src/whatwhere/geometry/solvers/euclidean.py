"""The least-squares rotation and translation.

Umeyama, "Least-squares estimation of transformation parameters between two point patterns", PAMI 1991.
In the plane the rotation is that of the best similarity, and needs no singular value decomposition.
"""

import math

from whatwhere.geometry.matrices import Matrix
from whatwhere.geometry.moments import Moments, through_means
from whatwhere.geometry.solvers.similarity import solve_similarity
from whatwhere.simd import inline


@inline
def solve_euclidean(moments: Moments) -> Matrix:
    (a, b, _), (c, d, _), _ = solve_similarity(moments)
    scale = math.sqrt(a * d - b * c)
    return through_means(moments, a / scale, b / scale, c / scale, d / scale)

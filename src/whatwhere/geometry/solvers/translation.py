"""The least-squares translation: the difference of the means."""

from whatwhere.geometry.matrices import Matrix
from whatwhere.geometry.moments import Moments, through_means
from whatwhere.simd import inline


@inline
def solve_translation(moments: Moments) -> Matrix:
    return through_means(moments, 1.0, 0.0, 0.0, 1.0)

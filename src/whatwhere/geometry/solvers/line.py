"""The line with the least squared perpendicular distances: the points' main axis.

Pearson, "On lines and planes of closest fit to systems of points in space", 1901.

The answer is the matrix that projects onto the line. With each point matched to itself, its transfer
error is then its distance from the line, so a line is fitted just as a transform is.
"""

from whatwhere.geometry.matrices import Matrix
from whatwhere.geometry.moments import Moments, principal_variances, through_means
from whatwhere.simd import inline


@inline
def solve_line(moments: Moments) -> Matrix:
    along, across = principal_variances(moments.xx, moments.xy, moments.yy)
    gap = along - across
    mixed = moments.xy / gap
    return through_means(moments, (moments.xx - across) / gap, mixed, mixed, (moments.yy - across) / gap)

"""The homography through exactly four matches, in closed form.

Hartley and Zisserman, "Multiple View Geometry", 2004, chapter 2: four points are a projective basis.
Three of them span the plane, and a homography takes them to multiples of their targets. The multiples
are those that turn the barycentric coordinates of the fourth point into those of its target.
"""

from numpy.typing import NDArray

from whatwhere.geometry.estimation.match_table import U, V, X, Y
from whatwhere.geometry.transforms import Matrix, MatrixRow, apply, cross, product, scaled, transposed
from whatwhere.simd import inline


@inline
def solve_four_points(sample: NDArray) -> Matrix:
    """Solve for the first four matches of a table. Their depths are positive if no triangle flips."""
    _, sides, before = _basis(sample, X, Y)
    targets, _, after = _basis(sample, U, V)
    stretched_sides = (
        scaled(sides[0], after[0] / before[0]),
        scaled(sides[1], after[1] / before[1]),
        scaled(sides[2], after[2] / before[2]),
    )
    return product(transposed(targets), stretched_sides)


@inline
def _basis(sample: NDArray, x: int, y: int) -> tuple[Matrix, Matrix, MatrixRow]:
    """The first three points, the sides opposite them, and the fourth point in their terms."""
    a, b = (sample[x, 0], sample[y, 0], 1.0), (sample[x, 1], sample[y, 1], 1.0)
    c, d = (sample[x, 2], sample[y, 2], 1.0), (sample[x, 3], sample[y, 3], 1.0)
    sides = cross(b, c), cross(c, a), cross(a, b)
    return (a, b, c), sides, apply(sides, d)

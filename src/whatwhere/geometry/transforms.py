"""3 x 3 matrices as tuples of rows, which a kernel keeps in registers."""

import math
from typing import Any, TypeAlias

from numpy.typing import NDArray

from whatwhere.simd import inline

MatrixRow: TypeAlias = tuple[float, float, float]
Matrix: TypeAlias = tuple[MatrixRow, MatrixRow, MatrixRow]

#: No match agrees with it, since every comparison with NaN fails.
NO_MATRIX: Matrix = ((math.nan,) * 3,) * 3


@inline
def dot(a: MatrixRow, b: tuple) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def minus(a: tuple, b: tuple) -> tuple:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inline
def cross(a: MatrixRow, b: MatrixRow) -> MatrixRow:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def scaled(row: MatrixRow, factor: float) -> MatrixRow:
    return row[0] * factor, row[1] * factor, row[2] * factor


@inline
def apply(matrix: Matrix, column: MatrixRow) -> MatrixRow:
    return dot(matrix[0], column), dot(matrix[1], column), dot(matrix[2], column)


@inline
def transposed(matrix: Matrix) -> Matrix:
    (a, b, c), (d, e, f), (g, h, i) = matrix
    return (a, d, g), (b, e, h), (c, f, i)


@inline
def product(left: Matrix, right: Matrix) -> Matrix:
    columns = transposed(right)
    return apply(columns, left[0]), apply(columns, left[1]), apply(columns, left[2])


@inline
def adjugate(matrix: Matrix) -> Matrix:
    """The inverse up to scale, which is all that a homography needs."""
    a, b, c = transposed(matrix)
    return cross(b, c), cross(c, a), cross(a, b)


@inline
def shift(x: float, y: float) -> Matrix:
    return (1.0, 0.0, x), (0.0, 1.0, y), (0.0, 0.0, 1.0)


@inline
def project(matrix: Matrix, x: Any, y: Any) -> tuple[Any, Any, Any]:
    """Map a point or a vector of them. The third result is 1 / depth, negative beyond the horizon."""
    (a, b, c), (d, e, f), (g, h, i) = matrix
    inverse_depth = 1.0 / (g * x + h * y + i)
    return (a * x + b * y + c) * inverse_depth, (d * x + e * y + f) * inverse_depth, inverse_depth


@inline
def jacobian(matrix: Matrix, x: float, y: float) -> tuple[float, float, float, float]:
    """``du/dx, du/dy, dv/dx, dv/dy``: the linear map that `matrix` is close to around a point."""
    (a, b, _), (d, e, _), (g, h, _) = matrix
    u, v, inverse_depth = project(matrix, x, y)
    return (
        (a - u * g) * inverse_depth,
        (b - u * h) * inverse_depth,
        (d - v * g) * inverse_depth,
        (e - v * h) * inverse_depth,
    )


@inline
def read_matrix(array: NDArray) -> Matrix:
    return (
        (array[0, 0], array[0, 1], array[0, 2]),
        (array[1, 0], array[1, 1], array[1, 2]),
        (array[2, 0], array[2, 1], array[2, 2]),
    )


@inline
def write_matrix(array: NDArray, matrix: Matrix) -> None:
    """Store `matrix`, scaled so that its last element is 1 unless that is 0."""
    divisor = matrix[2][2] if matrix[2][2] != 0 else 1.0
    for row in range(3):
        for column in range(3):
            array[row, column] = matrix[row][column] / divisor

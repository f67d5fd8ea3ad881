"""The quadrilateral that a picture maps to, and whether a camera could have seen it that way."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.geometry.points import as_matrix, as_size, transform_points
from whatwhere.geometry.transforms import Matrix, dot, jacobian
from whatwhere.simd import inline

_MAX_ANISOTROPY = 8.0  # the ratio of the singular values: 1 / cos(83 degrees)
_MAX_DEPTH_RATIO = 10.0  # of the farthest corner to the nearest
_MIN_AREA = 36.0  # square pixels


def outline(matrix: ArrayLike, size: ArrayLike) -> NDArray[np.float64]:
    """The (4, 2) corners of a picture of `size` ``(width, height)`` under `matrix`.

    They run clockwise from the top-left along the outer edge, half a pixel beyond the pixel centres.
    """
    width, height = as_size(size)
    left, top, right, bottom = -0.5, -0.5, width - 0.5, height - 0.5
    return transform_points(matrix, [(left, top), (right, top), (right, bottom), (left, bottom)])


def area_of(corners: NDArray[np.float64]) -> float:
    """The area of the quadrilateral with these (4, 2) corners."""
    (x0, y0), (x1, y1), (x2, y2), (x3, y3) = corners.tolist()
    return abs((x2 - x0) * (y3 - y1) - (x3 - x1) * (y2 - y0)) / 2


def is_plausible(matrix: ArrayLike, size: ArrayLike) -> bool:
    """Whether `matrix` could be a view of a flat picture of `size` ``(width, height)``.

    It is not if the outline is mirrored, crosses or nears the horizon (as a bow tie does), is squashed
    to a sliver, or covers only a few pixels. Views up to 80 degrees of slant pass.
    """
    return could_be_seen(as_matrix(matrix).tolist(), *as_size(size))


@inline
def could_be_seen(matrix: Matrix, width: float, height: float) -> bool:
    """`is_plausible` for kernels."""
    x, y = (width - 1) / 2, (height - 1) / 2
    depth = abs(dot(matrix[2], (x, y, 1.0)))
    depth_range = (abs(matrix[2][0]) * width + abs(matrix[2][1]) * height) / 2
    if not depth + depth_range < _MAX_DEPTH_RATIO * (depth - depth_range):
        return False
    a, b, c, d = jacobian(matrix, x, y)
    magnification = a * d - b * c
    # For singular values s and t, the sum of squares over the determinant is s / t + t / s.
    is_sliver = a * a + b * b + c * c + d * d > (_MAX_ANISOTROPY + 1 / _MAX_ANISOTROPY) * magnification
    return magnification * width * height >= _MIN_AREA and not is_sliver

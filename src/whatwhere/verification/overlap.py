"""The part that two pictures share under a homography, seen from halfway between their viewpoints.

In one picture's own frame the other would take all the stretching, and be blurred in one direction and
aliased in the other. Halfway, each takes the square root of it, and the order of the two hardly matters.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import outline, transform_points
from whatwhere.geometry.transforms import jacobian
from whatwhere.image import Picture
from whatwhere.image.resample.mipmap import Mipmap

_MAX_TILT = 30.0  # the transition tilt of two views at 80 degrees, slanted across each other
_MAX_DEPTH_RATIO = 20.0  # between the overlap's farthest and nearest corners
_MIN_AREA = 24.0**2  # square pixels


class GreyImage(Mipmap):
    """A grey picture's `Mipmap`, with the ``(width, height)`` of its original as `size`."""

    def __init__(self, picture: Picture) -> None:
        super().__init__(picture.pixels, picture.to_original, picture.mask)
        self.size = picture.size


@dataclass(frozen=True, eq=False)
class Overlap:
    """What `a` and `b` both show, if `matrix` maps the first to the second.

    Attributes
    ----------
    to_a : (3, 3) ndarray
        From the halfway frame, in which the overlap has an area of 1.
    low, high : (2,) ndarray
        The corners of the overlap's box in that frame.
    side : float
        The side of a square with as many pixels as the overlap has in the coarser picture.
    shares : (of a, of b)
        How much of each picture it covers.
    """

    a: GreyImage
    b: GreyImage
    matrix: NDArray[np.float64]
    to_a: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]
    side: float
    shares: tuple[float, float]

    @property
    def side_in_b(self) -> float:
        """The side of a square as large as the overlap, in original pixels of b."""
        return math.sqrt(self.shares[1] * math.prod(self.b.size))

    def frame(
        self, side: float, cell: int = 1, margin: int = 0
    ) -> tuple[NDArray[np.float64], tuple[int, int]]:
        """A view of about `side` squared pixels, in whole cells and a margin: its matrix and its size."""
        size = np.ceil((self.high - self.low) * side / cell).astype(int) * cell + 2 * margin
        x0, y0 = (self.low + self.high - (size - 1) / side) / 2
        return np.array([[1 / side, 0, x0], [0, 1 / side, y0], [0, 0, 1]]), tuple(size.tolist())

    def under(self, matrix: NDArray[np.float64] | None) -> "Overlap | None":
        """The overlap of the same pictures under another matrix."""
        return None if matrix is None else overlap_of(self.a, self.b, matrix)

    def distance_to(self, matrix: NDArray[np.float64], points_a: NDArray[np.float64]) -> float:
        """The median distance between where this and another matrix take some points, in overlap sides."""
        from_b = np.linalg.inv(self.matrix @ self.to_a)
        here, there = (transform_points(from_b @ to_b, points_a) for to_b in (self.matrix, matrix))
        return float(np.median(np.hypot(*(there - here).T)))

    def shift_to(self, other: "Overlap") -> float:
        """The same for the corners of the overlap's box."""
        (left, top), (right, bottom) = self.low, self.high
        corners = transform_points(self.to_a, [(left, top), (right, top), (right, bottom), (left, bottom)])
        return self.distance_to(other.matrix, corners)


def overlap_of(a: GreyImage, b: GreyImage, matrix: NDArray[np.float64]) -> Overlap | None:
    """The overlap under `matrix`. None if next to nothing is shared, or no two views of a plane give it."""
    # With a positive determinant, depth is positive just where the map does not mirror.
    matrix = matrix * np.sign(np.linalg.det(matrix))
    in_a = _clipped(outline(np.eye(3), a.size), _edges(b.size) @ matrix)
    if (area_a := _area(in_a)) < _MIN_AREA:
        return None
    depths, in_b = in_a @ matrix[2, :2] + matrix[2, 2], transform_points(matrix, in_a)
    if depths.max() >= _MAX_DEPTH_RATIO * depths.min() or (area_b := _area(in_b)) < _MIN_AREA:
        return None
    to_a = _halfway(matrix, *in_a.mean(axis=0))
    if to_a is None:
        return None

    polygon = transform_points(np.linalg.inv(to_a), in_a)
    unit = math.sqrt(_area(polygon))
    return Overlap(
        a,
        b,
        matrix,
        to_a @ np.diag([unit, unit, 1]),
        polygon.min(axis=0) / unit,
        polygon.max(axis=0) / unit,
        side=min(math.sqrt(area_a) / a.pixel_size, math.sqrt(area_b) / b.pixel_size),
        shares=(area_a / math.prod(a.size), area_b / math.prod(b.size)),
    )


def _halfway(matrix: NDArray[np.float64], x: float, y: float) -> NDArray[np.float64] | None:
    """From a frame that has half the tilt and half the perspective of `matrix` around ``(x, y)``."""
    _, (major, minor), axes = np.linalg.svd(np.reshape(jacobian(matrix.tolist(), x, y), (2, 2)))
    if major > _MAX_TILT * minor:
        return None
    stretch, perspective = np.eye(3), np.eye(3)
    stretch[:2, :2] = axes.T @ np.diag([major**-0.5, minor**-0.5]) @ axes
    perspective[2, :2] = -0.5 * matrix[2, :2] / (matrix[2] @ (x, y, 1))
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]]) @ perspective @ stretch


def _edges(size: tuple[int, int]) -> NDArray[np.float64]:
    """The four lines around a picture, each positive on its inner side."""
    return np.array([[1, 0, 0.5], [0, 1, 0.5], [-1, 0, size[0] - 0.5], [0, -1, size[1] - 0.5]])


def _clipped(polygon: NDArray[np.float64], lines: NDArray[np.float64]) -> NDArray[np.float64]:
    """The part of a convex polygon on the positive side of all lines (Sutherland and Hodgman, CACM 1974)."""
    corners = [complex(x, y) for x, y in polygon.tolist()]  # Arrays this small are slower than numbers.
    for a, b, c in lines.tolist():
        heights, kept = [a * corner.real + b * corner.imag + c for corner in corners], []
        for at, (corner, height) in enumerate(zip(corners, heights, strict=True)):
            if (height > 0) != (heights[at - 1] > 0):
                kept.append(corner + (corners[at - 1] - corner) * height / (height - heights[at - 1]))
            if height > 0:
                kept.append(corner)
        corners = kept
    return np.array(corners, complex).view(np.float64).reshape(-1, 2)


def _area(polygon: NDArray[np.float64]) -> float:
    corners = polygon.tolist()
    return abs(sum(corners[at - 1][0] * y - corners[at - 1][1] * x for at, (x, y) in enumerate(corners))) / 2

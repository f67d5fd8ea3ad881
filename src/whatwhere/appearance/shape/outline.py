"""The outer contour of a silhouette, and points spread evenly along it."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.shape.silhouette import figure_of
from whatwhere.image import ImageLike
from whatwhere.validation import check_whole

_MIN_POINTS = 8
_MAX_POINTS = 500


def outline(image: ImageLike, *, mask: ImageLike | None = None) -> NDArray[np.int32]:
    """The figure's outer border pixels as (N, 2) ``(x, y)``, clockwise from the left end of its top row.

    Each is a neighbour of the next, and the last of the first. Without a figure there are none.
    """
    return figure_of(image, mask).outline


def outline_points(image: ImageLike, count: int, mask: ImageLike | None) -> NDArray[np.complex128]:
    """`count` points ``x + iy`` at equal distances along the outline. Without a figure, all are 0."""
    check_whole("points", count, _MIN_POINTS, _MAX_POINTS)
    traced = outline(image, mask=mask)
    if not len(traced):
        return np.zeros(count, complex)
    loop = traced.take(np.arange(-1, len(traced) + 2), axis=0, mode="wrap") @ np.array([1, 1j])
    # Smoothing keeps the staircase of pixels from lengthening diagonal edges.
    loop = (loop[:-2] + 2 * loop[1:-1] + loop[2:]) / 4
    along = np.concatenate([[0], np.cumsum(abs(np.diff(loop)))])
    return np.interp(np.arange(count) * (along[-1] / count), along, loop)


def to_xy(points: NDArray[np.complex128]) -> NDArray[np.float64]:
    """Points ``x + iy`` as (N, 2) rows."""
    return np.column_stack([points.real, points.imag])

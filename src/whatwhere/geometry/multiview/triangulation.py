"""Triangulation: 3D points from their pixels in two calibrated views.

Each match is first moved to the nearest one that fits the pose, so that its two rays meet.

P. Lindstrom, "Triangulation made easy", CVPR 2010.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.points import as_matches, as_matrix, transform_points
from whatwhere.geometry.rotations import unit
from whatwhere.image.camera import intrinsics


def triangulate(
    left: ArrayLike,
    right: ArrayLike,
    rotation: ArrayLike,
    translation: ArrayLike,
    camera: ArrayLike,
    right_camera: ArrayLike | None = None,
) -> NDArray[np.float64]:
    """The (N, 3) points that (N, 2) matches show, in the left camera's frame and the translation's unit.

    The pose is as in `TwoViews`, and the cameras as for `fit_two_views`. Parallel rays give NaN.
    """
    left, right = as_matches(left, right)
    rotation, shift = as_matrix(rotation), np.asarray(translation, np.float64).ravel()
    if shift.shape != (3,):
        raise ArgumentError(f"translation must be three numbers, got {translation!r}")
    seen = _at_unit_depth(left, as_camera(camera))
    seen_right = _at_unit_depth(right, as_camera(camera if right_camera is None else right_camera))
    essential = essential_matrix(rotation, shift)
    with np.errstate(divide="ignore", invalid="ignore"):
        for _ in range(2):
            lines, lines_right = seen_right @ essential * (1, 1, 0), seen @ essential.T
            residuals, lines_right = _dots(lines_right, seen_right), lines_right * (1, 1, 0)
            steps = residuals / (_dots(lines, lines) + _dots(lines_right, lines_right))
            seen, seen_right = seen - steps * lines, seen_right - steps * lines_right
        normals = np.cross(seen @ rotation.T, seen_right)
        return seen * _dots(np.cross(seen_right, shift), normals) / _dots(normals, normals)


def essential_matrix(rotation: NDArray, translation: NDArray) -> NDArray[np.float64]:
    """``[translation]x rotation``."""
    return np.cross(translation, rotation, axisb=0, axisc=0)


def as_camera(camera: Any) -> NDArray[np.float64]:
    """The (3, 3) matrix. Without a picture's size, a focal length alone does not determine it."""
    if len(given := intrinsics(camera)) != 4:
        raise ArgumentError(f"for points, a camera must be fx, fy, cx, cy or their matrix, got {camera!r}")
    fx, fy, cx, cy = given
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def bearings(pixels: NDArray, camera: NDArray) -> NDArray[np.float64]:
    """The unit vectors that (N, 2) pixels look along."""
    return unit(_at_unit_depth(pixels, camera))


def _at_unit_depth(pixels: NDArray, camera: NDArray) -> NDArray[np.float64]:
    return np.column_stack([transform_points(np.linalg.inv(camera), pixels), np.ones(len(pixels))])


def _dots(a: NDArray, b: NDArray) -> NDArray:
    return (a * b).sum(axis=1, keepdims=True)

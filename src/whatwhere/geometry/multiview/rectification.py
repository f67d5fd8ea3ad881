"""Stereo rectification: a homography for each of two views, after which matching points share a row.

With a pose, both cameras are rotated to look the same way, perpendicular to the baseline. Without one, a pair
of epipolar lines must be sent to infinity. The pair with the least projective distortion is chosen, and each
homography is a similarity at its picture's centre.

A. Fusiello, E. Trucco and A. Verri, "A compact algorithm for rectification of stereo pairs", Machine Vision
and Applications 12(1), 2000. C. Loop and Z. Zhang, "Computing rectifying homographies for stereo vision",
CVPR 1999.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.geometry.multiview.two_view import TwoViews
from whatwhere.geometry.points import as_size
from whatwhere.geometry.quadrilateral import outline

_MAX_DEPTH_RATIO = 4.0  # between a picture's corners
_MAX_GROWTH = 8.0  # in area


class Rectification(NamedTuple):
    """Two homographies onto canvases of one size, each of which holds its whole picture.

    Attributes
    ----------
    left, right : (3, 3) ndarray
        From original to rectified pixels.
    size : (width, height)
    camera : (3, 3) ndarray or None
        With a pose, the intrinsics of both rectified views. A point's depth is then the focal length over its
        disparity, in distances between the cameras.
    """

    left: NDArray[np.float64]
    right: NDArray[np.float64]
    size: tuple[int, int]
    camera: NDArray[np.float64] | None


def rectify(views: TwoViews, size: ArrayLike, right_size: ArrayLike | None = None) -> Rectification | None:
    """Rectify views whose pictures have `size` ``(width, height)``, at about their own resolution.

    None if they show no depth, or if an epipole lies in or near a picture, as when the camera moved ahead.
    Pictures are never mirrored, and are turned by a quarter at most.
    """
    sizes = [as_size(size), as_size(size if right_size is None else right_size)]
    if views.fundamental is None:
        return None
    focal = math.sqrt(math.prod(camera[1, 1] for camera in views.cameras))
    if views.rotation is None or views.translation is None:
        matrices = _least_distorting(views.fundamental, sizes)
    else:
        rotations = _rectifying_rotations(views.rotation, views.translation)
        camera = np.diag([focal, focal, 1])
        matrices = [
            camera @ rotation @ np.linalg.inv(k) for rotation, k in zip(rotations, views.cameras, strict=True)
        ]

    corners = []
    for matrix, extent in zip(matrices, sizes, strict=True):
        depths = outline(np.eye(3), extent) @ matrix[2, :2] + matrix[2, 2]
        if not 0 < depths.max() < _MAX_DEPTH_RATIO * depths.min():
            return None
        corners.append(outline(matrix, extent))
    low, high = np.min(corners, axis=(0, 1)), np.max(corners, axis=(0, 1))
    width, height = np.ceil(high - low - 1e-6).astype(int).tolist()
    if width * height > _MAX_GROWTH * max(map(math.prod, sizes)):
        return None
    shift = np.array([[1, 0, -0.5 - low[0]], [0, 1, -0.5 - low[1]], [0, 0, 1]])
    left, right = (shift @ matrix / matrix[2, 2] for matrix in matrices)
    return Rectification(
        left, right, (width, height), shift @ np.diag([focal, focal, 1]) if views.cameras else None
    )


def _rectifying_rotations(rotation: NDArray, translation: NDArray) -> list[NDArray]:
    """The rotations from each camera's frame to a common one, whose x axis is the baseline."""
    along = rotation.T @ translation
    along = along * math.copysign(1 / np.linalg.norm(along), along[0])
    down = np.cross(rotation[2] + (0, 0, 1), along)
    down /= np.linalg.norm(down) or 1
    frame = np.array([along, down, np.cross(along, down)])
    return [frame, frame @ rotation.T]


def _least_distorting(fundamental: NDArray, sizes: list[tuple[float, float]]) -> list[NDArray]:
    unit = math.hypot(*sizes[0])
    from_centre = [np.array([[unit, 0, (w - 1) / 2], [0, unit, (h - 1) / 2], [0, 0, 1]]) for w, h in sizes]
    centred = from_centre[1].T @ fundamental @ from_centre[0]
    pencil = np.linalg.svd(centred)[2][:2]  # Their combinations are the lines through the left epipole.

    def rows_at(angle: NDArray) -> NDArray:
        """For each view, the lines that become y = 0 and infinity."""
        cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
        level, far = cos * pencil[1] - sin * pencil[0], cos * pencil[0] + sin * pencil[1]
        return np.array([[level, far], [far @ centred.T, -level @ centred.T]])

    best = 0.0
    for reach in math.pi / 2, math.pi / 500:
        angles = best + np.linspace(-reach, reach, 1001)
        far = rows_at(angles)[:, 1]
        distortions = np.square(far[..., :2] * np.array(sizes)[:, None]).sum(axis=2) / (
            far[..., 2] ** 2 + 1e-30
        )
        best = angles[distortions.sum(axis=0).argmin()]

    matrices, scales = [], []
    for level, far in rows_at(np.array([best]))[:, :, 0]:
        level, far = np.array([level, far]) / (far[2] or 1)
        slope_x, slope_y = level[:2] - level[2] * far[:2]
        matrices.append(np.array([[slope_y, -slope_x, 0], level, far]))
        scales.append(math.hypot(slope_x, slope_y))
    scale = math.copysign(unit / (math.sqrt(math.prod(scales)) or 1), matrices[0][0, 0])
    return [
        np.diag([scale, scale, 1]) @ m @ np.linalg.inv(f) for m, f in zip(matrices, from_centre, strict=True)
    ]

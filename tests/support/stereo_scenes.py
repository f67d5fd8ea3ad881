"""The Middlebury motorcycle pair that scikit-image ships, with each camera turned by a known rotation."""

from functools import cache
from typing import NamedTuple

import numpy as np
from pictures import project
from PIL import Image
from scipy.spatial.transform import Rotation
from skimage.data import stereo_motorcycle

FOCAL, PRINCIPAL_X, PRINCIPAL_Y, PRINCIPAL_SHIFT = 994.978, 311.193, 254.877, 31.086
CAMERAS = [
    np.array([[FOCAL, 0, PRINCIPAL_X + x], [0, FOCAL, PRINCIPAL_Y], [0, 0, 1]]) for x in (0, PRINCIPAL_SHIFT)
]

motorcycle = cache(stereo_motorcycle)


def warped(picture, matrix):
    """`picture` through a homography, at its own size."""
    to_pillow = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    backwards = to_pillow @ np.linalg.inv(to_pillow @ matrix)
    image, numbers = Image.fromarray(picture), (backwards / backwards[2, 2]).ravel()[:8].tolist()
    return np.asarray(
        image.transform(image.size, Image.Transform.PERSPECTIVE, numbers, Image.Resampling.BICUBIC)
    )


class Pair(NamedTuple):
    """Two pictures, their true correspondences, and the true pose."""

    left: np.ndarray
    right: np.ndarray
    in_left: np.ndarray
    in_right: np.ndarray
    rotation: np.ndarray
    translation: np.ndarray

    def vertical_error(self, to_left, to_right):
        """The mean after rectifying, in pixels of the original's size."""
        left, right = project(to_left, self.in_left), project(to_right, self.in_right)
        zoom = np.sqrt(np.sqrt(np.linalg.det(np.cov(left.T)) / np.linalg.det(np.cov(self.in_left.T))))
        return abs(left - right)[:, 1].mean() / zoom

    def pose_errors(self, rotation, translation):
        """Degrees, of the rotation and of the translation's direction."""
        turn = Rotation.from_matrix(rotation @ self.rotation.T).magnitude()
        return np.degrees([turn, np.arccos(min(np.ravel(translation) @ self.translation, 1))])


def turned_pair(seed, degrees=5.0):
    """Each camera is turned by up to `degrees` about each axis."""
    left, right, disparity = motorcycle()
    angles = np.random.default_rng(seed).uniform(-degrees, degrees, (2, 3))
    turns = Rotation.from_rotvec(angles, degrees=True).as_matrix()
    warps = [camera @ turn @ np.linalg.inv(camera) for camera, turn in zip(CAMERAS, turns, strict=True)]
    y, x = np.array(np.nonzero(np.isfinite(disparity)))[:, ::97]
    in_left = project(warps[0], np.column_stack([x, y]))
    in_right = project(warps[1], np.column_stack([x - disparity[y, x], y]))
    shown = ((in_left >= 0) & (in_right >= 0) & (np.maximum(in_left, in_right) < left.shape[1::-1])).all(
        axis=1
    )
    pictures = warped(left, warps[0]), warped(right, warps[1])
    return Pair(*pictures, in_left[shown], in_right[shown], turns[1] @ turns[0].T, -turns[1][:, 0])

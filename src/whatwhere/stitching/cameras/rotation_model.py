"""A camera that rotates about its centre: three angles, a focal length and the distortion for each photo."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.rotations import best_rotation, rotations_by, unit
from whatwhere.stitching.cameras.bundle_adjustment import Prior
from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.graph.pair_verification import ImagePair
from whatwhere.stitching.graph.spanning_tree import tree_traversal
from whatwhere.stitching.inputs import InputImage

FOCAL_LENGTH = 3  # its place among the parameters
DISTORTION_PRECISION = 3000.0

USUAL_FOCAL_LENGTH = 1.6  # half diagonals: 35 mm on film
_GUESS_PRECISION, _EXIF_PRECISION = 3.0, 300.0  # of the prior on the log of the focal length
_FOCAL_LENGTHS = np.geomspace(0.4, 40, 60)
_MIN_ZOOM = 0.1  # the log of a ratio of focal lengths that is taken for a real zoom
_ROTATION_GENERATORS = np.cross(
    np.eye(3)[:, None], np.eye(3)
).mT  # Row i times v is the cross product of axis i and v.
_UPRIGHTNESS, _USUAL_ROLL = 0.004, 0.15


class RotationModel:
    """The `CameraModel` of a panorama."""

    def __init__(self, photos: list[InputImage]) -> None:
        self._expected = np.log([photo.focal_length or USUAL_FOCAL_LENGTH for photo in photos])
        trust = (_EXIF_PRECISION if photo.focal_length else _GUESS_PRECISION for photo in photos)
        self._precisions = np.array([[0, 0, 0, each, DISTORTION_PRECISION] for each in trust]) / len(photos)

    def initial_cameras(self, pairs: list[ImagePair]) -> Cameras:
        """Chain the rotations of the strongest pairs."""
        count = len(self._expected)
        to_scene = np.tile(np.diag([1, 1, _common_focal_length(pairs)]), (count, 1, 1))
        for here, there, pair in tree_traversal(count, pairs):
            ours, theirs = pair.points[:, :2], pair.points[:, 2:]
            ours, theirs = (ours, theirs) if here == pair.a else (theirs, ours)
            rays, ones = Cameras(to_scene[here, None], np.zeros(1)).rays(ours[None])[0], np.ones(len(ours))
            focal_length = np.linalg.norm(to_scene[here, :, 2])
            onward = (pair.matrix if here == pair.a else np.linalg.inv(pair.matrix)) / [1, 1, focal_length]
            zoom = np.sqrt(np.square(onward[:2]).sum() / np.square(onward[2]).sum() / 2) / focal_length
            # Perspective alters the spread too, so both measures must show a zoom.
            spread = np.sqrt(theirs.var(axis=0).sum() / ours.var(axis=0).sum())
            if min(abs(np.log([zoom, spread]))) > _MIN_ZOOM:
                focal_length *= spread
            turn = best_rotation(unit(np.c_[theirs, focal_length * ones]), unit(rays))
            to_scene[there] = turn * [1, 1, focal_length]
        return Cameras(to_scene, np.zeros(count))

    def generators(self, cameras: Cameras) -> NDArray[np.float64]:
        lengths = np.linalg.norm(cameras.to_scene, axis=1)[:, None]
        generators = np.zeros((len(lengths), 4, 3, 3))
        generators[:, :3] = _ROTATION_GENERATORS * lengths[..., None, :] / lengths[..., None]
        generators[:, FOCAL_LENGTH, 2, 2] = 1
        return generators

    def moved(self, cameras: Cameras, steps: NDArray) -> NDArray[np.float64]:
        moved = rotations(cameras) @ rotations_by(steps[:, :3])
        # The angles that fit go with the inverse of the focal length, so a step is taken in that.
        moved[..., 2] *= (focal_lengths(cameras) / np.maximum(1 - steps[:, FOCAL_LENGTH], 0.1))[:, None]
        return moved

    def prior(self, cameras: Cameras) -> Prior:
        deviations = np.zeros(self._precisions.shape)
        deviations[:, FOCAL_LENGTH] = np.log(focal_lengths(cameras)) - self._expected
        deviations[:, -1] = cameras.distortions
        return Prior(deviations, np.broadcast_to(np.eye(5), (len(deviations), 5, 5)), self._precisions)


def focal_lengths(cameras: Cameras) -> NDArray[np.float64]:
    return np.linalg.norm(cameras.to_scene[..., 2], axis=1)


def rotations(cameras: Cameras) -> NDArray[np.float64]:
    return unit(cameras.to_scene.mT).mT


def wave_corrected(cameras: Cameras) -> Cameras:
    """Wave correction: rotate the scene so that y points down and z at the middle of the sweep.

    People seldom roll a camera, so its x axes lie in the horizon's plane (Brown and Lowe, section 5). A
    rolled photo is weighted down. Where the x axes do not fix that plane, the y axes do.
    """
    across, down, ahead = rotations(cameras).transpose(2, 0, 1)
    vertical = down[(down @ down.T).sum(axis=1).argmax()]
    weights = (1 - (across @ vertical) ** 2) ** 4
    for _ in range(6):
        scatter = (across.T * weights) @ across - _UPRIGHTNESS * (down.T * weights) @ down
        vertical = np.linalg.eigh(scatter)[1][:, 0]
        weights = (1 + ((across @ vertical) / _USUAL_ROLL) ** 2) ** -2
    vertical *= np.copysign(1, weights @ down @ vertical)
    right = np.cross(vertical, ahead).sum(axis=0) + 1e-3 * across[weights.argmax()]
    return reoriented(cameras, unit(np.cross(right, vertical)), vertical)


def reoriented(cameras: Cameras, ahead: NDArray, down: NDArray) -> Cameras:
    """With the unit vector `ahead` as the z axis, and the y axis as near to `down` as that allows."""
    right = unit(np.cross(down, ahead))
    return Cameras(np.array([right, np.cross(ahead, right), ahead]) @ cameras.to_scene, cameras.distortions)


def _common_focal_length(pairs: list[ImagePair]) -> float:
    """The focal length under which the homographies come nearest to rotations, allowing for zoom."""
    scaled = np.array([pair.matrix for pair in pairs])[:, None] * np.ones((len(_FOCAL_LENGTHS), 1, 1))
    scaled[..., 2] /= _FOCAL_LENGTHS[:, None]
    lengths = np.square(scaled).sum(axis=-1)
    lengths[..., :2] = lengths[..., :2].mean(axis=-1, keepdims=True)
    scaled /= np.sqrt(lengths)[..., None]
    errors = np.linalg.norm(scaled @ scaled.mT - np.eye(3), axis=(2, 3))
    return float(_FOCAL_LENGTHS[(np.array([pair.strength for pair in pairs]) @ errors).argmin()])

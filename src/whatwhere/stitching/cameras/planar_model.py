"""A flat scene, seen from anywhere: a homography and the distortion for each photo.

Matches cannot tell the scene from a perspective view of it, and along a chain of photos such views drift
into a trapezoid. So a prior draws each homography towards a similarity, at the scale of the other photos.
"""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from whatwhere.stitching.cameras.bundle_adjustment import Prior
from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.cameras.rotation_model import DISTORTION_PRECISION
from whatwhere.stitching.graph.pair_verification import ImagePair
from whatwhere.stitching.graph.spanning_tree import tree_traversal
from whatwhere.stitching.inputs import InputImage

_GENERATORS = np.array(
    [
        [0, 0, 1, 0, 0, 0, 0, 0, 0],  # shifts
        [0, 0, 0, 0, 0, 1, 0, 0, 0],
        [0, -1, 0, 1, 0, 0, 0, 0, 0],  # rotation
        [1, 0, 0, 0, 1, 0, 0, 0, 0],  # scale
        [1, 0, 0, 0, -1, 0, 0, 0, 0],  # stretch
        [0, 1, 0, 1, 0, 0, 0, 0, 0],  # shear
        [0, 0, 0, 0, 0, 0, 1, 0, 0],  # tilts
        [0, 0, 0, 0, 0, 0, 0, 1, 0],
    ],
    np.float64,
).reshape(8, 3, 3)
_EPSILON = 1e-6  # the step of finite differences
_PERTURBED = np.eye(3) + _EPSILON * np.concatenate([np.zeros((1, 3, 3)), _GENERATORS])
# The precisions of the priors on shape, for scans and for photos, and of that on scale.
_RIGID_PRECISION, _SHAPE_PRECISION, _SCALE_PRECISION = 1e9, 400.0, 60.0


class PlanarModel:
    """The `CameraModel` of a mosaic. If it is `rigid`, photos only shift, rotate and scale, as scans do."""

    def __init__(self, photos: list[InputImage], rigid: bool) -> None:
        usual_size = Counter(photo.radius for photo in photos).most_common(1)[0][0]
        shape = _RIGID_PRECISION if rigid else _SHAPE_PRECISION
        self._precisions = np.tile(
            [0, 0, 0, 0, *[shape] * 4, DISTORTION_PRECISION / len(photos)], (len(photos), 1)
        )
        # The more photos, the less likely that their scales follow a trend of their own.
        self._precisions[[photo.radius == usual_size for photo in photos], 3] = _SCALE_PRECISION * len(photos)

    def initial_cameras(self, pairs: list[ImagePair]) -> Cameras:
        """Chain the similarities of the strongest pairs."""
        count = len(self._precisions)
        to_scene = np.tile(np.eye(3), (count, 1, 1))
        for here, there, pair in tree_traversal(count, pairs):
            ours, theirs = pair.points.view(complex).T[:: 1 if here == pair.a else -1]
            scaling = np.vdot(theirs - theirs.mean(), ours) / (len(ours) * theirs.var())
            to_scene[there] = to_scene[here] @ _similarity(scaling, ours.mean() - scaling * theirs.mean())
        to_scene[:, :2] /= np.exp(np.log(np.linalg.det(to_scene)).mean() / 2)
        return Cameras(to_scene, np.zeros(count))

    def generators(self, cameras: Cameras) -> NDArray[np.float64]:
        return np.broadcast_to(_GENERATORS, (len(cameras.distortions), 8, 3, 3))

    def moved(self, cameras: Cameras, steps: NDArray) -> NDArray[np.float64]:
        moved = cameras.to_scene @ (np.eye(3) + (steps @ _GENERATORS.reshape(8, 9)).reshape(-1, 3, 3))
        return moved / moved[:, 2:, 2:]

    def prior(self, cameras: Cameras) -> Prior:
        shapes = _shapes(cameras.to_scene[:, None] @ _PERTURBED)
        deviations, jacobians = np.zeros(self._precisions.shape), np.zeros((len(shapes), 9, 9))
        deviations[:, 3:8], deviations[:, 8] = shapes[:, 0], cameras.distortions
        jacobians[:, 3:8, :8], jacobians[:, 8, 8] = (shapes[:, 1:] - shapes[:, :1]).mT / _EPSILON, 1
        return Prior(deviations, jacobians, self._precisions)


def in_typical_frame(cameras: Cameras, photos: list[InputImage]) -> Cameras:
    """Give the scene the pixels of the most typical photo, which thus stays upright and sharp."""
    radii = np.array([photo.radius for photo in photos])
    scalings = _complex_jacobian(cameras.to_scene)[0] / radii
    typical = abs(scalings[:, None] - scalings).sum(axis=1).argmin()
    middle = complex(*(np.array(photos[typical].size) - 1) / 2)
    shift = middle - complex(*cameras.to_scene[typical, :2, 2]) / scalings[typical]
    return Cameras(_similarity(1 / scalings[typical], shift) @ cameras.to_scene, cameras.distortions)


def _similarity(scaling: complex, shift: complex) -> NDArray[np.float64]:
    return np.array(
        [[scaling.real, -scaling.imag, shift.real], [scaling.imag, scaling.real, shift.imag], [0, 0, 1]]
    )


def _complex_jacobian(matrices: NDArray) -> tuple[NDArray, NDArray]:
    """At its middle a photo maps a complex step z to ``scaling * z + strain * conj(z)``."""
    matrices = matrices / matrices[..., 2:, 2:]
    jacobians = matrices[..., :2, :2] - matrices[..., :2, 2:] * matrices[..., 2:, :2]
    across, down = np.moveaxis(jacobians[..., 0, :] + 1j * jacobians[..., 1, :], -1, 0)
    return (across - 1j * down) / 2, (across + 1j * down) / 2


def _shapes(matrices: NDArray) -> NDArray[np.float64]:
    """The log of the scale, the stretch, the shear and the two tilts."""
    (scaling, strain), tilts = _complex_jacobian(matrices), matrices[..., 2, :2] / matrices[..., 2, 2:]
    strain = strain / scaling
    return np.stack([np.log(abs(scaling)), strain.real, strain.imag, tilts[..., 0], tilts[..., 1]], axis=-1)

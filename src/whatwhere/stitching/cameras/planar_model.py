"""A flat scene, seen from anywhere: a homography and the distortion for each photo.

Matches cannot tell the scene from a perspective view of it, and along a chain of photos such views drift
into a trapezoid. So springs draw each photo towards a plain turned copy, at the scale of its fellows.
"""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from whatwhere.stitching.cameras.bundle_adjustment import Belief
from whatwhere.stitching.cameras.camera import Cameras
from whatwhere.stitching.cameras.rotation_model import LENS_STIFFNESS
from whatwhere.stitching.graph.pair_verification import Link
from whatwhere.stitching.graph.spanning_tree import outward
from whatwhere.stitching.inputs import InputImage

_GENERATORS = np.array(
    [
        [0, 0, 1, 0, 0, 0, 0, 0, 0],  # shifts
        [0, 0, 0, 0, 0, 1, 0, 0, 0],
        [0, -1, 0, 1, 0, 0, 0, 0, 0],  # turn
        [1, 0, 0, 0, 1, 0, 0, 0, 0],  # scale
        [1, 0, 0, 0, -1, 0, 0, 0, 0],  # stretch
        [0, 1, 0, 1, 0, 0, 0, 0, 0],  # shear
        [0, 0, 0, 0, 0, 0, 1, 0, 0],  # tilts
        [0, 0, 0, 0, 0, 0, 0, 1, 0],
    ],
    np.float64,
).reshape(8, 3, 3)
_NUDGE = 1e-6
_NUDGED = np.eye(3) + _NUDGE * np.concatenate([np.zeros((1, 3, 3)), _GENERATORS])
_RIGID, _SUPPLE, _SCALE_STIFFNESS = 1e9, 400.0, 60.0


class Flat:
    """The `Model` of a mosaic. If it is `rigid`, photos only shift, turn and scale, as scans do."""

    def __init__(self, photos: list[InputImage], rigid: bool) -> None:
        usual_size = Counter(photo.radius for photo in photos).most_common(1)[0][0]
        shape = _RIGID if rigid else _SUPPLE
        self._stiffness = np.tile([0, 0, 0, 0, *[shape] * 4, LENS_STIFFNESS / len(photos)], (len(photos), 1))
        # The more photos, the less likely that their scales follow a trend of their own.
        self._stiffness[[photo.radius == usual_size for photo in photos], 3] = _SCALE_STIFFNESS * len(photos)

    def first_guess(self, links: list[Link]) -> Cameras:
        """Chain the similarities of the strongest links."""
        count = len(self._stiffness)
        to_scene = np.tile(np.eye(3), (count, 1, 1))
        for here, there, link in outward(count, links):
            ours, theirs = link.points.view(complex).T[:: 1 if here == link.a else -1]
            turn = np.vdot(theirs - theirs.mean(), ours) / (len(ours) * theirs.var())
            to_scene[there] = to_scene[here] @ _similarity(turn, ours.mean() - turn * theirs.mean())
        to_scene[:, :2] /= np.exp(np.log(np.linalg.det(to_scene)).mean() / 2)
        return Cameras(to_scene, np.zeros(count))

    def generators(self, cameras: Cameras) -> NDArray[np.float64]:
        return np.broadcast_to(_GENERATORS, (len(cameras.lenses), 8, 3, 3))

    def moved(self, cameras: Cameras, steps: NDArray) -> NDArray[np.float64]:
        moved = cameras.to_scene @ (np.eye(3) + (steps @ _GENERATORS.reshape(8, 9)).reshape(-1, 3, 3))
        return moved / moved[:, 2:, 2:]

    def belief(self, cameras: Cameras) -> Belief:
        shapes = _shapes(cameras.to_scene[:, None] @ _NUDGED)
        deviations, slopes = np.zeros(self._stiffness.shape), np.zeros((len(shapes), 9, 9))
        deviations[:, 3:8], deviations[:, 8] = shapes[:, 0], cameras.lenses
        slopes[:, 3:8, :8], slopes[:, 8, 8] = (shapes[:, 1:] - shapes[:, :1]).mT / _NUDGE, 1
        return Belief(deviations, slopes, self._stiffness)


def squared_up(cameras: Cameras, photos: list[InputImage]) -> Cameras:
    """With the scene in the pixels of the most typical photo, which thus stays upright and sharp."""
    radii = np.array([photo.radius for photo in photos])
    turns = _turns(cameras.to_scene)[0] / radii
    typical = abs(turns[:, None] - turns).sum(axis=1).argmin()
    middle = complex(*(np.array(photos[typical].size) - 1) / 2)
    shift = middle - complex(*cameras.to_scene[typical, :2, 2]) / turns[typical]
    return Cameras(_similarity(1 / turns[typical], shift) @ cameras.to_scene, cameras.lenses)


def _similarity(turn: complex, shift: complex) -> NDArray[np.float64]:
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])


def _turns(matrices: NDArray) -> tuple[NDArray, NDArray]:
    """At its middle a photo maps a complex step z to ``turn * z + strain * conj(z)``."""
    matrices = matrices / matrices[..., 2:, 2:]
    slopes = matrices[..., :2, :2] - matrices[..., :2, 2:] * matrices[..., 2:, :2]
    across, down = np.moveaxis(slopes[..., 0, :] + 1j * slopes[..., 1, :], -1, 0)
    return (across - 1j * down) / 2, (across + 1j * down) / 2


def _shapes(matrices: NDArray) -> NDArray[np.float64]:
    """The log of the scale, the stretch, the shear and the two tilts."""
    (turn, strain), tilts = _turns(matrices), matrices[..., 2, :2] / matrices[..., 2, 2:]
    strain = strain / turn
    return np.stack([np.log(abs(turn)), strain.real, strain.imag, tilts[..., 0], tilts[..., 1]], axis=-1)

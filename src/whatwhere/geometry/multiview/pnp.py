"""Perspective-n-point (PnP): an object's pose from 2D-3D matches, solved with PoseLib.

A plane tilted towards the line of sight looks much like one tilted as far away from it, especially when it
appears small. So the reprojection error of a planar target has two minima, and both are refined.

G. Schweighofer and A. Pinz, "Robust pose estimation from a planar target", PAMI 28(12), 2006.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import WhatwhereError
from whatwhere.results import Pose

_MAX_COST_RATIO = 1.15  # Noise seldom makes the right pose cost this much more than the flipped one.
_MIN_TILT_DIFFERENCE = math.radians(3)
_MAX_FALSE_POSES = 0.02  # expected from random matches


def planar_pnp(
    on_object: NDArray, in_photo: NDArray, homography: NDArray, camera: NDArray, width: float, noise: float
) -> Pose:
    """The pose that takes (N, 2) points of the plane z = 0 to their matches in the photo.

    `homography` roughly does so. `noise` is how far a right match may be off, in pixels.
    """
    poselib, pinhole = pose_library(), pinhole_of(camera)
    # In widths, so that the solver's tolerances suit every unit.
    points = np.column_stack([on_object / width, np.zeros(len(on_object))])

    def refined(rotation: NDArray, translation: NDArray) -> tuple[float, Pose]:
        start = poselib.CameraPose()
        start.R, start.t = rotation, translation / width
        options = {"loss_type": "CAUCHY", "loss_scale": noise}
        end, report = poselib.refine_absolute_pose(in_photo, points, start, pinhole, options)
        return report["cost"], Pose(end.R.copy(), end.t * width, camera, width)

    first = refined(*_decomposed(np.linalg.solve(camera, homography)))
    second = refined(_flipped_rotation(first[1]), first[1].translation)
    (cost, best), (other_cost, other) = sorted([first, second], key=lambda solution: solution[0])
    is_distinct = best.rotation[:, 2] @ other.rotation[:, 2] < math.cos(_MIN_TILT_DIFFERENCE)
    return replace(best, alternative=other) if is_distinct and other_cost < _MAX_COST_RATIO * cost else best


def pnp_ransac(
    on_object: NDArray, in_photo: NDArray, camera: NDArray, width: float, noise: float
) -> Pose | None:
    """P3P in LO-RANSAC: the pose that takes most (N, 3) points to within `noise` pixels of their matches."""
    if len(np.unique(on_object, axis=0)) < 4:
        return None
    centre = on_object.mean(axis=0)
    options = {"max_reproj_error": noise, "seed": 0}, {"loss_type": "CAUCHY", "loss_scale": noise / 2}
    points = (on_object - centre) / width
    found, report = pose_library().estimate_absolute_pose(in_photo, points, pinhole_of(camera), *options)
    agreeing = np.unique(in_photo[report["inliers"]], axis=0)
    if len(agreeing) < 4 or np.linalg.svd(agreeing - agreeing.mean(axis=0))[1][1] < noise:  # on a line
        return None
    # Any three matches give a pose, and each further one agrees with this probability by chance.
    chance = min(math.pi * noise**2 / np.prod(np.ptp(in_photo, axis=0) + noise), 1)
    count, extra = len(in_photo), len(agreeing) - 3
    if math.log(math.comb(count, 3 + extra)) + extra * math.log(chance) > math.log(_MAX_FALSE_POSES):
        return None
    return Pose(found.R.copy(), found.t * width - found.R @ centre, camera, width)


def pose_library(purpose: str = "a pose") -> Any:
    """PoseLib, which is installed only where it has a wheel."""
    try:
        import poselib
    except ImportError as error:
        raise WhatwhereError(
            f"{purpose} needs PoseLib, which this system must build from tag v2.0.5 (github.com/PoseLib)"
        ) from error
    return poselib


def pinhole_of(camera: NDArray) -> dict[str, Any]:
    """PoseLib's form of (3, 3) intrinsics."""
    (fx, _, cx), (_, fy, cy), _ = camera.tolist()
    return {"model": "PINHOLE", "width": 0, "height": 0, "params": [fx, fy, cx, cy]}


def _decomposed(matrix: NDArray) -> tuple[NDArray, NDArray]:
    """The rotation and translation nearest to a multiple of ``[r1 r2 t]``, with the object in front."""
    matrix = matrix / matrix[2, 2]
    left, scales, right = np.linalg.svd(matrix[:, :2], full_matrices=False)
    x_axis, y_axis = (left @ right).T
    return np.column_stack([x_axis, y_axis, np.cross(x_axis, y_axis)]), matrix[:, 2] / scales.mean()


def _flipped_rotation(pose: Pose) -> NDArray:
    """Mirror the object along the line of sight, and then in its own plane, which moves none of it."""
    sight = pose.translation / pose.distance
    return (np.eye(3) - 2 * np.outer(sight, sight)) @ pose.rotation * [1, 1, -1]

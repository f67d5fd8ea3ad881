"""The geometry of two views of a rigid scene, from matched points of which many are wrong.

PoseLib's LO-RANSAC finds the fundamental matrix by the seven-point algorithm, or the relative pose by the
five-point one. Both always return a model, so two tests follow: the inliers must be more than chance gives,
and enough of them must lie off the dominant plane. Without such parallax, every epipole fits equally well.

R. Hartley and A. Zisserman, "Multiple View Geometry", chapters 9 to 12. D. Nistér, "An efficient solution to
the five-point relative pose problem", PAMI 26(6), 2004.
"""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.multiview.degeneracy import (
    ON_PLANE,
    DominantPlane,
    dominant_plane,
    has_parallax,
    is_beyond_chance,
    pure_rotation,
    transfer_errors,
)
from whatwhere.geometry.multiview.pnp import pinhole_of, pose_library
from whatwhere.geometry.multiview.triangulation import as_camera, essential_matrix, triangulate
from whatwhere.geometry.points import as_matches, distinct_matches

_MIN_MATCHES = 10


@dataclass(frozen=True, eq=False)
class TwoViews:
    """How two views of one scene are related. What the matches do not determine is None.

    Attributes
    ----------
    kind : {"depth", "flat", "rotation", "flat or rotation"}
        Whether the matches show depth, lie on one plane, or come from a camera that only turned. Without
        the cameras' intrinsics, the last two cannot be told apart.
    inliers : (N,) bool ndarray
        The matches that agree.
    fundamental : (3, 3) ndarray
        ``right @ fundamental @ left`` is 0 for matching ``(x, y, 1)``. It needs depth.
    homography : (3, 3) ndarray
        From left to right pixels, where there is no depth.
    cameras : two (3, 3) ndarrays, or none
        The intrinsics that were given.
    rotation : (3, 3) ndarray
    translation : (3,) ndarray
        A point ``X`` in the left camera's frame is ``rotation @ X + translation`` in the right one's. The
        frames have x to the right, y down and z ahead, and their unit is the distance between the cameras.
    points : (M, 3) ndarray
        The inliers in the left camera's frame.
    """

    kind: Literal["depth", "flat", "rotation", "flat or rotation"]
    inliers: NDArray[np.bool_] = field(repr=False)
    cameras: list[NDArray[np.float64]] = field(repr=False)
    fundamental: NDArray[np.float64] | None = None
    homography: NDArray[np.float64] | None = None
    rotation: NDArray[np.float64] | None = None
    translation: NDArray[np.float64] | None = None
    points: NDArray[np.float64] | None = field(default=None, repr=False)

    @property
    def essential(self) -> NDArray[np.float64] | None:
        """The fundamental matrix for directions in the cameras' frames, where the pose is known."""
        if self.rotation is None or self.translation is None:
            return None
        return essential_matrix(self.rotation, self.translation)


def fit_two_views(
    left: ArrayLike,
    right: ArrayLike,
    camera: ArrayLike | None = None,
    right_camera: ArrayLike | None = None,
    *,
    threshold: float = 1.0,
) -> TwoViews | None:
    """Find the epipolar geometry that most matches agree with, or why there is none.

    Parameters
    ----------
    left, right : (N, 2) array_like
        ``left[i]`` is matched to ``right[i]``.
    camera : (fx, fy, cx, cy) or (3, 3) array_like, optional
        The intrinsics, which the pose and the 3D points need.
    right_camera : the same, optional
        Those of the right view, if they differ.
    threshold : float
        How far an inlier's points may have to move, in pixels, to fit exactly.

    Returns
    -------
    TwoViews or None
        None if fewer than ten matches agree, or no more than chance explains, or if they lie on one line.
    """
    left, right = as_matches(left, right)
    if not 0 < threshold < math.inf:
        raise ArgumentError(f"threshold must be positive and finite, got {threshold}")
    if camera is None and right_camera is not None:
        raise ArgumentError("right_camera needs camera too")
    both = () if camera is None else (camera, camera if right_camera is None else right_camera)
    cameras = [as_camera(each) for each in both]
    rows = distinct_matches(left, right, np.arange(len(left)), threshold)
    if len(rows) < _MIN_MATCHES:
        return None

    left_once, right_once = left[rows], right[rows]
    fundamental, pose = _solved(left_once, right_once, cameras, threshold)
    agree = _sampson_distances(fundamental, left_once, right_once) < threshold
    plane, spreads = (
        dominant_plane(left_once, right_once, cameras, threshold),
        right_once.std(axis=0) + threshold,
    )
    # A wrong match agrees by falling into a strip through the points, or for a plane, into a disc.
    strip, disc = 1.5 * threshold / spreads.min(), (ON_PLANE * threshold) ** 2 / spreads.prod()
    if plane is not None and not has_parallax(agree, plane.residuals / threshold, strip):
        is_real = _is_significant(plane.residuals < ON_PLANE * threshold, 4, disc)
        return _without_depth(plane, left, right, cameras, threshold) if is_real else None
    if not _is_significant(agree, 5 if cameras else 7, strip):
        return None
    if (
        min(np.linalg.eigvalsh(np.cov(side[agree].T))[0] for side in (left_once, right_once))
        < 4 * threshold**2
    ):
        return None  # on one line

    inliers = _sampson_distances(fundamental, left, right) < threshold
    if pose is None:
        return TwoViews("depth", inliers, cameras, fundamental)
    points = triangulate(left[inliers], right[inliers], *pose, *cameras)
    is_ahead = (points[:, 2] > 0) & (points @ pose[0][2] + pose[1][2] > 0)
    inliers[inliers] = is_ahead
    return TwoViews("depth", inliers, cameras, fundamental, None, *pose, points[is_ahead])


def _sampson_distances(fundamental: NDArray, left: NDArray, right: NDArray) -> NDArray[np.float64]:
    """Sampson's distance of each match: to first order, how far its points must move to fit."""
    in_right = left @ fundamental[:, :2].T + fundamental[:, 2]
    in_left = right @ fundamental[:2] + fundamental[2]
    slopes = np.linalg.norm(np.hstack([in_right[:, :2], in_left[:, :2]]), axis=1)
    residuals = abs((in_right[:, :2] * right).sum(axis=1) + in_right[:, 2])
    return np.divide(residuals, slopes, out=np.full(len(left), np.inf), where=slopes > 0)


def _solved(
    left: NDArray, right: NDArray, cameras: list[NDArray], threshold: float
) -> tuple[NDArray, tuple[NDArray, NDArray] | None]:
    """The fundamental matrix, and with `cameras` the rotation and translation."""
    poselib = pose_library("stereo")
    search = {"max_epipolar_error": threshold, "min_iterations": 100, "max_iterations": 10_000}
    refinement = {"loss_type": "CAUCHY", "loss_scale": threshold / 2}
    if not cameras:
        return poselib.estimate_fundamental(left, right, search, refinement)[0], None
    pose, _ = poselib.estimate_relative_pose(left, right, *map(pinhole_of, cameras), search, refinement)
    rotation, translation = pose.R.copy(), pose.t / (np.linalg.norm(pose.t) or 1)
    fundamental = (
        np.linalg.inv(cameras[1]).T @ essential_matrix(rotation, translation) @ np.linalg.inv(cameras[0])
    )
    return fundamental / (np.linalg.norm(fundamental) or 1), (rotation, translation)


def _is_significant(agree: NDArray[np.bool_], sample: int, chance: float) -> bool:
    count = int(agree.sum())
    return count >= _MIN_MATCHES and is_beyond_chance(len(agree), count, sample, chance)


def _without_depth(
    plane: DominantPlane, left: NDArray, right: NDArray, cameras: list[NDArray], threshold: float
) -> TwoViews:
    inliers = transfer_errors(plane.homography, left, right) < ON_PLANE * threshold
    if not cameras:
        return TwoViews("flat or rotation", inliers, cameras, None, plane.homography)
    rotation = pure_rotation(plane, cameras, threshold)
    return TwoViews(
        "flat" if rotation is None else "rotation", inliers, cameras, None, plane.homography, rotation
    )

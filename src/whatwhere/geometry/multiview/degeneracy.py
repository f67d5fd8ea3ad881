"""Degeneracy tests for two views: real parallax, or only a plane, a pure rotation, distortion or chance.

Two views that one homography relates fit every epipole, so only the matches off the dominant plane are
evidence for one. Radial distortion also moves matches off the plane, so the plane is fitted under a series of
distortions.

O. Chum, T. Werner and J. Matas, "Two-view geometry estimation unaffected by a dominant plane", CVPR 2005.
"""

import math
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.estimation.fit import fit_robustly
from whatwhere.geometry.multiview.triangulation import bearings
from whatwhere.geometry.points import transform_points
from whatwhere.geometry.rotations import best_rotation

#: A match within this many thresholds of a homography lies on its plane.
ON_PLANE = 3.0

_MAX_FALSE_ALARMS = 1e-3
_MIN_OFF_PLANE = 0.08  # the share of inliers that must lie off the plane
_DISTORTIONS = 0, 0.03, -0.03, 0.06, 0.09, 0.12  # shares by which the farthest points move out
_DISTORTION_STEPS = 0.015, 0.007, 0.003
_FOCAL_ERRORS = sorted(1.005 ** np.arange(-25, 26), key=lambda factor: abs(factor - 1))
_MAX_ERROR_RATIO = (
    1.5  # A rotation whose errors are within this factor of the homography's explains the matches.
)


class DominantPlane(NamedTuple):
    """The homography of the raw pixels, and the undistorted matches with their transfer errors."""

    homography: NDArray[np.float64]
    left: NDArray[np.float64]
    right: NDArray[np.float64]
    residuals: NDArray[np.float64]


def dominant_plane(
    left: NDArray, right: NDArray, cameras: list[NDArray], threshold: float
) -> DominantPlane | None:
    """The plane that most matches lie on. Without `cameras`, distortion is centred on the points."""
    tolerance, both = ON_PLANE * threshold, np.array([left, right])
    plain = fit_robustly("projective", left, right, threshold=tolerance, max_trials=2000)
    if plain is None:
        return None
    centre = (both.min(axis=(0, 1)) + both.max(axis=(0, 1))) / 2
    offsets = both - (np.array(cameras)[:, None, :2, 2] if cameras else centre)
    squares = np.square(offsets).sum(axis=2, keepdims=True)

    def undistorted(distortion: float) -> tuple[float, float, DominantPlane]:
        a, b = both + distortion * offsets * squares / squares.max()
        fit = fit_robustly("projective", a, b, threshold=tolerance, max_trials=100) if distortion else plain
        residuals = transfer_errors((fit or plain).matrix, a, b)
        return (
            np.square(np.fmin(residuals, tolerance)).sum(),
            distortion,
            DominantPlane(plain.matrix, a, b, residuals),
        )

    best = min(map(undistorted, _DISTORTIONS), key=itemgetter(0))
    for step in _DISTORTION_STEPS:
        best = min(best, undistorted(best[1] - step), undistorted(best[1] + step), key=itemgetter(0))
    return best[2]


def has_parallax(agree: NDArray[np.bool_], parallax: NDArray, chance: float) -> bool:
    """Whether matches off the plane, by `parallax` thresholds, `agree` with an epipole beyond `chance`."""
    is_off = ~(parallax < ON_PLANE)
    if (count := int((agree & is_off).sum())) <= max(2, _MIN_OFF_PLANE * agree.sum()):
        return False
    chances = np.fmax(1 / parallax[is_off], chance)  # A small parallax fits many epipoles.
    return is_beyond_chance(int(is_off.sum()), count, 2, float(chances.mean()))


def is_beyond_chance(total: int, count: int, sample: int, chance: float) -> bool:
    """An a contrario test that no model from a `sample` would fit `count` of `total` random matches."""
    if count <= sample:
        return False
    ways = math.lgamma(total + 1) - sum(math.lgamma(n + 1) for n in (total - count, count - sample, sample))
    return ways + (count - sample) * math.log(chance) < math.log(_MAX_FALSE_ALARMS)


def pure_rotation(
    plane: DominantPlane, cameras: list[NDArray], threshold: float
) -> NDArray[np.float64] | None:
    """The rotation that explains the plane's matches with about the given focal length, if any."""
    is_on = plane.residuals < ON_PLANE * threshold
    left, right = plane.left[is_on], plane.right[is_on]
    allowed = max(_MAX_ERROR_RATIO * float(np.median(plane.residuals[is_on])), threshold / 4)
    for factor in _FOCAL_ERRORS:
        first, second = (camera * (factor, factor, 1) for camera in cameras)
        rotation = best_rotation(bearings(left, first), bearings(right, second))
        if np.median(transfer_errors(second @ rotation @ np.linalg.inv(first), left, right)) < allowed:
            return rotation
    return None


def transfer_errors(homography: NDArray, left: NDArray, right: NDArray) -> NDArray[np.float64]:
    """How far each match is from a homography, in the right view."""
    return np.hypot(*(transform_points(homography, left) - right).T)

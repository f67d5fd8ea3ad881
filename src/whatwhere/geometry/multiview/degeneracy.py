"""Whether the matches of two views show depth, or only a plane, a turned camera, a bent lens or chance.

Two views that one homography relates fit every epipole, so only the matches off the best plane speak for one.
A lens's distortion takes matches off the plane too, so the plane is sought under a series of distortions.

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

#: A match within so many thresholds of a homography lies on its plane.
ON_PLANE = 3.0

_FALSE_ALARMS = 1e-3
_LEAST_RELIEF = 0.08  # the share of inliers that must lie off the plane
_BENDS = 0, 0.03, -0.03, 0.06, 0.09, 0.12  # shares by which the farthest points move out
_FINER_BENDS = 0.015, 0.007, 0.003
_FOCAL_ERRORS = sorted(1.005 ** np.arange(-25, 26), key=lambda factor: abs(factor - 1))
_AS_GOOD = 1.5  # A rotation whose errors are within this factor of the homography's explains the matches.


class Plane(NamedTuple):
    """A homography of the pixels as they are, and the matches and their misses through a straight lens."""

    homography: NDArray[np.float64]
    left: NDArray[np.float64]
    right: NDArray[np.float64]
    misses: NDArray[np.float64]


def best_plane(left: NDArray, right: NDArray, cameras: list[NDArray], threshold: float) -> Plane | None:
    """That which most matches lie on. Without `cameras`, the lens's axis is taken to be amid the points."""
    tolerance, both = ON_PLANE * threshold, np.array([left, right])
    plain = fit_robustly("projective", left, right, threshold=tolerance, max_trials=2000)
    if plain is None:
        return None
    middle = (both.min(axis=(0, 1)) + both.max(axis=(0, 1))) / 2
    offsets = both - (np.array(cameras)[:, None, :2, 2] if cameras else middle)
    squares = np.square(offsets).sum(axis=2, keepdims=True)

    def bent(bend: float) -> tuple[float, float, Plane]:
        a, b = both + bend * offsets * squares / squares.max()
        fit = fit_robustly("projective", a, b, threshold=tolerance, max_trials=100) if bend else plain
        misses = plane_misses((fit or plain).matrix, a, b)
        return np.square(np.fmin(misses, tolerance)).sum(), bend, Plane(plain.matrix, a, b, misses)

    best = min(map(bent, _BENDS), key=itemgetter(0))
    for step in _FINER_BENDS:
        best = min(best, bent(best[1] - step), bent(best[1] + step), key=itemgetter(0))
    return best[2]


def has_relief(agree: NDArray[np.bool_], parallax: NDArray, chance: float) -> bool:
    """Whether matches off the plane, by `parallax` thresholds, `agree` with an epipole beyond `chance`."""
    is_off = ~(parallax < ON_PLANE)
    if (count := int((agree & is_off).sum())) <= max(2, _LEAST_RELIEF * agree.sum()):
        return False
    chances = np.fmax(1 / parallax[is_off], chance)  # A short step points anywhere.
    return is_beyond_chance(int(is_off.sum()), count, 2, float(chances.mean()))


def is_beyond_chance(total: int, count: int, sample: int, chance: float) -> bool:
    """Whether hardly any model made from a `sample` would have `count` of `total` random matches agree."""
    if count <= sample:
        return False
    ways = math.lgamma(total + 1) - sum(math.lgamma(n + 1) for n in (total - count, count - sample, sample))
    return ways + (count - sample) * math.log(chance) < math.log(_FALSE_ALARMS)


def pure_rotation(plane: Plane, cameras: list[NDArray], threshold: float) -> NDArray[np.float64] | None:
    """The turn that explains the plane's matches, if one does with about the given focal length."""
    is_on = plane.misses < ON_PLANE * threshold
    left, right = plane.left[is_on], plane.right[is_on]
    allowed = max(_AS_GOOD * float(np.median(plane.misses[is_on])), threshold / 4)
    for factor in _FOCAL_ERRORS:
        first, second = (camera * (factor, factor, 1) for camera in cameras)
        rotation = best_rotation(bearings(left, first), bearings(right, second))
        if np.median(plane_misses(second @ rotation @ np.linalg.inv(first), left, right)) < allowed:
            return rotation
    return None


def plane_misses(homography: NDArray, left: NDArray, right: NDArray) -> NDArray[np.float64]:
    """How far each match is from a homography, in the right view."""
    return np.hypot(*(transform_points(homography, left) - right).T)

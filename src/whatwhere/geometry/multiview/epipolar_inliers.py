"""Epipolar inliers: the matches of a solid object, which no single homography explains.

Two views of a rigid scene satisfy ``x'^T F x = 0`` for a fundamental matrix ``F`` (Hartley and Zisserman,
"Multiple View Geometry", chapter 9). That only constrains a point to a line, which often holds by chance. So
a match must also roughly agree, in position, angle and scale, with a homography that fits part of the object.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.points import distinct_matches, transform_points
from whatwhere.geometry.results import Fit
from whatwhere.geometry.transforms import jacobian
from whatwhere.keypoints.features import Features

_MAX_PARALLAX = 0.25  # of the object's size
_MAX_ANGLE_ERROR = math.radians(25)
_MAX_SCALE_ERROR = 1.7
_TOLERANCE = 1.5  # pixels
_FREE_MATCHES = 2  # Beside a plane, any two matches define an epipole.
_MIN_MATCHES = 12


def rigid_inliers(source: Features, target: Features, size: tuple[int, int], plane: Fit) -> NDArray[np.bool_]:
    """The inliers of `plane`, and the other matches that one rigid scene explains with them.

    ``source[i]``, in a picture of `size`, is matched to ``target[i]``. Matches that share a point count once.
    """
    a, b, c, d = jacobian(plane.matrix.tolist(), *source.points[plane.inliers].mean(axis=0).tolist())
    scale, angle = math.sqrt(abs(a * d - b * c)), math.atan2(c - b, a + d)
    parallax = np.hypot(*(transform_points(plane.matrix, source.points) - target.points).T)
    near = plane.inliers | (
        (parallax < _MAX_PARALLAX * scale * math.sqrt(size[0] * size[1]))
        & (np.cos(target.angles - source.angles - angle) > math.cos(_MAX_ANGLE_ERROR))
        & (abs(np.log(target.scales / source.scales / scale)) < math.log(_MAX_SCALE_ERROR))
    )
    rows = distinct_matches(source.points, target.points, np.flatnonzero(near), 2)
    if len(rows) < max(_MIN_MATCHES, plane.inliers.sum() + 2 * _FREE_MATCHES):
        return plane.inliers

    try:
        import poselib
    except ImportError:  # where it has no wheel, as on Linux for Arm
        return plane.inliers

    options = {"max_epipolar_error": _TOLERANCE, "min_iterations": 30, "max_iterations": 300}
    _, report = poselib.estimate_fundamental(
        source.points[rows], target.points[rows], options, {"max_iterations": 5}
    )
    inliers = np.zeros_like(near)
    inliers[rows[report["inliers"]]] = True
    return inliers if inliers.sum() > plane.inliers.sum() + _FREE_MATCHES else plane.inliers

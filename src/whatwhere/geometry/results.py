"""The results of robust fitting."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Fit(NamedTuple):
    """A transform and the matches that support it.

    Attributes
    ----------
    matrix : (3, 3) ndarray
        Maps source points to target points.
    inliers : (N,) bool ndarray
        The matches that agree. Of several that share a point only one is set, so the sum is the support.
    """

    matrix: NDArray[np.float64]
    inliers: NDArray[np.bool_]


class Line(NamedTuple):
    """The line through `point` along the unit vector `direction`, and which points lie on it."""

    point: NDArray[np.float64]
    direction: NDArray[np.float64]
    inliers: NDArray[np.bool_]

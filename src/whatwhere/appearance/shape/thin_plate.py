"""Thin-plate splines: the least bent warp that takes some points near to others.

F. Bookstein, "Principal warps: thin-plate splines and the decomposition of deformations",
IEEE TPAMI 11(6), 1989.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_RIDGE = 1e-9  # keeps the system solvable for points on one line, or none


class ThinPlateSpline:
    """A smooth map of the plane. Call it on (N, 2) points.

    Parameters
    ----------
    source, target : (M, 2) ndarray
    stiffness : float
        How far the map may miss the targets in order to bend less. It means the same at every scale.

    Attributes
    ----------
    bending : float
        The energy of the map's non-affine part, with both sets of points scaled to a spread of 1.
    """

    def __init__(
        self, source: NDArray[np.float64], target: NDArray[np.float64], stiffness: float = 1.0
    ) -> None:
        (self._centre, self._spread), count = _centre_and_spread(source), len(source)
        self._knots = (source - self._centre) / self._spread
        basis = self._basis(self._knots)
        system = np.diag([stiffness] * count + [-_RIDGE] * 3)
        system[:count] += basis
        system[count:, :count] = basis[:, count:].T
        self._weights = np.linalg.solve(system, np.concatenate([target, np.zeros((3, 2))]))
        bent = self._weights[:count] / _centre_and_spread(target)[1]
        self.bending = max(0.0, float(np.sum(bent * (basis[:, :count] @ bent))))

    def __call__(self, points: ArrayLike) -> NDArray[np.float64]:
        points = np.asarray(points, np.float64)
        basis = self._basis((points.reshape(-1, 2) - self._centre) / self._spread)
        return (basis @ self._weights).reshape(points.shape)

    def _basis(self, points: NDArray[np.float64]) -> NDArray[np.float64]:
        squares = (points[:, :1] - self._knots[:, 0]) ** 2 + (points[:, 1:] - self._knots[:, 1]) ** 2
        return np.column_stack([squares * np.log(squares + 1e-30), np.ones(len(points)), points])


def _centre_and_spread(points: NDArray[np.float64]) -> tuple[NDArray[np.float64], float]:
    """The mean of (N, 2) points, and the root of the mean squared distance between two, which is never 0."""
    count = max(len(points), 1)
    centre = points.sum(axis=0) / count
    return centre, max(float(np.sqrt(2 * np.square(points - centre).sum() / count)), 1e-3)

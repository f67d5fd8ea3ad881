"""The camera model that rotating cameras and flat scenes share.

A centred point ``(x, y)`` of a photo lies on the ray ``to_scene @ (x, y, 1 + k * (x * x + y * y))``. For a
rotating camera the matrix is a rotation times ``diag(1, 1, focal length)``. For a flat scene it is any
homography, and the scene is the plane z = 1. The distortion ``k`` is the division model of A. Fitzgibbon,
"Simultaneous linear estimation of multiple view geometry and lens distortion", CVPR 2001.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Cameras(NamedTuple):
    """The cameras of N photos. The methods take arrays with a row of points or rays for each."""

    to_scene: NDArray[np.float64]  # (N, 3, 3)
    distortions: NDArray[np.float64]  # (N,)

    def of(self, which: NDArray | list[int]) -> "Cameras":
        return Cameras(self.to_scene[which], self.distortions[which])

    def rays(self, points: NDArray) -> NDArray[np.float64]:
        """The (N, M, 3) rays through (N, M, 2) centred points."""
        depths = 1 + self.distortions[:, None, None] * np.square(points).sum(axis=-1, keepdims=True)
        return np.concatenate([points, depths], axis=-1) @ self.to_scene.mT

    def points(self, rays: NDArray) -> NDArray[np.float64]:
        """The (N, M, 2) centred points of (N, M, 3) rays. NaN where a camera cannot see."""
        x, y, z = np.moveaxis(rays @ np.linalg.inv(self.to_scene).mT, -1, 0)
        with np.errstate(invalid="ignore"):
            depths = z + np.sqrt(z * z - 4 * self.distortions[:, None] * (x * x + y * y))
        return np.stack([x, y], axis=-1) * (2 / np.where(z > 0, depths, np.nan))[..., None]

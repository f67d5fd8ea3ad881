"""A pinhole camera with radial distortion that points at the sky, and its fit to identified stars.

Points are measured from the picture's centre, in half diagonals. A direction ``(x, y, z)`` in the camera's
frame shows at ``p``, where ``p (1 + distortion |p|^2) = focal (x, y) / z``. In a mirrored photo, x is
negated.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.rotations import best_rotation

_MIN_STARS_FOR_DISTORTION = 8
_MIN_F_STATISTIC = 10.0  # for adding distortion, which noise seldom reaches
_MAX_DISTORTION = 0.25
_PAIRS = np.triu_indices(4, 1)


class SkyCamera(NamedTuple):
    """`rotation` takes equatorial directions to the camera's frame."""

    rotation: NDArray[np.float64]
    focal: float
    distortion: float = 0.0

    def directions(self, points: NDArray) -> NDArray[np.float64]:
        """The unit vectors that (N, 2) points look along."""
        return rays(points * (1 + self.distortion * _squares(points)), self.focal) @ self.rotation

    def project(self, directions: NDArray) -> NDArray[np.float64]:
        """Where (N, 3) directions in or near the picture show."""
        local = directions @ self.rotation.T
        points = ideal = self.focal * local[:, :2] / np.maximum(local[:, 2:], 1e-6)
        for _ in range(8 if self.distortion else 0):
            points = ideal / (1 + self.distortion * np.minimum(_squares(points), 1.2))
        return points


def unit_vectors(ra_deg: NDArray, dec_deg: NDArray) -> NDArray[np.float64]:
    """(N, 3) equatorial directions: x towards RA 0, and z towards the north pole."""
    ra, dec = np.radians(ra_deg), np.radians(dec_deg)
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])


def ra_and_dec(directions: NDArray) -> NDArray[np.float64]:
    """The inverse of `unit_vectors`, as (N, 2) degrees."""
    x, y, z = directions.T
    return np.column_stack([np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))])


def rays(points: NDArray, focal: float | NDArray) -> NDArray[np.float64]:
    """(..., 3) unit vectors through (..., 2) points, in the frame of a camera without distortion."""
    vectors = np.concatenate([points / focal, np.ones_like(points[..., :1])], axis=-1)
    return vectors / np.sqrt(_squares(vectors))


def focal_lengths(points: NDArray, directions: NDArray, guess: float) -> NDArray[np.float64]:
    """For each of M quads, the focal length at which its (4, 2) points span its (4, 3) directions."""
    focals, wanted = np.full((len(points), 1, 1), guess), _extent(directions)
    for _ in range(3):
        focals *= _extent(rays(points, focals)) / wanted
    return focals.ravel()


def fit_camera(points: NDArray, directions: NDArray, focal: float) -> SkyCamera:
    """The least-squares camera, from a rough focal length. It has distortion only if that clearly shows."""
    camera, cost = _refined(SkyCamera(np.eye(3), focal), points, directions, 4)
    if len(points) < _MIN_STARS_FOR_DISTORTION:
        return camera
    distorted, distorted_cost = _refined(camera, points, directions, 5)
    is_clear = (cost - distorted_cost) * (points.size - 5) > _MIN_F_STATISTIC * distorted_cost
    return distorted if is_clear and abs(distorted.distortion) < _MAX_DISTORTION else camera


def _refined(
    camera: SkyCamera, points: NDArray, directions: NDArray, unknowns: int
) -> tuple[SkyCamera, float]:
    """Gauss-Newton on the focal length and distortion. The best rotation for them has a closed form."""
    radial = points * _squares(points)
    for is_last in False, False, True:
        undistorted = points + camera.distortion * radial
        camera = camera._replace(rotation=best_rotation(directions, rays(undistorted, camera.focal)))
        shown = camera._replace(distortion=0.0).project(directions)
        residuals = (undistorted - shown).ravel()
        if is_last:
            break
        x, y = shown.T / camera.focal
        by_rotation = np.array([[1 + x * x, x * y], [x * y, 1 + y * y], [-y, x]]).swapaxes(1, 2)
        jacobian = np.concatenate([by_rotation, [shown, -radial]])[:unknowns].reshape(unknowns, -1)
        steps = np.linalg.lstsq(jacobian.T, residuals)[0].clip(-1, 1)
        camera = SkyCamera(
            camera.rotation, camera.focal * math.exp(steps[3]), camera.distortion + steps[4:].sum()
        )
    return camera, float(residuals @ residuals)


def _extent(vectors: NDArray) -> NDArray:
    return np.sqrt(_squares(vectors[:, _PAIRS[0]] - vectors[:, _PAIRS[1]]).sum(axis=1, keepdims=True)) + 1e-12


def _squares(vectors: NDArray) -> NDArray:
    return np.square(vectors).sum(axis=-1, keepdims=True)

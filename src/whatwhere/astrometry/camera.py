"""A camera that points at the sky, and its fit to identified stars.

Points are taken from the picture's middle, in half diagonals. A direction ``(x, y, z)`` in the camera's frame
shows at ``p``, where ``p (1 + distortion |p|^2) = focal (x, y) / z``. In a mirrored photo, x is negated.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.rotations import best_rotation

_STARS_FOR_DISTORTION = 8
_CLEAR_GAIN = 10.0  # an F statistic that noise seldom gives
_MAX_DISTORTION = 0.25
_PAIRS = np.triu_indices(4, 1)


class Lens(NamedTuple):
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
    """The reverse, as (N, 2) degrees."""
    x, y, z = directions.T
    return np.column_stack([np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arctan2(z, np.hypot(x, y)))])


def rays(points: NDArray, focal: float | NDArray) -> NDArray[np.float64]:
    """(..., 3) unit vectors through (..., 2) points, in the frame of a camera without distortion."""
    vectors = np.concatenate([points / focal, np.ones_like(points[..., :1])], axis=-1)
    return vectors / np.sqrt(_squares(vectors))


def focal_lengths(points: NDArray, directions: NDArray, guess: float) -> NDArray[np.float64]:
    """For each of M hits, that at which its (4, 2) points are as far apart as its (4, 3) directions."""
    focals, wanted = np.full((len(points), 1, 1), guess), _extent(directions)
    for _ in range(3):
        focals *= _extent(rays(points, focals)) / wanted
    return focals.ravel()


def fit_lens(points: NDArray, directions: NDArray, focal: float) -> Lens:
    """The least-squares camera, from a rough focal length. It has distortion only if that clearly shows."""
    lens, cost = _refined(Lens(np.eye(3), focal), points, directions, 4)
    if len(points) < _STARS_FOR_DISTORTION:
        return lens
    bent, bent_cost = _refined(lens, points, directions, 5)
    is_clear = (cost - bent_cost) * (points.size - 5) > _CLEAR_GAIN * bent_cost
    return bent if is_clear and abs(bent.distortion) < _MAX_DISTORTION else lens


def _refined(lens: Lens, points: NDArray, directions: NDArray, unknowns: int) -> tuple[Lens, float]:
    """Gauss-Newton on the focal length and distortion. The best rotation for them has a closed form."""
    bend = points * _squares(points)
    for is_last in False, False, True:
        straight = points + lens.distortion * bend
        lens = lens._replace(rotation=best_rotation(directions, rays(straight, lens.focal)))
        shown = lens._replace(distortion=0.0).project(directions)
        misses = (straight - shown).ravel()
        if is_last:
            break
        x, y = shown.T / lens.focal
        turns = np.array([[1 + x * x, x * y], [x * y, 1 + y * y], [-y, x]]).swapaxes(1, 2)
        slopes = np.concatenate([turns, [shown, -bend]])[:unknowns].reshape(unknowns, -1)
        steps = np.linalg.lstsq(slopes.T, misses)[0].clip(-1, 1)
        lens = Lens(lens.rotation, lens.focal * math.exp(steps[3]), lens.distortion + steps[4:].sum())
    return lens, float(misses @ misses)


def _extent(vectors: NDArray) -> NDArray:
    return np.sqrt(_squares(vectors[:, _PAIRS[0]] - vectors[:, _PAIRS[1]]).sum(axis=1, keepdims=True)) + 1e-12


def _squares(vectors: NDArray) -> NDArray:
    return np.square(vectors).sum(axis=-1, keepdims=True)

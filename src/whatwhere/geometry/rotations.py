"""Directions seen from one place, and rotations of them.

W. Kabsch, "A solution for the best rotation to relate two sets of vectors", Acta Crystallographica A32, 1976.

Rigid motions in space: the best one between paired points, and small steps of one.

S. Umeyama, "Least-squares estimation of transformation parameters between two point patterns", PAMI 13(4),
1991.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.points import as_points


def unit(vectors: NDArray) -> NDArray[np.float64]:
    """Scaled to length 1 along the last axis. Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def rotations_by(vectors: NDArray) -> NDArray[np.float64]:
    """The (..., 3, 3) turns about each vector by its length, from Rodrigues's formula."""
    angles = np.linalg.norm(vectors, axis=-1)[..., None, None]
    cross = np.cross(np.eye(3), vectors[..., None, :])
    return (
        np.eye(3) + np.sinc(angles / np.pi) * cross + np.sinc(angles / (2 * np.pi)) ** 2 / 2 * (cross @ cross)
    )


def best_rotation(source: NDArray, target: NDArray) -> NDArray[np.float64]:
    """The rotation that takes (N, 3) `source` vectors nearest to `target` vectors."""
    left, _, right = np.linalg.svd(target.T @ source)
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    return left @ right


_FLATTEST = 1e-6


def procrustes(source: ArrayLike, target: ArrayLike, *, scale: bool = False) -> NDArray[np.float64]:
    """The (4, 4) rotation and shift, and perhaps `scale`, that lay (N, 3) points best onto their pairs.

    It is never a reflection. Raises `ArgumentError` if the points lie on one line.
    """
    before, after = as_points(source, "source", 3), as_points(target, "target", 3)
    if len(before) != len(after) or len(before) < 3:
        raise ArgumentError(f"three or more pairs of points are needed, got {len(before)} and {len(after)}")
    offsets = before - before.mean(axis=0)
    left, spreads, right = np.linalg.svd((after - after.mean(axis=0)).T @ offsets)
    if spreads[1] <= _FLATTEST * spreads[0]:
        raise ArgumentError("the points lie on one line, which leaves the turn about it open")
    signs = [1, 1, np.sign(np.linalg.det(left @ right))]
    linear = left * signs @ right * (spreads @ signs / np.vdot(offsets, offsets) if scale else 1)
    return as_matrix(linear, after.mean(axis=0) - linear @ before.mean(axis=0))


def as_matrix(linear: NDArray, shift: NDArray) -> NDArray[np.float64]:
    return np.vstack([np.column_stack([linear, shift]), [0, 0, 0, 1]])


def step_along(points: NDArray, normals: NDArray, gaps: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
    """The turn about the origin, and the shift, that move (..., N, 3) points by `gaps` along `normals`."""
    rows = np.concatenate([np.cross(points, normals), normals], axis=-1)
    weighed = (rows * weights[..., None]).swapaxes(-1, -2)
    normal = weighed @ rows
    # A motion that the points leave open stays undone.
    damping = 1e-6 * np.trace(normal, axis1=-2, axis2=-1)[..., None, None] + 1e-30
    steps = np.linalg.solve(normal + damping * np.eye(6), weighed @ gaps[..., None])[..., 0]
    return rotations_by(steps[..., :3]), steps[..., 3:]


def tukey(errors: NDArray, limit: NDArray | float) -> NDArray[np.float64]:
    """Weights that fall to zero at the `limit`."""
    return np.maximum(1 - np.square(errors / limit), 0) ** 2

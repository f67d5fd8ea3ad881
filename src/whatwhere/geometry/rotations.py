"""Rotations and rigid motions in 3D: the Kabsch and Umeyama fits, and the point-to-plane step of ICP.

W. Kabsch, "A solution for the best rotation to relate two sets of vectors", Acta Crystallographica A32, 1976.
S. Umeyama, "Least-squares estimation of transformation parameters between two point patterns", PAMI 13(4),
1991.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.points import as_points

_RANK_TOLERANCE = 1e-6  # relative to the largest singular value


def unit(vectors: NDArray) -> NDArray[np.float64]:
    """The vectors along the last axis, scaled to length 1. Zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def rotations_by(vectors: NDArray) -> NDArray[np.float64]:
    """The (..., 3, 3) matrices of axis-angle `vectors`, by Rodrigues's formula."""
    angles = np.linalg.norm(vectors, axis=-1)[..., None, None]
    cross = np.cross(np.eye(3), vectors[..., None, :])
    return (
        np.eye(3) + np.sinc(angles / np.pi) * cross + np.sinc(angles / (2 * np.pi)) ** 2 / 2 * (cross @ cross)
    )


def best_rotation(source: NDArray, target: NDArray) -> NDArray[np.float64]:
    """The rotation that takes (N, 3) `source` vectors nearest to `target` vectors, by Kabsch's algorithm."""
    left, _, right = np.linalg.svd(target.T @ source)
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    return left @ right


def procrustes(source: ArrayLike, target: ArrayLike, *, scale: bool = False) -> NDArray[np.float64]:
    """The (4, 4) rotation and shift, and perhaps `scale`, that lay (N, 3) points best onto their pairs.

    It is never a reflection. Raises `ArgumentError` if the points lie on one line.
    """
    before, after = as_points(source, "source", 3), as_points(target, "target", 3)
    if len(before) != len(after) or len(before) < 3:
        raise ArgumentError(f"three or more pairs of points are needed, got {len(before)} and {len(after)}")
    offsets, targets = before - before.mean(axis=0), after - after.mean(axis=0)
    if np.linalg.matrix_rank(targets.T @ offsets, rtol=_RANK_TOLERANCE) < 2:
        raise ArgumentError("the points lie on one line, which leaves the turn about it open")
    linear = best_rotation(offsets, targets)
    if scale:
        linear *= np.vdot(targets, offsets @ linear.T) / np.vdot(offsets, offsets)
    return homogeneous_matrix(linear, after.mean(axis=0) - linear @ before.mean(axis=0))


def homogeneous_matrix(linear: NDArray, shift: NDArray) -> NDArray[np.float64]:
    return np.vstack([np.column_stack([linear, shift]), [0, 0, 0, 1]])


def point_to_plane_step(
    points: NDArray, normals: NDArray, gaps: NDArray, weights: NDArray
) -> tuple[NDArray, NDArray]:
    """The rotation about 0 and the shift that best move (..., N, 3) points `gaps` along `normals`."""
    rows = np.concatenate([np.cross(points, normals), normals], axis=-1)
    weighted = (rows * weights[..., None]).swapaxes(-1, -2)
    normal = weighted @ rows
    # Damping leaves out any motion that the points do not constrain.
    damping = 1e-6 * np.trace(normal, axis1=-2, axis2=-1)[..., None, None] + 1e-30
    steps = np.linalg.solve(normal + damping * np.eye(6), weighted @ gaps[..., None])[..., 0]
    return rotations_by(steps[..., :3]), steps[..., 3:]


def tukey_weights(errors: NDArray, limit: NDArray | float) -> NDArray[np.float64]:
    """Tukey's biweights, which fall to zero at `limit`."""
    return np.maximum(1 - np.square(errors / limit), 0) ** 2

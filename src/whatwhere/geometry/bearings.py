"""Directions seen from one place, and rotations of them.

W. Kabsch, "A solution for the best rotation to relate two sets of vectors", Acta Crystallographica A32, 1976.
"""

import numpy as np
from numpy.typing import NDArray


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

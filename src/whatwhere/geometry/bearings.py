"""Directions seen from one place.

W. Kabsch, "A solution for the best rotation to relate two sets of vectors", Acta Crystallographica A32, 1976.
"""

import numpy as np
from numpy.typing import NDArray


def best_rotation(source: NDArray, target: NDArray) -> NDArray[np.float64]:
    """The rotation that takes (N, 3) `source` vectors nearest to `target` vectors."""
    left, _, right = np.linalg.svd(target.T @ source)
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    return left @ right

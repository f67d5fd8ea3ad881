"""Small transforms of each model as sums of its Lie algebra's generators, in which fitting is linear."""

import numpy as np
from numpy.typing import NDArray

_UNITS = np.eye(9).reshape(9, 3, 3)
_SHIFTS, _ROTATION, _SCALING = [_UNITS[2], _UNITS[5]], _UNITS[3] - _UNITS[1], _UNITS[0] + _UNITS[4]
GENERATORS = {
    "translation": np.array(_SHIFTS),
    "euclidean": np.array([*_SHIFTS, _ROTATION]),
    "similarity": np.array([*_SHIFTS, _ROTATION, _SCALING]),
    "affine": _UNITS[:6],
    "projective": _UNITS[:8],
}


def velocities(generators: NDArray, points: NDArray) -> NDArray[np.float64]:
    """(N, 2, G): how each generator moves each of the (N, 3) homogeneous points."""
    moves = (points @ generators.T.reshape(3, -1)).reshape(len(points), 3, -1)
    return moves[:, :2] - points[:, :2, None] * moves[:, 2:]


def exponential(small: NDArray) -> NDArray[np.float64]:
    """A sum of generators as a transform of their own model, to the fourth order."""
    return np.eye(3) + small @ (np.eye(3) + small @ (np.eye(3) + small / 3) / 2)

"""Blurring the sharper of two aligned planes to match the other.

Blur merges neighbouring edges and so moves them. Edges coincide only if both planes are equally blurred.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.gaussian import blurred

_BLURS = 0.7, 1.0, 1.4, 2.0, 2.8, 4.0  # pixels
_SAMPLED_ROWS = 40
_SHARPNESS_TOLERANCE = 1.1  # Sharpness differs by this factor through noise and light alone.


def equally_sharp(
    a: NDArray[np.int16], b: NDArray[np.int16], shared: NDArray[np.bool_]
) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
    """The two planes, one perhaps blurred. Only their `shared` pixels are measured."""
    of_a, of_b = _sharpness(a, shared), _sharpness(b, shared)
    if of_a > _SHARPNESS_TOLERANCE * of_b:
        return _softened(a, of_b, shared), b
    if of_b > _SHARPNESS_TOLERANCE * of_a:
        return a, _softened(b, of_a, shared)
    return a, b


def _softened(plane: NDArray[np.int16], sharpness: float, shared: NDArray[np.bool_]) -> NDArray[np.int16]:
    for sigma in _BLURS:
        softer = blurred(plane, sigma)
        if _sharpness(softer, shared) < _SHARPNESS_TOLERANCE * sharpness:
            break
    return softer


def _sharpness(plane: NDArray[np.int16], shared: NDArray[np.bool_]) -> float:
    """The energy of differences over two pixels against that over eight: 1/16 on a ramp, 1 in noise."""
    rows = slice(None, None, max(len(plane) // _SAMPLED_ROWS, 1))
    greys, counted = plane[rows].astype(np.float32), shared[rows, 8:] & shared[rows, :-8]
    near, far = (greys[:, 5:-3] - greys[:, 3:-5])[counted], (greys[:, 8:] - greys[:, :-8])[counted]
    return float(np.square(near).sum() / (np.square(far).sum() + 1))

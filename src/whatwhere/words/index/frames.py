"""A keypoint's frame in 32 bits: x and y in whole pixels, scale in eighths of an octave, angle in 64ths."""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.features import Features

# Of x, y, scale and angle.
_SHIFTS = np.array([[0], [10], [20], [26]], np.uint32)
_MAX_STEPS = np.array([[1023], [1023], [63], [63]], np.uint32)

_SCALES = np.exp2(np.arange(64) / 8 - 1).astype(np.float32)
_SCALE_BOUNDARIES = np.sqrt(_SCALES[:-1] * _SCALES[1:])
_ANGLE_STEP = math.tau / 64


def pack_frames(features: Features) -> NDArray[np.uint32]:
    """Points must lie within 1,024 pixels a side. Scales are clipped to 0.5..117."""
    x, y = np.rint(features.points.T)
    scales, angles = np.searchsorted(_SCALE_BOUNDARIES, features.scales), features.angles / _ANGLE_STEP
    steps = np.array([x, y, scales, np.rint(angles) % 64])
    if not ((steps >= 0) & (steps <= _MAX_STEPS)).all():
        raise ArgumentError("keypoints to index must lie within 1,024 pixels a side, and have finite angles")
    return np.bitwise_or.reduce(steps.astype(np.uint32) << _SHIFTS)


def unpack_frames(frames: NDArray[np.uint32]) -> tuple[NDArray, NDArray, NDArray]:
    """The points, scales and angles, in float32."""
    x, y, scales, angles = frames >> _SHIFTS & _MAX_STEPS
    points = np.stack([x, y], axis=1, dtype=np.float32)
    return points, _SCALES.take(scales), angles.astype(np.float32) * np.float32(_ANGLE_STEP)

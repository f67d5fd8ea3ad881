"""Matches between keypoints, whose scales and angles say how the picture is turned around each."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.matrices import Matrix, jacobian
from whatwhere.geometry.places import register_of
from whatwhere.geometry.points import as_matches
from whatwhere.geometry.table import U, V, X, Y, table_of
from whatwhere.keypoints.features import Features
from whatwhere.simd import inline, kernel

# The columns of `turns`. (REAL, IMAGINARY) is the match's similarity: ZOOM * exp(i ANGLE).
ZOOM, ANGLE, REAL, IMAGINARY, _GRADIENT_X, _GRADIENT_Y = range(6)

# All three are wide, because a slanted view distorts the patch that a keypoint is measured on.
_MAX_ZOOM_ERROR = 1.8
_MIN_ANGLE_COSINE = math.cos(math.radians(30))
_MAX_OFFSET_ERROR = 0.45  # as a part of the offset between two keypoints
_POSITION_NOISE = 2.0  # pixels


class KeypointMatches(NamedTuple):
    """The positions, the changes of scale and angle, and the shared points of some matches."""

    table: NDArray[np.float64]
    turns: NDArray[np.float64]
    register: NDArray[np.int32]


def keypoint_matches(source: Features, target: Features) -> KeypointMatches:
    points = as_matches(source.points, target.points)
    frames = np.array([source.scales, source.angles, target.scales, target.angles], np.float32)
    turns = np.empty((len(source), 6))
    if not _find_turns(frames, turns):
        raise ArgumentError("keypoints must have positive, finite scales and finite angles")
    return KeypointMatches(table_of(*points), turns, register_of(*points))


@kernel
def _find_turns(frames: NDArray, turns: NDArray) -> bool:
    for match in range(len(turns)):
        source_scale, source_angle = frames[0, match], frames[1, match]
        zoom, angle = frames[2, match] / source_scale, frames[3, match] - source_angle
        if not (source_scale > 0 and 0 < zoom < math.inf and abs(angle) < math.inf):
            return False
        turn = turns[match]
        turn[ZOOM], turn[ANGLE] = zoom, angle
        turn[REAL], turn[IMAGINARY] = zoom * math.cos(angle), zoom * math.sin(angle)
        turn[_GRADIENT_X], turn[_GRADIENT_Y] = math.cos(source_angle), math.sin(source_angle)
    return True


@inline
def turned(turns: NDArray, match: int, x: float, y: float) -> tuple[float, float]:
    """The offset ``(x, y)`` in the source, scaled and rotated as `match` says."""
    real, imaginary = turns[match, REAL], turns[match, IMAGINARY]
    return real * x - imaginary * y, imaginary * x + real * y


@inline
def predicts(table: NDArray, turns: NDArray, match: int, other: int) -> bool:
    """Whether `other` lies about where the scale and angle of `match` put it."""
    u, v = turned(turns, match, table[X, other] - table[X, match], table[Y, other] - table[Y, match])
    across, down = table[U, other] - table[U, match] - u, table[V, other] - table[V, match] - v
    return across * across + down * down <= _MAX_OFFSET_ERROR**2 * (u * u + v * v) + _POSITION_NOISE**2


@inline
def turns_with(table: NDArray, turns: NDArray, match: int, matrix: Matrix) -> bool:
    """Whether `matrix` changes scale and angle around `match` about as its keypoints do."""
    a, b, c, d = jacobian(matrix, table[X, match], table[Y, match])
    zoom = turns[match, ZOOM]
    area_ratio = (a * d - b * c) / (zoom * zoom)
    # A keypoint's angle is that of a gradient, and gradients map by the inverse transpose.
    x, y = turns[match, _GRADIENT_X], turns[match, _GRADIENT_Y]
    expected_x, expected_y = d * x - c * y, a * y - b * x
    seen_x, seen_y = turned(turns, match, x, y)
    lengths = zoom * math.sqrt(expected_x * expected_x + expected_y * expected_y)
    same_angle = expected_x * seen_x + expected_y * seen_y > _MIN_ANGLE_COSINE * lengths
    return same_angle and _MAX_ZOOM_ERROR**-2 < area_ratio < _MAX_ZOOM_ERROR**2

"""Matches between keypoints, whose scales and angles say how the picture is turned around each."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.estimation.match_table import U, V, X, Y, table_of
from whatwhere.geometry.estimation.unique_points import register_of
from whatwhere.geometry.transforms import Matrix, jacobian
from whatwhere.keypoints.features import Features
from whatwhere.simd import inline, kernel

# The columns of `turns`. (REAL, IMAGINARY) is the match's similarity: ZOOM * exp(i ANGLE).
ZOOM, OCTAVE, ANGLE, REAL, IMAGINARY, _GRADIENT_X, _GRADIENT_Y = range(7)
_UNTURNED = np.array([[1.0, 0, 0, 1, 0, 1, 0]])

# These are wide, because a slanted view distorts the patch that a keypoint is measured on.
_MAX_ZOOM_ERROR = 1.6
_MIN_ANGLE_COSINE = math.cos(math.radians(23))
_MAX_OFFSET_ERROR = 0.45  # as a part of the offset between two keypoints
_MAX_TURN_GAP = 0.6  # between two matches, in radians and natural logarithms of zoom together
_POSITION_NOISE = 2.0  # pixels


class KeypointMatches(NamedTuple):
    """The positions, the changes of scale and angle, and the shared points of some matches."""

    table: NDArray[np.float64]
    turns: NDArray[np.float64]
    register: NDArray[np.int32]


def keypoint_matches(source: Features, target: Features) -> KeypointMatches:
    count = len(source)
    if len(target) != count:
        raise ArgumentError(f"source and target must be equally long, got {count} and {len(target)}")
    table, turns = table_of(source.points, target.points), np.empty((count, 7))
    frames = np.array([source.scales, source.angles, target.scales, target.angles], np.float32)
    if not _find_turns(table, frames, turns):
        raise ArgumentError("keypoints must have finite points and angles, and positive, finite scales")
    return KeypointMatches(table, turns, register_of(table, count, 1.0, 1.0))


def unturned_matches(source: NDArray, target: NDArray) -> KeypointMatches:
    """Of (N, 2) finite points that have neither turned nor changed in scale."""
    count, table = len(source), table_of(source, target)
    return KeypointMatches(table, _UNTURNED.repeat(count, axis=0), register_of(table, count, 0.0, 0.0))


@kernel
def _find_turns(table: NDArray, frames: NDArray, turns: NDArray) -> bool:
    """Fill `turns`, and return whether all the numbers were valid."""
    for match in range(len(turns)):
        source_scale, source_angle = frames[0, match], frames[1, match]
        zoom, angle = frames[2, match] / source_scale, frames[3, match] - source_angle
        everything = table[X, match] + table[Y, match] + table[U, match] + table[V, match] + zoom + angle
        if not (math.isfinite(everything) and source_scale > 0 and zoom > 0):
            return False
        turn = turns[match]
        turn[ZOOM], turn[OCTAVE], turn[ANGLE] = zoom, math.log2(zoom), angle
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
    """Whether `other` is turned about as `match` is, and lies about where that turn puts it."""
    real, imaginary = (
        turns[other, REAL] - turns[match, REAL],
        turns[other, IMAGINARY] - turns[match, IMAGINARY],
    )
    turns_alike = (
        real * real + imaginary * imaginary <= _MAX_TURN_GAP**2 * turns[match, ZOOM] * turns[other, ZOOM]
    )
    u, v = turned(turns, match, table[X, other] - table[X, match], table[Y, other] - table[Y, match])
    across, down = table[U, other] - table[U, match] - u, table[V, other] - table[V, match] - v
    limit = _MAX_OFFSET_ERROR**2 * (u * u + v * v) + _POSITION_NOISE**2
    return turns_alike & (across * across + down * down <= limit)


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

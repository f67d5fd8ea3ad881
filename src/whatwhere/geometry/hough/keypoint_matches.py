"""Matches between keypoints. The scales and angles of each pair give it a relative similarity."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.estimation.match_table import U, V, X, Y, table_of
from whatwhere.geometry.estimation.unique_points import point_ids_of
from whatwhere.geometry.transforms import Matrix, jacobian
from whatwhere.keypoints.features import Features
from whatwhere.simd import inline, kernel

# The columns of `similarities`. (_REAL, _IMAGINARY) is the complex factor _SCALE * exp(i ANGLE).
_SCALE, OCTAVE, ANGLE, _REAL, _IMAGINARY, _GRADIENT_X, _GRADIENT_Y = range(7)
_IDENTITY = np.array([[1.0, 0, 0, 1, 0, 1, 0]])

# These are wide, because a slanted view distorts the patch that a keypoint is measured on.
_MAX_SCALE_ERROR = 1.6
_MIN_ANGLE_COSINE = math.cos(math.radians(23))
_MAX_OFFSET_ERROR = 0.45  # as a share of the offset between two keypoints
_MAX_SIMILARITY_GAP = 0.6  # between two matches, in radians and natural logarithms of scale together
_POSITION_NOISE = 2.0  # pixels


class KeypointMatches(NamedTuple):
    """A match table, the (N, 7) relative similarity of each match, and the ids of their points."""

    table: NDArray[np.float64]
    similarities: NDArray[np.float64]
    point_ids: NDArray[np.int32]


def keypoint_matches(source: Features, target: Features) -> KeypointMatches:
    count = len(source)
    if len(target) != count:
        raise ArgumentError(f"source and target must be equally long, got {count} and {len(target)}")
    table, similarities = table_of(source.points, target.points), np.empty((count, 7))
    frames = np.array([source.scales, source.angles, target.scales, target.angles], np.float32)
    if not _relative_similarities(table, frames, similarities):
        raise ArgumentError("keypoints must have finite points and angles, and positive, finite scales")
    return KeypointMatches(table, similarities, point_ids_of(table, count, 1.0, 1.0))


def identity_matches(source: NDArray, target: NDArray) -> KeypointMatches:
    """Matches of (N, 2) finite points, with no change of scale or angle."""
    count, table = len(source), table_of(source, target)
    return KeypointMatches(table, _IDENTITY.repeat(count, axis=0), point_ids_of(table, count, 0.0, 0.0))


@kernel
def _relative_similarities(table: NDArray, frames: NDArray, similarities: NDArray) -> bool:
    """Fill `similarities` from the (4, N) scales and angles in `frames`. Return whether all were valid."""
    for match in range(len(similarities)):
        source_scale, source_angle = frames[0, match], frames[1, match]
        scale, angle = frames[2, match] / source_scale, frames[3, match] - source_angle
        everything = table[X, match] + table[Y, match] + table[U, match] + table[V, match] + scale + angle
        if not (math.isfinite(everything) and source_scale > 0 and scale > 0):
            return False
        row = similarities[match]
        row[_SCALE], row[OCTAVE], row[ANGLE] = scale, math.log2(scale), angle
        row[_REAL], row[_IMAGINARY] = scale * math.cos(angle), scale * math.sin(angle)
        row[_GRADIENT_X], row[_GRADIENT_Y] = math.cos(source_angle), math.sin(source_angle)
    return True


@inline
def rotated(similarities: NDArray, match: int, x: float, y: float) -> tuple[float, float]:
    """The offset ``(x, y)`` in the source, scaled and rotated as `match` says."""
    real, imaginary = similarities[match, _REAL], similarities[match, _IMAGINARY]
    return real * x - imaginary * y, imaginary * x + real * y


@inline
def predicts(table: NDArray, similarities: NDArray, match: int, other: int) -> bool:
    """Whether `other` has about the similarity of `match`, and lies about where that puts it."""
    real = similarities[other, _REAL] - similarities[match, _REAL]
    imaginary = similarities[other, _IMAGINARY] - similarities[match, _IMAGINARY]
    are_alike = (
        real * real + imaginary * imaginary
        <= _MAX_SIMILARITY_GAP**2 * similarities[match, _SCALE] * similarities[other, _SCALE]
    )
    u, v = rotated(similarities, match, table[X, other] - table[X, match], table[Y, other] - table[Y, match])
    across, down = table[U, other] - table[U, match] - u, table[V, other] - table[V, match] - v
    limit = _MAX_OFFSET_ERROR**2 * (u * u + v * v) + _POSITION_NOISE**2
    return are_alike & (across * across + down * down <= limit)


@inline
def frames_agree(table: NDArray, similarities: NDArray, match: int, matrix: Matrix) -> bool:
    """Whether `matrix` changes scale and angle around `match` about as its keypoints do."""
    a, b, c, d = jacobian(matrix, table[X, match], table[Y, match])
    scale = similarities[match, _SCALE]
    area_ratio = (a * d - b * c) / (scale * scale)
    # A keypoint's angle is that of a gradient, and gradients map by the inverse transpose.
    x, y = similarities[match, _GRADIENT_X], similarities[match, _GRADIENT_Y]
    expected_x, expected_y = d * x - c * y, a * y - b * x
    seen_x, seen_y = rotated(similarities, match, x, y)
    lengths = scale * math.sqrt(expected_x * expected_x + expected_y * expected_y)
    same_angle = expected_x * seen_x + expected_y * seen_y > _MIN_ANGLE_COSINE * lengths
    return same_angle and _MAX_SCALE_ERROR**-2 < area_ratio < _MAX_SCALE_ERROR**2

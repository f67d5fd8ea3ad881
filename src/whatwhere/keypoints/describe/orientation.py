"""The dominant gradient directions around a keypoint (Lowe 2004, section 5).

Gradients vote in a histogram of 36 directions, weighted by their magnitude and by a Gaussian of 1.5
times the keypoint's scale. Each peak within 80% of the highest gives an orientation, placed by a
parabola. The gradients come from a patch of fixed size, so a large keypoint costs no more than a small.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.keypoints.describe.sampling import for_each_patch, patch_gradient, sample_patch
from whatwhere.keypoints.detect.scale_space import Pyramid
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import (
    LANES,
    Vector,
    convert,
    lane_bits,
    lane_numbers,
    load,
    lowest_bit,
    maximum,
    minimum,
    scratch,
    splat,
    sqrt,
    store,
    where,
)

_BINS = 36
_MIN_PEAK_RATIO = 0.8
_MAX_ORIENTATIONS = 4
_SMOOTHING_PASSES = 3
_SPACING = 0.8
_GRADIENTS = 11
_SIDE = _GRADIENTS + 2

_PATCH_SIZE = _SIDE * _SIDE * LANES
_HISTOGRAM_SIZE = (_BINS + 2) * LANES
_VOTES_SIZE = _GRADIENTS * _GRADIENTS * LANES


def _window() -> NDArray[np.float32]:
    """Gaussian weights, cut to a disc so that no direction is favoured."""
    offsets = np.arange(_GRADIENTS) - _GRADIENTS // 2
    radii = np.hypot(*np.meshgrid(offsets, offsets))
    return np.where(radii < _GRADIENTS / 2, np.exp(-0.5 * (radii * _SPACING / 1.5) ** 2), 0).astype(
        np.float32
    )


_WINDOW = _window()


def orient(
    pyramid: Pyramid, points: NDArray[np.float32], scales: NDArray[np.float32]
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Find each keypoint's orientations. Returns the keypoint and the angle of each, in keypoint order."""
    peaks = _peaks(pyramid, points, scales, _MIN_PEAK_RATIO)
    found = np.flatnonzero(peaks >= 0)
    return found // _MAX_ORIENTATIONS, peaks.take(found)


def dominant_angles(pyramid: Pyramid, points: NDArray[np.float32], scales: NDArray[np.float32]) -> NDArray:
    """The strongest orientation of each keypoint, or 0 where all is flat."""
    return np.maximum(_peaks(pyramid, points, scales, 1.0)[:, 0], 0)


def _peaks(pyramid: Pyramid, points: NDArray, scales: NDArray, min_ratio: float) -> NDArray[np.float32]:
    row_type = np.float32, _MAX_ORIENTATIONS
    return for_each_patch(_find_peaks, pyramid, points, scales, None, _SPACING, row_type, min_ratio)


@inline
def atan2_turns(x: Vector, y: Vector) -> Vector:
    """The direction of ``(x, y)`` in turns, 0..1, to within a tenth of a degree."""
    slope = minimum(abs(x), abs(y)) / maximum(maximum(abs(x), abs(y)), 1e-20)
    turns = slope * (0.125 + (1 - slope) * (0.03895 + 0.01055 * slope))  # Rajan et al. 2006
    turns = where(abs(y) > abs(x), 0.25 - turns, turns)
    turns = where(x < 0, 0.5 - turns, turns)
    return where(y < 0, 1 - turns, turns)


@inline
def _vote(patch: NDArray, histogram: NDArray) -> None:
    """Share each gradient between its two nearest bins. Bin `_BINS` stands for bin 0 again."""
    slots, lower, upper = (
        scratch(_VOTES_SIZE, np.uint32),
        scratch(_VOTES_SIZE, np.float32),
        scratch(_VOTES_SIZE, np.float32),
    )
    votes = 0
    for row in range(_GRADIENTS):
        for column in range(_GRADIENTS):
            if _WINDOW[row, column]:
                dx, dy = patch_gradient(patch, _SIDE, row, column)
                weight, position = sqrt(dx * dx + dy * dy) * _WINDOW[row, column], atan2_turns(dx, dy) * _BINS
                below = minimum(convert(position, np.int32), _BINS - 1)
                upper_share = weight * (position - convert(below, np.float32))
                store(slots, votes, below * LANES + lane_numbers())
                store(lower, votes, weight - upper_share)
                store(upper, votes, upper_share)
                votes += LANES
    for slot in range(_HISTOGRAM_SIZE):
        histogram[slot] = 0
    for vote in range(votes):
        histogram[slots[vote]] += lower[vote]
        histogram[slots[vote] + LANES] += upper[vote]
    store(histogram, 0, load(histogram, 0) + load(histogram, _BINS * LANES))


@inline
def _smooth(histogram: NDArray) -> Vector:
    """Apply a circular box filter a few times, leave bin 0's copy after the last, and return the highest."""
    highest = splat(np.float32(0))
    for _ in range(_SMOOTHING_PASSES):
        store(histogram, _BINS * LANES, load(histogram, 0))
        before = load(histogram, (_BINS - 1) * LANES)
        for at in range(0, _BINS * LANES, LANES):
            here = load(histogram, at)
            total = before + here + load(histogram, at + LANES)
            store(histogram, at, total)
            before, highest = here, maximum(highest, total)  # The sums only grow from pass to pass.
    store(histogram, _BINS * LANES, load(histogram, 0))
    return highest


@kernel
def _find_peaks(
    values: NDArray, planes: NDArray, frames: NDArray, start: int, stop: int, min_ratio: float, peaks: NDArray
) -> None:
    """List each keypoint's angles in its row of `peaks`, and fill the row up with -1."""
    patch, histogram = scratch(_PATCH_SIZE, np.float32), scratch(_HISTOGRAM_SIZE, np.float32)
    angles, counts = scratch(LANES, np.float32), scratch(LANES, np.int32)
    for first in range(start, stop, LANES):
        sample_patch(values, planes, frames, first, _SIDE, patch)
        _vote(patch, histogram)
        threshold = _smooth(histogram) * min_ratio

        store(counts, 0, splat(np.int32(0)))
        for part in range(_MAX_ORIENTATIONS):
            store(peaks, first * _MAX_ORIENTATIONS + part * LANES, splat(np.float32(-1)))
        before = load(histogram, (_BINS - 1) * LANES)
        for direction in range(_BINS):
            here, after = load(histogram, direction * LANES), load(histogram, (direction + 1) * LANES)
            position = direction + 0.5 * (before - after) / (before - 2 * here + after)
            store(angles, 0, where(position < 0, position + _BINS, position) * (2 * np.pi / _BINS))
            lanes = lane_bits((here > before) & (here >= after) & (here >= threshold))
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                if counts[lane] < _MAX_ORIENTATIONS:
                    peaks[first + lane, counts[lane]] = angles[lane]
                    counts[lane] += 1
            before = here

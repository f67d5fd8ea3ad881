"""What BRIEF, ORB, BRISK and FREAK share: sampling a pattern, and packing intensity comparisons into bits.

A (receptive) field is an upright square whose mean is read from the integral image, at the same cost for
any scale. It replaces the papers' Gaussian smoothing. Its centre rotates with the keypoint.

Both the intensity centroid and the sum of gradients between pairs are weighted sums of fields. So a method
is only a `SamplingPattern`, and one kernel serves them all, with one keypoint in each lane.
"""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import resources
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.image import ImageLike
from whatwhere.image.filters.integral import integral
from whatwhere.keypoints.detect.fast import PIXELS_PER_THREAD
from whatwhere.keypoints.detect.fast_pyramid import build_layers, multiscale_corners
from whatwhere.keypoints.features import BinaryFeatures
from whatwhere.keypoints.inputs import Keypoints, WorkingImage, check_max_features
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    LANES,
    Vector,
    convert,
    gather,
    lane_numbers,
    load,
    maximum,
    minimum,
    scratch,
    splat,
    sqrt,
    store,
)

_MAX_FIELDS = 176
_SAMPLES = _MAX_FIELDS * LANES
_MAX_HALF_SIDE = 1400  # pixels: the sum of a larger field may not fit 32 bits
_KEYPOINTS_PER_THREAD = 400


class SamplingPattern(NamedTuple):
    """A descriptor's layout. Lengths are in units of the keypoint's scale.

    Attributes
    ----------
    fields : (F, 3) float32 ndarray
        ``x, y`` and half the side.
    pairs : (B, 2) uint8 ndarray
        A bit is set if its first field is darker than its second. `B` is a multiple of 32.
    compass : (C, 5) float32 ndarray
        Fields, each with the vector that its grey adds to the keypoint's direction.
    """

    fields: NDArray[np.float32]
    pairs: NDArray[np.uint8]
    orientation_weights: NDArray[np.float32]


def rings(radii: ArrayLike, counts: Sequence[int], half_sides: ArrayLike) -> NDArray[np.float32]:
    """Fields spaced evenly on circles, every other one turned by half a step."""
    angles = np.concatenate([(np.arange(count) + ring % 2 / 2) / count for ring, count in enumerate(counts)])
    radius, half_side = (np.broadcast_to(each, len(counts)).repeat(counts) for each in (radii, half_sides))
    centres = radius * np.exp(2j * np.pi * angles)
    return np.column_stack([centres.real, centres.imag, half_side]).astype(np.float32)


def all_pairs(fields: NDArray[np.float32]) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """Every pair of fields, and its length, rounded so that equal ones tie on every machine."""
    pairs = np.column_stack(np.triu_indices(len(fields), 1)).astype(np.uint8)
    steps = fields[pairs[:, 1], :2] - fields[pairs[:, 0], :2]
    return pairs, np.hypot(*steps.T, dtype=np.float64).round(3)


def gradient_weights(
    fields: NDArray[np.float32], pairs: NDArray[np.uint8], power: int
) -> NDArray[np.float32]:
    """The sum over `pairs` of ``(I(q) - I(p)) (q - p) / |q - p|**power``, as a weight for each field."""
    steps = fields[pairs[:, 1], :2] - fields[pairs[:, 0], :2]
    steps /= np.linalg.norm(steps, axis=1, keepdims=True) ** power
    weights = np.zeros((len(fields), 2), np.float32)
    np.add.at(weights, pairs[:, 1], steps)
    np.add.at(weights, pairs[:, 0], -steps)
    return np.hstack([fields, weights])[np.unique(pairs)]


def learned_pairs(method: str) -> NDArray[np.uint8]:
    """Load the pairs that ``scripts/learn_pairs.py`` chose for a method."""
    with (resources.files(__package__) / f"{method}_pairs.npy").open("rb") as file:
        return np.load(file)


def binary_features(
    pattern: SamplingPattern,
    image: ImageLike,
    max_features: int | None,
    keypoints: Keypoints | None,
    orient: bool,
    mask: ImageLike | None,
) -> BinaryFeatures:
    """Detect and describe keypoints with a `pattern`. The other arguments are those of `orb`."""
    check_max_features(max_features)
    working = WorkingImage(image, mask if keypoints is None else None)
    if keypoints is None:
        steps: list[Callable] = [partial(build_layers, count=max_features), integral]
        is_large = working.pixels.size >= 2 * PIXELS_PER_THREAD
        layers, sums = (in_parallel if is_large else map)(lambda step: step(working.pixels), steps)
        frames = multiscale_corners(working, layers, max_features)
        angles = np.zeros(frames.shape[1], np.float32)
    else:
        given, sums = working.to_working(keypoints), integral(working.pixels)
        frames, angles = np.array([*given.points.T, given.scales]), given.angles
    return working.to_original(_describe_frames(sums, frames, angles, pattern, orient))


def _describe_frames(
    sums: NDArray[np.int32],
    frames: NDArray[np.float32],
    angles: NDArray,
    pattern: SamplingPattern,
    orient: bool,
) -> BinaryFeatures:
    """`frames` has the rows x, y and scale."""
    order = frames[1].argsort()  # from top to bottom, which keeps the sums in the cache
    rotations = (
        np.empty((2, len(order)), np.float32) if orient else np.array([np.cos(angles), np.sin(angles)])
    )
    words = np.empty((len(order), len(pattern.pairs) // 32), np.uint32)
    in_parallel(
        lambda share: _describe(sums, *pattern, orient, order, *share, frames, rotations, words),
        shares(len(order), _KEYPOINTS_PER_THREAD, LANES),
    )
    if orient:  # The half turn and back brings angles into 0..2 pi.
        angles = np.arctan2(-rotations[1], -rotations[0]) + np.pi
    return BinaryFeatures(frames[:2].T.copy(), frames[2], angles, words.view(np.uint8))


@inline
def _span(centre: Vector, half_side: Vector, extent: int) -> tuple[Vector, Vector]:
    """The first pixel under a field and how many it covers: at least one, and all within the picture."""
    low = minimum(maximum(centre - half_side, 0), extent - 1)
    first = convert(low, np.int32)
    return first, convert(minimum(maximum(centre + half_side, low + 1), extent), np.int32) - first


@inline
def _sample(table: NDArray, fields: NDArray, frame: tuple, means: NDArray) -> None:
    """Write a vector of mean greys for each field."""
    x, y, scale, cos, sin = frame
    sums, height, width = table.flat, table.shape[0] - 1, table.shape[1] - 1
    offsets, widths, row_offsets = (
        scratch(_SAMPLES, np.uint32),
        scratch(_SAMPLES, np.uint32),
        scratch(_SAMPLES, np.uint32),
    )
    cos, sin = cos * scale, sin * scale
    x, y = x + 1, y + 1  # half a pixel to the sums' grid, and half to round
    for number in range(len(fields)):
        along, across, at = fields[number, 0], fields[number, 1], number * LANES
        half_side = minimum(scale * fields[number, 2], _MAX_HALF_SIDE)
        left, columns = _span(x + cos * along - sin * across, half_side, width)
        top, rows = _span(y + sin * along + cos * across, half_side, height)
        store(offsets, at, top * (width + 1) + left)
        store(widths, at, columns)
        store(row_offsets, at, rows * (width + 1))
        store(means, at, columns * rows)

    # Scattered reads are scalar on any CPU. In a loop of their own, many wait for memory at once.
    for at in range(len(fields) * LANES):
        upper, lower, side = np.uint64(offsets[at]), np.uint64(offsets[at]) + row_offsets[at], widths[at]
        offsets[at] = sums[lower + side] - sums[lower] - sums[upper + side] + sums[upper]
    for at in range(0, len(fields) * LANES, LANES):
        store(means, at, convert(load(offsets, at, np.int32), np.float32) / load(means, at))


@inline
def _direction(orientation_weights: NDArray, means: NDArray) -> tuple[Vector, Vector]:
    """The cosine and sine. A flat neighbourhood points along the x axis."""
    x, y = splat(np.float32(1e-6)), splat(np.float32(0))
    for number in range(len(orientation_weights)):
        grey = load(means, number * LANES) - load(means, 0)
        x, y = x + grey * orientation_weights[number, 3], y + grey * orientation_weights[number, 4]
    length = maximum(sqrt(x * x + y * y), 1e-12)
    return x / length, y / length


@inline
def _pack_bits(pairs: NDArray, word: int, means: NDArray) -> Vector:
    """The 32 comparisons of one word, the first in the lowest bit."""
    bits = splat(np.int32(0))
    for bit in range(31, -1, -1):
        pair = pairs[np.uint64(32 * word + bit)]
        is_darker = load(means, pair[0] * LANES) < load(means, pair[1] * LANES)
        bits = bits + bits + convert(is_darker, np.int32)
    return bits


@kernel
def _describe(
    sums: NDArray,
    fields: NDArray,
    pairs: NDArray,
    orientation_weights: NDArray,
    orient: bool,
    order: NDArray,
    start: int,
    stop: int,
    frames: NDArray,
    rotations: NDArray,
    words: NDArray,
) -> None:
    """Describe the keypoints ``order[start:stop]`` from the integral image `sums`, as rows of `words`.

    `frames` has the rows x, y and scale. `rotations` has the rows cosine and sine, and is an output if
    `orient`.
    """
    means, lanes = scratch(_SAMPLES, np.float32), scratch(LANES, np.int32)
    upright = splat(np.float32(1)), splat(np.float32(0))
    for first in range(start, stop, LANES):
        count = min(LANES, stop - first)
        which = gather(order, minimum(lane_numbers() + first, stop - 1))
        place = gather(frames[0], which), gather(frames[1], which), gather(frames[2], which)
        rotation = gather(rotations[0], which), gather(rotations[1], which)
        if orient:
            _sample(sums, orientation_weights, place + upright, means)
            rotation = _direction(orientation_weights, means)
            for axis in range(2):
                store(means, 0, rotation[axis])
                for lane in range(count):
                    rotations[axis, order[first + lane]] = means[lane]
        _sample(sums, fields, place + rotation, means)
        for word in range(words.shape[1]):
            store(lanes, 0, _pack_bits(pairs, word, means))
            for lane in range(count):
                words[order[first + lane], word] = lanes[lane]

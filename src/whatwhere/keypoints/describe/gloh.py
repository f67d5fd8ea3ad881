"""GLOH, the gradient location and orientation histogram (Mikolajczyk and Schmid 2005, section 3.2).

It is SIFT on a log-polar grid: a disc and two rings, with outer radii as 6 to 11 to 15, and each ring
cut into eight sectors. Each of these 17 location bins sums gradients in 16 directions. As in SIFT, a gradient
is shared linearly between neighbouring bins and directions, and the sums are normalised and capped.

The paper then projects the 272 values to 128 by a PCA of its own training patches. That is left out.

K. Mikolajczyk and C. Schmid, "A performance evaluation of local descriptors", PAMI 27(10), 2005.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike
from whatwhere.keypoints.describe.common import detect_and_describe
from whatwhere.keypoints.describe.orientation import atan2_turns
from whatwhere.keypoints.describe.sampling import for_each_patch, patch_gradient, sample_patch
from whatwhere.keypoints.describe.sift import store_normalised
from whatwhere.keypoints.detect.scale_space import Pyramid
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import Keypoints
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, load, maximum, minimum, scratch, splat, sqrt, store

_SECTORS, _DIRECTIONS = 8, 16
_LENGTH = (1 + 2 * _SECTORS) * _DIRECTIONS
_MIDDLE_RADII = 3, 8.5, 13  # of the disc and the rings, in the paper's units
_RIM = 17  # where the outer ring's share has fallen to nothing
_GRADIENTS = 18
_SIDE = _GRADIENTS + 2
_SPACING = 1.0

_PATCH_SIZE = _SIDE * _SIDE * LANES
_LOCATION_SIZE = _DIRECTIONS * LANES
_HISTOGRAM_SIZE = _LENGTH * LANES


def _location_weights() -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    """A sparse table: where each gradient's entries start, and each entry's location bin and weight."""
    y, x = (np.indices((_GRADIENTS, _GRADIENTS)).reshape(2, -1, 1) + 0.5) * 2 / _GRADIENTS - 1
    disc, *rings = (np.interp(np.hypot(x, y) * _RIM, (*_MIDDLE_RADII, _RIM), own) for own in np.eye(3, 4))
    apart = (np.arctan2(y, x) * _SECTORS / (2 * np.pi) - np.arange(_SECTORS)) % _SECTORS
    sectors = np.maximum(1 - np.minimum(apart, _SECTORS - apart), 0)
    weights = np.hstack([disc, *(ring * sectors for ring in rings)])
    weights /= weights.sum(axis=0)  # The disc is the largest bin, and would outweigh the others.
    gradients, locations = np.nonzero(weights > 1e-6)
    starts = np.searchsorted(gradients, np.arange(len(weights) + 1))
    return starts, locations.copy(), weights[gradients, locations].astype(np.float32)


_STARTS, _LOCATIONS, _WEIGHTS = _location_weights()


def gloh(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    keypoints: Keypoints | None = None,
    orient: bool = True,
    mask: ImageLike | None = None,
    root: bool = True,
) -> Features:
    """Describe keypoints, by default those of `sift`, by histograms of gradients on a log-polar grid.

    `image`, `max_features`, `keypoints`, `orient` and `mask` are as for `sift`.

    Parameters
    ----------
    root : bool
        Take square roots as RootSIFT does, which matches better.

    Returns
    -------
    Features
        With (N, 272) uint8 descriptors within 0..127: 16 directions for the disc, then for each sector
        of the inner ring, then of the outer.
    """
    return detect_and_describe(partial(_describe, root=root), image, max_features, keypoints, orient, mask)


def _describe(
    pyramid: Pyramid, points: NDArray, scales: NDArray, angles: NDArray, root: bool
) -> NDArray[np.uint8]:
    return for_each_patch(
        _bin_gradients, pyramid, points, scales, angles, _SPACING, (np.uint8, _LENGTH), root
    )


@inline
def _split_into_directions(dx: Vector, dy: Vector, directions: NDArray) -> None:
    magnitude, position = sqrt(dx * dx + dy * dy), atan2_turns(dx, dy) * _DIRECTIONS
    store(directions, 0, maximum(1 - minimum(position, _DIRECTIONS - position), 0) * magnitude)
    for direction in range(1, _DIRECTIONS):
        store(directions, direction * LANES, maximum(1 - abs(position - direction), 0) * magnitude)


@kernel
def _bin_gradients(
    values: NDArray, planes: NDArray, frames: NDArray, start: int, stop: int, root: bool, descriptors: NDArray
) -> None:
    """Write a row of `descriptors` for each keypoint. `for_each_patch` describes the other arrays."""
    patch, directions = scratch(_PATCH_SIZE, np.float32), scratch(_LOCATION_SIZE, np.float32)
    histogram = scratch(_HISTOGRAM_SIZE, np.float32)
    for first in range(start, stop, LANES):
        sample_patch(values, planes, frames, first, _SIDE, patch)
        for at in range(0, _HISTOGRAM_SIZE, LANES):
            store(histogram, at, splat(np.float32(0)))
        for gradient in range(_GRADIENTS * _GRADIENTS):
            if _STARTS[gradient] < _STARTS[gradient + 1]:
                dx, dy = patch_gradient(patch, _SIDE, gradient // _GRADIENTS, gradient % _GRADIENTS)
                _split_into_directions(dx, dy, directions)
            for entry in range(_STARTS[gradient], _STARTS[gradient + 1]):
                location, weight = _LOCATIONS[entry] * _LOCATION_SIZE, _WEIGHTS[entry]
                for at in range(0, _LOCATION_SIZE, LANES):
                    store(
                        histogram,
                        location + at,
                        load(histogram, location + at) + load(directions, at) * weight,
                    )
        store_normalised(histogram, root, descriptors, first)

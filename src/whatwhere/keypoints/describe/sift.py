"""The SIFT descriptor (Lowe 2004, section 6), and RootSIFT.

16 x 16 gradients around a keypoint, in its own frame, fall into 4 x 4 cells of 8 directions. Each is
weighted by a Gaussian of half the window's width, and shared linearly between neighbouring cells and
directions. The 128 sums are normalised and capped at 0.2. RootSIFT then takes ``sqrt(x / sum(x))``,
so that Euclidean distance compares histograms as the Hellinger kernel does.

A gradient is shared between two directions as the sides of a parallelogram, which needs no angle or
square root and stays within 8% of the paper's weights.

R. Arandjelović and A. Zisserman, "Three things everyone should know to improve object retrieval",
CVPR 2012.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike
from whatwhere.keypoints.describe.common import describe_best, detect_and_describe
from whatwhere.keypoints.describe.sampling import for_each_patch, patch_gradient, sample_patch
from whatwhere.keypoints.detect.scale_space import CONTRAST, EDGE_RATIO, Pyramid, ScaleSpace
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import Keypoints
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, load, maximum, minimum, scratch, splat, sqrt, store

#: The length of a descriptor. Dot products then fit 16 bits, which doubles the speed of matching.
NORM = 252
#: Entries of the normalised histogram are clipped to this, which limits the weight of strong edges.
CAP = 0.2

_CELLS = 4
_DIRECTIONS = 8
_LENGTH = _CELLS * _CELLS * _DIRECTIONS
_GRADIENTS = 16
_SIDE = _GRADIENTS + 2
_SPACING = 0.9  # scales between samples: the paper's window, with its margin of half a cell
_CELL_SUPPORT = 2 * _GRADIENTS // _CELLS  # the gradients in a row that touch one cell

_PATCH_SIZE = _SIDE * _SIDE * LANES
_ROW_SIZE = _GRADIENTS * _DIRECTIONS * LANES
_POOLED_ROWS_SIZE = _CELLS * _ROW_SIZE
_HISTOGRAM_SIZE = _LENGTH * LANES


def _cell_weights() -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Along one axis: the first gradient that each cell takes, and the weights of those that it takes."""
    positions = (np.arange(_GRADIENTS) + 0.5) * _CELLS / _GRADIENTS  # in cells
    weights = np.maximum(1 - abs(positions - (np.arange(_CELLS)[:, None] + 0.5)), 0)
    weights *= np.exp(-0.5 * (positions / (_CELLS / 2) - 1) ** 2)
    firsts = np.minimum((weights > 0).argmax(axis=1), _GRADIENTS - _CELL_SUPPORT)
    return firsts, np.take_along_axis(weights, firsts[:, None] + np.arange(_CELL_SUPPORT), 1).astype(
        np.float32
    )


_FIRSTS, _WEIGHTS = _cell_weights()


def sift(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    keypoints: Keypoints | None = None,
    orient: bool = True,
    mask: ImageLike | None = None,
    root: bool = True,
    contrast: float = CONTRAST,
    edge_ratio: float = EDGE_RATIO,
) -> Features:
    """Detect and describe scale-invariant keypoints [1]_.

    The smallest keypoints, from the doubled picture, are sought only if the others do not fill the
    budget, and only up to 4 megapixels. A picture with a side above 5,000 pixels is reduced first.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    max_features : int or None
        The budget, which is spread over the picture. None keeps every keypoint.
    keypoints : Features or (N, 2) points, optional
        Describe these, one row each, rather than detect any. `max_features` and `mask` then do not apply.
    orient : bool
        Measure each angle, or else keep those of `keypoints`, which are 0 where there are none.
    mask : picture of the same size, optional
        Keypoints lie only where it is not zero. Transparent parts of `image` never have any.
    root : bool
        RootSIFT, which matches better, or else the paper's descriptor.
    contrast : float
        The weakest keypoint kept, as OpenCV's ``contrastThreshold`` but relative to the picture's own
        range of greys.
    edge_ratio : float
        The largest ratio of principal curvatures. A keypoint on an edge has a large one.

    Returns
    -------
    Features
        Best first or as given, with (N, 128) uint8 descriptors.

    References
    ----------
    .. [1] D. Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 60(2), 2004.
    """
    describe = partial(describe_sift, root=root)
    return detect_and_describe(describe, image, max_features, keypoints, orient, mask, contrast, edge_ratio)


def best_features(space: ScaleSpace, count: int | None, mask: NDArray[np.bool_] | None = None) -> Features:
    """The RootSIFT features of at most `count` of the extrema that lie within the (H, W) `mask`."""
    return describe_best(describe_sift, space, count, mask)


def describe_sift(
    pyramid: Pyramid,
    points: NDArray[np.float32],
    scales: NDArray[np.float32],
    angles: NDArray[np.float32],
    root: bool = True,
) -> NDArray[np.uint8]:
    """128 bytes a keypoint, each within 0..127, ordered by cell row, cell column and direction."""
    return for_each_patch(_describe, pyramid, points, scales, angles, _SPACING, (np.uint8, _LENGTH), root)


def mirrored_sift(features: Features, width: int) -> Features:
    """The SIFT features that a picture `width` pixels wide would have if it were flipped left to right."""
    cells = features.descriptors.reshape(-1, _CELLS, _CELLS, _DIRECTIONS)
    # In a keypoint's own frame, the flip is from top to bottom.
    descriptors = cells[:, ::-1, :, -np.arange(_DIRECTIONS)].reshape(-1, _LENGTH)
    points = np.column_stack([width - 1 - features.points[:, 0], features.points[:, 1]])
    return Features(points, features.scales, (np.pi - features.angles) % (2 * np.pi), descriptors)


@inline
def _split_into_directions(dx: Vector, dy: Vector, directions: NDArray, at: int) -> None:
    for quadrant in range(4):
        store(directions, at + 2 * quadrant * LANES, maximum(dx - abs(dy), 0))
        store(directions, at + (2 * quadrant + 1) * LANES, maximum(minimum(dx, dy), 0) * 2**0.5)
        dx, dy = dy, -dx


@inline
def _pool(source: NDArray, size: int, target: NDArray, at: int) -> None:
    """Sum 16 consecutive runs of `size` values into 4, one a cell."""
    for cell in range(_CELLS):
        first, weights = _FIRSTS[cell] * size, _WEIGHTS[cell]
        for offset in range(0, size, LANES):
            total = splat(np.float32(0))
            for step in range(_CELL_SUPPORT):
                total += load(source, first + step * size + offset) * weights[step]
            store(target, at + cell * size + offset, total)


@inline
def store_normalised(histogram: NDArray, root: bool, descriptors: NDArray, first: int) -> None:
    """Cap each lane's sums, scale them to bytes of length `NORM`, and write them from row `first` on."""
    energy = mass = splat(np.float32(1e-12))
    for at in range(0, len(histogram), LANES):
        energy += load(histogram, at) * load(histogram, at)
    cap = sqrt(energy) * CAP
    for at in range(0, len(histogram), LANES):
        capped = minimum(load(histogram, at), cap)
        mass += capped if root else capped * capped
        store(histogram, at, sqrt(capped) if root else capped)
    scale = NORM / sqrt(mass)
    for at in range(0, len(histogram), LANES):
        store(histogram, at, minimum(load(histogram, at) * scale + 0.5, 127))
    for lane in range(LANES):
        descriptor = descriptors[first + lane]
        for entry in range(len(histogram) // LANES):
            descriptor[entry] = np.int32(histogram[entry * LANES + lane])


@kernel
def _describe(
    values: NDArray, planes: NDArray, frames: NDArray, start: int, stop: int, root: bool, descriptors: NDArray
) -> None:
    """Write a row of `descriptors` for each keypoint. `for_each_patch` describes the other arrays."""
    patch, directions = scratch(_PATCH_SIZE, np.float32), scratch(_ROW_SIZE, np.float32)
    pooled_rows, histogram = scratch(_POOLED_ROWS_SIZE, np.float32), scratch(_HISTOGRAM_SIZE, np.float32)
    cell_size = _DIRECTIONS * LANES
    for first in range(start, stop, LANES):
        sample_patch(values, planes, frames, first, _SIDE, patch)
        for row in range(_GRADIENTS):
            for column in range(_GRADIENTS):
                dx, dy = patch_gradient(patch, _SIDE, row, column)
                _split_into_directions(dx, dy, directions, column * cell_size)
            _pool(directions, cell_size, pooled_rows, row * _CELLS * cell_size)
        _pool(pooled_rows, _CELLS * cell_size, histogram, 0)
        store_normalised(histogram, root, descriptors, first)

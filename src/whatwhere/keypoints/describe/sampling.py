"""Small square patches around keypoints, rotated and scaled with them.

Kernels take one keypoint in each lane. Their code then reads like scalar code, and needs no step across
lanes, whatever the width of the register.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.resample.warp import sample
from whatwhere.keypoints.detect.scale_space import Pyramid, level_step
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import LANES, Vector, load, scratch, store

MAX_SIDE = 32

_KEYPOINTS_PER_THREAD = 128
_MAX_PATCH_SIZE = MAX_SIDE * MAX_SIDE * LANES


def for_each_patch(
    patch_kernel: Callable[..., None],
    pyramid: Pyramid,
    points: NDArray[np.float32],
    scales: NDArray[np.float32],
    angles: NDArray[np.float32] | None,
    spacing: float | NDArray,
    result_type: Any,
    *options: Any,
) -> NDArray:
    """Run a kernel that calls `sample_patch`, and return its row of `result_type` for each keypoint.

    Samples lie `spacing` times a keypoint's scale apart, on the level whose blur is nearest that scale.
    The kernel takes ``values, planes, frames, start, stop, *options, results``. `values` is the whole
    pyramid. `planes` (start, width, height) and `frames` (x, y, step x, step y) have a column per keypoint.
    """
    levels = pyramid.nearest_levels(scales)
    frames = np.empty((4, len(points)), np.float32)
    frames[:2] = points.T
    frames[2:] = [[1], [0]] if angles is None else (np.cos(angles), np.sin(angles))
    frames[2:] *= spacing * scales
    frames /= level_step(levels).astype(np.float32)
    return for_each_keypoint(
        patch_kernel, pyramid.values, [pyramid.locate(levels), frames], result_type, *options
    )


def for_each_keypoint(
    lane_kernel: Callable[..., None], source: NDArray, tables: list[NDArray], result_type: Any, *options: Any
) -> NDArray:
    """Run a kernel over `tables` with a column per keypoint, and return its row of `result_type` for each.

    The kernel takes ``source, *tables, start, stop, *options, results``, and gets whole vectors only.
    """
    count = tables[0].shape[1]
    padded = -(-count // LANES) * LANES
    lanes = np.minimum(np.arange(padded), count - 1)  # The last keypoint fills the last vector.
    tables = [table.take(lanes, axis=1) for table in tables]
    results = np.empty(padded, result_type)
    in_parallel(
        lambda share: lane_kernel(source, *tables, *share, *options, results),
        shares(padded, _KEYPOINTS_PER_THREAD, LANES),
    )
    return results[:count]


def patches_around(
    pyramid: Pyramid,
    points: NDArray,
    scales: NDArray,
    angles: NDArray | None,
    spacing: float | NDArray,
    side: int,
) -> NDArray[np.float32]:
    """The (N, side, side) samples themselves, in the units of a plane. `side` is at most `MAX_SIDE`."""
    return for_each_patch(_copy_patches, pyramid, points, scales, angles, spacing, (np.float32, (side, side)))


@inline
def sample_patch(
    values: NDArray, planes: NDArray, frames: NDArray, first: int, side: int, patch: NDArray
) -> None:
    """Fill `patch` with `side` x `side` vectors, row by row, for the keypoints from `first` on."""
    start, width, height = load(planes[0], first), load(planes[1], first), load(planes[2], first)
    centre_x, centre_y = load(frames[0], first), load(frames[1], first)
    step_x, step_y = load(frames[2], first), load(frames[3], first)
    middle = (side - 1) / 2
    for row in range(side):
        x = centre_x - step_x * middle - step_y * (row - middle)
        y = centre_y - step_y * middle + step_x * (row - middle)
        for column in range(side):
            store(patch, (row * side + column) * LANES, sample(values, start, width, height, x, y))
            x, y = x + step_x, y + step_y


@inline
def patch_gradient(patch: NDArray, side: int, row: int, column: int) -> tuple[Vector, Vector]:
    """Central differences along the patch's axes. `row` and `column` count from inside its border."""
    at = ((row + 1) * side + column + 1) * LANES
    across = load(patch, at + LANES) - load(patch, at - LANES)
    return across, load(patch, at + side * LANES) - load(patch, at - side * LANES)


@kernel
def _copy_patches(
    values: NDArray, planes: NDArray, frames: NDArray, start: int, stop: int, patches: NDArray
) -> None:
    patch, side = scratch(_MAX_PATCH_SIZE, np.float32), patches.shape[1]
    for first in range(start, stop, LANES):
        sample_patch(values, planes, frames, first, side, patch)
        for lane in range(LANES):
            for row in range(side):
                for column in range(side):
                    patches[first + lane, row, column] = patch[(row * side + column) * LANES + lane]

"""SURF's orientation and descriptor, from Haar wavelets on the integral image (Bay et al. 2008, section 4).

Lengths are in the paper's unit ``s``. For the orientation, wavelets of side ``4s`` are taken every ``s``
within a radius of ``6s``. A sector of 60 degrees slides over their responses, and the longest sum wins.
For the descriptor, 20 x 20 wavelets of side ``2s`` are turned into the keypoint's frame, and each of
4 x 4 cells sums ``dx, dy, |dx|, |dy|``. The extended form splits each sum by the other response's sign.

Their Gaussian weights have a deviation of ``7s``. The paper's ``3.3s`` all but silences the outer cells, and
matches less well. The unit vector is stored in bytes, which match as well as floats do, and faster.

Kernels take one keypoint in each lane. A wavelet beyond the border moves to the nearest place where it fits.

H. Bay, A. Ess, T. Tuytelaars and L. Van Gool, "Speeded-up robust features (SURF)", CVIU 110(3), 2008.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike
from whatwhere.image.filters.integral import integral
from whatwhere.keypoints.describe.orientation import atan2_turns
from whatwhere.keypoints.describe.sampling import for_each_keypoint
from whatwhere.keypoints.detect.fast_hessian import SCALE_PER_LOBE, hessian_blobs
from whatwhere.keypoints.detect.scale_space import MIN_GREY_RANGE, grey_range
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import Keypoints, WorkingImage, at_least_two_by_two, check_max_features
from whatwhere.keypoints.selection import best_keypoints, within
from whatwhere.simd import inline, kernel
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
    store,
    where,
)
from whatwhere.validation import check_fraction

_UNIT = 0.4 / SCALE_PER_LOBE  # ``s`` in scales: the paper gives 1.2 to the filter with lobes of 3
_BINS, _SECTOR_BINS = 72, 12
_CELLS, _CELL_SIDE = 4, 5
_SIDE = _CELLS * _CELL_SIDE
_HISTOGRAM_SIZE = _BINS * LANES
_CELL_SIZE = 8 * LANES

_DISC = np.array(
    [
        (x, y, np.exp(-(x * x + y * y) / 12.5))
        for y in range(-5, 6)
        for x in range(-5, 6)
        if x * x + y * y < 36
    ],
    np.float32,
)
_OFFSETS = (np.arange(_SIDE) - (_SIDE - 1) / 2).astype(np.float32)
_WINDOW = np.exp(-0.5 * (_OFFSETS / 7) ** 2)
_BYTE_SCALE = 200
_ZEROS = np.tile(np.array([64.5, 64.5, 0.5, 0.5], np.float32), 32)  # The half rounds.


def surf(
    image: ImageLike,
    max_features: int | None = 2000,
    *,
    keypoints: Keypoints | None = None,
    orient: bool = True,
    mask: ImageLike | None = None,
    extended: bool = False,
    contrast: float = 0.03,
) -> Features:
    """Detect and describe speeded-up robust features, at the keypoints of the Fast-Hessian detector.

    SURF is patented in the US. Nothing in whatwhere uses it unless you ask for it by name.

    `image`, `max_features`, `keypoints`, `orient` and `mask` are as for `sift`.

    Parameters
    ----------
    extended : bool
        128 values rather than 64.
    contrast : float
        The faintest blob kept, as a share of the picture's range of greys.

    Returns
    -------
    Features
        Best first or as given, with (N, 64) or (N, 128) uint8 descriptors within 0..127. They come in
        fours, ``dx, dy, |dx|, |dy|``: the unit vector times 200, with 64 added to the two signed values.
    """
    working = WorkingImage(image, mask if keypoints is None else None)
    sums = integral(at_least_two_by_two(working.pixels))
    if keypoints is None:
        check_max_features(max_features)
        check_fraction("contrast", contrast)
        blobs = hessian_blobs(sums, contrast * max(grey_range(working.pixels), MIN_GREY_RANGE))
        chosen = best_keypoints(within(blobs, working.mask), working.pixels.shape, max_features)
    else:
        chosen = working.to_working(keypoints)
    points, scales = chosen.points, chosen.scales
    angles = _haar_angles(sums, points, scales) if orient else chosen.angles
    return working.to_original(
        Features(points, scales, angles, _describe(sums, points, scales, angles, extended))
    )


def _haar_angles(sums: NDArray[np.int32], points: NDArray, scales: NDArray) -> NDArray[np.float32]:
    """The orientation of each keypoint in the integral image of at least 2 x 2 pixels."""
    x, y = for_each_keypoint(_longest_sums, sums, [np.array([*points.T, _UNIT * scales])], (np.float32, 2)).T
    return np.arctan2(y, x) % np.float32(2 * np.pi)


def _describe(
    sums: NDArray[np.int32], points: NDArray, scales: NDArray, angles: NDArray, extended: bool
) -> NDArray[np.uint8]:
    """64 or 128 bytes a keypoint, each within 0..127."""
    frames = np.array([*points.T, _UNIT * scales, np.cos(angles), np.sin(angles)])
    halves = for_each_keypoint(_sum_cells, sums, [frames], (np.float32, (2, 64)))
    values = halves.reshape(-1, 128) if extended else halves[:, 0] + halves[:, 1]
    values *= _BYTE_SCALE / np.maximum(np.sqrt(np.einsum("ij,ij->i", values, values)), 1e-12)[:, None]
    return (values + _ZEROS[: values.shape[1]]).clip(0, 127).astype(np.uint8)


@inline
def _half_side(sums: NDArray, wanted: Vector) -> Vector:
    """Half a wavelet's side in whole pixels, such that it fits the picture."""
    return convert(minimum(maximum(wanted + 0.5, 1), (min(sums.shape) - 1) // 2), np.int32)


@inline
def _nearest_corner(position: Vector, half: Vector, corners: int) -> Vector:
    corner = convert(minimum(maximum(position + 1, 0), corners), np.int32)
    return minimum(maximum(corner, half), corners - 1 - half)


@inline
def _haar(sums: NDArray, x: Vector, y: Vector, half: Vector) -> tuple[Vector, Vector]:
    """Right less left, and bottom less top, of the square around the pixel corner nearest to a point."""
    rows, pitch = sums.shape
    centre = _nearest_corner(y, half, rows) * pitch + _nearest_corner(x, half, pitch)
    top, bottom = centre - half * pitch, centre + half * pitch
    falling = gather(sums, bottom + half) - gather(sums, top - half)
    rising = gather(sums, bottom - half) - gather(sums, top + half)
    dx = falling + rising - 2 * (gather(sums, bottom) - gather(sums, top))
    dy = falling - rising - 2 * (gather(sums, centre + half) - gather(sums, centre - half))
    return convert(dx, np.float32), convert(dy, np.float32)


@kernel
def _longest_sums(sums: NDArray, frames: NDArray, start: int, stop: int, longest: NDArray) -> None:
    """Write the ``(x, y)`` of the longest sector sum. `frames` has the rows x, y and ``s``."""
    across, down = scratch(_HISTOGRAM_SIZE, np.float32), scratch(_HISTOGRAM_SIZE, np.float32)
    slots, xs, ys = scratch(LANES, np.uint32), scratch(LANES, np.float32), scratch(LANES, np.float32)
    for first in range(start, stop, LANES):
        x, y, unit = load(frames[0], first), load(frames[1], first), load(frames[2], first)
        half = _half_side(sums, 2 * unit)
        for slot in range(_HISTOGRAM_SIZE):
            across[slot] = down[slot] = 0
        for sample in range(len(_DISC)):
            dx, dy = _haar(sums, x + unit * _DISC[sample, 0], y + unit * _DISC[sample, 1], half)
            direction = convert(atan2_turns(dx, dy) * _BINS + 0.5, np.int32)
            store(slots, 0, where(direction < _BINS, direction, 0) * LANES + lane_numbers())
            store(xs, 0, dx * _DISC[sample, 2])
            store(ys, 0, dy * _DISC[sample, 2])
            for lane in range(LANES):
                across[slots[lane]] += xs[lane]
                down[slots[lane]] += ys[lane]

        best = best_x = best_y = sum_x = sum_y = splat(np.float32(0))
        for newest in range(_BINS + _SECTOR_BINS - 1):
            entering, leaving = newest % _BINS * LANES, (newest - _SECTOR_BINS) * LANES
            sum_x, sum_y = sum_x + load(across, entering), sum_y + load(down, entering)
            if leaving >= 0:
                sum_x, sum_y = sum_x - load(across, leaving), sum_y - load(down, leaving)
            length = sum_x * sum_x + sum_y * sum_y
            best_x, best_y = where(length > best, sum_x, best_x), where(length > best, sum_y, best_y)
            best = maximum(length, best)
        store(xs, 0, best_x)
        store(ys, 0, best_y)
        for lane in range(LANES):
            longest[first + lane, 0], longest[first + lane, 1] = xs[lane], ys[lane]


@inline
def _add_response(cell: NDArray, entry: int, response: Vector, other: Vector) -> None:
    """Add to the signed and the absolute sum, in the half of `cell` that the other response's sign picks."""
    first_half = where(other < 0, response, 0)
    for half, part in enumerate((first_half, response - first_half)):
        at = (4 * half + entry) * LANES
        store(cell, at, load(cell, at) + part)
        store(cell, at + 2 * LANES, load(cell, at + 2 * LANES) + abs(part))


@kernel
def _sum_cells(sums: NDArray, frames: NDArray, start: int, stop: int, halves: NDArray) -> None:
    """Write (2, 64) sums per keypoint, split by sign. `frames` has the rows x, y, ``s``, cosine and sine."""
    cell = scratch(_CELL_SIZE, np.float32)
    for first in range(start, stop, LANES):
        x, y, unit = load(frames[0], first), load(frames[1], first), load(frames[2], first)
        cos, sin, half = load(frames[3], first), load(frames[4], first), _half_side(sums, unit)
        for number in range(_CELLS * _CELLS):
            top, left = number // _CELLS * _CELL_SIDE, number % _CELLS * _CELL_SIDE
            for at in range(_CELL_SIZE):
                cell[at] = 0
            for row in range(top, top + _CELL_SIDE):
                for column in range(left, left + _CELL_SIDE):
                    u, v, weight = (
                        unit * _OFFSETS[column],
                        unit * _OFFSETS[row],
                        _WINDOW[row] * _WINDOW[column],
                    )
                    dx, dy = _haar(sums, x + u * cos - v * sin, y + u * sin + v * cos, half)
                    along, across = (dx * cos + dy * sin) * weight, (dy * cos - dx * sin) * weight
                    _add_response(cell, 0, along, across)
                    _add_response(cell, 1, across, along)
            for lane in range(LANES):
                for entry in range(8):
                    halves[first + lane, entry // 4, 4 * number + entry % 4] = cell[entry * LANES + lane]

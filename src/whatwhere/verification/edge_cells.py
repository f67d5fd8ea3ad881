"""How well the edges of two aligned planes agree, cell by cell.

Each gradient ``g`` becomes ``g / sqrt(|g|^2 + e^2)``, where ``e`` follows the plane's mean gradient. Edges
then count by their orientation and hardly by their contrast, which light and glare change. A cell's
similarity is the normalised correlation of these vectors, and is also sought at small shifts, which
show how to improve the alignment.

E. Haber and J. Modersitzki, "Intensity gradient based registration and fusion of multi-modal images",
MICCAI 2006.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.gaussian import GREY_STEP, blurred
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, lane_numbers, lane_sum, load, scratch, splat, sqrt, store, where

#: The largest shift at which a cell is compared, in pixels.
REACH = 3
#: Planes extend this far beyond their cells on every side.
MARGIN = REACH + 1

_SHIFTS = 2 * REACH + 1
_SHIFT_PITCH = -(-_SHIFTS // LANES) * LANES
_SCORES_SIZE = _SHIFTS * _SHIFT_PITCH
_BLUR = 0.8
_FAINTEST_EDGE = 1.0 * GREY_STEP  # a difference across two pixels that is still more than noise
_FLAT = 0.02  # a mean squared edge vector below which a cell shows nothing


class Cells(NamedTuple):
    """A (rows, columns) array for each measure."""

    seen: NDArray[np.float32]  # the share of the cell that belongs to the object and is in the photo
    detail: NDArray[np.float32]  # the mean squared edge vector of the reference there, 0..1
    variety: NDArray[np.float32]  # 0 where the reference's edges all run one way, 1 where they run every way
    photo_detail: NDArray[np.float32]
    similarity: NDArray[np.float32]  # the correlation, within a pixel of where the cell lies
    best_similarity: NDArray[np.float32]  # and at the best shift
    shift_x: NDArray[np.float32]
    shift_y: NDArray[np.float32]


def edge_field(plane: NDArray[np.int16]) -> NDArray[np.float32]:
    """The normalised gradients, as (2, H + 1, W). Their outermost pixels mean nothing."""
    field = np.zeros((2, plane.shape[0] + -(-2 * LANES // plane.shape[1]), plane.shape[1]), np.float32)
    _normalised_gradients(blurred(plane, _BLUR), field[0], field[1])
    return field


def compare_cells(reference: NDArray, photo: NDArray, counted: NDArray[np.bool_], side: int) -> Cells:
    """Compare two `edge_field`s in cells of `side` pixels, over the (H, W) pixels that are `counted`."""
    rows, columns = (counted.shape[0] - 2 * MARGIN) // side, (counted.shape[1] - 2 * MARGIN) // side
    measures = np.zeros((len(Cells._fields), rows, columns), np.float32)
    _compare(reference, photo, counted.view(np.uint8), side, measures)
    return Cells(*measures)


@inline
def _differences(plane: NDArray, at: int) -> tuple:
    width = plane.shape[1]
    across = load(plane, at + 1, np.float32) - load(plane, at - 1, np.float32)
    return across, load(plane, at + width, np.float32) - load(plane, at - width, np.float32)


@kernel
def _normalised_gradients(plane: NDArray, across: NDArray, down: NDArray) -> None:
    """Write the x and y components of the plane's normalised gradients to `across` and `down`."""
    first, last = plane.shape[1], plane.size - plane.shape[1] - LANES
    total = splat(np.float32(0))
    for at in range(first, last + LANES, LANES):
        dx, dy = _differences(plane, min(at, last))
        total += where(lane_numbers() >= at - last, sqrt(dx * dx + dy * dy), 0)
    softness = max(0.7 * lane_sum(total) / plane.size, _FAINTEST_EDGE) ** 2
    for step in range(first, last + LANES, LANES):
        at = min(step, last)
        dx, dy = _differences(plane, at)
        scale = 1 / sqrt(dx * dx + dy * dy + softness)
        store(across, at, dx * scale)
        store(down, at, dy * scale)


@kernel
def _compare(reference: NDArray, photo: NDArray, counted: NDArray, side: int, measures: NDArray) -> None:
    """From two edge fields and the `counted` pixels, fill `measures` with the fields of `Cells`."""
    scores = scratch(_SCORES_SIZE, np.float32)
    for row in range(measures.shape[1]):
        for column in range(measures.shape[2]):
            top, left = MARGIN + row * side, MARGIN + column * side
            count = xx = xy = yy = photo_energy = np.float32(0)
            for y in range(top, top + side):
                for x in range(left, left + side):
                    if counted[y, x]:
                        dx, dy = reference[0, y, x], reference[1, y, x]
                        count, xx, xy, yy = count + np.float32(1), xx + dx * dx, xy + dx * dy, yy + dy * dy
                        photo_energy += photo[0, y, x] * photo[0, y, x] + photo[1, y, x] * photo[1, y, x]
            if count == 0:
                continue

            for lanes in range(0, _SHIFTS, LANES):
                _correlate(reference, photo, counted, top, left, side, lanes, scores)
            norm = math.sqrt((xx + yy + _FLAT * count) * (photo_energy + _FLAT * count))
            near, best, shift_x, shift_y = _peaks(scores)
            cell = measures[:, row, column]
            cell[0], cell[1], cell[3] = count / (side * side), (xx + yy) / count, photo_energy / count
            cell[2] = 1 - math.sqrt((xx - yy) ** 2 + 4 * xy * xy) / (xx + yy + 1e-9)
            cell[4], cell[5], cell[6], cell[7] = min(near / norm, 1), min(best / norm, 1), shift_x, shift_y


@inline
def _correlate(
    reference: NDArray,
    photo: NDArray,
    counted: NDArray,
    top: int,
    left: int,
    side: int,
    first: int,
    scores: NDArray,
) -> None:
    """One cell's dot products at every shift down, and at a shift across in each lane, from `first` on."""
    width, down = photo.shape[2], photo.shape[1] * photo.shape[2]
    up3 = up2 = up1 = level = down1 = down2 = down3 = splat(np.float32(0))
    for y in range(top, top + side):
        for x in range(left, left + side):
            if counted[y, x]:
                for axis in range(2):
                    edge, at = splat(reference[axis, y, x]), axis * down + y * width + x - REACH + first
                    up3 += edge * load(photo, at - 3 * width)
                    up2 += edge * load(photo, at - 2 * width)
                    up1 += edge * load(photo, at - width)
                    level += edge * load(photo, at)
                    down1 += edge * load(photo, at + width)
                    down2 += edge * load(photo, at + 2 * width)
                    down3 += edge * load(photo, at + 3 * width)
    sums = up3, up2, up1, level, down1, down2, down3
    for shift in range(_SHIFTS):
        store(scores, shift * _SHIFT_PITCH + first, sums[shift])


@inline
def _peaks(scores: NDArray) -> tuple[float, float, float, float]:
    """The best score within a pixel, the best of all, and its shift. Of equal ones the shortest wins."""
    near = best = -np.inf
    best_x = best_y = 0
    for y in range(-REACH, REACH + 1):
        for x in range(-REACH, REACH + 1):
            score = scores[(y + REACH) * _SHIFT_PITCH + x + REACH] * (1 - 0.008 * (x * x + y * y))
            if abs(x) + abs(y) <= 1:
                near = max(near, score)
            if score > best:
                best, best_x, best_y = score, x, y
    at = (best_y + REACH) * _SHIFT_PITCH + best_x + REACH
    shift_x = best_x + (_vertex(scores, at, 1) if abs(best_x) < REACH else 0.0)
    return near, best, shift_x, best_y + (_vertex(scores, at, _SHIFT_PITCH) if abs(best_y) < REACH else 0.0)


@inline
def _vertex(scores: NDArray, at: int, step: int) -> float:
    """Where the parabola through a peak and its two neighbours is highest."""
    before, after = scores[at - step], scores[at + step]
    bend = max(2 * scores[at] - before - after, 0.05 * abs(scores[at])) + 1e-9
    return min(max(0.5 * (after - before) / bend, -0.5), 0.5)

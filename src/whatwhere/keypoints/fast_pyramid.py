"""FAST corners at many scales, for the binary descriptors.

As in ORB (Rublee et al. 2011, section 3.1), each layer of a pyramid offers more corners than its share
of the budget, and Harris's measure chooses among them. As in BRISK (Leutenegger et al. 2011, section
3.1), a parabola through the scores places each between the pixels. A layer is four fifths of the last.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from whatwhere.keypoints.fast import SLACK, Layer, corner_scores, corners, default_threshold
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.structure_tensor import harris_measure
from whatwhere.keypoints.subject import PLAIN_SCALE, Subject, undescribed
from whatwhere.simd import in_parallel, inline, kernel
from whatwhere.simd.vector import (
    BYTE_LANES,
    LANES,
    SHORT_LANES,
    Vector,
    convert,
    gather,
    high_half,
    lane_numbers,
    load,
    low_half,
    minimum,
    reinterpret,
    scratch,
    splat,
    store,
    times_fraction,
)

_MOST_LAYERS = 8
_MARGIN = 8
_SHARE_FALL = 0.83  # from one layer to the next
_CANDIDATES = 1.5  # times a layer's share
_HARRIS_K = 0.04
_REACH = 4  # of the patch that both measures read
_PATCH_ROW = 12 * LANES
_PATCH_SIZE = (2 * _REACH + 1) * _PATCH_ROW
# Of each four new pixels, how much lies on the second of its two old ones, in 2**15ths.
_FRACTIONS = np.tile(np.arange(1, 5) * 2**15 // 5, SHORT_LANES // 4).astype(np.int16)


def multiscale_corners(subject: Subject, count: int | None) -> Features:
    """At most `count` corners, best first, in the coordinates of the subject's pixels."""
    values, layers = _pyramid(subject.pixels)
    threshold = default_threshold(subject.pixels)
    shares = _SHARE_FALL ** np.arange(len(layers))
    wanted = np.ceil(shares * (_CANDIDATES * (len(values) if count is None else count) / shares.sum()))
    found = in_parallel(
        lambda job: corners(values, job[0], threshold, int(job[1]), _MARGIN, subject.allowed),
        list(zip(layers, wanted.tolist(), strict=True)),
    )
    sizes = [len(places) for places in found]
    places, numbers = np.concatenate(found), np.arange(len(layers)).repeat(sizes)
    starts, widths = np.array([layer[:2] for layer in layers], np.int32).T.take(numbers, axis=1)
    measures = np.empty((3, len(places) + LANES), np.float32)
    _measure(values, places, widths, measures)
    shifts, strengths = measures[:2, :-LANES], measures[2, :-LANES]

    # A corner's merit is its rank in its layer, against that layer's share. What one lacks, others fill.
    order = np.argsort((numbers << 32) - np.maximum(strengths, 0).view(np.int32), kind="stable")
    ranks = np.concatenate([np.arange(size) for size in sizes])
    order = order[np.argsort((ranks + 1) / shares[numbers], kind="stable")]
    zooms = np.array([layer.zoom for layer in layers], np.float32)[numbers]
    points = ((shifts + np.divmod(places - starts, widths)[::-1] + 0.5) * zooms - 0.5).T
    if subject.allowed is not None:  # The shift may have crossed the mask's edge.
        columns, rows = np.rint(points[order].T).astype(np.intp)
        order = order[subject.allowed[rows, columns]]
    return undescribed(points.take(order[:count], axis=0), PLAIN_SCALE * zooms[order[:count]])


def _pyramid(pixels: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], list[Layer]]:
    height, width = pixels.shape
    layers, end = [Layer(0, width, height, 1.0)], pixels.size
    while (
        len(layers) < _MOST_LAYERS and min(width := width * 4 // 5, height := height * 4 // 5) > 4 * _MARGIN
    ):
        layers.append(Layer(end, width, height, layers[-1].zoom * 5 / 4))
        end += width * height
    values, line = np.empty(end + SLACK, np.uint8), np.empty(pixels.shape[1] + SLACK, np.uint8)
    values[: pixels.size] = pixels.ravel()
    for larger, smaller in pairwise(layers):
        _shrink(values, larger.start, larger.width, smaller.start, smaller.width, smaller.height, line)
    return values, layers


@inline
def _blend(a: Vector, b: Vector, fraction: Vector) -> Vector:
    first = convert(a, np.int16)
    return first + times_fraction(convert(b, np.int16) - first, fraction)


@kernel
def _shrink(
    values: NDArray, source: int, source_width: int, start: int, width: int, height: int, line: NDArray
) -> None:
    """Average five pixels into four, down and then across. What spills over a row, the next overwrites."""
    fives, across = lane_numbers() * 5, load(_FRACTIONS, 0)
    for y in range(height):
        upper, down = source + (y + y // 4) * source_width, splat(_FRACTIONS[y % 4])
        for x in range(0, source_width, SHORT_LANES):
            lower = load(values, upper + source_width + x, np.int16)
            store(line, x, _blend(load(values, upper + x, np.int16), lower, down))
        for x in range(0, width, BYTE_LANES):
            rest, at = line[x + x // 4 :], start + y * width + x
            left = reinterpret(gather(rest, fives, np.int32), np.uint8)
            right = reinterpret(gather(rest, fives + 1, np.int32), np.uint8)
            store(values, at, _blend(low_half(left), low_half(right), across))
            store(values, at + SHORT_LANES, _blend(high_half(left), high_half(right), across))


@inline
def _harris(patch: NDArray) -> Vector:
    """From Sobel gradients, summed over all of the patch that has them."""
    xx = xy = yy = splat(np.float32(0))
    for row in range(1, 2 * _REACH):
        for at in range(row * _PATCH_ROW + LANES, row * _PATCH_ROW + 2 * _REACH * LANES, LANES):
            up, down = at - _PATCH_ROW, at + _PATCH_ROW
            falling = load(patch, down + LANES) - load(patch, up - LANES)
            rising = load(patch, up + LANES) - load(patch, down - LANES)
            dx = (load(patch, at + LANES) - load(patch, at - LANES)) * 2 + (falling + rising)
            dy = (load(patch, down) - load(patch, up)) * 2 + (falling - rising)
            xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
    return harris_measure(xx, xy, yy, _HARRIS_K)


@kernel
def _measure(values: NDArray, places: NDArray, widths: NDArray, measures: NDArray) -> None:
    """Each corner's shift in x and y to the peak of its score, and its strength. One corner a lane."""
    patch, scores = scratch(_PATCH_SIZE, np.float32), scratch(_PATCH_ROW, np.float32)
    centre = _REACH * (_PATCH_ROW + LANES)
    for first in range(0, len(places), LANES):
        lanes = minimum(lane_numbers() + first, len(places) - 1)
        width = gather(widths, lanes)
        corner = gather(places, lanes) - (width + 1) * _REACH
        for row in range(2 * _REACH + 1):
            for column in range(0, 2 * _REACH + 1, 4):
                four = gather(values, corner + width * row + column, np.int32)
                for byte in range(4):
                    store(patch, row * _PATCH_ROW + (column + byte) * LANES, (four >> 8 * byte) & 255)

        for number, step in enumerate((-LANES, LANES, -_PATCH_ROW, _PATCH_ROW, 0)):
            store(scores, number * LANES, corner_scores((patch, centre + step, LANES, _PATCH_ROW)))
        for axis in range(2):
            before, after = load(scores, 2 * axis * LANES), load(scores, (2 * axis + 1) * LANES)
            store(
                measures[axis], first, (after - before) / (load(scores, 4 * LANES) * 4 - (before + after) * 2)
            )
        store(measures[2], first, _harris(patch))

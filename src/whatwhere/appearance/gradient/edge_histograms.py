"""Histograms of edges: by direction over the whole picture, and MPEG-7's by kind and place.

A. Jain and A. Vailaya, "Image retrieval using color and shape", Pattern Recognition 29(8), 1996.
C. S. Won, D. K. Park and S.-J. Park, "Efficient use of MPEG-7 edge histogram descriptor", ETRI Journal
24(1), 2002.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.image.filters.gradients import (
    RING_ROWS,
    SCHARR,
    SCHARR_STEP,
    TURN,
    row_pitch,
    smoothed_gradient,
    split_by_orientation,
    take_row,
)
from whatwhere.image.io.loading import load_masked
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd import vector as v
from whatwhere.simd.vector import LANES, SHORT_LANES
from whatwhere.validation import check_whole

_PIXELS_PER_THREAD = 200_000
_PARTS, _EDGE_TYPES = 4, 5
_NO_MASK = np.empty((0, 0), np.uint8)


def edge_directions(
    image: ImageLike, *, mask: ImageLike | None = None, bins: int = 36, min_slope: float = 10.0
) -> NDArray[np.float32]:
    """The share of the edge pixels that run in each direction. Turning the picture rolls the histogram.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    mask : picture of the same size, optional
        A pixel counts only if it and its eight neighbours are opaque, and not zero here.
    bins : int
        Bin k is centred on edges that run ``k * pi / bins`` clockwise from the horizontal.
    min_slope : float
        At an edge pixel, the gradient exceeds so many grey levels a pixel.

    Returns
    -------
    (bins,) float32 ndarray
        It sums to 1, or is zero if there is no edge.
    """
    check_whole("bins", bins, 2, 360)
    _check_threshold("min_slope", min_slope)
    pixels, used = _grey_and_mask(image, mask)
    if used.size:
        used = used[:-2] & used[1:-1] & used[2:]
        used = used[:, :-2] & used[:, 1:-1] & used[:, 2:]
    height, width = pixels.shape

    def count(share: tuple[int, int]) -> NDArray[np.int64]:
        work = np.zeros((RING_ROWS + 4, row_pitch(width)), np.int16)
        lane_counts, counts = np.zeros((bins + 1) * SHORT_LANES, np.int32), np.zeros(bins, np.int64)
        _count_directions(
            pixels[..., None], used, round(min_slope * SCHARR_STEP), work, lane_counts, *share, counts
        )
        return counts

    first, *others = in_parallel(count, shares(max(height - 2, 0), _PIXELS_PER_THREAD // width + 1))
    counts = sum(others, first)
    return (counts / max(counts.sum(), 1)).astype(np.float32)


def edge_histogram(
    image: ImageLike, *, mask: ImageLike | None = None, blocks: int = 1100, threshold: float = 11.0
) -> NDArray[np.float32]:
    """MPEG-7's edge histogram, before its quantisation to three bits.

    The picture is cut into square blocks. The mean greys of a block's quarters decide its kind of edge.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    mask : picture of the same size, optional
        A block counts only if all of it is opaque, and not zero here.
    blocks : int
        Roughly how many there are, whatever the picture's size.
    threshold : float
        A block has no edge unless the strongest filter's response, in grey levels, exceeds this.

    Returns
    -------
    (80,) float32 ndarray
        For each of 4 x 4 parts of the picture, row by row, the share of its blocks that hold a vertical,
        a horizontal, a rising, a falling and a directionless edge.
    """
    check_whole("blocks", blocks, 16, 1_000_000)
    _check_threshold("threshold", threshold)
    pixels, used = _grey_and_mask(image, mask)
    quarter = max(math.isqrt(pixels.size // blocks) // 2, 1)
    sums = _block_sums(pixels, quarter)
    covered = _block_sums(used, quarter) if used.size else sums[:0]
    counts = np.zeros((_PARTS * _PARTS, _EDGE_TYPES + 1), np.float32)
    _count_edge_types(sums, covered, quarter * quarter, threshold, counts)
    return (counts[:, :_EDGE_TYPES] / np.maximum(counts.sum(axis=1, keepdims=True), 1)).ravel()


def _check_threshold(name: str, value: float) -> None:
    if not 0 <= value <= 255:
        raise ArgumentError(f"{name} must be in 0..255, got {value!r}")


def _grey_and_mask(image: ImageLike, mask: ImageLike | None) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The mask holds 0 and 1, and is empty if every pixel counts."""
    picture = load_masked(image, mask)
    used = picture.mask
    return picture.pixels, _NO_MASK if used is None else np.ascontiguousarray(used).view(np.uint8)


def _block_sums(pixels: NDArray[np.uint8], side: int) -> NDArray[np.int64]:
    height, width = pixels.shape
    sums = np.empty((height // side, width // side), np.int64)
    in_parallel(
        lambda share: _sum_blocks(pixels, side, np.empty(width, np.int32), *share, sums),
        shares(len(sums), 10 * _PIXELS_PER_THREAD // (width * side) + 1),
    )
    return sums


@kernel
def _count_directions(
    pixels: NDArray,
    used: NDArray,
    min_magnitude: int,
    work: NDArray,
    lane_counts: NDArray,
    start: int,
    stop: int,
    counts: NDArray,
) -> None:
    """Add the edge pixels of some rows to `counts`. Coordinates and the mask `used` exclude the border.

    `work` holds row buffers. Each lane has its own counters in `lane_counts`, so that none waits for
    another.
    """
    gradient, counted, bins = work[RING_ROWS:-1], work[-1], len(counts)
    lengths, slots, pitch = gradient[0], gradient[2], work.shape[1]
    width, lanes = pixels.shape[1] - 2, v.scratch(SHORT_LANES, np.int16)
    for lane in range(SHORT_LANES):
        lanes[lane] = lane
    for x in range(width):
        counted[x] = 1
    for y in range(start - 2, stop):
        take_row(pixels, y + 2, work)
        if y < start:
            continue
        for x in range(used.shape[1]):
            counted[x] = used[y, x]
        above, level, below = (y & 3) * pitch + 1, (y + 1 & 3) * pitch + 1, (y + 2 & 3) * pitch + 1
        for x in range(0, width, SHORT_LANES):
            dx, dy = smoothed_gradient(work, (above + x, level + x, below + x), 1, SCHARR)
            v.store(gradient[0], x, dx)
            v.store(gradient[1], x, dy)
        split_by_orientation(gradient, width, bins, 2, (TURN + TURN // bins) // 2, False)
        for x in range(0, width, SHORT_LANES):
            is_edge = (v.load(lengths, x) > min_magnitude) & (v.load(counted, x) != 0)
            v.store(slots, x, v.where(is_edge, v.load(slots, x), bins) * SHORT_LANES + v.load(lanes, 0))
        for x in range(width):
            lane_counts[np.uint16(slots[x])] += 1
    for slot in range(bins * SHORT_LANES):
        counts[slot // SHORT_LANES] += lane_counts[slot]


@kernel
def _sum_blocks(pixels: NDArray, side: int, columns: NDArray, start: int, stop: int, sums: NDArray) -> None:
    width = pixels.shape[1]
    for row in range(start, stop):
        first, end = row * side * width, (row + 1) * side * width
        for step in range(0, width if width >= 2 * LANES else 0, 2 * LANES):
            x, at = min(step, width - 2 * LANES), first
            left = right = v.splat(np.int32(0))
            while at < end:
                left += v.load(pixels, at + x, np.int32)
                right += v.load(pixels, at + x + LANES, np.int32)
                at += width
            v.store(columns, x, left)
            v.store(columns, x + LANES, right)
        for x in range(width if width < 2 * LANES else 0):
            columns[x] = 0
            for y in range(row * side, (row + 1) * side):
                columns[x] += pixels[y, x]
        for column in range(sums.shape[1]):
            total = 0
            for x in range(side):
                total += columns[np.uint64(column * side + x)]
            sums[row, column] = total


@inline
def _quarters(sums: NDArray, row: int, column: int) -> tuple[int, int, int, int]:
    upper, lower = sums[2 * row], sums[2 * row + 1]
    return upper[2 * column], upper[2 * column + 1], lower[2 * column], lower[2 * column + 1]


@kernel
def _count_edge_types(sums: NDArray, covered: NDArray, area: int, threshold: float, counts: NDArray) -> None:
    """Count blocks by sub-image and edge type, from the `sums` of their quarters and the mask's
    (`covered`).

    Responses are compared as squares, which keeps the diagonal filters' square root of 2 exact.
    """
    rows, columns = sums.shape[0] // 2, sums.shape[1] // 2
    for row in range(rows):
        for column in range(columns):
            if covered.size and min(_quarters(covered, row, column)) < area:
                continue
            a, b, c, d = _quarters(sums, row, column)
            responses = a - b + c - d, a + b - c - d, a - d, b - c, a - b - c + d
            strongest, edge_type = (threshold * area) ** 2, _EDGE_TYPES
            for candidate, weight in enumerate((1, 1, 2, 2, 4)):
                strength = weight * float(responses[candidate]) ** 2
                edge_type, strongest = (
                    candidate if strength > strongest else edge_type,
                    max(strength, strongest),
                )
            down, across = int((row + 0.5) * _PARTS / rows), int((column + 0.5) * _PARTS / columns)
            counts[down * _PARTS + across, edge_type] += 1

"""SIFT descriptors on a regular grid, all upright and of one size (Lazebnik et al., CVPR 2006).

As in VLFeat's dsift, the Gaussian window weighs whole cells rather than pixels, so a cell's histogram is
the same in every descriptor that holds it, and gradients are pooled only once.

They are pooled on the coarsest grid that has every cell's centre on it. Where that is k times finer than
the cells, a cell's triangular window is exactly a triangular sum of 2k - 1 of the grid's.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.image.filters.gaussian import blurred, to_plane
from whatwhere.image.filters.orientation_histograms import Orientations, pool_gradients
from whatwhere.keypoints.describe.sift import CAP, NORM
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import WorkingImage
from whatwhere.simd import in_parallel, inline, kernel
from whatwhere.simd.vector import LANES, Vector, convert, lane_sum, load, minimum, scratch, splat, sqrt, store
from whatwhere.validation import check_whole

_CELLS, _DIRECTIONS, _LENGTH = 4, 8, 128
_PADDED_LENGTH = _LENGTH + LANES
_SIZE_IN_SCALES = 12  # as in `sift`, whose cells are three scales wide
_SIZE_IN_BLURS = 24  # a patch's side, in deviations of the blur
_MAX_BLUR = 5.0  # pixels
_MAX_SIZE = 512  # pixels
_MAX_DESCRIPTORS = 2**23  # 1 GB
_BAND_HEIGHT = 256  # pixels described at a time, which bounds the memory

_ALONG = np.exp(-0.5 * ((np.arange(_CELLS) - 1.5) / 2) ** 2)
_WINDOW = (np.outer(_ALONG, _ALONG) / _ALONG.sum() ** 2).astype(np.float32)


def dense_sift(
    image: ImageLike,
    step: int = 8,
    size: int | Sequence[int] = 16,
    *,
    root: bool = True,
    mask: ImageLike | None = None,
    min_slope: float = 0.5,
) -> Features:
    """Describe square patches on a grid. A picture with a side above 5,000 pixels is reduced first.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    step : int
        Pixels between patches. The first lies in the top-left corner, and none leaves the picture.
    size : int or several
        A patch's side in pixels, a multiple of 4. It is quickest where ``size / 4`` divides `step`.
    root : bool
        RootSIFT, or else Lowe's descriptor.
    mask : picture of the same size, optional
        Patches are centred only where it is not zero, and never on transparent pixels.
    min_slope : float
        A patch whose mean gradient is below so many grey levels a pixel is flat, and described by zeros.

    Returns
    -------
    Features
        Size by size and row by row, with (N, 128) uint8 descriptors laid out and scaled as `sift`'s.
        `scales` are a twelfth of the size.
    """
    sizes = np.ravel(size).tolist()
    check_whole("step", step, 1, 2**20)
    if not sizes or not all(type(each) is int and each in range(4, _MAX_SIZE + 1, 4) for each in sizes):
        raise ArgumentError(f"size must be one or more multiples of 4, up to {_MAX_SIZE}, got {size!r}")
    if not min_slope >= 0:
        raise ArgumentError(f"min_slope must not be negative, got {min_slope!r}")
    working = WorkingImage(image, mask)
    if len(sizes) * working.pixels.size > _MAX_DESCRIPTORS * int(step) ** 2:
        raise ArgumentError(f"a step of {step} gives over {_MAX_DESCRIPTORS:,} patches: choose a larger one")

    plane = to_plane(working.pixels)
    grids = [sift_on_grid(plane, int(step), each, root, min_slope) for each in sizes]
    features = grids[0] if len(grids) == 1 else Features.joined(grids)
    if working.mask is not None:
        columns, rows = np.ceil(features.points.T).astype(np.intp)
        features = features[working.mask[rows, columns]]
    return working.to_original(features)


def sift_on_grid(plane: NDArray[np.int16], step: int, size: int, root: bool, min_slope: float) -> Features:
    """The descriptors of one `size` in a plane as it is, with no check of the arguments."""
    rows, columns = (max((side - size) // step + 1, 0) for side in plane.shape)
    descriptors = np.empty((rows, columns, _LENGTH), np.uint8)
    smooth = blurred(plane, min(size / _SIZE_IN_BLURS, _MAX_BLUR))
    cell = size // _CELLS
    spacing = math.gcd(step, cell)
    subdivisions, stride = cell // spacing, step // spacing
    first_centre = (cell - 1) / 2 - (subdivisions - 1) * spacing
    band_rows = max(_BAND_HEIGHT, 4 * size) // step + 1

    def describe(top: int) -> None:
        band = descriptors[top : top + band_rows]
        down, across = ((count - 1) * stride + (_CELLS - 1) * subdivisions + 1 for count in band.shape[:2])
        shape = down + 2 * (subdivisions - 1), across + 2 * (subdivisions - 1)
        origin = first_centre, first_centre + top * step
        planes = pool_gradients(smooth, spacing, Orientations(_DIRECTIONS, signed=True), shape, origin).base
        assert planes is not None
        line = np.zeros((shape[1] + 2 * LANES) * _DIRECTIONS, np.float32)
        cells = np.empty((down, across * _DIRECTIONS + 2 * LANES), np.float32)
        _describe(planes, subdivisions, stride, root, min_slope, line, cells, band)

    in_parallel(describe, range(0, rows if columns else 0, band_rows))
    points = np.empty((rows, columns, 2), np.float32)
    points[..., 0] = np.arange(columns) * step + (size - 1) / 2
    points[..., 1] = np.arange(rows)[:, None] * step + (size - 1) / 2
    scales = np.full(rows * columns, size / _SIZE_IN_SCALES, np.float32)
    return Features(points.reshape(-1, 2), scales, np.zeros_like(scales), descriptors.reshape(-1, _LENGTH))


@inline
def _triangle(values: NDArray, start: int, spacing: int, subdivisions: int) -> Vector:
    """The sum of ``2 * fineness - 1`` vectors, with weights that rise and fall in steps of 1."""
    total = load(values, start + (subdivisions - 1) * spacing) * subdivisions
    for tap in range(1, subdivisions):
        before, after = start + (tap - 1) * spacing, start + (2 * subdivisions - 1 - tap) * spacing
        total += (load(values, before) + load(values, after)) * tap
    return total


@inline
def _row_of_cells(planes: NDArray, y: int, subdivisions: int, line: NDArray, cells: NDArray) -> None:
    """Widen a row's windows to a cell's, and bring each cell's directions together."""
    _, rows, pitch = planes.shape
    lanes, scale = scratch(LANES, np.float32), np.float32(1 / subdivisions**4)
    for direction in range(_DIRECTIONS):
        for x in range(0, pitch - LANES, LANES):
            store(
                lanes, 0, _triangle(planes, (direction * rows + y) * pitch + x, pitch, subdivisions) * scale
            )
            for lane in range(LANES):
                line[np.uint64((x + lane) * _DIRECTIONS + direction)] = lanes[lane]
    for at in range(0, len(cells) - LANES, LANES):
        store(cells, at, _triangle(line, at, _DIRECTIONS, subdivisions))


@inline
def _to_bytes(histogram: NDArray, root: bool, min_slope: float, descriptor: NDArray) -> None:
    slope = energy = mass = splat(np.float32(0))
    for at in range(0, _LENGTH, LANES):
        slope += load(histogram, at)
        energy += load(histogram, at) * load(histogram, at)
    cap = sqrt(splat(lane_sum(energy))) * CAP
    for at in range(0, _LENGTH, LANES):
        capped = minimum(load(histogram, at), cap)
        mass += capped if root else capped * capped
        store(histogram, at, sqrt(capped) if root else capped)
    scale = NORM / np.sqrt(lane_sum(mass)) if lane_sum(slope) > min_slope else 0.0
    for at in range(0, _LENGTH, LANES):
        store(descriptor, at, convert(minimum(load(histogram, at) * scale + 0.5, 127), np.int32))


@kernel
def _describe(
    planes: NDArray,
    subdivisions: int,
    stride: int,
    root: bool,
    min_slope: float,
    line: NDArray,
    cells: NDArray,
    descriptors: NDArray,
) -> None:
    """Fill the (rows, columns, 128) `descriptors` from `planes`, the pooled gradients of each direction.

    A cell is `subdivisions` grid points wide, and patches are `stride` apart. `line` and `cells` are
    buffers.
    """
    histogram, ready = scratch(_PADDED_LENGTH, np.float32), 0
    for y in range(len(descriptors)):
        while ready <= y * stride + (_CELLS - 1) * subdivisions:
            _row_of_cells(planes, ready, subdivisions, line, cells[ready])
            ready += 1
        for x in range(descriptors.shape[1]):
            for row in range(_CELLS):
                for column in range(_CELLS):
                    source = (y * stride + row * subdivisions) * cells.shape[1]
                    source += (x * stride + column * subdivisions) * _DIRECTIONS
                    for at in range(0, _DIRECTIONS, LANES):  # The next cell overwrites what spills over.
                        weighted = load(cells, source + at) * _WINDOW[row, column]
                        store(histogram, (row * _CELLS + column) * _DIRECTIONS + at, weighted)
            _to_bytes(histogram, root, min_slope, descriptors[y, x])

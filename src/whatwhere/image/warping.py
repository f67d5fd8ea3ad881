"""Reading planes between their pixels."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import (
    LANES,
    Mask,
    Vector,
    convert,
    gather,
    lane_numbers,
    maximum,
    minimum,
    splat,
    store,
)


def warp(
    plane: NDArray[np.int16], to_source: ArrayLike, size: tuple[int, int]
) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
    """Resample a plane through a homography, bilinearly. Blur it first if it will shrink.

    Parameters
    ----------
    to_source : (3, 3) array_like
        Maps a pixel ``(x, y, 1)`` of the result to `plane`.
    size : (width, height)
        Of the result.

    Returns
    -------
    The warped plane, and where it shows the source. Elsewhere the source's border continues.
    """
    matrix = np.ascontiguousarray(to_source, np.float32)
    if matrix.shape != (3, 3) or plane.ndim != 2 or plane.dtype != np.int16 or not 0 < plane.size < 2**31:
        raise ArgumentError("warping takes a plane of 1 to 2**31 pixels and a 3 x 3 matrix")
    rows, columns = plane.shape
    if min(rows, columns) < 2:  # Interpolation reads two rows and columns.
        plane = np.pad(plane, (0, 1), mode="edge")
    width, height = size
    warped, inside = np.empty(width * height + LANES, np.int16), np.empty(width * height + LANES, np.uint8)
    _warp(np.ascontiguousarray(plane), rows, columns, matrix, width, height, warped, inside)
    return warped[:-LANES].reshape(height, width), inside[:-LANES].view(bool).reshape(height, width)


@inline
def sample(values: NDArray, start: Vector, width: Vector, height: Vector, x: Vector, y: Vector) -> Vector:
    """Interpolate planes of at least 2 x 2 pixels that begin at `start` in `values`, one a lane.

    Any coordinates are safe, NaN too: they are moved to the nearest border.
    """
    x = minimum(maximum(x, 0), convert(width - 1, np.float32))
    y = minimum(maximum(y, 0), convert(height - 1, np.float32))
    column, row = minimum(convert(x, np.int32), width - 2), minimum(convert(y, np.int32), height - 2)
    at, across = start + row * width + column, x - convert(column, np.float32)
    above = _between(gather(values, at, np.int32), across)
    below = _between(gather(values, at + width, np.int32), across)
    return above + (below - above) * (y - convert(row, np.float32))


@inline
def _between(pairs: Vector, fraction: Vector) -> Vector:
    """Interpolate between the two int16 neighbours that each int32 lane holds."""
    left, right = convert((pairs << 16) >> 16, np.float32), convert(pairs >> 16, np.float32)
    return left + (right - left) * fraction


@inline
def _within(coordinates: Vector, extent: int) -> Mask:
    return (coordinates >= -0.5) & (coordinates <= extent - 0.5)


@kernel
def _warp(
    plane: NDArray,
    source_height: int,
    source_width: int,
    matrix: NDArray,
    width: int,
    height: int,
    warped: NDArray,
    inside: NDArray,
) -> None:
    layout = splat(np.int32(0)), splat(np.int32(plane.shape[1])), splat(np.int32(plane.shape[0]))
    for row in range(height):
        for first in range(0, width, LANES):  # What spills over a row's end, the next row overwrites.
            column = convert(lane_numbers() + first, np.float32)
            depth = column * matrix[2, 0] + (row * matrix[2, 1] + matrix[2, 2])
            x = (column * matrix[0, 0] + (row * matrix[0, 1] + matrix[0, 2])) / depth
            y = (column * matrix[1, 0] + (row * matrix[1, 1] + matrix[1, 2])) / depth
            store(warped, row * width + first, sample(plane, *layout, x, y))
            store(
                inside,
                row * width + first,
                _within(x, source_width) & _within(y, source_height) & (depth > 0),
            )

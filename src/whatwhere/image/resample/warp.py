"""Bilinear sampling: warping a grey plane by a homography, and reading RGB pixels inside other kernels."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image import Picture
from whatwhere.image.filters.gaussian import GREY_STEP
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import (
    LANES,
    Mask,
    Vector,
    convert,
    even_lanes,
    gather,
    high_half,
    lane_numbers,
    low_half,
    maximum,
    minimum,
    odd_lanes,
    reinterpret,
    splat,
    store,
    times_fraction,
)

#: The value of one grey level in the results of `sample_colours`.
COLOUR_STEP = 2**7

_NO_MASK = np.empty(0, np.uint8)
_EVEN_BYTES = 0x00FF00FF


def warp(
    source: NDArray, to_source: ArrayLike, size: tuple[int, int]
) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
    """Resample a plane, or (H, W) bytes, through a homography, bilinearly. Blur it first if it will shrink.

    Parameters
    ----------
    to_source : (3, 3) array_like
        Maps a pixel ``(x, y, 1)`` of the result to `source`.
    size : (width, height)
        Of the result.

    Returns
    -------
    The warped plane, and where it shows the source. Elsewhere the source's border continues.
    """
    matrix = np.ascontiguousarray(to_source, np.float32)
    run = _WARPS.get(source.dtype.type)
    if matrix.shape != (3, 3) or source.ndim != 2 or run is None or not 0 < source.size < 2**31:
        raise ArgumentError("warping takes a plane of 1 to 2**31 pixels and a 3 x 3 matrix")
    rows, columns = source.shape
    if min(rows, columns) < 2:  # Interpolation reads two rows and columns.
        source = np.pad(source, (0, 1), mode="edge")
    width, height = size
    warped, inside = np.empty(width * height + LANES, np.int16), np.empty(width * height + LANES, np.uint8)
    run(np.ascontiguousarray(source), rows, columns, matrix, width, height, warped, inside)
    return warped[:-LANES].reshape(height, width), inside[:-LANES].view(bool).reshape(height, width)


@inline
def _plane_pairs(values: NDArray, at: Vector) -> tuple[Vector, Vector]:
    pairs = gather(values, at, np.int32)
    return convert((pairs << 16) >> 16, np.float32), convert(pairs >> 16, np.float32)


@inline
def _byte_pairs(pixels: NDArray, at: Vector) -> tuple[Vector, Vector]:
    pairs = convert(gather(pixels, at, np.uint16), np.int32)
    return convert(pairs & 255, np.float32), convert(pairs >> 8, np.float32)


def _sampler(pairs_at: Callable[[NDArray, Vector], tuple[Vector, Vector]]) -> Callable[..., Vector]:
    @inline
    def sample(values: NDArray, start: Vector, width: Vector, height: Vector, x: Vector, y: Vector) -> Vector:
        x = minimum(maximum(x, 0), convert(width - 1, np.float32))
        y = minimum(maximum(y, 0), convert(height - 1, np.float32))
        column, row = minimum(convert(x, np.int32), width - 2), minimum(convert(y, np.int32), height - 2)
        at, across = start + row * width + column, x - convert(column, np.float32)
        left, right = pairs_at(values, at)
        above = left + (right - left) * across
        left, right = pairs_at(values, at + width)
        return above + (left + (right - left) * across - above) * (y - convert(row, np.float32))

    return sample


#: Interpolates planes of at least 2 x 2 pixels that begin at `start` in `values`, one a lane. Any coordinates
#: are safe, NaN too: they are moved to the nearest border.
sample = _sampler(_plane_pairs)


def _warper(read: Callable[..., Vector], middle: int, gain: int) -> Callable[..., None]:
    @kernel
    def _warp(
        source: NDArray,
        rows: int,
        columns: int,
        matrix: NDArray,
        width: int,
        height: int,
        warped: NDArray,
        inside: NDArray,
    ) -> None:
        layout = splat(np.int32(0)), splat(np.int32(source.shape[1])), splat(np.int32(source.shape[0]))
        for row in range(height):
            x_start = splat(np.float32(row * matrix[0, 1] + matrix[0, 2]))
            y_start = splat(np.float32(row * matrix[1, 1] + matrix[1, 2]))
            depth_start = splat(np.float32(row * matrix[2, 1] + matrix[2, 2]))
            for first in range(0, width, LANES):  # What spills over a row's end, the next row overwrites.
                column = convert(lane_numbers() + first, np.float32)
                depth = column * matrix[2, 0] + depth_start
                x, y = (column * matrix[0, 0] + x_start) / depth, (column * matrix[1, 0] + y_start) / depth
                store(warped, row * width + first, (read(source, *layout, x, y) - middle) * gain)
                store(inside, row * width + first, _within(x, columns) & _within(y, rows) & (depth > 0))

    return _warp


_warp_plane, _warp_bytes = _warper(sample, 0, 1), _warper(_sampler(_byte_pairs), 128, GREY_STEP)
_WARPS = {np.int16: _warp_plane, np.uint8: _warp_bytes}


def colour_source(picture: Picture) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The (H, 3 W) bytes for `sample_colours`, and the mask for `is_opaque`."""
    pixels, mask = picture.pixels, picture.mask
    if min(pixels.shape[:2]) < 2:  # Interpolation reads two rows and columns.
        padding = [(0, int(side < 2)) for side in pixels.shape]
        pixels = np.pad(pixels, padding, mode="edge")
        mask = np.pad(np.ones(picture.pixels.shape[:2], bool) if mask is None else mask, padding[:2])
    opaque = _NO_MASK if mask is None else np.ascontiguousarray(mask).view(np.uint8).reshape(-1)
    return np.ascontiguousarray(pixels).reshape(len(pixels), -1), opaque


@inline
def sample_colours(source: NDArray, x: Vector, y: Vector) -> tuple[Vector, Vector, Vector]:
    """Red, green and blue as int32, bilinearly, at points between the centres of the outermost pixels."""
    pitch = source.shape[1] // 3
    left, top = (
        minimum(convert(x, np.int32), pitch - 2),
        minimum(convert(y, np.int32), len(source) - 2),
    )
    across, down = _twice(x - convert(left, np.float32)), _twice(y - convert(top, np.float32))
    at = (top * pitch + left) * 3
    first, second = _eight_bytes(source, at)
    a, b = first, ((first >> 24) & 255) | (second << 8)
    first, second = _eight_bytes(source, at + (source.shape[1] - 2))  # It starts early, to end in the array.
    c, d = ((first >> 16) & 65535) | (second << 16), second >> 8
    above, below = _lerp(_channels(a), _channels(b), across), _lerp(_channels(c), _channels(d), across)
    outer = reinterpret(_lerp(above, below, down), np.int32)
    above = _lerp(_channels(a >> 8), _channels(b >> 8), across)
    below = _lerp(_channels(c >> 8), _channels(d >> 8), across)
    return outer & 65535, reinterpret(_lerp(above, below, down), np.int32) & 65535, outer >> 16


@inline
def is_opaque(source: NDArray, opaque: NDArray, x: Vector, y: Vector) -> Mask:
    """Read a mask that is not empty at the pixels nearest to the points of `sample_colours`."""
    nearest = convert(y + 0.5, np.int32) * (source.shape[1] // 3) + convert(x + 0.5, np.int32)
    return convert(gather(opaque, nearest), np.int32) > 0


@inline
def _within(coordinates: Vector, extent: int) -> Mask:
    return (coordinates >= -0.5) & (coordinates <= extent - 0.5)


@inline
def _lerp(a: Vector, b: Vector, fraction: Vector) -> Vector:
    return a + times_fraction(b - a, fraction)


@inline
def _channels(pixels: Vector) -> Vector:
    """The first and third byte of each lane, as two int16."""
    return reinterpret(pixels & _EVEN_BYTES, np.int16) * COLOUR_STEP


@inline
def _twice(fraction: Vector) -> Vector:
    fixed = convert(fraction * 32767, np.int32)
    return reinterpret(fixed | (fixed << 16), np.int16)


@inline
def _eight_bytes(source: NDArray, at: Vector) -> tuple[Vector, Vector]:
    words = reinterpret(gather(source, at, np.int64), np.int32)
    low, high = low_half(words), high_half(words)
    return even_lanes(low, high), odd_lanes(low, high)

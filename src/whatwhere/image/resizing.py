"""Resized and turned copies of a picture, and pyramids of them.

A new pixel is the mean of the old ones under a triangle that reaches to its neighbours, or to the old
neighbours if those lie farther. So enlarging is linear interpolation, and shrinking skips no pixel.
Pillow calls this filter bilinear. It runs down and then across, a row at a time, in 16-bit fixed point.
"""

import math
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image.picture import Picture
from whatwhere.image.planes import to_pixels, to_plane
from whatwhere.image.warping import warp
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    LANES,
    SHORT_LANES,
    Vector,
    even_lanes,
    gather,
    load,
    odd_lanes,
    pair_dot,
    reinterpret,
    splat,
    store,
    times_fraction,
)

_MOST_PIXELS = 2**30
_LARGEST_SHRINK = 16  # in one pass; more taps would add up their rounding errors
_GROUP = 4  # taps that one 64-bit read fetches
_VALUE_BITS, _WEIGHT_BITS = 7, 14
_ROW_BITS = _VALUE_BITS + _WEIGHT_BITS - 15  # the fraction that is left after the pass down


def resize(pixels: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    """(H, W) or (H, W, 3) `pixels` at `size` ``(width, height)``. The outer edges stay where they are."""
    width, height = size
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or not pixels.size:
        raise ArgumentError(f"resizing takes grey or RGB uint8 pixels, got {pixels.dtype} {pixels.shape}")
    if min(size) < 1 or width * height > _MOST_PIXELS:
        raise ArgumentError(f"a resized picture must have 1 to 2**30 pixels, got {width} x {height}")
    rows, columns = pixels.shape[:2]
    if columns > _LARGEST_SHRINK * width or rows > _LARGEST_SHRINK * height:
        between = min(columns, 4 * width), min(rows, 4 * height)
        return resize(resize(pixels, between), size)

    source = np.ascontiguousarray(pixels).reshape(rows, -1)
    result = np.empty((height, width, *pixels.shape[2:]), np.uint8)
    channels, down, across = source.shape[1] // columns, _taps(rows, height), _taps(columns, width)

    def fill(share: tuple[int, int]) -> None:
        mixed = np.zeros((4, source.shape[1] + _GROUP * len(across[1])), np.int16)
        lines = np.empty((channels, len(across[0])), np.uint8)
        _resize(source, *down, *across, mixed, lines, *share, result.reshape(height, -1))

    in_parallel(fill, shares(height, 2**17 // max(width, columns) + 1))
    return result


def resized(picture: Picture, scale: float) -> Picture:
    """`picture` at `scale` times its size, rounded to whole pixels and at least one."""
    size = _scaled_size(picture.pixels, scale)
    mask = None if picture.mask is None else _at_size(picture.mask * np.uint8(255), size)
    return _as_picture(picture, _at_size(picture.pixels, size), mask)


def pyramid(
    picture: Picture, step: float = 2**0.25, first_scale: float = 1.0, smallest: tuple[int, int] = (1, 1)
) -> Iterator[Picture]:
    """`picture` at `first_scale`, and then ever smaller by `step`, while it holds `smallest` (width, height).

    Each level comes from the nearest larger octave, not from the level before, so that blur does not mount.
    """
    levels = partial(pixel_pyramid, step=step, first_scale=first_scale, smallest=smallest)
    masks = repeat(None) if picture.mask is None else levels(picture.mask * np.uint8(255))
    return map(partial(_as_picture, picture), levels(picture.pixels), masks)


def pixel_pyramid(
    pixels: NDArray[np.uint8], step: float, first_scale: float, smallest: tuple[int, int]
) -> Iterator[NDArray[np.uint8]]:
    """`pyramid` of bare pixels."""
    if not 1.001 <= step < math.inf:
        raise ArgumentError(f"a pyramid's step must be at least 1.001, got {step}")
    octave, octave_scale, scale = pixels, 1.0, first_scale
    while True:
        width, height = size = _scaled_size(pixels, scale)
        if width < smallest[0] or height < smallest[1]:
            return
        while scale <= octave_scale / 2 * (1 + 1e-9):
            octave_scale /= 2
            octave = _at_size(octave, _scaled_size(pixels, octave_scale))
        yield _at_size(octave, size)
        if size == (1, 1):
            return
        scale /= step


def rotated(picture: Picture, angle: float) -> Picture:
    """`picture` turned clockwise by `angle`, on a canvas that holds it all.

    The mask leaves out the canvas's corners, into which the picture's border continues.
    """
    if not math.isfinite(angle):
        raise ArgumentError(f"an angle must be finite, got {angle}")
    if angle == 0:
        return picture
    old_size = np.array(picture.pixels.shape[1::-1])
    back = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
    width, height = new_size = np.ceil(abs(back) @ old_size - 1e-3).astype(int)
    if width * height > _MOST_PIXELS:
        raise ArgumentError(f"a turned picture must have at most 2**30 pixels, got {width} x {height}")
    to_source = np.eye(3)
    to_source[:2, :2], to_source[:2, 2] = back, (old_size - 1) / 2 - back @ (new_size - 1) / 2

    def turned(channel: NDArray[np.uint8]) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
        return warp(to_plane(channel), to_source, (int(width), int(height)))

    planes, (mask, *_) = zip(*map(turned, np.atleast_3d(picture.pixels).transpose(2, 0, 1)), strict=True)
    pixels = to_pixels(planes[0] if len(planes) == 1 else np.dstack(planes))
    if picture.mask is not None:
        mask &= turned(picture.mask * np.uint8(255))[0] >= 0
    return Picture(pixels, None if mask.all() else mask, picture.size, picture.to_original @ to_source)


def _scaled_size(pixels: NDArray, scale: float) -> tuple[int, int]:
    if not 0 < scale < _MOST_PIXELS:
        raise ArgumentError(f"a scale must be positive and finite, got {scale}")
    rows, columns = pixels.shape[:2]
    return max(1, round(columns * scale)), max(1, round(rows * scale))


def _at_size(pixels: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    return pixels if pixels.shape[1::-1] == size else resize(pixels, size)


def _as_picture(source: Picture, pixels: NDArray[np.uint8], opacity: NDArray[np.uint8] | None) -> Picture:
    if pixels is source.pixels:
        return source
    x, y = source.pixels.shape[1] / pixels.shape[1], len(source.pixels) / len(pixels)
    to_source = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
    mask = None if opacity is None else opacity > 127
    return Picture(pixels, mask, source.size, source.to_original @ to_source)


@lru_cache(256)
def _taps(old: int, new: int) -> tuple[NDArray[np.int64], NDArray[np.int16]]:
    """Each new pixel's first old one, and (groups, pixels, 4) weights. The pixels fill whole vectors."""
    reach = max(old / new, 1)
    centres = (np.minimum(np.arange(new + -new % LANES), new - 1) + 0.5) * (old / new) - 0.5
    starts = np.maximum(np.floor(centres - reach).astype(np.int64) + 1, 0)
    sources = starts + np.arange(_GROUP * math.ceil(2 * reach / _GROUP))[:, None]
    totals = (np.maximum(reach - abs(sources - centres), 0) * (sources < old)).cumsum(axis=0)
    # Rounding the running totals makes each pixel's weights add up exactly.
    weights = np.diff(np.rint(totals * (2**_WEIGHT_BITS / totals[-1])), axis=0, prepend=0)
    return starts, np.ascontiguousarray(weights.reshape(-1, _GROUP, len(starts)).transpose(0, 2, 1), np.int16)


@inline
def _mix_down(source: NDArray, top: int, weights: NDArray, y: int, mixed: NDArray) -> None:
    last, length = len(source) - 1, source.shape[1]
    for group in range(len(weights)):
        first, share = top + _GROUP * group, weights[group, y]
        a, b = source[min(first, last)], source[min(first + 1, last)]
        c, d = source[min(first + 2, last)], source[min(first + 3, last)]
        of_a, of_b, of_c, of_d = share[0], share[1], share[2], share[3]
        in_vectors = length - length % SHORT_LANES
        for x in range(0, in_vectors, SHORT_LANES):
            total = _weighed(a, x, of_a) + _weighed(b, x, of_b)
            if of_c:
                total += _weighed(c, x, of_c)
            if of_d:
                total += _weighed(d, x, of_d)
            store(mixed, x, total + load(mixed, x) if group else total)
        for x in range(in_vectors, length):
            rest = _rounded(a[x] * of_a) + _rounded(b[x] * of_b) + _rounded(c[x] * of_c)
            mixed[x] = rest + _rounded(d[x] * of_d) + (mixed[x] if group else 0)


@inline
def _weighed(row: NDArray, x: int, weight: int) -> Vector:
    return times_fraction(load(row, x, np.int16) << _VALUE_BITS, splat(weight))


@inline
def _rounded(product: int) -> int:
    return ((product << _VALUE_BITS) + 2**14) >> 15


@inline
def _pair_sums(row: NDArray, starts: NDArray, weights: NDArray, x: int) -> Vector:
    """For half a vector of pixels, the sums of their first two taps and of their last two."""
    values = reinterpret(gather(row, load(starts, x), np.int64), np.int16)
    return pair_dot(values, load(weights, _GROUP * x))


@inline
def _mix_across(row: NDArray, starts: NDArray, weights: NDArray, line: NDArray) -> None:
    for x in range(0, len(starts), LANES):
        low, high = _pair_sums(row, starts, weights, x), _pair_sums(row, starts, weights, x + LANES // 2)
        for group in range(1, len(weights)):
            low += _pair_sums(row[_GROUP * group :], starts, weights[group], x)
            high += _pair_sums(row[_GROUP * group :], starts, weights[group], x + LANES // 2)
        total = even_lanes(low, high) + odd_lanes(low, high)
        store(line, x, (total + (1 << (_ROW_BITS + _WEIGHT_BITS - 1))) >> (_ROW_BITS + _WEIGHT_BITS))


@kernel
def _resize(
    source: NDArray,
    tops: NDArray,
    down: NDArray,
    lefts: NDArray,
    across: NDArray,
    mixed: NDArray,
    lines: NDArray,
    start: int,
    stop: int,
    result: NDArray,
) -> None:
    channels, row, red, green, blue = len(lines), mixed[0], mixed[1], mixed[2], mixed[3]
    for y in range(start, stop):
        _mix_down(source, tops[y], down, y, row)
        if channels == 3:
            for x in range(source.shape[1] // 3):
                red[x], green[x], blue[x] = row[3 * x], row[3 * x + 1], row[3 * x + 2]
        for channel in range(channels):
            _mix_across(mixed[1 + channel] if channels == 3 else row, lefts, across, lines[channel])
        target = result[y]
        if channels == 3:
            for x in range(len(target) // 3):
                target[3 * x], target[3 * x + 1], target[3 * x + 2] = lines[0, x], lines[1, x], lines[2, x]
        else:
            for x in range(len(target)):
                target[x] = lines[0, x]

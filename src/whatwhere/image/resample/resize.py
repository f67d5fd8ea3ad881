"""Resized and rotated copies of a picture, patches of it, and its image pyramid."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image.filters.gaussian import to_pixels, to_plane
from whatwhere.image.picture import Picture
from whatwhere.image.resample.triangle_filter import filtered
from whatwhere.image.resample.warp import warp

_MAX_PIXELS = 2**30


def resize(pixels: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    """(H, W) or (H, W, 3) `pixels` at `size` ``(width, height)``. The outer edges stay where they are."""
    width, height = size
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,)) or not pixels.size:
        raise ArgumentError(f"resizing takes grey or RGB uint8 pixels, got {pixels.dtype} {pixels.shape}")
    if min(size) < 1 or width * height > _MAX_PIXELS:
        raise ArgumentError(f"a resized picture must have 1 to 2**30 pixels, got {width} x {height}")
    return filtered(pixels, size, (0, 0), (pixels.shape[1], len(pixels)))


def cut(pixels: NDArray[np.uint8], box: NDArray, size: tuple[int, int]) -> NDArray[np.uint8]:
    """What lies in the `box` ``x0, y0, x1, y1``, at `size`. Beyond the picture, its border continues."""
    x0, y0, x1, y1 = (box + 0.5).tolist()
    reach = 1 + max((x1 - x0) / size[0], (y1 - y0) / size[1])
    left, top, right, bottom = int(x0 - reach) - 1, int(y0 - reach) - 1, int(x1 + reach), int(y1 + reach)
    if left >= 0 and top >= 0 and right < pixels.shape[1] and bottom < len(pixels):
        region = pixels[top : bottom + 1, left : right + 1]
    else:
        y, x = min(max(top, 0), len(pixels) - 1), min(max(left, 0), pixels.shape[1] - 1)
        region = pixels[y : max(bottom, y) + 1, x : max(right, x) + 1]
        region = region.take(np.arange(left - x, right - x + 1), axis=1, mode="clip")
        region = region.take(np.arange(top - y, bottom - y + 1), axis=0, mode="clip")
    return filtered(region, size, (x0 - left, y0 - top), (max(x1 - x0, 0), max(y1 - y0, 0)))


def resized(picture: Picture, scale: float) -> Picture:
    """`picture` at `scale` times its size, rounded to whole pixels and at least one."""
    size = _scaled_size(picture.pixels, scale)
    if size == picture.pixels.shape[1::-1]:
        return picture
    x, y = picture.pixels.shape[1] / size[0], len(picture.pixels) / size[1]
    to_source = np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])
    mask = None if picture.mask is None else resize(picture.mask * np.uint8(255), size) > 127
    return Picture(resize(picture.pixels, size), mask, picture.size, picture.to_original @ to_source)


def pyramid(
    pixels: NDArray[np.uint8], step: float, first_scale: float, smallest: tuple[int, int]
) -> Iterator[NDArray[np.uint8]]:
    """`pixels` at `first_scale`, and then ever smaller by `step`, while they hold `smallest` (width, height).

    Each level comes from the nearest larger octave, not from the level before, so that blur does not mount.
    """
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
    if width * height > _MAX_PIXELS:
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
    if not 0 < scale < _MAX_PIXELS:
        raise ArgumentError(f"a scale must be positive and finite, got {scale}")
    rows, columns = pixels.shape[:2]
    return max(1, round(columns * scale)), max(1, round(rows * scale))


def _at_size(pixels: NDArray[np.uint8], size: tuple[int, int]) -> NDArray[np.uint8]:
    return pixels if pixels.shape[1::-1] == size else resize(pixels, size)

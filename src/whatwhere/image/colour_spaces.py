"""From sRGB to other colour spaces: for whole pictures, and for kernels a block of pixels at a time.

Lab and Luv are CIE 1976 under D65. YCbCr is JPEG's. The opponent axes are Swain and Ballard's (IJCV 1991).
"""

import math
from functools import cache
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image.io.arrays import PIXELS_READ_AHEAD, in_parts, rgb_lanes
from whatwhere.image.io.loading import load_masked
from whatwhere.image.picture import ImageLike
from whatwhere.simd import inline, kernel
from whatwhere.simd.buffers import store_in_row
from whatwhere.simd.vector import (
    LANES,
    Vector,
    convert,
    joined,
    load,
    maximum,
    minimum,
    reinterpret,
    scratch,
    store,
    where,
)

#: From the light of sRGB's primaries, and a constant, to X, Y and Z under D65.
_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423, 0], [0.212671, 0.715160, 0.072169, 0], [0.019334, 0.119193, 0.950227, 0]]
)
_WHITE = _XYZ.sum(axis=1)
_WHITE_U, _WHITE_V = (_WHITE[:2] * (4, 9) / (_WHITE @ (1, 15, 3))).tolist()

Space: TypeAlias = Literal["rgb", "hsv", "lab", "luv", "ycbcr", "opponent", "rg"]

#: The lowest and highest value of each channel. Those of Lab and Luv are what OpenCV fits into bytes.
RANGES: dict[Space, tuple[tuple[float, float], ...]] = {
    "rgb": ((0, 255),) * 3,
    "hsv": ((0, 2 * math.pi), (0, 1), (0, 1)),
    "lab": ((0, 100), (-128, 127), (-128, 127)),
    "luv": ((0, 100), (-134, 220), (-140, 122)),
    "ycbcr": ((0, 255),) * 3,
    "opponent": ((-255, 255), (-510, 510), (0, 765)),  # R - G, 2B - R - G, R + G + B
    "rg": ((0, 1), (0, 1), (0, 255)),  # R and G as shares of the sum, then the intensity
}
#: For each channel, the weights of R, G and B, and a constant.
YCBCR = np.array(
    [[0.299, 0.587, 0.114, 0], [-0.168736, -0.331264, 0.5, 128], [0.5, -0.418688, -0.081312, 128]]
)
#: `convert_block` handles up to this many pixels, and leaves each channel in a run of this length.
BLOCK = 256
BLOCK_VALUES = 3 * BLOCK
_BLOCK_BYTES = 3 * (BLOCK + PIXELS_READ_AHEAD)

_OPPONENT = np.array([[1, -1, 0, 0], [-1, -1, 2, 0], [1, 1, 1, 0]])
_MIXES = {"ycbcr": YCBCR, "opponent": _OPPONENT, "lab": _XYZ / _WHITE[:, None], "luv": _XYZ}
_RGB, _MIXED, _HSV, _RG, _LAB, _LUV = range(6)
_FORMULAS = {"rgb": _RGB, "hsv": _HSV, "rg": _RG, "lab": _LAB, "luv": _LUV}
_NEARLY_HALF = 0.499  # rounds to the nearest byte, but 255.5, the chroma of pure red and blue, down
_MIX, _SCALE, _SHIFT, _FORMULA = 256, 268, 271, 274  # places in a recipe, after sRGB's curve


def colour_planes(image: ImageLike, space: Space = "lab") -> NDArray[np.float32]:
    """A picture as (3, H, W) planes in the units of `space`, which `RANGES` lists."""
    return _planes(image, recipe(space), np.float32)


def colour_levels(image: ImageLike, space: Space = "lab") -> NDArray[np.uint8]:
    """A picture as (3, H, W) planes of bytes, in which each channel's range becomes 0..255."""
    return _planes(image, recipe(space, (255, 255, 255), _NEARLY_HALF), np.uint8)


def load_colours(
    image: ImageLike, mask: ImageLike | None = None
) -> tuple[NDArray[np.uint8], NDArray[np.bool_] | None]:
    """The (H, W, 3) pixels of any image, and which of them count, unless all do."""
    picture = load_masked(image, mask, colour=True)
    return picture.pixels, picture.mask


@cache
def recipe(space: Space, spans: tuple[float, ...] | None = None, start: float = 0.0) -> NDArray[np.float32]:
    """The constants for `convert_block`. With `spans`, each channel is scaled to ``start..start + span``."""
    if space not in RANGES:
        raise ArgumentError(f"space must be one of {', '.join(RANGES)}, got {space!r}")
    low, high = np.transpose(RANGES[space])
    scale = np.ones(3) if spans is None else spans / (high - low)
    shift = np.zeros(3) if spans is None else start - low * scale
    tone = np.arange(256) / 255
    light = np.where(tone > 0.04045, ((tone + 0.055) / 1.055) ** 2.4, tone / 12.92)
    parts = light, _MIXES.get(space, np.eye(3, 4)).ravel(), scale, shift, [_FORMULAS.get(space, _MIXED)]
    return np.concatenate(parts, dtype=np.float32)


@inline
def convert_block(rgb: NDArray, count: int, recipe: NDArray, block: NDArray) -> None:
    """Convert the first `count` pixels of the flat bytes `rgb` into ``scratch(BLOCK_VALUES, np.float32)``.

    Read the result with `channel`. The rest of the last vector means nothing, but is finite.
    """
    formula, whole = np.int64(recipe[_FORMULA]), count + -count % LANES
    if formula >= _LAB:  # Separate loops hide the latency of each step.
        for at in range(count):
            for plane in range(3):
                block[plane * BLOCK + at] = recipe[rgb[np.uint64(3 * at + plane)]]
        for at in range(count, whole):
            block[at] = block[BLOCK + at] = block[2 * BLOCK + at] = 0
        for at in range(0, count, LANES):
            _store_three(block, at, _mixed(_load_three(block, at), recipe))
        for plane in range(3 if formula == _LAB else 0):
            for at in range(plane * BLOCK, plane * BLOCK + count, LANES):
                store(block, at, _cie_curve(load(block, at)))
        for at in range(0, count, LANES):
            x, y, z = _load_three(block, at)
            _store_three(block, at, _lab(x, y, z) if formula == _LAB else _luv(x, y, z))
        return

    if 3 * (whole + PIXELS_READ_AHEAD) > len(rgb):
        last = scratch(_BLOCK_BYTES, np.uint8)
        for at in range(3 * (whole + PIXELS_READ_AHEAD)):
            last[at] = rgb[at] if at < 3 * count else 0
        rgb = last
    if formula == _MIXED:
        for at in range(0, count, LANES):
            _store_three(block, at, _mixed(_floats(rgb, at), recipe))
    elif formula == _HSV:
        for at in range(0, count, LANES):
            _store_three(block, at, _hsv(*_floats(rgb, at)))
    else:
        for at in range(0, count, LANES):
            colours = _floats(rgb, at)
            _store_three(block, at, colours if formula == _RGB else _chromaticity(*colours))


@inline
def channel(block: NDArray, plane: int, at: int, recipe: NDArray) -> Vector:
    """One channel of the pixels from `at` in a converted block, scaled as the recipe says."""
    return load(block, plane * BLOCK + at) * recipe[_SCALE + plane] + recipe[_SHIFT + plane]


@inline
def _hsv(red: Vector, green: Vector, blue: Vector) -> tuple:
    value = maximum(maximum(red, green), blue)
    chroma = value - minimum(minimum(red, green), blue)
    sixths = where(value == green, blue - red + chroma * 2, red - green + chroma * 4)
    sixths = where(value == red, green - blue + where(green < blue, chroma * 6, 0), sixths)
    return sixths * (math.pi / 3) / maximum(chroma, 1), chroma / maximum(value, 1), value * (1 / 255)


@inline
def _chromaticity(red: Vector, green: Vector, blue: Vector) -> tuple:
    total = red + green + blue
    inverse = 1 / (total + 3e-4)  # so that black counts as grey
    return (red + 1e-4) * inverse, (green + 1e-4) * inverse, total * (1 / 3)


@inline
def _lab(x: Vector, y: Vector, z: Vector) -> tuple:
    """L, a and b from X, Y and Z that have been through `_cie_curve`."""
    return y * 116 - 16, (x - y) * 500, (y - z) * 200


@inline
def _luv(x: Vector, y: Vector, z: Vector) -> tuple:
    lightness, inverse = _cie_curve(y) * 116 - 16, 13 / (x + 1e-12 + y * 15 + z * 3)
    u, v = x * inverse * 4 - 13 * _WHITE_U, y * inverse * 9 - 13 * _WHITE_V
    return lightness, lightness * u, lightness * v


@inline
def _cie_curve(light: Vector) -> Vector:
    """CIE's f(t): a cube root, linear near 0. A third of the float's bits seeds one Halley iteration."""
    bits = convert(reinterpret(light, np.int32), np.float32) * (1 / 3) + 709_921_077
    guess = reinterpret(convert(bits, np.int32), np.float32)
    cube = guess * guess * guess
    return where(light > 0.008856, guess * (light * 2 + cube) / (cube * 2 + light), light * 7.787 + 16 / 116)


@inline
def _floats(rgb: NDArray, at: int) -> tuple:
    red, green, blue = rgb_lanes(rgb, at)
    return convert(red, np.float32), convert(green, np.float32), convert(blue, np.float32)


@inline
def _load_three(block: NDArray, at: int) -> tuple:
    return load(block, at), load(block, BLOCK + at), load(block, 2 * BLOCK + at)


@inline
def _store_three(block: NDArray, at: int, channels: tuple) -> None:
    for plane in range(3):
        store(block, plane * BLOCK + at, channels[plane])


@inline
def _mixed(rgb: tuple, recipe: NDArray) -> tuple:
    return _mix(rgb, recipe, 0), _mix(rgb, recipe, 1), _mix(rgb, recipe, 2)


@inline
def _mix(rgb: tuple, recipe: NDArray, plane: int) -> Vector:
    at = _MIX + 4 * plane
    return rgb[0] * recipe[at] + recipe[at + 3] + rgb[1] * recipe[at + 1] + rgb[2] * recipe[at + 2]


def _planes(image: ImageLike, recipe: NDArray[np.float32], dtype: type) -> NDArray:
    pixels, _ = load_colours(image)
    (height, width, _), rgb = pixels.shape, pixels.ravel()
    planes = np.empty((3, height * width), dtype)
    in_parts(lambda part: _convert(rgb, part[0], part[1], recipe, planes), height * width)
    return planes.reshape(3, height, width)


@kernel
def _convert(rgb: NDArray, start: int, stop: int, recipe: NDArray, planes: NDArray) -> None:
    block = scratch(BLOCK_VALUES, np.float32)
    for first in range(start, stop, BLOCK):
        count = min(BLOCK, stop - first)
        convert_block(rgb[3 * first :], count, recipe, block)
        for plane in range(3):
            target, scale, shift = planes[plane, first:stop], recipe[_SCALE + plane], recipe[_SHIFT + plane]
            for at in range(0, count, 2 * LANES):
                both = joined(load(block, plane * BLOCK + at), load(block, plane * BLOCK + at + LANES))
                store_in_row(target, at, both * scale + shift, 2 * LANES)

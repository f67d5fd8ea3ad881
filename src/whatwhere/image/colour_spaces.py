"""From sRGB to other colour spaces, for kernels a block of pixels at a time, and for whole pictures.

Lab and Luv are CIE 1976 under D65, YCbCr is JPEG's, and the opponent axes are Swain and Ballard's.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image.loading import load_masked
from whatwhere.image.picture import ImageLike
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    LANES,
    Vector,
    convert,
    load,
    maximum,
    minimum,
    reinterpret,
    scratch,
    store,
    where,
)

Result = TypeVar("Result")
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
#: Fewer pixels than these are not worth a thread.
SMALLEST_SHARE = 1 << 17

_OPPONENT = np.array([[1, -1, 0, 0], [-1, -1, 2, 0], [1, 1, 1, 0]])
_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423, 0], [0.212671, 0.715160, 0.072169, 0], [0.019334, 0.119193, 0.950227, 0]]
)
_WHITE = _XYZ.sum(axis=1)
_WHITE_U, _WHITE_V = (_WHITE[:2] * (4, 9) / (_WHITE @ (1, 15, 3))).tolist()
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


def in_parts(function: Callable[[tuple[int, int]], Result], pixels: int) -> list[Result]:
    """Call `function` with the ``(start, stop)`` of each thread's share of so many pixels."""
    if pixels < 2 * SMALLEST_SHARE:
        return [function((0, pixels))]
    return in_parallel(function, shares(pixels, SMALLEST_SHARE))


@cache
def recipe(space: Space, spans: tuple[float, ...] | None = None, start: float = 0.0) -> NDArray[np.float32]:
    """What `convert_block` needs to know. With `spans`, the ranges become that long, from `start`."""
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

    Read the result with `channel`. The rest of the last vector is black.
    """
    formula = np.int64(recipe[_FORMULA])
    if formula >= _LAB:
        for at in range(count):
            for plane in range(3):
                block[plane * BLOCK + at] = recipe[rgb[np.uint64(3 * at + plane)]]
    else:
        for at in range(count):  # LLVM turns this into byte shuffles
            for plane in range(3):
                block[plane * BLOCK + at] = rgb[np.uint64(3 * at + plane)]
    for at in range(count, count + -count % LANES):
        block[at] = block[BLOCK + at] = block[2 * BLOCK + at] = 0
    for at in range(0, 0 if formula == _RGB else count, LANES):
        rgb_lanes = load(block, at), load(block, BLOCK + at), load(block, 2 * BLOCK + at)
        if formula == _HSV:
            a, b, c = _hsv(*rgb_lanes)
        elif formula == _RG:
            a, b, c = _chromaticity(*rgb_lanes)
        else:
            a, b, c = _mix(rgb_lanes, recipe, 0), _mix(rgb_lanes, recipe, 1), _mix(rgb_lanes, recipe, 2)
            if formula == _LAB:
                a, b, c = _lab(a, b, c)
            elif formula == _LUV:
                a, b, c = _luv(a, b, c)
        store(block, at, a)
        store(block, BLOCK + at, b)
        store(block, 2 * BLOCK + at, c)


@inline
def channel(block: NDArray, plane: int, at: int, recipe: NDArray) -> Vector:
    """One channel of the pixels from `at` in a converted block, scaled as the recipe says."""
    return load(block, plane * BLOCK + at) * recipe[_SCALE + plane] + recipe[_SHIFT + plane]


@inline
def _mix(rgb: tuple, recipe: NDArray, plane: int) -> Vector:
    at = _MIX + 4 * plane
    return rgb[0] * recipe[at] + recipe[at + 3] + rgb[1] * recipe[at + 1] + rgb[2] * recipe[at + 2]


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
    middle = _perceived(y)
    return middle * 116 - 16, (_perceived(x) - middle) * 500, (middle - _perceived(z)) * 200


@inline
def _luv(x: Vector, y: Vector, z: Vector) -> tuple:
    lightness, inverse = _perceived(y) * 116 - 16, 13 / (x + 1e-12 + y * 15 + z * 3)
    u, v = x * inverse * 4 - 13 * _WHITE_U, y * inverse * 9 - 13 * _WHITE_V
    return lightness, lightness * u, lightness * v


@inline
def _perceived(light: Vector) -> Vector:
    """CIE's cube root with a straight foot. A third of the float's bits starts a step of Halley's."""
    bits = convert(reinterpret(light, np.int32), np.float32) * (1 / 3) + 709_921_077
    guess = reinterpret(convert(bits, np.int32), np.float32)
    cube = guess * guess * guess
    return where(light > 0.008856, guess * (light * 2 + cube) / (cube * 2 + light), light * 7.787 + 16 / 116)


def _planes(image: ImageLike, recipe: NDArray[np.float32], dtype: type) -> NDArray:
    pixels, _ = load_colours(image)
    (height, width, _), rgb = pixels.shape, pixels.ravel()
    planes = np.empty((3, height * width), dtype)
    in_parts(lambda part: _convert(rgb, part[0], part[1], recipe, planes), height * width)
    return planes.reshape(3, height, width)


@kernel
def _convert(rgb: NDArray, start: int, stop: int, recipe: NDArray, planes: NDArray) -> None:
    block, last = scratch(BLOCK_VALUES, np.float32), scratch(LANES, np.float32)
    for first in range(start, stop, BLOCK):
        count = min(BLOCK, stop - first)
        convert_block(rgb[3 * first :], count, recipe, block)
        whole = count - count % LANES
        for plane in range(3):
            target = planes[plane, first:]
            for at in range(0, whole, LANES):
                store(target, at, channel(block, plane, at, recipe))
            if whole < count:
                store(last, 0, channel(block, plane, whole, recipe))
                for at in range(whole, count):
                    target[at] = last[at - whole]

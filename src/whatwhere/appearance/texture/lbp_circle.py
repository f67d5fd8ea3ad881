"""The local binary pattern of each pixel: which of `P` points on a circle around it are at least as light.

Point `p` lies at ``2 pi p / P`` anticlockwise from the right, is interpolated bilinearly, and gives bit `p`.
A pattern is *uniform* if its ones form a single run around the circle. (Ojala, Pietikäinen and Mäenpää,
"Multiresolution gray-scale and rotation invariant texture classification with local binary patterns",
PAMI 24(7), 2002.) The *completed* pattern adds which differences are large, and whether the centre is light.
(Guo, Zhang and Zhang, "A completed modeling of local binary pattern operator", TIP 19(6), 2010.)
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, convert, count_bits, load, minimum, splat, store, where

#: In grey levels. A smaller difference from the centre is a rounding error, and counts as a tie.
_TIE = 2e-4


class Circle(NamedTuple):
    """Where the points lie, and which patterns share a code."""

    radius: float
    points: int
    uniform: bool
    rotation_invariant: bool

    @property
    def margin(self) -> int:
        """How far from the centre pixels are read."""
        return math.ceil(self.radius)

    def codes(
        self, rows: NDArray[np.uint8], thresholds: tuple[float, float] | None = None
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The code of each pixel whose circle lies within `rows`, and its points' mean absolute difference.

        Both are as wide as `rows`, and their last ``2 * reach`` columns mean nothing. Only with `thresholds`,
        for a large difference and a light centre, are the differences given and the codes completed.
        """
        height, width = rows.shape
        count = (height - 2 * self.margin) * width
        greys = np.zeros(rows.size + width + 2 * LANES, np.float32)  # for corners that have no weight
        greys[: rows.size] = rows.reshape(-1)
        codes, contrasts = np.empty(count + LANES, np.int32), np.empty(count + LANES, np.float32)
        kind = self.uniform, self.rotation_invariant
        limits = np.array(thresholds or (), np.float64)
        corners, weights = _samples(self.radius, self.points, width)
        _code(greys, width, self.margin, corners, weights, *kind, limits, codes, contrasts)
        return codes[:count].reshape(-1, width), contrasts[:count].reshape(-1, width)


@lru_cache(64)
def _samples(radius: float, points: int, width: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each point, the flat offset of the top-left of its four pixels, and their weights."""
    angles = 2 * np.pi * np.arange(points) / points
    (x, right), (y, down) = (
        np.divmod(np.round(radius * way, 5), 1) for way in (np.cos(angles), -np.sin(angles))
    )
    weights = [(1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right]
    return (y * width + x).astype(np.int64), np.stack(weights, axis=1).astype(np.float32)


@inline
def _rotated(bits: Vector, points: int) -> Vector:
    return ((bits << 1) | (bits >> (points - 1))) & ((1 << points) - 1)


@inline
def _code_of(bits: Vector, points: int, uniform: bool, rotation_invariant: bool) -> Vector:
    if not uniform:
        least = bits
        for _ in range(points - 1 if rotation_invariant else 0):
            bits = _rotated(bits, points)
            least = minimum(least, bits)
        return least
    starts, ones = bits & ~_rotated(bits, points), count_bits(bits)
    is_one_run = (starts & (starts - 1)) == 0
    if rotation_invariant:
        return where(is_one_run, ones, points + 1)
    start, last = count_bits(starts - 1), points * (points - 1) + 1
    run = (ones - 1) * points + where(start == 0, start, points - start) + 1
    return where(is_one_run, where(starts == 0, minimum(ones, 1) * last, run), last + 1)


@kernel
def _code(
    greys: NDArray,
    width: int,
    margin: int,
    corners: NDArray,
    weights: NDArray,
    uniform: bool,
    rotation_invariant: bool,
    thresholds: NDArray,
    codes: NDArray,
    contrasts: NDArray,
) -> None:
    """Fill `codes`, and with `thresholds` also `contrasts`, from the flat `greys` and the tables of
    `_samples`.
    """
    points, completed = len(corners), len(thresholds) > 0
    large, light = (thresholds[0], thresholds[1]) if completed else (0.0, 0.0)
    for first in range(0, len(codes) - LANES - 2 * margin, LANES):
        middle = first + margin * (width + 1)
        centre, contrast = load(greys, middle), splat(np.float32(0))
        signs = magnitudes = splat(np.int32(0))
        for later in range(points):
            point = np.uint64(points - 1 - later)
            at = middle + corners[point]
            difference = (
                load(greys, at) * weights[point, 0] - centre + load(greys, at + 1) * weights[point, 1]
            )
            difference += load(greys, at + width) * weights[point, 2]
            difference += load(greys, at + width + 1) * weights[point, 3]
            signs = signs + signs + convert(difference >= -_TIE, np.int32)
            if completed:
                magnitudes = magnitudes + magnitudes + convert(abs(difference) >= large - _TIE, np.int32)
                contrast += abs(difference)
        code = _code_of(signs, points, uniform, rotation_invariant)
        if completed:
            code = code * (points + 2) + _code_of(magnitudes, points, True, True)
            code = code + code + convert(centre >= light, np.int32)
            store(contrasts, first, contrast / points)
        store(codes, first, code)

"""Colour moments: each channel's mean, spread and skew.

M. Stricker and M. Orengo, "Similarity of color images", SPIE 2420, 1995. The default space is Lab, where
the paper has HSV, because the mean of hues on both sides of red is cyan.
"""

import math
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.colour.visible import visible_colours
from whatwhere.image import ImageLike
from whatwhere.image.colour_spaces import BLOCK, BLOCK_VALUES, Space, channel, convert_block, recipe
from whatwhere.image.io.arrays import MIN_THREAD_PIXELS
from whatwhere.simd import in_parallel, kernel
from whatwhere.simd.vector import LANES, lane_numbers, lane_sum, last_lane, scratch, splat, where


def colour_moments(
    image: ImageLike, space: Space = "lab", *, mask: ImageLike | None = None
) -> NDArray[np.float32]:
    """For each channel its mean, its standard deviation and the cube root of its third central moment.

    Each channel's range counts as 0..1. `space` and `mask` are as for `colour_histogram`.
    """
    rgb, to_space = visible_colours(image, mask), recipe(space, (1, 1, 1))
    count = max(1, len(rgb) // 3)
    step = 3 * MIN_THREAD_PIXELS  # Fixed parts keep threads from changing the rounding.

    def powers(start: int) -> NDArray[np.float64]:
        sums = np.zeros((3, 3))
        _sum_powers(rgb[start : start + step], to_space, sums)
        return sums

    moments = []
    for ones, twos, threes in reduce(np.add, in_parallel(powers, range(0, 3 * count, step))).tolist():
        mean, square, cube = ones / count, twos / count, threes / count
        skew = math.cbrt(cube - 3 * mean * square + 2 * mean**3)
        moments += [mean, math.sqrt(max(square - mean**2, 0)), skew]
    return np.array(moments, np.float32)


@kernel
def _sum_powers(rgb: NDArray, recipe: NDArray, sums: NDArray) -> None:
    """Add each channel's first, second and third powers to its row of `sums`."""
    block, pixels = scratch(BLOCK_VALUES, np.float32), len(rgb) // 3
    for first in range(0, pixels, BLOCK):
        count = min(BLOCK, pixels - first)
        convert_block(rgb[3 * first :], count, recipe, block)
        for plane in range(3):
            # Single precision suffices for differences from a pixel nearby.
            pivot = last_lane(channel(block, plane, 0, recipe))
            ones = twos = threes = splat(np.float32(0))
            for at in range(0, count, LANES):
                offset = channel(block, plane, at, recipe) - pivot
                if at + LANES > count:
                    offset = where(lane_numbers() < count - at, offset, 0)
                square = offset * offset
                ones, twos, threes = ones + offset, twos + square, threes + square * offset
            base, one, two = np.float64(pivot), np.float64(lane_sum(ones)), np.float64(lane_sum(twos))
            sums[plane, 0] += one + count * base
            sums[plane, 1] += two + base * (2 * one + count * base)
            sums[plane, 2] += lane_sum(threes) + base * (3 * two + base * (3 * one + count * base))

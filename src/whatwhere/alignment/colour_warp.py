"""Warping a colour picture through a homography, without aliasing.

The result is drawn in tiles. Where a tile shrinks the picture, each of its pixels is the mean of as many
samples along each axis as that takes, from a copy of the picture that is halved as often as both axes allow.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.geometry.transforms import jacobian, project, read_matrix
from whatwhere.image import Picture
from whatwhere.image.resample.resize import resized
from whatwhere.image.resample.warp import COLOUR_STEP, colour_source, is_opaque, sample_colours
from whatwhere.simd import in_parallel, inline, kernel
from whatwhere.simd import vector as v
from whatwhere.simd.vector import LANES, Vector

_TILE = 384  # pixels
_MIN_TILE = 12
_MAX_DEPTH_RATIO = 1.3  # A tile whose corners' depths differ by a larger factor is split.
_STEP_TOLERANCE = 0.15  # Steps that exceed a pixel by this much skip no detail that shows.
_MAX_SAMPLES = 12  # along each axis of a pixel
_MAX_BYTES = 2**31 - 1  # that a lane can index


def resampled(picture: Picture, matrix: NDArray[np.float64], size: tuple[int, int]) -> Image.Image:
    """The RGBA image of `size` onto which `matrix` maps an RGB picture's original. The rest is clear."""
    if picture.pixels.size > _MAX_BYTES:
        picture = resized(picture, 0.5)

    @cache
    def halved(times: int) -> tuple[NDArray, NDArray, NDArray]:
        level = resized(picture, 0.5**times)
        return *colour_source(level), np.linalg.inv(level.to_original)

    # With a positive determinant, depth is positive just in front of the camera.
    to_source = np.linalg.inv(matrix) * np.sign(np.linalg.det(matrix))
    canvas = np.zeros(size[::-1], np.int32)

    def draw(left: int, top: int, side: int) -> None:
        tile = canvas[top : top + side, left : left + side]
        height, width = tile.shape
        from_tile = to_source @ [[1, 0, left], [0, 1, top], [0, 0, 1]]
        x, y, depths = from_tile @ [[-1, width, width, -1], [-1, -1, height, height], [1, 1, 1, 1]]
        bounds = np.array(
            [x + depths, y + depths, picture.size[0] * depths - x, picture.size[1] * depths - y]
        )
        if not tile.size or (bounds < 0).all(axis=1).any():
            return
        if depths.max() > _MAX_DEPTH_RATIO * depths.min() and side > _MIN_TILE:
            for down, across in np.ndindex(2, 2):
                draw(left + across * side // 2, top + down * side // 2, side // 2)
        elif depths.min() > 0:
            _draw_tile(halved, from_tile, tile)

    corners = [(left, top) for top in range(0, size[1], _TILE) for left in range(0, size[0], _TILE)]
    in_parallel(lambda corner: draw(corner[0], corner[1], _TILE), corners)
    return Image.fromarray(canvas.view(np.uint8).reshape(*canvas.shape, 4))


def _draw_tile(halved: Callable[[int], tuple], to_source: NDArray, tile: NDArray[np.int32]) -> None:
    height, width = tile.shape
    slopes = jacobian((halved(0)[2] @ to_source).tolist(), width / 2, height / 2)
    steps = np.hypot(slopes[:2], slopes[2:])
    times = int(math.log2(max(steps.min() / 2, 1)))
    across, down = np.ceil(steps / 2**times - _STEP_TOLERANCE).clip(1, _MAX_SAMPLES).astype(int).tolist()
    source, opaque, from_original = halved(times)
    matrix = from_original @ to_source / (to_source[2] @ (width / 2, height / 2, 1))
    words = np.empty((height, width + -width % LANES), np.int32)
    _resample(source, opaque, matrix.astype(np.float32), across, down, words)
    tile[:] = words[:, :width]


@inline
def _byte(total: Vector, scale: float) -> Vector:
    return v.convert(v.convert(total, np.float32) * scale + 0.5, np.int32)


@kernel
def _resample(
    source: NDArray, opaque: NDArray, matrix: NDArray, across: int, down: int, words: NDArray
) -> None:
    """Fill `words` with RGBA pixels, each the mean of `across` by `down` samples.

    `source` and `opaque` come from `colour_source`. A pixel is opaque if its middle sample is.
    """
    right, bottom = source.shape[1] // 3 - 1, len(source) - 1
    to_source = read_matrix(matrix)
    scale, step_x, step_y = 1 / (across * down * COLOUR_STEP), 1 / across, 1 / down
    for row in range(len(words)):
        for first in range(0, words.shape[1], LANES):
            column = v.convert(v.lane_numbers() + first, np.float32)
            red = green = blue = alpha = v.splat(np.int32(0))
            for below in range(down):
                for beside in range(across):
                    x, y, _ = project(
                        to_source,
                        column + ((beside + 0.5) * step_x - 0.5),
                        row + (below + 0.5) * step_y - 0.5,
                    )
                    near_x, near_y = v.minimum(v.maximum(x, 0), right), v.minimum(v.maximum(y, 0), bottom)
                    colours = sample_colours(source, near_x, near_y)
                    red, green, blue = red + colours[0], green + colours[1], blue + colours[2]
                    if below == down >> 1 and beside == across >> 1:
                        shown = (abs(x - near_x) <= 0.5) & (abs(y - near_y) <= 0.5)
                        if len(opaque):
                            shown &= is_opaque(source, opaque, near_x, near_y)
                        alpha = -v.convert(shown, np.int32)
            colour = _byte(red, scale) | _byte(green, scale) << 8 | _byte(blue, scale) << 16 | -1 << 24
            v.store(words[row], first, colour & alpha)

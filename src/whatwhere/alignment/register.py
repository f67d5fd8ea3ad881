"""Registration: one picture laid exactly onto another, and the two shown together.

A colour picture seen through a homography, without aliasing.

The result is drawn in tiles. Where a tile shrinks the picture, each of its pixels is the mean of as many
samples along each axis as that takes, from a copy of the picture that is halved as often as both axes allow.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops

from whatwhere.alignment.align import Alignment, aligned, alignment_fields
from whatwhere.alignment.custom_features import Describer
from whatwhere.alignment.ecc import refined_on_intensities
from whatwhere.geometry.transforms import jacobian
from whatwhere.image import ImageLike, Picture, load
from whatwhere.image.resample.resize import resized
from whatwhere.image.resample.warp import COLOUR_STEP, colour_source, is_opaque, sample_colours
from whatwhere.simd import in_parallel, inline, kernel
from whatwhere.simd import vector as v
from whatwhere.simd.vector import LANES, Vector

_TILE, _SMALLEST_TILE = 384, 12
_EVEN_DEPTHS = 1.3  # A tile whose corners' depths differ by a larger factor is split.
_UNNOTICED = 0.15  # Steps that exceed a pixel by this much skip no detail that shows.
_MOST_SAMPLES = 12
_MOST_BYTES = 2**31 - 1  # that a lane can index


def resampled(picture: Picture, matrix: NDArray[np.float64], size: tuple[int, int]) -> Image.Image:
    """The RGBA image of `size` onto which `matrix` maps an RGB picture's original. The rest is clear."""
    if picture.pixels.size > _MOST_BYTES:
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
        if depths.max() > _EVEN_DEPTHS * depths.min() and side > _SMALLEST_TILE:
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
    across, down = np.ceil(steps / 2**times - _UNNOTICED).clip(1, _MOST_SAMPLES).astype(int).tolist()
    source, opaque, from_original = halved(times)
    matrix = from_original @ to_source / (to_source[2] @ (width / 2, height / 2, 1))
    words = np.empty((height, width + -width % LANES), np.int32)
    _resample(source, opaque, matrix.astype(np.float32), across, down, words)
    tile[:] = words[:, :width]


@inline
def _mapped(matrix: NDArray, column: Vector, row: float) -> tuple[Vector, Vector]:
    nearness = 1 / (column * matrix[2, 0] + (row * matrix[2, 1] + matrix[2, 2]))
    x = (column * matrix[0, 0] + (row * matrix[0, 1] + matrix[0, 2])) * nearness
    return x, (column * matrix[1, 0] + (row * matrix[1, 1] + matrix[1, 2])) * nearness


@inline
def _byte(total: Vector, scale: float) -> Vector:
    return v.convert(v.convert(total, np.float32) * scale + 0.5, np.int32)


@kernel
def _resample(
    source: NDArray, opaque: NDArray, matrix: NDArray, across: int, down: int, words: NDArray
) -> None:
    """Each word is an RGBA pixel, the mean of `across` by `down` samples. It shows if the middle one does."""
    right, bottom = source.shape[1] // 3 - 1, len(source) - 1
    scale, step_x, step_y = 1 / (across * down * COLOUR_STEP), 1 / across, 1 / down
    for row in range(len(words)):
        for first in range(0, words.shape[1], LANES):
            column = v.convert(v.lane_numbers() + first, np.float32)
            red = green = blue = alpha = v.splat(np.int32(0))
            for below in range(down):
                for beside in range(across):
                    x, y = _mapped(
                        matrix, column + ((beside + 0.5) * step_x - 0.5), row + (below + 0.5) * step_y - 0.5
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


@dataclass(frozen=True, eq=False)
class Registration(Alignment):
    """An `Alignment` that draws its pictures, in colour, and in the frame and at the full size of b.

    They are read again for the first drawing, and must not change before it.
    """

    _image_a: ImageLike = field(repr=False)
    _image_b: ImageLike = field(repr=False)
    _size_b: tuple[int, int] = field(repr=False)

    _needs_sources = False

    def warped(self) -> Image.Image:
        """Picture a as RGBA. Where it does not reach, it is black and transparent."""
        return self._warped.copy()

    def overlay(self) -> Image.Image:
        """The mean of both pictures as RGB, and b alone where a does not reach."""
        canvas = self._read_b()
        canvas.paste(self._warped, mask=self._warped.getchannel("A").point(lambda alpha: (alpha + 1) // 2))
        return canvas

    def difference(self) -> Image.Image:
        """The absolute difference in each channel as RGB, and black where a does not reach."""
        canvas, a = Image.new("RGB", self._size_b), self._warped
        canvas.paste(ImageChops.difference(a.convert("RGB"), self._read_b()), mask=a)
        return canvas

    def _picture(self, *_: ImageLike) -> Image.Image:
        return self.overlay()

    @cached_property
    def _warped(self) -> Image.Image:
        return resampled(load(self._image_a, colour=True, share=True), self.matrix, self._size_b)

    def _read_b(self) -> Image.Image:
        return Image.fromarray(load(self._image_b, colour=True, share=True).pixels)


def register(
    image_a: ImageLike,
    image_b: ImageLike,
    *,
    model: str = "projective",
    features: str | Describer = "sift",
    mask_a: ImageLike | None = None,
    mask_b: ImageLike | None = None,
) -> Registration | None:
    """Lay one picture onto another to a small fraction of a pixel.

    This is `align`, with the same arguments, followed by a refinement on the grey values. That tolerates
    changes of exposure and light, and parts that are hidden or have moved.

    Returns
    -------
    Registration or None
        None where `align` gives None.

    Examples
    --------
    >>> register("examples/objects/cat.jpg", "examples/photo.jpg").warped().mode
    'RGBA'
    """
    found = aligned(image_a, image_b, model, features, mask_a, mask_b)
    if found is None:
        return None
    overlap, proposal = found
    overlap = refined_on_intensities(overlap, model)
    return Registration(*alignment_fields(overlap, proposal), image_a, image_b, overlap.b.size)

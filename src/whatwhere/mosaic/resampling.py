"""A colour picture seen through a homography, without aliasing.

The result is drawn in tiles. Where a tile shrinks the picture, each of its pixels is the mean of as many
samples along each axis as that takes, from a copy of the picture that is halved as often as both axes allow.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.geometry.matrices import jacobian
from whatwhere.image import Picture
from whatwhere.image.mipmap import Mipmap
from whatwhere.image.planes import to_pixels
from whatwhere.simd import in_parallel

_TILE, _SMALLEST_TILE = 384, 12
_EVEN_DEPTHS = 1.3  # A tile whose corners' depths differ by a larger factor is split.
_UNNOTICED = 0.15  # Steps that exceed a pixel by this much skip no detail that shows.
_MOST_SAMPLES = 12


def resampled(picture: Picture, matrix: NDArray[np.float64], size: tuple[int, int]) -> Image.Image:
    """The RGBA image of `size` onto which `matrix` maps an RGB picture's original. The rest is clear."""
    channels = [
        Mipmap(picture.pixels[..., channel], picture.to_original, None if channel else picture.mask)
        for channel in range(3)
    ]
    # With a positive determinant, depth is positive just in front of the camera.
    to_source = np.linalg.inv(matrix) * np.sign(np.linalg.det(matrix))
    canvas = np.zeros((size[1], size[0], 4), np.uint8)

    def draw(left: int, top: int, side: int) -> None:
        tile = canvas[top : top + side, left : left + side]
        height, width = tile.shape[:2]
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
            _draw_tile(channels, from_tile, tile)

    corners = [(left, top) for top in range(0, size[1], _TILE) for left in range(0, size[0], _TILE)]
    in_parallel(lambda corner: draw(corner[0], corner[1], _TILE), corners)
    return Image.fromarray(canvas)


def _draw_tile(channels: list[Mipmap], to_source: NDArray, tile: NDArray[np.uint8]) -> None:
    height, width = tile.shape[:2]
    slopes = np.reshape(jacobian(to_source.tolist(), width / 2, height / 2), (2, 2))
    steps = np.hypot(*slopes) / channels[0].pixel_size
    counts = np.ceil(steps / max(1, steps.min() / 2) - _UNNOTICED).clip(1, _MOST_SAMPLES)
    across, down = counts.astype(int).tolist()
    from_fine = np.array([[1 / across, 0, 0.5 / across - 0.5], [0, 1 / down, 0.5 / down - 0.5], [0, 0, 1]])
    views = [channel.view(to_source @ from_fine, (width * across, height * down)) for channel in channels]
    shown = views[0][1][down // 2 :: down, across // 2 :: across] * np.uint8(255)
    for channel, (plane, _) in enumerate(views):
        pixels = to_pixels(plane)
        if across * down > 1:
            pixels = np.asarray(Image.fromarray(pixels).reduce((across, down)))
        tile[..., channel] = pixels & shown
    tile[..., 3] = shown

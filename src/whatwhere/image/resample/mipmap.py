"""A picture at halving sizes, from which any view of it can be drawn without aliasing."""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.picture import Picture, invert_scale_shift
from whatwhere.image.resample.warp import warp
from whatwhere.simd import kernel

_MAX_STEP = 1.6  # source pixels between two samples; more would skip detail
_HALVING = np.array([[0.5, 0, -0.25], [0, 0.5, -0.25], [0, 0, 1]])


class Mipmap:
    """One channel of a picture, addressed in the coordinates of its original.

    Parameters
    ----------
    pixels : (H, W) uint8 ndarray
    to_original : (3, 3) ndarray
        Scales and shifts `pixels` onto the original.
    mask : (H, W) bool ndarray, optional
        Elsewhere, a view counts as outside the picture.
    """

    def __init__(
        self,
        pixels: NDArray[np.uint8],
        to_original: NDArray[np.float64],
        mask: NDArray[np.bool_] | None = None,
    ) -> None:
        self.pixel_size = float(to_original[0, 0])
        from_original = invert_scale_shift(to_original)
        self._levels: dict[int, tuple[NDArray, NDArray]] = {0: (np.ascontiguousarray(pixels), from_original)}
        self._mask = None if mask is None else Mipmap(mask * np.uint8(255), to_original)

    def view(
        self, to_original: NDArray[np.float64], size: tuple[int, int]
    ) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
        """Draw a plane of `size` whose pixels `to_original` maps onto the picture. See `warp`."""
        (a, b, c), (d, e, f), (g, h, i) = to_original.tolist()
        width, height = size
        corners = (0, 0), (width, 0), (width, height), (0, height)
        depths = [g * x + h * y + i for x, y in corners]
        if not (min(depths) > 0 or max(depths) < 0):  # No camera gives a view that the horizon crosses.
            return np.zeros(size[::-1], np.int16), np.zeros(size[::-1], bool)

        # A homography enlarges an area by its determinant over the cube of the depth.
        determinant = a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
        enlargement = abs(determinant * sum(depths) / 4 / math.prod(depths))
        step = math.sqrt(enlargement) / self.pixel_size
        pixels, from_original = self._level(math.ceil(math.log2(max(step / _MAX_STEP, 1))))
        plane, inside = warp(pixels, from_original.dot(to_original) / i, size)
        return plane, inside if self._mask is None else inside & (self._mask.view(to_original, size)[0] > 0)

    def _level(self, level: int) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
        if level not in self._levels:
            pixels, from_original = self._level(level - 1)
            if min(pixels.shape) >= 2:
                halved = np.empty((pixels.shape[0] // 2, pixels.shape[1] // 2), np.uint8)
                _halve(pixels, halved)
                pixels, from_original = halved, _HALVING @ from_original
            self._levels[level] = pixels, from_original
        return self._levels[level]


def channels_of(picture: Picture) -> list[Mipmap]:
    """A mipmap for each of the picture's red, green and blue."""
    return [Mipmap(picture.pixels[..., channel], picture.to_original) for channel in range(3)]


@kernel
def _halve(pixels: NDArray, halved: NDArray) -> None:
    for y in range(len(halved)):
        above, below, row = pixels[2 * y], pixels[2 * y + 1], halved[y]
        for x in range(len(row)):
            row[x] = (np.int16(above[2 * x]) + above[2 * x + 1] + below[2 * x] + below[2 * x + 1] + 2) >> 2

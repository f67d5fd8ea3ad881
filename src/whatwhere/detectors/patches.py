"""Boxes, and the pixels under them at a chosen size."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.appearance.hog import felzenszwalb_planes

_CELL = 4


def sides_of(boxes: NDArray) -> NDArray[np.float64]:
    """Widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def sizes_of(boxes: NDArray) -> NDArray[np.float64]:
    """The square roots of the areas."""
    return np.sqrt((boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1]))


def centres_of(boxes: NDArray) -> NDArray[np.float64]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def boxes_around(centres: NDArray, sides: NDArray) -> NDArray[np.float64]:
    return np.concatenate([centres - sides / 2, centres + sides / 2], axis=-1)


def clipped(boxes: NDArray, pixels: NDArray) -> NDArray[np.float64]:
    """The parts of the boxes that lie in the picture."""
    height, width = pixels.shape[:2]
    return np.minimum(np.maximum(boxes, -0.5), np.array([width, height, width, height]) - 0.5)


def cut(pixels: NDArray[np.uint8], box: NDArray, size: tuple[int, int]) -> NDArray[np.uint8]:
    """The box's content at `size` ``(width, height)``, filtered as a pyramid is. The border continues."""
    x0, y0, x1, y1 = (box + 0.5).tolist()
    reach = 1 + max((x1 - x0) / size[0], (y1 - y0) / size[1])
    left, top, right, bottom = int(x0 - reach) - 1, int(y0 - reach) - 1, int(x1 + reach), int(y1 + reach)
    if left >= 0 and top >= 0 and right < pixels.shape[1] and bottom < len(pixels):
        region = pixels[top : bottom + 1, left : right + 1]
    else:
        rows = pixels.take(np.arange(top, bottom + 1), axis=0, mode="clip")
        region = rows.take(np.arange(left, right + 1), axis=1, mode="clip")
    within = x0 - left, y0 - top, x1 - left, y1 - top
    return np.asarray(Image.fromarray(region).resize(size, Image.Resampling.BILINEAR, within))


def patch_gradients(patch: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Felzenszwalb's planes with small cells, for comparing and aligning boxes whatever method found them."""
    return felzenszwalb_planes(np.ascontiguousarray(patch), _CELL)

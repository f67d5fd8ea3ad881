"""The sides, sizes and centres of boxes, and the patches that are cut from them."""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.gradient.hog import felzenszwalb_planes
from whatwhere.image.resample.resize import cut, resize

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


def cut_blurred(pixels: NDArray[np.uint8], box: NDArray, size: tuple[int, int], detail: float) -> NDArray:
    """As if enlarged from that share of `size`. Small objects are, so blur must not speak against one."""
    patch = cut(pixels, box, (math.ceil(size[0] * detail), math.ceil(size[1] * detail)))
    return resize(patch, size) if detail < 1 else patch


def patch_gradients(patch: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Felzenszwalb's planes with small cells, for comparing and aligning boxes whatever method found them."""
    return felzenszwalb_planes(np.ascontiguousarray(patch), _CELL)

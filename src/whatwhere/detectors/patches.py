"""Patches cut from boxes, and their HOG descriptors."""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.gradient.hog import felzenszwalb_planes
from whatwhere.image.resample.resize import cut, resize

_CELL = 4  # pixels


def cut_blurred(pixels: NDArray[np.uint8], box: NDArray, size: tuple[int, int], detail: float) -> NDArray:
    """The box at `size`, with only that share of `detail`. It imitates a small object that is upscaled."""
    patch = cut(pixels, box, (math.ceil(size[0] * detail), math.ceil(size[1] * detail)))
    return resize(patch, size) if detail < 1 else patch


def patch_gradients(patch: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Felzenszwalb's planes with small cells, for comparing and aligning boxes whatever method found them."""
    return felzenszwalb_planes(np.ascontiguousarray(patch), _CELL)

"""The unmasked pixels as a flat array, for colour features that ignore position."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike
from whatwhere.image.colour_spaces import load_colours
from whatwhere.simd import kernel


def visible_colours(image: ImageLike, mask: ImageLike | None) -> NDArray[np.uint8]:
    """R, G and B of each pixel that is opaque and within the mask, in one flat array."""
    pixels, used = load_colours(image, mask)
    if used is None:
        return pixels.reshape(-1)
    kept = np.empty(pixels.size, np.uint8)
    return kept[: _keep(pixels.reshape(-1), used.ravel().view(np.uint8), kept)]


@kernel
def _keep(rgb: NDArray, used: NDArray, kept: NDArray) -> int:
    length = 0
    for pixel in range(len(used)):
        for plane in range(3):  # always written, as a branch on a ragged mask costs more
            kept[np.uint64(length + plane)] = rgb[np.uint64(3 * pixel + plane)]
        length += 3 * (used[pixel] != 0)
    return length

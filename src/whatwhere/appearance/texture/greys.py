"""The input of every texture feature: grey pixels and a mask."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike, load_masked

#: Which pixels count. None if all do.
Used: TypeAlias = NDArray[np.bool_] | None


def grey_pixels(image: ImageLike, mask: ImageLike | None) -> tuple[NDArray[np.uint8], Used]:
    """The picture in grey, and which pixels count. The others are filled with the mean of those."""
    picture = load_masked(image, mask)
    if (used := picture.mask) is None:
        return picture.pixels, None
    mean = round(picture.pixels.mean(where=used)) if used.any() else 0
    return np.where(used, picture.pixels, np.uint8(mean)), np.ascontiguousarray(used)

"""A way past the loader for arrays that need nothing of it: its copy can take as long as a feature does."""

import numpy as np

from whatwhere.image.decoding import MAX_PIXELS
from whatwhere.image.picture import ImageLike, Picture

_IDENTITY = np.eye(3)
_IDENTITY.flags.writeable = False


def borrowed(image: ImageLike) -> ImageLike:
    """A grey or RGB array of bytes as a `Picture` that shares its memory, and any other image as it is."""
    if type(image) is not np.ndarray or image.dtype != np.uint8:
        return image
    if image.ndim < 2 or image.shape[2:] not in ((), (3,)) or not 0 < image.size <= MAX_PIXELS:
        return image
    return Picture(np.ascontiguousarray(image), None, (image.shape[1], image.shape[0]), _IDENTITY)

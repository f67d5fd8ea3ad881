"""Pictures for work that is over before the caller's array can change, and so needs no copy of it."""

import numpy as np

from whatwhere.image.decoding import MAX_PIXELS
from whatwhere.image.loading import load
from whatwhere.image.picture import ImageLike, Picture


def borrow(image: ImageLike, *, colour: bool = False) -> Picture:
    """As `load`, but an array that has the right form already is only viewed."""
    if not (
        type(image) is np.ndarray
        and image.dtype == np.uint8
        and (image.shape[2:] == (3,) if colour else image.ndim == 2)
        and 0 < image.size <= MAX_PIXELS
    ):
        return load(image, colour=colour)
    pixels = np.ascontiguousarray(image).view()
    pixels.flags.writeable = False
    return Picture(pixels, None, (image.shape[1], image.shape[0]), np.eye(3))

"""One of the two pictures to align, decoded once."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import ImageLike, load, load_mask
from whatwhere.image.mipmap import Mipmap
from whatwhere.keypoints.glances import Photo

_LONG_SIDE = 2000  # A larger picture is reduced to between this and twice as much.


class Side:
    """A picture's `photo`, in which keypoints are sought, and its pixels, on which poses are tested.

    Attributes
    ----------
    size : (width, height)
        Of the original, whose coordinates all matrices use.
    pixel_size : float
        How many of the original's pixels make one that was kept.
    """

    def __init__(self, image: ImageLike, mask: ImageLike | None = None) -> None:
        picture = load(image, min_side=_LONG_SIDE, max_side=2 * _LONG_SIDE)
        if mask is not None:
            picture = replace(picture, mask=load_mask(mask, picture))
        self.photo, self.size = Photo(picture), picture.size
        self._greys = Mipmap(picture.pixels, picture.to_original)
        self._mask = (
            None if picture.mask is None else Mipmap(picture.mask * np.uint8(255), picture.to_original)
        )
        self.pixel_size = self._greys.pixel_size

    def view(
        self, to_original: NDArray, size: tuple[int, int]
    ) -> tuple[NDArray[np.int16], NDArray[np.bool_]]:
        """As `Mipmap.view`. What the mask excludes counts as outside."""
        plane, inside = self._greys.view(to_original, size)
        if self._mask is not None:
            inside &= self._mask.view(to_original, size)[0] > 0
        return plane, inside

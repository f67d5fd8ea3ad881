"""What the texture features ask of their input: grey pixels, which of them count, and sane numbers."""

from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike, load, load_mask
from whatwhere.image.decoding import MAX_PIXELS

#: Which pixels count. None if all do.
Used: TypeAlias = NDArray[np.bool_] | None


def grey_pixels(image: ImageLike, mask: ImageLike | None) -> tuple[NDArray[np.uint8], Used]:
    """The picture in grey, and which pixels count. The others are painted over with the mean of those."""
    if mask is None and isinstance(image, np.ndarray) and _is_grey(image):
        return np.ascontiguousarray(image), None  # Loading a small picture takes as long as describing it.
    picture = load(image)
    used = picture.mask if mask is None else load_mask(mask, picture)
    if used is None:
        return picture.pixels, None
    mean = round(picture.pixels.mean(where=used)) if used.any() else 0
    return np.where(used, picture.pixels, np.uint8(mean)), np.ascontiguousarray(used)


def _is_grey(array: NDArray) -> bool:
    return array.dtype == np.uint8 and array.ndim == 2 and 0 < array.size <= MAX_PIXELS


def check_whole(name: str, value: object, least: int, most: int) -> None:
    """Refuse all but a whole number in a range."""
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise ArgumentError(f"{name} must be a whole number from {least} to {most}, got {value!r}")

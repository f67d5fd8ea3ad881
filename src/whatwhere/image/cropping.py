"""A region of a photo as a query."""

import math
from collections.abc import Sequence

import numpy as np

from whatwhere.errors import ArgumentError
from whatwhere.image.decoding import Decoder
from whatwhere.image.loading import load
from whatwhere.image.picture import ImageLike, Picture, name_of

_REGION_SIDE = 600  # the pixels along a region that are enough


def cut_out(image: ImageLike, region: Sequence[float], *, colour: bool = False) -> Picture:
    """A part of a photo as a picture of its own, from no more of the photo's pixels than it needs."""
    try:
        x0, y0, x1, y1 = box = np.array(region, float).reshape(4).tolist()
    except (TypeError, ValueError):
        raise ArgumentError(f"region must be four numbers (x0, y0, x1, y1), got {region!r}") from None
    if not (np.isfinite(box).all() and x0 < x1 and y0 < y1):
        raise ArgumentError(
            f"region (x0, y0, x1, y1) must be finite with x0 < x1 and y0 < y1, got {region!r}"
        )

    long_side = _long_side(image)
    extent = max(min(x1, long_side) - max(x0, 0), min(y1, long_side) - max(y0, 0), 1)
    side = math.ceil(long_side * _REGION_SIDE / extent)
    picture = load(image, colour=colour, min_side=side, max_side=2 * side)
    width, height = picture.size
    if x0 >= width or y0 >= height or x1 <= 0 or y1 <= 0:
        raise ArgumentError(f"{name_of(image)}: region {region!r} is outside its {width} x {height} pixels")

    ends = np.linalg.solve(picture.to_original, [[x0, x1], [y0, y1], [1, 1]])[:2]
    lasts = np.array(picture.pixels.shape)[1::-1, None] - 1
    (left, right), (top, bottom) = np.rint(ends.clip(0, lasts)).astype(int).tolist()
    part = np.s_[top : bottom + 1, left : right + 1]
    pixels, mask = picture.pixels[part].copy(), None if picture.mask is None else picture.mask[part]
    return Picture(pixels, mask, (pixels.shape[1], pixels.shape[0]), np.eye(3))


def _long_side(image: ImageLike) -> int:
    if isinstance(image, Picture):
        return max(image.size)
    with Decoder(image) as decoder:
        return max(decoder.size)

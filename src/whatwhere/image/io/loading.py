"""The one loader: any image in, an upright 8-bit `Picture` of a chosen size out, whole or as a region."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image.io.arrays import eight_bit_pixels, is_8_bit, reduced_pixels
from whatwhere.image.io.bit_depth import eight_bit_bands, flatten, non_zero
from whatwhere.image.io.decoding import MAX_JPEG_REDUCTION, Decoder, Raster, size_of, stored_size
from whatwhere.image.io.orientation import EXIF_ORIENTATIONS
from whatwhere.image.picture import ImageLike, Picture, name_of
from whatwhere.validation import check_positive_whole

_IDENTITY = np.eye(3)
_IDENTITY.flags.writeable = False

_REGION_SIDE = 600  # A region is decoded with at least this many pixels on its long side, if it has them.


def load(
    image: ImageLike,
    *,
    colour: bool = False,
    max_side: int | None = None,
    min_side: int | None = None,
    share: bool = False,
) -> Picture:
    """Read an image as a viewer shows it. It is never enlarged, and the caller's copy never changes.

    Parameters
    ----------
    image : path, bytes, Pillow image, array or Picture
        Arrays are grey or RGB, with or without alpha. Of a file with several frames, the first is read.
    colour : bool
        RGB rather than grey.
    max_side : int, optional
        The longest that the long side may be.
    min_side : int, optional
        With `max_side`: any long side between the two will do. The smallest that a cheap whole-number
        reduction gives is taken, which saves resampling.
    share : bool
        Let the result be a view of the caller's array, for one who is done with it before that changes.

    Raises
    ------
    ImageError
        With the name of the image and the reason why it cannot be read.

    Examples
    --------
    >>> picture = load(np.zeros((3000, 4000)), max_side=1024, min_side=640)
    >>> picture.pixels.shape, picture.size
    ((500, 667), (4000, 3000))
    """
    if max_side is not None or min_side is not None:
        _check_sides(max_side, min_side)
    if isinstance(image, np.ndarray) and is_8_bit(image, colour) and _fits(image.shape, max_side, min_side):
        pixels = eight_bit_pixels(image, colour, share)
        pixels.setflags(write=False)
        return Picture(pixels, None, size_of(pixels), _IDENTITY)
    if isinstance(image, Picture):
        return _reload(image, colour, max_side, min_side)

    with Decoder(image) as decoder:
        reduction, resampled_side = _plan(max(decoder.size), max_side, min_side)
        raster, applied, orientation = decoder.decode(colour=colour, reduction=reduction, full_depth=False)
        small = _reduce(raster, colour, reduction // applied)

    size, step = np.array(decoder.size), np.full(2, float(reduction))
    if resampled_side is not None:
        width, height = np.maximum(1, np.rint(size * resampled_side / size.max())).astype(int).tolist()
        # A reduced picture's last row and column may overhang the original; the box leaves that out.
        right, bottom = size / reduction
        small = small.resize((width, height), Image.Resampling.BICUBIC, box=(0, 0, right, bottom))
        step = size / (width, height)

    turn = EXIF_ORIENTATIONS[orientation]
    small = turn.apply(small)
    if turn.swaps:
        size, step = size[::-1], step[::-1]
    overhang = step * small.size - size
    x0, y0 = (step - 1) / 2 - overhang * turn.reverses
    to_original = np.array([[step[0], 0, x0], [0, step[1], y0], [0, 0, 1]])

    pixels, mask = flatten(small)
    pixels.flags.writeable = False
    return Picture(pixels, mask, (int(size[0]), int(size[1])), to_original)


def load_masked(
    image: ImageLike,
    mask: ImageLike | None,
    *,
    colour: bool = False,
    max_side: int | None = None,
    min_side: int | None = None,
) -> Picture:
    """As `load` with `share`, and with only those pixels opaque that `mask`, if any, allows."""
    picture = load(image, colour=colour, max_side=max_side, min_side=min_side, share=True)
    return picture if mask is None else replace(picture, mask=load_mask(mask, picture))


def load_mask(mask: ImageLike, picture: Picture) -> NDArray[np.bool_]:
    """Which of ``picture.pixels`` to use: those that are opaque, and not zero in `mask`.

    `mask` is any image of the picture's original size. The result has shape ``picture.pixels.shape[:2]``.
    """
    if isinstance(mask, Picture):
        used = _non_zero(mask.pixels) if mask.mask is None else _non_zero(mask.pixels) & mask.mask
        size, to_mask = mask.size, np.linalg.solve(mask.to_original, picture.to_original)
    else:
        used = _non_zero(mask)
        size, to_mask = size_of(used), picture.to_original
    if size != picture.size:
        raise ImageError(
            f"{name_of(mask)}: the mask is {size[0]} x {size[1]}, "
            f"but its picture is {picture.size[0]} x {picture.size[1]}"
        )
    used = _sample(used, to_mask, picture.pixels.shape)
    return used if picture.mask is None else used & picture.mask


def check_region(region: Sequence[float]) -> list[float]:
    """The four edges of a valid region."""
    try:
        x0, y0, x1, y1 = box = np.array(region, float).reshape(4).tolist()
    except (TypeError, ValueError):
        raise ArgumentError(f"region must be four numbers (x0, y0, x1, y1), got {region!r}") from None
    if not (np.isfinite(box).all() and x0 < x1 and y0 < y1):
        raise ArgumentError(
            f"region (x0, y0, x1, y1) must be finite with x0 < x1 and y0 < y1, got {region!r}"
        )
    return box


def cut_out(image: ImageLike, region: Sequence[float], *, colour: bool = False) -> Picture:
    """A part of a photo as a picture of its own, from no more of the photo's pixels than it needs."""
    x0, y0, x1, y1 = check_region(region)
    long_side = max(stored_size(image))
    extent = max(min(x1, long_side) - max(x0, 0), min(y1, long_side) - max(y0, 0), 1)
    side = math.ceil(long_side * _REGION_SIDE / extent)
    picture = load(image, colour=colour, min_side=side, max_side=2 * side)
    width, height = picture.size
    if x0 >= width or y0 >= height or x1 <= 0 or y1 <= 0:
        raise ArgumentError(f"{name_of(image)}: region {region!r} is outside its {width} x {height} pixels")

    ends = np.linalg.solve(picture.to_original, np.array([[x0, x1], [y0, y1], [1, 1]]))[:2]
    lasts = np.array(picture.pixels.shape)[1::-1, None] - 1
    (left, right), (top, bottom) = np.rint(ends.clip(0, lasts)).astype(int).tolist()
    part = np.s_[top : bottom + 1, left : right + 1]
    pixels, mask = picture.pixels[part].copy(), None if picture.mask is None else picture.mask[part]
    return Picture(pixels, mask, (pixels.shape[1], pixels.shape[0]), np.eye(3))


def _check_sides(max_side: int | None, min_side: int | None) -> None:
    for name, side in ("max_side", max_side), ("min_side", min_side):
        if side is not None:
            check_positive_whole(name, side)
    if min_side is not None and max_side is not None and min_side > max_side:
        raise ArgumentError(f"min_side ({min_side}) must not exceed max_side ({max_side})")


@lru_cache(64)
def _plan(side: int, max_side: int | None, min_side: int | None) -> tuple[int, int | None]:
    """The whole-number reduction for a long side of `side`, and the side to resample to after it, if any."""
    if max_side is None:
        return 1, None
    shortest = max_side if min_side is None else min_side
    reduction = _cheap_reduction(side, shortest)
    if math.ceil(side / reduction) <= max_side:
        return reduction, None
    return _cheap_reduction(side, max_side + 1), max_side


@lru_cache(64)
def _fits(shape: tuple[int, ...], max_side: int | None, min_side: int | None) -> bool:
    return _plan(max(shape[:2] or (0,)), max_side, min_side) == (1, None)


def _cheap_reduction(side: int, shortest: int) -> int:
    """The largest cheap factor that leaves at least `shortest` pixels, or 1.

    Cheap are 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 40, ...: a JPEG decoder does all of the reduction that it
    can, or all but a factor of 3. Other formats follow suit, so that the format never changes the result.
    """
    largest = side if shortest == 1 else (side - 1) // (shortest - 1)
    in_decoder = largest - largest % MAX_JPEG_REDUCTION
    return max(1, in_decoder, *(factor for factor in (1, 2, 3, 4, 6, 12) if factor <= largest))


def _reduce(raster: Raster, colour: bool, factor: int) -> Image.Image:
    """Average blocks of `factor` x `factor` pixels into an 8-bit image."""
    if isinstance(raster, np.ndarray) and is_8_bit(raster, colour):
        pixels = (
            reduced_pixels(raster, colour, factor) if factor > 1 else eight_bit_pixels(raster, colour, True)
        )
        return Image.fromarray(pixels)
    mode = "RGB" if colour else "L"
    if isinstance(raster, Image.Image) and raster.mode == mode and not raster.has_transparency_data:
        return raster.reduce(factor) if factor > 1 else raster
    width, height = (math.ceil(side / factor) for side in size_of(raster))
    small, top = None, 0
    for band in eight_bit_bands(raster, colour, rows_multiple=factor):
        band = band.reduce(factor) if factor > 1 else band
        if band.height == height:
            return band
        small = small or Image.new(band.mode, (width, height))
        small.paste(band, (0, top))
        top += band.height
    assert small is not None
    return small


def _reload(picture: Picture, colour: bool, max_side: int | None, min_side: int | None) -> Picture:
    shape = picture.pixels.shape
    if (len(shape) == 3) == colour and _fits(shape, max_side, min_side):
        return picture
    new = load(picture.pixels, colour=colour, max_side=max_side, min_side=min_side)
    mask = None if picture.mask is None else _sample(picture.mask, new.to_original, new.pixels.shape)
    return Picture(new.pixels, mask, picture.size, picture.to_original @ new.to_original)


def _non_zero(mask: ImageLike) -> NDArray[np.bool_]:
    """Where the stored values are not zero. A label of 1 would not survive scaling to 8 bits or to grey."""
    with Decoder(mask) as decoder:
        raster, _, orientation = decoder.decode()
        used = non_zero(raster)
    return np.asarray(EXIF_ORIENTATIONS[orientation].apply(used)).view(np.bool_)


def _sample(
    mask: NDArray[np.bool_], to_mask: NDArray[np.floating], shape: tuple[int, ...]
) -> NDArray[np.bool_]:
    """The values of `mask` under the pixel centres of a picture that `to_mask` scales and shifts onto it."""
    rows = np.rint(np.arange(shape[0]) * to_mask[1, 1] + to_mask[1, 2]).astype(np.intp)
    columns = np.rint(np.arange(shape[1]) * to_mask[0, 0] + to_mask[0, 2]).astype(np.intp)
    return mask.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")

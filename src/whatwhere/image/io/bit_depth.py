"""From stored pixels of any mode and number type to 8-bit grey or RGB, a band of rows at a time.

Bands bound the memory: a huge picture is never converted, or copied, as a whole.
"""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.image.io import pillow_limit
from whatwhere.image.io.decoding import Raster, size_of
from whatwhere.image.io.tiff import is_negative

_BAND_PIXELS = 1 << 21
_INTEGER_WHITES = tuple(2**bits - 1 for bits in (8, 10, 12, 14, 16))
_OVERSHOOT = 0.1  # filters ring a little past black and white
_MIN_PEAK_OF_8_BIT_FLOATS = 32  # floats that peak lower are measurements rather than 8-bit values
_LIGHT = 200  # content this light on average would vanish on white


def eight_bit_bands(raster: Raster, colour: bool, rows_multiple: int) -> Iterator[Image.Image]:
    """`raster` from top to bottom in mode L or RGB, or in La or RGBa if it has transparency.

    Those two hold colours multiplied by alpha, so hidden ones are gone before anything is averaged.
    """
    ranges = _ranges(raster) if _is_deep(raster) else None
    for band in _bands(raster, rows_multiple):
        if ranges is not None:
            band = _quantise(np.atleast_3d(np.asarray(band)), *ranges)
            band = ~band if is_negative(raster) else band
        yield _in_working_mode(band if isinstance(band, Image.Image) else _as_pillow(band), colour)


def flatten(image: Image.Image) -> tuple[NDArray[np.uint8], NDArray[np.bool_] | None]:
    """The pixels of an image in a working mode, on a background that they show against, and their mask."""
    if image.mode in ("L", "RGB"):
        return np.asarray(image), None
    *channels, alpha = image.split()
    visible = Image.merge("RGB", channels) if len(channels) == 3 else channels[0]
    opacity = np.asarray(alpha)
    pixels = np.asarray(visible)
    if 255 * int(np.asarray(visible.convert("L")).sum()) <= _LIGHT * int(opacity.sum()):
        white = 255 - (opacity if pixels.ndim == 2 else opacity[..., None])
        pixels = np.minimum(pixels, 255 - white) + white  # resampling can leave a colour above its alpha
    mask = opacity > opacity.max() // 2
    return pixels, None if mask.all() else mask


def non_zero(raster: Raster) -> Image.Image:
    """Where `raster` is neither black, transparent nor NaN, as an image of 0 and 1."""
    bands = []
    for band in eight_bit_bands(raster, False, 1) if is_negative(raster) else _bands(raster, 1):
        if isinstance(band, Image.Image) and not _is_deep(band):
            band = _in_working_mode(band, colour=True)
        values, alpha = _split_alpha(np.atleast_3d(np.asarray(band)))
        used = ((values > 0) | (values < 0)).any(axis=2, keepdims=True)
        bands.append(used if alpha is None else used & (alpha > 0))
    return Image.fromarray(np.concatenate(bands)[..., 0].view(np.uint8))


def _bands(raster: Raster, rows_multiple: int) -> Iterator[Raster]:
    width, height = size_of(raster)
    rows = math.ceil(_BAND_PIXELS / width / rows_multiple) * rows_multiple
    if rows >= height:
        yield raster
        return
    for top in range(0, height, rows):
        bottom = min(top + rows, height)
        with pillow_limit.lifted():
            band = (
                raster[top:bottom] if isinstance(raster, np.ndarray) else raster.crop((0, top, width, bottom))
            )
        yield band


def _is_deep(raster: Raster) -> bool:
    if isinstance(raster, Image.Image):
        return raster.mode.startswith(("I", "F"))
    return raster.dtype not in (np.uint8, np.bool_)


def _as_pillow(band: np.ndarray) -> Image.Image:
    if band.dtype == np.bool_:
        band = band * np.uint8(255)
    return Image.fromarray(np.ascontiguousarray(band[..., 0] if band.shape[2] == 1 else band))


def _in_working_mode(band: Image.Image, colour: bool) -> Image.Image:
    if band.has_transparency_data:
        route = ["LA"] * (band.mode == "La") + (["RGBA", "RGBa"] if colour else ["RGBA", "LA", "La"])
    else:
        route = ["RGB"] * (band.mode == "LAB") + ["RGB" if colour else "L"]
    for mode in route:
        if band.mode != mode:
            band = band.convert(mode)
    return band


def _split_alpha(values: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    return (values[..., :-1], values[..., -1:]) if values.shape[2] in (2, 4) else (values, None)


def _ranges(raster: Raster) -> tuple[tuple[float, float], tuple[float, float]]:
    """The values that stand for black and white, and for transparent and opaque."""
    low, high, highest_alpha = math.inf, -math.inf, 0.0
    for band in _bands(raster, 1):
        values, alpha = _split_alpha(np.atleast_3d(np.asarray(band)))
        counted = np.isfinite(values)
        if alpha is not None:
            counted &= alpha > 0
            highest_alpha = max(highest_alpha, float(alpha.max(initial=0, where=np.isfinite(alpha))))
        if counted.any():
            seen = values if counted.all() else values[counted]
            low, high = min(low, float(seen.min())), max(high, float(seen.max()))
    is_float = values.dtype.kind == "f"
    return black_and_white(low, high, is_float), black_and_white(0, highest_alpha, is_float)


def black_and_white(low: float, high: float, is_float: bool) -> tuple[float, float]:
    """The usual range that values from `low` to `high` were made for; failing that, their own."""
    if low > high:  # nothing finite and visible
        return 0, 1
    if is_float and low >= -_OVERSHOOT * high:
        if high <= 1 + _OVERSHOOT:
            return 0, 1
        if _MIN_PEAK_OF_8_BIT_FLOATS <= high <= 255 * (1 + _OVERSHOOT):
            return 0, 255
    if not is_float and low >= 0 and high <= _INTEGER_WHITES[-1]:
        return 0, next(white for white in _INTEGER_WHITES if high <= white)
    return (low, high) if low < high else (min(0, low), max(0, high))


def _quantise(
    band: np.ndarray, value_range: tuple[float, float], alpha_range: tuple[float, float]
) -> NDArray[np.uint8]:
    values, alpha = _split_alpha(band)
    levels = _to_levels(values, *value_range, nan=128)
    return levels if alpha is None else np.dstack([levels, _to_levels(alpha, *alpha_range, nan=0)])


def _to_levels(values: np.ndarray, black: float, white: float, nan: int) -> NDArray[np.uint8]:
    levels = values.astype(np.float64).clip(black, white)
    levels -= black
    levels *= 255 / (white - black)
    levels[np.isnan(levels)] = nan
    return np.rint(levels, out=levels).astype(np.uint8)

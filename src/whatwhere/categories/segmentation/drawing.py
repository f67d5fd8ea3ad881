"""Classified pixels and blocks, drawn over their picture."""

import colorsys
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere.image import ImageLike, load, load_mask
from whatwhere.image.draw.primitives import INK, Colour
from whatwhere.image.draw.text import fit_text
from whatwhere.image.drawing import PALETTE

_MIN_SIDE = 640  # pixels
_MAX_SIDE = 2048
_LEGEND_COLUMN = 10  # text heights


def draw_mask(image: ImageLike, mask: NDArray[np.bool_]) -> Image.Image:
    """The picture, dim and grey outside the mask, which is outlined."""
    from scipy.ndimage import maximum_filter

    picture = load(image, colour=True, min_side=_MAX_SIDE // 2, max_side=_MAX_SIDE)
    inside = load_mask(mask, picture)
    canvas = np.where(inside[..., None], picture.pixels, load(picture).pixels[..., None] // 3 + 20)
    canvas[maximum_filter(inside, 3 + max(inside.shape) // 1000 * 2) & ~inside] = PALETTE[0]
    return Image.fromarray(canvas)


def draw_blocks(image: ImageLike, numbers: NDArray[np.intp], concepts: Sequence[str]) -> Image.Image:
    """The picture with each cell of a grid tinted as its number among the `concepts`, above a legend."""
    photo = Image.fromarray(load(image, min_side=_MAX_SIDE // 2, max_side=_MAX_SIDE).pixels)
    scale = max(_MIN_SIDE / max(photo.size), 1)
    width, height = size = round(photo.width * scale), round(photo.height * scale)
    colours = [_colour(number) for number in range(len(concepts))]
    tints = Image.fromarray(np.array(colours, np.uint8)[numbers]).resize(size, Image.Resampling.NEAREST)
    tinted = Image.blend(photo.resize(size).convert("RGB"), tints, 0.5)

    present, counts = np.unique(numbers, return_counts=True)
    text_size = max(size) // 40
    column, line = _LEGEND_COLUMN * text_size, 2 * text_size
    across = max(width // column, 1)
    drawing = Image.new("RGB", (max(width, column), height + line * math.ceil(len(present) / across)), INK)
    drawing.paste(tinted)
    pen = ImageDraw.Draw(drawing)
    for place, index in enumerate(np.argsort(-counts, kind="stable")):
        left, top = place % across * column + text_size // 2, height + place // across * line + text_size // 2
        pen.rectangle((left, top, left + text_size, top + text_size), colours[present[index]])
        words = f"{concepts[present[index]]} {counts[index] / numbers.size:.0%}"
        text, font = fit_text(words, text_size, column - line)
        pen.text((left + 1.4 * text_size, top + text_size / 2), text, PALETTE[-1], font, anchor="lm")
    return drawing


def _colour(number: int) -> Colour:
    """Past the palette, darker hues at steps of the golden angle."""
    if number < len(PALETTE):
        return PALETTE[number]
    red, green, blue = colorsys.hsv_to_rgb(number * 0.382 % 1, 0.95, 190)
    return round(red), round(green), round(blue)

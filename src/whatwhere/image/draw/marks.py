"""Keypoints and dots on a picture."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere.image.drawing import PALETTE, from_original
from whatwhere.image.picture import Picture

_FINER = 2  # Marks are drawn this much larger and then reduced, as Pillow does not smooth lines.
_MOST_MARKS = 1000


def with_keypoints(picture: Picture, points: NDArray, scales: NDArray, angles: NDArray) -> Image.Image:
    """The first keypoints as circles of their size, with their angle if they have one."""
    canvas, pen, places = _enlarged(picture, points[:_MOST_MARKS])
    radii = np.maximum(1.5 * scales / picture.to_original[0, 0], 2) * _FINER
    for (x, y), radius, angle in zip(places, radii, angles, strict=False):
        pen.circle((x, y), radius, outline=PALETTE[0], width=_FINER)
        if angle:
            pen.line((x, y, x + radius * np.cos(angle), y + radius * np.sin(angle)), PALETTE[1], _FINER)
    return canvas.reduce(_FINER)


def with_dots(picture: Picture, points: NDArray, radius: float) -> Image.Image:
    canvas, pen, places = _enlarged(picture, points)
    for x, y in places:
        pen.circle((x, y), radius * _FINER, fill=PALETTE[0])
    return canvas.reduce(_FINER)


def _enlarged(picture: Picture, points: NDArray) -> tuple[Image.Image, ImageDraw.ImageDraw, list]:
    canvas = Image.fromarray(picture.pixels.repeat(_FINER, axis=0).repeat(_FINER, axis=1))
    return canvas, ImageDraw.Draw(canvas), ((from_original(picture, points) + 0.5) * _FINER - 0.5).tolist()

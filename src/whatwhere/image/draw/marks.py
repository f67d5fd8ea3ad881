"""Keypoints and dots on a picture."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere.image.drawing import PALETTE, from_original
from whatwhere.image.picture import Picture

_SUPERSAMPLING = 2  # Pillow does not smooth lines, so marks are drawn larger and then reduced.
_MAX_KEYPOINTS = 1000


def with_keypoints(picture: Picture, points: NDArray, scales: NDArray, angles: NDArray) -> Image.Image:
    """The first keypoints as circles of their size, with their angle if they have one."""
    canvas, pen, places = _enlarged(picture, points[:_MAX_KEYPOINTS])
    radii = np.maximum(1.5 * scales / picture.to_original[0, 0], 2) * _SUPERSAMPLING
    for (x, y), radius, angle in zip(places, radii, angles, strict=False):
        pen.circle((x, y), radius, outline=PALETTE[0], width=_SUPERSAMPLING)
        if angle:
            pen.line(
                (x, y, x + radius * np.cos(angle), y + radius * np.sin(angle)), PALETTE[1], _SUPERSAMPLING
            )
    return canvas.reduce(_SUPERSAMPLING)


def with_dots(picture: Picture, points: NDArray, radius: float) -> Image.Image:
    canvas, pen, places = _enlarged(picture, points)
    for x, y in places:
        pen.circle((x, y), radius * _SUPERSAMPLING, fill=PALETTE[0])
    return canvas.reduce(_SUPERSAMPLING)


def _enlarged(picture: Picture, points: NDArray) -> tuple[Image.Image, ImageDraw.ImageDraw, list]:
    canvas = Image.fromarray(picture.pixels.repeat(_SUPERSAMPLING, axis=0).repeat(_SUPERSAMPLING, axis=1))
    return (
        canvas,
        ImageDraw.Draw(canvas),
        ((from_original(picture, points) + 0.5) * _SUPERSAMPLING - 0.5).tolist(),
    )

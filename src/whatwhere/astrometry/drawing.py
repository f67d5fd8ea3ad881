"""A star photo with its answer drawn on it."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere.astrometry.star_detection import brightness
from whatwhere.image import ImageLike
from whatwhere.image.draw.primitives import stroke
from whatwhere.image.draw.text import fit_text
from whatwhere.image.drawing import PALETTE
from whatwhere.image.resample.thumbnails import thumbnail

_LONG_SIDE = 1600
_MAX_RINGS = 100
_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 13)).view(np.float64).reshape(-1, 2)


def star_chart(
    photo: ImageLike, caption: str, stars: NDArray | None = None, up_angle: float = 0, mirrored: bool = False
) -> Image.Image:
    """The brightened photo. With (N, 2) `stars`, they are ringed, and a compass shows `up_angle` radians."""
    values, _, size = brightness(photo)
    grey = Image.fromarray(values.astype(np.float32))
    grey = thumbnail(grey, (_LONG_SIDE, _LONG_SIDE), Image.Resampling.BOX)
    canvas = np.repeat(_stretched(np.asarray(grey))[..., None], 3, axis=2)
    unit, letters = max(grey.size) / 1000, {}
    if stars is not None:
        scale = np.divide(grey.size, size)
        for point in (stars[:_MAX_RINGS] + 0.5) * scale - 0.5:
            stroke(canvas, point + 10 * unit * _CIRCLE, PALETTE[0], max(1, 1.5 * unit))
        centre = np.subtract(grey.size, 1) / 2
        for letter, angle in ("N", up_angle), ("E", up_angle - np.pi / 2):
            arm = 70 * unit * np.array([np.sin(angle) * (-1 if mirrored else 1), -np.cos(angle)])
            stroke(canvas, [centre, centre + arm], PALETTE[1], max(1, 2 * unit))
            letters[letter] = centre + 1.25 * arm

    chart = Image.fromarray(canvas)
    pen = ImageDraw.Draw(chart)
    caption, font = fit_text(caption, max(11, round(20 * unit)), chart.width)
    for text, (x, y) in [(caption, (chart.width / 2, chart.height - 24 * unit)), *letters.items()]:
        pen.text((x, y), text, PALETTE[1], font, anchor="mm")
    return chart


def _stretched(values: NDArray) -> NDArray[np.uint8]:
    black, sky, white = np.percentile(values, [1, 50, 99.98])
    span = max(white - black, 6 * (sky - black)) or 1  # The sky itself stays dark.
    return (255 * ((values - black) / span).clip(0, 1)).astype(np.uint8)

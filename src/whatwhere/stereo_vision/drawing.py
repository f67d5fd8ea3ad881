"""A picture of two views' epipolar lines."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.image import ImageLike, load
from whatwhere.image.draw.primitives import stroke
from whatwhere.image.drawing import PALETTE, draw_matches

_LONG_SIDE = 1024
_LINES = 16


def draw_epipolar_lines(
    left: ImageLike, right: ImageLike, in_left: NDArray, in_right: NDArray, fundamental: NDArray | None
) -> Image.Image:
    """Each point is drawn with the line that its partner gives, in one colour, so that any error shows."""
    if fundamental is None:
        return draw_matches(left, right, in_left, in_right)
    views = (left, in_left, in_right, fundamental), (right, in_right, in_left, fundamental.T)
    chosen, panels = _spread(in_left, in_right @ fundamental[:2, :2] + fundamental[2, :2]), []
    for image, points, partners, to_lines in views:
        picture = load(image, colour=True, max_side=_LONG_SIDE)
        canvas, width = picture.pixels.copy(), max(1, max(picture.pixels.shape) / 600)
        lines = (partners[chosen] @ to_lines[:2] + to_lines[2]) @ picture.to_original
        lines /= np.hypot(*lines[:, :2].T)[:, None]
        dots = (points[chosen] - picture.to_original[:2, 2]) / picture.to_original.diagonal()[:2]
        for number, (line, dot) in enumerate(zip(lines, dots, strict=True)):
            foot, along = dot - line[:2] * (line[:2] @ dot + line[2]), line[1::-1] * (1, -1) * 2 * _LONG_SIDE
            colour = PALETTE[number % len(PALETTE)]
            stroke(canvas, [foot - along, foot + along], colour, width)
            stroke(canvas, [dot, dot], (0, 0, 0), 8 * width)
            stroke(canvas, [dot, dot], colour, 6 * width)
        panels.append(canvas)
    return draw_matches(panels[0], panels[1], [], [])


def _spread(points: NDArray, normals: NDArray) -> NDArray[np.intp]:
    """Farthest-point sampling of the points, by their distance from the epipolar lines already chosen."""
    normals = normals / np.hypot(*normals.T)[:, None]
    chosen, gaps = [], np.full(len(points), np.inf)
    for _ in range(min(_LINES, len(points))):
        chosen.append(at := gaps.argmax())
        gaps = np.minimum(gaps, abs((points - points[at]) @ normals[at]))
    return np.array(chosen, np.intp)

"""Pictures of boosted windows, from each test's polarity: its vote for high values less that for low."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.appearance.gradient.hog_drawing import draw_hog
from whatwhere.detectors.boosted.channels import ORIENTATIONS
from whatwhere.detectors.cascade.model import HaarTests

_GLYPH, _PIXEL = 16, 8  # drawn pixels for a cell of channels, and for a pixel of a cascade's window
#: How red, green and blue change with L, u and v.
_TINTS = np.array([[1, 1, 1], [1, -0.5, 0], [0, 0.3, -1]])


def draw_channels(polarities: NDArray) -> Image.Image:
    """The gradients that favour the object, beside the colours that do. `polarities` is a window."""
    both = np.moveaxis(np.add(*np.split(polarities, 2)), 0, 2)
    colours, edges = both[..., : -ORIENTATIONS - 1], both[..., -ORIENTATIONS:].clip(0)
    strokes = draw_hog(np.sqrt(edges), glyph=_GLYPH, block=1)
    tints = _shades(colours @ _TINTS[: colours.shape[2]]).repeat(_GLYPH, axis=0).repeat(_GLYPH, axis=1)
    return Image.fromarray(np.hstack([np.asarray(strokes), tints]))


def draw_rectangles(tests: HaarTests, polarities: NDArray, window: tuple[int, int]) -> Image.Image:
    """Where the object should be light and dark. For motion, the change and its four shifts follow."""
    width, height = window
    layers = np.zeros((tests.layers.max() + 1, height, width))
    areas = tests.boxes[..., 2:].prod(axis=2).max(axis=1, keepdims=True).clip(1)
    amounts = (tests.weights * polarities[:, None] / np.sqrt(areas)).ravel()
    for (x, y, across, down), layer, amount in zip(
        tests.boxes.reshape(-1, 4), tests.layers.flat, amounts, strict=True
    ):
        layers[layer, y : y + down, x : x + across] += amount
    tiles = np.full((len(layers) + -len(layers) % min(len(layers), 3), height + 2, width + 2), 255, np.uint8)
    tiles[: len(layers), 1:-1, 1:-1] = _shades(layers)
    sheet = np.vstack([np.hstack(list(tiles[at : at + 3])) for at in range(0, len(tiles), 3)])
    return Image.fromarray(sheet.repeat(_PIXEL, axis=0).repeat(_PIXEL, axis=1))


def _shades(values: NDArray) -> NDArray[np.uint8]:
    """Zero is middle grey, and the few strongest values are white or black."""
    return (128 + 127 * values / (3 * values.std() + 1e-12)).clip(0, 255).astype(np.uint8)

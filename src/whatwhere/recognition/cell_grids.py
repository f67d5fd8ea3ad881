"""A crop as a grid of cells from both networks, and the similarity of two such grids.

Each cell of a reference takes its best match in the crop, at a small cost for the distance between their
places (the chamfer similarity). So a creased bag, or a toy that has turned, still matches, and a jumble of
the same parts does not. A match must agree in both networks and in hue at once.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.learning.matmul import Affine
from whatwhere.neural.backbones import DINO_PATCH
from whatwhere.neural.cells import LIGHT_STRIDE, dino_cells, light_cells
from whatwhere.verification.colour import log_colours

GRID_CELLS = 80

_MAX_ASPECT = 6
_GREY = 118, 118, 118  # stands for what is not the object
# The weights in a match: the light network's beside DINOv2's, and those of squared distances in hue and in
# place.
_LIGHT_WEIGHT = 0.55
_HUE_WEIGHT = 0.12
_PLACE_WEIGHT = 0.3
_HALF_CHROMA = 0.3  # Saturation differs between cameras, so a strong colour counts mostly by its hue.


class LightTemplate(NamedTuple):
    """MobileNetV3's (rows, columns, D) `cells` of an object, with the share of each that it covers."""

    cells: NDArray[np.float32]
    weights: NDArray[np.float32]


class CellGrid(NamedTuple):
    """Three descriptions of each cell."""

    dino: NDArray[np.float32]
    light: LightTemplate
    hues: NDArray[np.float32]


def size_for(aspect: float, cells: int) -> tuple[int, int]:
    """The size in pixels of a crop of about so many `cells`, for something `aspect` times as wide as high."""
    aspect = min(max(aspect, 1 / _MAX_ASPECT), _MAX_ASPECT)
    across = max(round(math.sqrt(cells / max(aspect, 1 / aspect))), 2)
    along = round(min(across * max(aspect, 1 / aspect), 1.15 * cells / across))
    return (LIGHT_STRIDE * along, LIGHT_STRIDE * across)[:: 1 if aspect >= 1 else -1]  # type: ignore[return-value]


def light_template(crop: Image.Image, mask: Image.Image | None = None) -> LightTemplate:
    """Of a crop that has a `size_for` it."""
    canvas = Image.new("RGB", (crop.width + 2 * LIGHT_STRIDE, crop.height + 2 * LIGHT_STRIDE), _GREY)
    canvas.paste(crop, (LIGHT_STRIDE // 2, LIGHT_STRIDE // 2), mask)
    cells = light_cells(np.asarray(canvas))[1:-1, 1:-1]
    covered = np.ones(cells.shape[:2]) if mask is None else np.asarray(mask.reduce(LIGHT_STRIDE)) / 255 + 1e-3
    return LightTemplate(cells, covered.astype(np.float32))


def describe(
    crop: Image.Image, mask: Image.Image | None = None, with_class: bool = False
) -> tuple[CellGrid, NDArray[np.float32]]:
    """The grid of a crop that has a `size_for` it, and DINOv2's class token."""
    shown = crop if mask is None else Image.composite(crop, Image.new("RGB", crop.size, _GREY), mask)
    size = crop.width // LIGHT_STRIDE * DINO_PATCH, crop.height // LIGHT_STRIDE * DINO_PATCH
    dino, token = dino_cells(np.asarray(shown.resize(size, Image.Resampling.BICUBIC)), with_class)
    chroma = log_colours(np.moveaxis(np.asarray(crop.reduce(LIGHT_STRIDE), np.float32), 2, 0))[1:]
    hues = np.moveaxis(chroma / (np.hypot(*chroma) + _HALF_CHROMA), 0, 2)
    return CellGrid(dino, light_template(crop, mask), hues), token


def blankness(crop: Image.Image, weights: NDArray[np.float32]) -> float:
    """How much of an object is one even tone, as a drawing's ground is. Any blank region matches that."""
    greys = np.asarray(crop.convert("L").reduce(2), np.int16)
    is_even = (abs(greys[1:, 1:] - greys[:-1, :-1]) <= 1) & (abs(greys[1:, :-1] - greys[:-1, 1:]) <= 1)
    return float(np.average(is_even, weights=np.kron(weights, np.ones((LIGHT_STRIDE // 2,) * 2))[1:, 1:]))


def uniformity(grid: CellGrid) -> float:
    """The mean similarity of the grid's cells to one another."""
    weights = grid.light.weights / grid.light.weights.sum()
    dino, light = (
        np.square(np.einsum("rc,rcd->d", weights, cells)).sum() for cells in (grid.dino, grid.light.cells)
    )
    return float((1 - _LIGHT_WEIGHT) * dino + _LIGHT_WEIGHT * light)


class GridMatcher:
    """Compares crops with the grids of some references."""

    def __init__(self, references: Sequence[CellGrid]) -> None:
        cells, self._lengths = map(np.concatenate, zip(*map(_joined, references), strict=True))
        self._cells, weights = cells, [each.light.weights.ravel() for each in references]
        self._weights = np.concatenate([each / each.sum() for each in weights])
        self._starts = np.cumsum([0, *map(len, weights[:-1])])

    def similarities(self, crop: CellGrid) -> NDArray[np.float32]:
        """For each reference, from about 0.15 if it is unrelated to 1 if it is the same picture."""
        cells, lengths = _joined(crop)
        best = Affine(cells.T, -lengths, padding=-np.inf)(self._cells).max(axis=1) - self._lengths
        return np.add.reduceat(best * self._weights, self._starts)


def _joined(grid: CellGrid) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A row for each cell, and a length, such that a match is the rows' dot product less both lengths."""
    rows, columns = grid.hues.shape[:2]
    places = (np.moveaxis(np.indices((rows, columns)), 0, 2) + 0.5) / (rows, columns)
    costs = np.dstack([math.sqrt(_HUE_WEIGHT) * grid.hues, math.sqrt(_PLACE_WEIGHT) * places]).reshape(
        rows * columns, -1
    )
    networks = np.dstack(
        [math.sqrt(1 - _LIGHT_WEIGHT) * grid.dino, math.sqrt(_LIGHT_WEIGHT) * grid.light.cells]
    )
    joined = np.hstack([networks.reshape(rows * columns, -1), math.sqrt(2) * costs], dtype=np.float32)
    return joined, np.square(costs).sum(axis=1, dtype=np.float32)

"""Pictures of HOG: in each cell, a stroke for each orientation, along the edge and as bright as its value."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from whatwhere.appearance.gradient.hog import FELZENSZWALB_VALUES, SIGNED, UNSIGNED
from whatwhere.errors import ArgumentError
from whatwhere.validation import check_whole

_MAX_PIXELS = 2**27
_NEGATIVE_COLOUR = np.array([0.9, 0.25, 0.15], np.float32)


def draw_hog(values: ArrayLike, *, glyph: int = 16, block: int = 2, signed: bool = False) -> Image.Image:
    """Draw what `hog` or `felzenszwalb_hog` returns, or a detector's weights of that shape.

    Parameters
    ----------
    values : (rows, columns, count) array_like
        A count of 31 is taken for Felzenszwalb's.
    glyph : int
        A cell's side in the drawing, in pixels.
    block, signed
        As `hog` was given them.

    Returns
    -------
    RGB Pillow image
        Positive values are white, and negative ones red.
    """
    check_whole("glyph", glyph, 3, 256)
    check_whole("block", block, 1, 16)
    numbers = np.asarray(values, np.float32)
    if numbers.ndim != 3 or not numbers.size or not np.isfinite(numbers).all():
        raise ArgumentError(f"values must be a finite 3-D array that is not empty, got shape {numbers.shape}")
    if numbers.shape[2] == FELZENSZWALB_VALUES:
        cells = np.sum(np.split(numbers[..., : SIGNED + UNSIGNED], 3, axis=2), axis=0)
        angles = np.arange(UNSIGNED) * math.pi / UNSIGNED
    else:
        cells = _cell_means(numbers, block)
        angles = (np.arange(cells.shape[2]) + 0.5) * (1 + signed) * math.pi / cells.shape[2]
    rows, columns, _ = cells.shape
    if max(rows, len(angles)) * columns * glyph**2 > _MAX_PIXELS:  # A row is drawn once for each angle.
        raise ArgumentError(
            f"{columns} x {rows} cells are too many to draw in {_MAX_PIXELS:,} pixels: choose a smaller glyph"
        )

    strokes = _strokes(angles, glyph)
    cells = cells * (255 / max(float(abs(cells).max()), 1e-30))
    canvas = np.empty((rows, glyph, columns, glyph, 3), np.uint8)
    for row, histograms in zip(canvas, cells, strict=True):
        lit = strokes[:, :, None] * histograms.T[:, None, :, None]
        positive, negative = lit.max(axis=0, initial=0)[..., None], -lit.min(axis=0, initial=0)[..., None]
        row[...] = np.maximum(positive, negative * _NEGATIVE_COLOUR) + 0.5
    return Image.fromarray(canvas.reshape(rows * glyph, columns * glyph, 3))


def _cell_means(blocks: NDArray[np.float32], block: int) -> NDArray[np.float32]:
    """Each cell's histogram, averaged over the blocks that hold it."""
    rows, columns, count = blocks.shape
    if count % block**2:
        raise ArgumentError(f"{count} values do not make {block} x {block} cells: give the right block")
    by_cell = blocks.reshape(rows, columns, block, block, -1)
    sums = np.zeros((rows + block - 1, columns + block - 1, count // block**2), np.float32)
    counts = np.zeros_like(sums[..., :1])
    for y, x in np.ndindex(block, block):
        sums[y : y + rows, x : x + columns] += by_cell[:, :, y, x]
        counts[y : y + rows, x : x + columns] += 1
    return np.divide(sums, counts, out=sums)


def _strokes(angles: NDArray[np.floating], side: int) -> NDArray[np.float32]:
    """A smooth line through the middle of a square, at right angles to each gradient."""
    y, x = np.indices((side, side)) - (side - 1) / 2
    distances = abs(np.multiply.outer(np.cos(angles), x) + np.multiply.outer(np.sin(angles), y))
    within = (side / 2 - np.hypot(x, y)).clip(0, 1)
    return ((0.7 + side / 40 - distances).clip(0, 1) * within).astype(np.float32)

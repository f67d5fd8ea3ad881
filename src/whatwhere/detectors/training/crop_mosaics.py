"""Small pictures packed into mosaics, so that crops are scanned and validated as boxes in photos are."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere.image.resample.resize import resize

#: Crops are scaled to their median size, within these limits.
_CROP_SIZES = 24, 72
_BORDER = 0.2  # of a crop's size, filled with its reflection so that no seam lies under its window
_DEAD_LEAVES_SIDE = 256  # pixels
_MAX_TILES = 48  # in one mosaic
_MIN_MOSAICS = 8


def crop_mosaics(crops: Sequence[NDArray[np.uint8]]) -> list[tuple[NDArray[np.uint8], NDArray[np.float64]]]:
    """Mosaics of crops at one size, each with the boxes of its crops."""
    sizes = [math.sqrt(crop.shape[0] * crop.shape[1]) for crop in crops]
    size = float(np.clip(np.median(sizes), *_CROP_SIZES))
    border, tiles = round(_BORDER * size), []
    for crop, own in zip(crops, sizes, strict=True):
        height, width = (min(max(round(side * size / own), 1), round(4 * size)) for side in crop.shape[:2])
        scaled = crop if crop.shape[:2] == (height, width) else resize(crop, (width, height))
        tiles.append(np.pad(scaled, [(border, border)] * 2 + [(0, 0)] * (crop.ndim - 2), "symmetric"))
    return [(mosaic, boxes + border * np.array([1, 1, -1, -1])) for mosaic, boxes in pack_mosaics(tiles)]


def dead_leaves(crops: Sequence[NDArray[np.uint8]], random: np.random.Generator) -> NDArray[np.uint8]:
    """A stand-in for background: overlapping shapes of all sizes, in the crops' colours.

    It is the dead leaves model of natural images (Lee, Mumford and Huang, IJCV 41, 2001).
    """
    canvas = Image.new("RGB", (2 * _DEAD_LEAVES_SIDE,) * 2, "grey")
    pen = ImageDraw.Draw(canvas)
    for radius in np.sort(5 / np.sqrt(random.uniform(0.002, 1, 2500)))[::-1]:
        colours = crops[int(random.integers(len(crops)))].reshape(-1, 3)
        outline = random.uniform(0, canvas.size) + random.normal(0, radius, (4, 2))
        pen.polygon(outline.ravel().tolist(), tuple(colours[random.integers(len(colours))].tolist()))
    return np.asarray(canvas.reduce(2))


def pack_mosaics(tiles: Sequence[NDArray[np.uint8]]) -> list[tuple[NDArray[np.uint8], NDArray[np.float64]]]:
    """The tiles in order, on enough mosaics to hold some out, and where they lie."""
    count = max(1, min(_MAX_TILES, len(tiles) // _MIN_MOSAICS))
    return [_packed(tiles[start : start + count]) for start in range(0, len(tiles), count)]


def _packed(tiles: Sequence[NDArray[np.uint8]]) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
    """Shelf packing into a rough square."""
    widest = math.sqrt(sum(tile.shape[0] * tile.shape[1] for tile in tiles))
    places, x, y, bottom = [], 0, 0, 0
    for tile in tiles:
        if x >= widest:
            x, y = 0, bottom
        places.append((x, y, x + tile.shape[1], y + len(tile)))
        x, bottom = x + tile.shape[1], max(bottom, y + len(tile))
    mosaic = np.full((bottom, max(place[2] for place in places), *tiles[0].shape[2:]), 128, np.uint8)
    for tile, (x0, y0, x1, y1) in zip(tiles, places, strict=True):
        mosaic[y0:y1, x0:x1] = tile
    return mosaic, np.array(places) - 0.5

"""Aggregated channels: for each cell its colour, its gradient's magnitude, and six orientations.

Colour is CIE Luv, or the grey level alone. The orientations are divided by the magnitude around the cell.
Each channel comes a second time, smoothed over 3 x 3 cells, which suits objects whose parts move about.

The values are the trainer's `LEVELS`, so nothing is quantised again. Square roots keep the levels fine
where values crowd: among faint gradients, and near grey.

P. Dollár, R. Appel, S. Belongie and P. Perona, "Fast feature pyramids for object detection", PAMI 2014.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.boosted.splits import LEVELS
from whatwhere.image.colour_spaces import colour_planes
from whatwhere.image.filters.orientation_histograms import Orientations, pool_gradients
from whatwhere.image.resample.resize import resize
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, convert, lane_numbers, load, minimum, sqrt, store, where

ORIENTATIONS = 6
_MAGNITUDE_OFFSET = 2.0  # grey levels a pixel, added to the surrounding magnitude
_CHROMA_OFFSET = 4.0  # chroma, below which the root gives way to a line
_LIGHTNESS_GAIN, _CHROMA_GAIN, _MAGNITUDE_GAIN, _ORIENTATION_GAIN = 0.63, 2.3, 9.0, 60.0


def channel_planes(pixels: NDArray[np.uint8], cell: int, margin: int) -> NDArray[np.uint8]:
    """(channels, rows, columns) levels, with `margin` cells of zeros on every side.

    The order is colour (three, or one), magnitude and orientations, and then all of them smoothed.
    """
    gradients = pool_gradients(pixels, cell, Orientations(ORIENTATIONS, offset=0.5))
    _, rows, columns = gradients.shape
    means = resize(pixels[: rows * cell, : columns * cell], (columns, rows))
    colours = colour_planes(means, "luv") if means.ndim == 3 else means[None] * np.float32(100 / 255)
    count = len(colours) + 1 + ORIENTATIONS
    work = np.zeros((count + 1, rows + 2, columns + 2 + LANES), np.float32)
    work[: len(colours), 1:-1, 1 : columns + 1] = colours
    shape = 2 * count, rows + 2 * margin, columns + 2 * margin
    memory = np.zeros(math.prod(shape) + LANES, np.uint8)
    assert gradients.base is not None
    _fill_channels(gradients.base, len(colours), work, margin, memory)
    return memory[:-LANES].reshape(shape)


@inline
def _replicate_border(plane: NDArray, columns: int) -> None:
    height, pitch = plane.shape
    for y in range(1, height - 1):
        plane[y, 0], plane[y, columns + 1] = plane[y, 1], plane[y, columns]
    for x in range(0, columns + 2, LANES):
        store(plane, x, load(plane, pitch + x))
        store(plane, (height - 1) * pitch + x, load(plane, (height - 2) * pitch + x))


@inline
def _smoothed(plane: NDArray, at: int) -> Vector:
    pitch = plane.shape[1]
    left = load(plane, at - pitch - 1) + load(plane, at - 1) * 2 + load(plane, at + pitch - 1)
    middle = load(plane, at - pitch) + load(plane, at) * 2 + load(plane, at + pitch)
    right = load(plane, at - pitch + 1) + load(plane, at + 1) * 2 + load(plane, at + pitch + 1)
    return (left + middle * 2 + right) * (1 / 16)


@kernel
def _fill_channels(gradients: NDArray, colours: int, work: NDArray, margin: int, planes: NDArray) -> None:
    """Quantise the channels into the flat `planes`, from the (orientations, rows, columns) `gradients`.

    `work` starts with the `colours`. It has a ring of cells around each channel, and a last plane for the
    raw magnitude.
    """
    count, rows, pitch = len(work) - 1, work.shape[1] - 2, work.shape[2]
    columns, magnitudes = pitch - 2 - LANES, work[count]
    for y in range(rows):
        for x in range(0, columns, LANES):
            total = load(gradients[0, y], x)
            for orientation in range(1, ORIENTATIONS):
                total += load(gradients[orientation, y], x)
            store(magnitudes[y + 1], x + 1, total)
    _replicate_border(magnitudes, columns)
    for y in range(rows):
        for x in range(0, columns, LANES):
            at = (y + 1) * pitch + x + 1
            store(work[0], at, load(work[0], at) * _LIGHTNESS_GAIN)
            for channel in range(1, colours):
                chroma = load(work[channel], at)
                store(
                    work[channel], at, chroma * _CHROMA_GAIN / sqrt(abs(chroma) + _CHROMA_OFFSET) + LEVELS / 2
                )
            store(work[colours], at, sqrt(load(magnitudes, at)) * _MAGNITUDE_GAIN)
            gain = _ORIENTATION_GAIN**2 / (_smoothed(magnitudes, at) + _MAGNITUDE_OFFSET)
            for orientation in range(ORIENTATIONS):
                store(work[colours + 1 + orientation], at, sqrt(load(gradients[orientation, y], x) * gain))
    for channel in range(2 * count):  # In order, as lanes past a row's end write zeros.
        plane = work[channel % count]
        _replicate_border(plane, columns)
        for y in range(rows):
            start = (channel * (rows + 2 * margin) + y + margin) * (columns + 2 * margin) + margin
            for x in range(0, columns, LANES):
                at = (y + 1) * pitch + x + 1
                level = minimum(load(plane, at) if channel < count else _smoothed(plane, at), LEVELS - 1)
                store(planes, start + x, where(lane_numbers() < columns - x, convert(level, np.int32), 0))

"""Linear windows: weights over planes of floats, learned by an SVM and scanned by correlation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.protocols import Shape
from whatwhere.detectors.svm import fit_svm
from whatwhere.image.resizing import resize
from whatwhere.simd import kernel
from whatwhere.simd.vector import LANES, load, store
from whatwhere.storage.models import expect, expect_array

#: Contiguous (channels, rows, columns) arrays on one grid. Their channels count as one list.
Planes: TypeAlias = Sequence[NDArray[np.float32]]

_BLOCK = 8 * LANES
_POSITIVE_MASS = 1000  # Fewer positives than this each count for more.


@dataclass(frozen=True, eq=False)
class LinearWindow:
    """The part of a `WindowClassifier` that all linear ones share. `weights` is (channels, rows, columns)."""

    weights: NDArray[np.float32]
    bias: float

    def __post_init__(self) -> None:
        expect_array(self.weights, np.float32, None, None, None)
        expect(self.weights.size and math.isfinite(self.bias), "a window has weights and a bias")

    @property
    def shape(self) -> Shape:
        return self.weights.shape[1], self.weights.shape[2]

    def scan(self, planes: Planes, least: float) -> tuple[NDArray, NDArray, NDArray]:
        (height, width), (_, rows, pitch) = self.shape, planes[0].shape
        # Windows are counted through the flat plane. Those that wrap around a row's end are dropped below.
        count = (rows - height) * pitch + pitch - width + 1 if rows >= height and pitch >= width else 0
        margins, first = np.full(count + -count % _BLOCK, self.bias, np.float32), 0
        for part in planes if count else ():
            weights = self.weights[first : (first := first + len(part))]
            values = part.reshape(-1)
            if count < _BLOCK:
                values = np.concatenate([values, np.zeros(_BLOCK, np.float32)])
            _correlate(values, rows * pitch, pitch, weights, max(count, _BLOCK), margins)
        if count > _BLOCK:  # The kernel's last block stepped back, but was stored in its own place.
            margins[count - _BLOCK : count] = margins[-_BLOCK:].copy()
        found = (margins[:count] > least).nonzero()[0]
        found = found[found % pitch <= pitch - width]
        return found // pitch, found % pitch, margins[found]

    def margins(self, windows: NDArray) -> NDArray:
        return np.einsum("ij,j->i", windows, self.weights.ravel()) + self.bias  # BLAS might vary by threads.


def cell_means(pixels: NDArray[np.uint8], cell: int) -> NDArray[np.float32]:
    """The (channels, rows, columns) colour or grey around each whole cell."""
    rows, columns = len(pixels) // cell, pixels.shape[1] // cell
    means = resize(pixels[: rows * cell, : columns * cell], (columns, rows))
    return means.reshape(rows, columns, -1).transpose(2, 0, 1).astype(np.float32, order="C")


def linear_windows(planes: Planes, rows: NDArray, columns: NDArray, shape: Shape) -> NDArray[np.float32]:
    """Each window's values in a row, in the order of the weights."""
    windows = np.empty((len(rows), sum(map(len, planes)), *shape), np.float32)
    first = 0
    for part in planes:
        target = windows[:, first : (first := first + len(part))]
        for at, (y, x) in enumerate(zip(rows.tolist(), columns.tolist(), strict=True)):
            target[at] = part[:, y : y + shape[0], x : x + shape[1]]
    return windows.reshape(len(rows), math.prod(windows.shape[1:]))


def fit_linear(
    positives: NDArray, negatives: NDArray, shape: Shape, cost: float, seed: int
) -> tuple[NDArray[np.float32], float]:
    """The weights and bias. `cost` is the SVM's C for a window of 100 cells."""
    cost *= 100 / math.prod(shape)
    weights, bias = fit_svm(
        positives, negatives, (cost * max(1, _POSITIVE_MASS / len(positives)), cost), seed
    )
    return weights.reshape(-1, *shape), bias


@kernel
def _correlate(
    values: NDArray, plane: int, pitch: int, weights: NDArray, count: int, margins: NDArray
) -> None:
    """Add the products to eight vectors of margins at a time."""
    channels, height, width = weights.shape
    for block in range(0, count, _BLOCK):
        start = min(block, count - _BLOCK)
        a, b = load(margins, block), load(margins, block + LANES)
        c, d = load(margins, block + 2 * LANES), load(margins, block + 3 * LANES)
        e, f = load(margins, block + 4 * LANES), load(margins, block + 5 * LANES)
        g, h = load(margins, block + 6 * LANES), load(margins, block + 7 * LANES)
        for channel in range(channels):
            for y in range(height):
                row, first = weights[channel, y], start + channel * plane + y * pitch
                for x in range(width):
                    weight, at = row[x], first + x
                    a, b = a + load(values, at) * weight, b + load(values, at + LANES) * weight
                    c, d = (
                        c + load(values, at + 2 * LANES) * weight,
                        d + load(values, at + 3 * LANES) * weight,
                    )
                    e, f = (
                        e + load(values, at + 4 * LANES) * weight,
                        f + load(values, at + 5 * LANES) * weight,
                    )
                    g, h = (
                        g + load(values, at + 6 * LANES) * weight,
                        h + load(values, at + 7 * LANES) * weight,
                    )
        for number, total in enumerate((a, b, c, d, e, f, g, h)):
            store(margins, block + number * LANES, total)

"""Linear windows: weights over planes of floats, learned by an SVM and scanned by correlation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.protocols import Shape
from whatwhere.detectors.sliding_window.correlation import (
    BLOCK,
    SUMS,
    blend,
    correlate,
    correlate_listed,
    padded,
)
from whatwhere.detectors.sliding_window.prefilter import LowRankPrefilter
from whatwhere.errors import ModelError
from whatwhere.lazy import cached_property
from whatwhere.learning.linear_svm import fit_svm
from whatwhere.simd import kernel
from whatwhere.simd.vector import (
    LANES,
    SHORT_LANES,
    convert,
    high_half,
    load,
    low_half,
    scratch,
    splat,
    store,
)
from whatwhere.storage.models import expect, expect_array, is_number, weights_are_bounded

#: One or two contiguous (channels, rows, columns) arrays on one grid. Their channels count as one list.
FeaturePlanes: TypeAlias = Sequence[NDArray[np.float32]]

_POSITIVE_MASS = 1000  # Fewer positives are weighted up, so that together they count as this many.


@dataclass(frozen=True, eq=False)
class LinearWindow:
    """What all linear classifiers share: (channels, rows, columns) `weights`, and a prefilter, `sketch`."""

    weights: NDArray[np.float32]
    bias: float
    sketch: LowRankPrefilter | None = None

    def __post_init__(self) -> None:
        expect_array(self.weights, np.float32, None, None, None)
        expect(
            self.weights.size and weights_are_bounded(self.weights) and is_number(self.bias),
            "a window has weights and a bias",
        )
        if self.sketch is not None:
            sketched = len(self.sketch.shares), *self.sketch.weights.shape[1:]
            expect(sketched == self.weights.shape, "a sketch has its window's shape")

    @property
    def shape(self) -> Shape:
        return self.weights.shape[1], self.weights.shape[2]

    @cached_property
    def _padded(self) -> NDArray[np.float32]:
        return padded(self.weights)

    def scan(self, planes: FeaturePlanes, min_margin: float) -> tuple[NDArray, NDArray, NDArray]:
        (channels, height, width), (split, rows, pitch) = self.weights.shape, planes[0].shape
        if channels != sum(map(len, planes)):
            raise ModelError("the model is damaged: its weights do not fit its features")
        count = (rows - height) * pitch + pitch - width + 1 if rows >= height and pitch >= width else 0
        places, margins = np.empty((2, count), np.int64), np.empty(count, np.float32)
        first, last = planes[0].ravel(), planes[-1].ravel()
        if count < BLOCK:
            first, last = (np.concatenate([each, np.zeros(BLOCK, np.float32)]) for each in (first, last))
        grid = first, last, split, rows, pitch
        if self.sketch is None or count < BLOCK:
            found = correlate(*grid, self.weights, self.bias, min_margin, places, margins)
        else:
            blends, threshold = np.empty(SUMS * rows * pitch, np.float32), min_margin - self.sketch.slack
            blend(first, last, split, self.sketch.shares, blends)
            projected = blends, blends, SUMS, rows, pitch
            listed = correlate(*projected, self.sketch.weights, self.bias, threshold, places, margins)
            found = correlate_listed(
                *grid, self._padded, width, self.bias, min_margin, places, margins[:listed]
            )
        return places[0, :found], places[1, :found], margins[:found]

    def margins(self, windows: NDArray) -> NDArray:
        return np.einsum("ij,j->i", windows, self.weights.ravel()) + self.bias  # BLAS might vary by threads.


def cell_means(pixels: NDArray[np.uint8], cell: int) -> NDArray[np.float32]:
    """The (channels, rows, columns) mean colour or grey of each whole cell."""
    rows, columns, bytes_ = len(pixels) // cell, pixels.shape[1] // cell, pixels.reshape(len(pixels), -1)
    means = np.empty((bytes_.shape[1] // pixels.shape[1], rows, columns), np.float32)
    _cell_means(bytes_, cell, np.zeros(bytes_.shape[1] + LANES, np.int32), means)
    return means


def linear_windows(
    planes: FeaturePlanes, rows: NDArray, columns: NDArray, shape: Shape
) -> NDArray[np.float32]:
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
def _cell_means(pixels: NDArray, cell: int, sums: NDArray, means: NDArray) -> None:
    """Fill `means` from rows of interleaved `pixels`. `sums` has room for a row and a vector more."""
    channels, rows, columns = means.shape
    length, lanes = pixels.shape[1], scratch(LANES, np.float32)
    in_vectors = length - length % SHORT_LANES
    for y in range(rows):
        for x in range(0, in_vectors, SHORT_LANES):
            total = splat(np.int16(0))
            for row in range(y * cell, (y + 1) * cell):
                total += load(pixels, row * length + x, np.int16)
            store(sums, x, convert(low_half(total), np.int32))
            store(sums, x + LANES, convert(high_half(total), np.int32))
        for x in range(in_vectors, length):
            sums[x] = 0
            for row in range(y * cell, (y + 1) * cell):
                sums[x] += pixels[row, x]
        for x in range(columns):  # The first lanes of one sum are a cell's channels.
            totals = splat(np.int32(0))
            for step in range(x * cell, (x + 1) * cell):
                totals += load(sums, step * channels)
            store(lanes, 0, convert(totals, np.float32) * (1 / (cell * cell)))
            for channel in range(channels):
                means[channel, y, x] = lanes[channel]

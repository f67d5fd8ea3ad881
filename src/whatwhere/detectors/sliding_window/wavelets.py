"""Haar wavelets with an SVM.

A window is described by an overcomplete set of Haar wavelets: vertical, horizontal and diagonal ones at two
scales, one for every cell. Only their magnitudes count, so an object may be darker or lighter than its
background. In colour, each is the strongest of the three channels'.

The paper divides by the means over each window, and uses a quadratic kernel. Here the mean is that of each
neighbourhood, and the SVM is linear, so that all windows share the planes and a scan is one correlation.

C. Papageorgiou and T. Poggio, "A trainable system for object detection", IJCV 38(1), 2000.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.detectors.protocols import Shape, WindowClassifier
from whatwhere.detectors.sliding_window.linear import (
    FeaturePlanes,
    LinearWindow,
    cell_means,
    fit_linear,
    linear_windows,
)
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.images import Frames
from whatwhere.progress import ProgressTracker
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, Vector, lane_numbers, load, maximum, splat, sqrt, store, where
from whatwhere.storage.models import expect, is_whole, storable

_COST = 0.05  # the SVM's C
_CELLS, _CELL_PIXELS = (14, 18), (2, 4)  # the ranges of cells across an object, and of pixels in a cell
_ORIENTATIONS, _SCALES = 3, 2
_REACH = 2  # The cells on either side of a corner that its larger wavelets cover.
_CONTRAST_OFFSET = 6.0  # grey levels, added to a neighbourhood's contrast


@storable("wavelet window")
@dataclass(frozen=True, eq=False)
class WaveletWindow(LinearWindow):
    def draw(self) -> Image.Image:
        """The weights of the vertical, horizontal and diagonal wavelets, small above large. Grey is 0."""
        shades = 128 + 127 * self.weights / max(float(abs(self.weights).max()), 1e-9)
        framed = np.pad(shades, [(0, 0), (1, 1), (1, 1)], constant_values=255).astype(np.uint8)
        sheet = np.vstack([np.hstack(list(planes)) for planes in np.split(framed, _SCALES)])
        return Image.fromarray(sheet.repeat(8, axis=0).repeat(8, axis=1))


@storable("wavelet model")
@dataclass(frozen=True)
class WaveletModel:
    cell: int

    rounds: ClassVar[int] = 3
    max_negatives: ClassVar[int] = 6000
    max_positives: ClassVar[int] = 3000

    def __post_init__(self) -> None:
        expect(is_whole(self.cell, 1, 32), "a cell has 1 to 32 pixels")

    @classmethod
    def for_dataset(cls, dataset: DetectionDataset) -> Self:
        return cls(int(np.clip(round(min(dataset.small_sizes) / _CELLS[1]), *_CELL_PIXELS)))

    def is_compatible(self, classifier: WindowClassifier, colour: bool) -> bool:
        return isinstance(classifier, WaveletWindow) and len(classifier.weights) == _ORIENTATIONS * _SCALES

    def cells_across(self, size: float) -> float:
        return float(np.clip(size / self.cell, *_CELLS))

    def planes(self, frames: Frames, margin: int) -> FeaturePlanes:
        """A cell's wavelets are centred on its top-left corner."""
        means = cell_means(frames[0], self.cell)
        _, rows, columns = means.shape
        wide = means.take(np.arange(-_REACH, columns + _REACH + LANES), axis=2, mode="clip")
        padded = wide.take(np.arange(-_REACH, rows + _REACH), axis=1, mode="clip")
        shape = _ORIENTATIONS * _SCALES, rows + 2 * margin, columns + 2 * margin
        memory = np.zeros(np.prod(shape) + LANES, np.float32)
        _wavelets(padded, rows, columns, margin, memory)
        return (memory[:-LANES].reshape(shape),)

    def windows(self, planes: FeaturePlanes, rows: NDArray, columns: NDArray, shape: Shape) -> NDArray:
        return linear_windows(planes, rows, columns, shape)

    def fit(
        self,
        positives: NDArray,
        negatives: NDArray,
        shape: Shape,
        stage: int,
        seed: int,
        tracker: ProgressTracker,
    ) -> WaveletWindow:
        return WaveletWindow(*fit_linear(positives, negatives, shape, _COST, seed))


@inline
def _block(means: NDArray, at: int, pitch: int) -> Vector:
    """The mean of two by two cells."""
    return (
        load(means, at) + load(means, at + 1) + load(means, at + pitch) + load(means, at + pitch + 1)
    ) * 0.25


@inline
def _max_responses(
    so_far: tuple, a: Vector, b: Vector, c: Vector, d: Vector
) -> tuple[Vector, Vector, Vector]:
    """The larger of `so_far` and the three wavelets of the quadrants ``a b`` above ``c d``."""
    vertical, horizontal, diagonal = abs((a + c) - (b + d)), abs((a + b) - (c + d)), abs((a + d) - (b + c))
    return maximum(so_far[0], vertical), maximum(so_far[1], horizontal), maximum(so_far[2], diagonal)


@kernel
def _wavelets(means: NDArray, rows: int, columns: int, margin: int, planes: NDArray) -> None:
    """Add the normalised magnitudes to six flat `planes`, from padded (channels, rows, columns) `means`."""
    channels, height, pitch = means.shape
    width, none = columns + 2 * margin, splat(np.float32(0))
    plane = (rows + 2 * margin) * width
    for y in range(rows):
        for x in range(0, columns, LANES):
            fine = coarse = none, none, none
            for channel in range(channels):
                at = (channel * height + y) * pitch + x
                inner, below = at + pitch + 1, at + 2 * pitch
                a, b = load(means, inner), load(means, inner + 1)
                fine = _max_responses(fine, a, b, load(means, inner + pitch), load(means, inner + pitch + 1))
                a, b = _block(means, at, pitch), _block(means, at + 2, pitch)
                coarse = _max_responses(
                    coarse, a, b, _block(means, below, pitch), _block(means, below + 2, pitch)
                )
            values, energy = fine + coarse, none
            for value in values:
                energy += value * value
            gain = where(lane_numbers() < columns - x, 1 / (sqrt(energy) + 2 * _CONTRAST_OFFSET), 0.0)
            for number, value in enumerate(
                values
            ):  # Lanes past the row's end add nothing to what lies there.
                target = number * plane + (y + margin) * width + margin + x
                store(planes, target, load(planes, target) + value * gain)

"""Boosted channel features: trees of depth two, whose nodes each read one cell of one channel.

A scan takes a vector of neighbouring windows through the trees, until all are rejected.

P. Dollár, R. Appel, S. Belongie and P. Perona, "Fast feature pyramids for object detection", PAMI 2014.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from whatwhere.detectors.boosted.adaboost import BoostOptions, boost, unless_rejected
from whatwhere.detectors.boosted.byte_windows import transposed, windows_of
from whatwhere.detectors.boosted.channels import ORIENTATIONS, channel_planes
from whatwhere.detectors.protocols import Shape, WindowClassifier
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.images import Frames
from whatwhere.errors import ModelError
from whatwhere.progress import ProgressTracker
from whatwhere.simd import kernel
from whatwhere.simd.vector import SHORT_LANES, lane_bits, load, splat, store, where
from whatwhere.storage.models import expect, expect_array, is_whole, storable

_OPTIONS = BoostOptions(depth=2, features=80, draws=800, rate=0.25, leniency=0.9, slack=1.5)
_TREES = 32, 128, 256, 512  # at each stage of the training
_CELLS, _CELL_PIXELS = (10, 13), (2, 4)  # the ranges of cells across an object, and of pixels in a cell
_UNIT = 4096  # a margin of 1, as votes are added in 16 bits
_REJECTED = -(2**15)


@storable("channel window")
@dataclass(frozen=True, eq=False)
class ChannelWindow:
    """T trees over a window whose `extent` is (channels, rows, columns).

    Attributes
    ----------
    cells : (3, T, 3) int32 ndarray
        The channel, row and column that the root, its left child and its right child read.
    numbers : (T, 8) int16 ndarray
        The thresholds of those three, the votes of the four leaves, and the rejection threshold.
    """

    extent: tuple[int, int, int]
    cells: NDArray[np.int32]
    numbers: NDArray[np.int16]

    def __post_init__(self) -> None:
        sides = [is_whole(side, 1, 256) for side in self.extent]
        expect(sides == [True] * 3, "a window has up to 256 channels, rows and columns")
        expect_array(self.numbers, np.int16, None, 8)
        expect_array(self.cells, np.int32, 3, len(self.numbers), 3)
        inside = len(self.numbers) and self.cells.min() >= 0 and (self.extent > self.cells.T).all()
        expect(inside, "trees read cells of their window")

    @property
    def shape(self) -> Shape:
        return self.extent[1:]

    def scan(self, planes: NDArray[np.uint8], min_margin: float) -> tuple[NDArray, NDArray, NDArray]:
        (channels, height, width), (_, rows, pitch) = self.extent, planes.shape
        if len(planes) != channels:
            raise ModelError("the model is damaged: its trees read other channels than it computes")
        # Windows are counted through the flat plane. Those that wrap around a row's end are dropped below.
        count = (rows - height) * pitch + pitch - width + 1 if rows >= height and pitch >= width else 0
        sums = self._sums(planes, (rows * pitch, pitch, 1), count, True)
        found = np.flatnonzero(sums > np.clip(min_margin * _UNIT, _REJECTED, -_REJECTED))
        found = found[found % pitch <= pitch - width]
        return found // pitch, found % pitch, sums[found] / _UNIT

    def margins(self, windows: NDArray) -> NDArray:
        levels, (_, height, width), count = transposed(windows), self.extent, len(windows)
        steps = height * width * count, width * count, count
        has_passed = self._sums(levels, steps, count, True) > _REJECTED
        return unless_rejected(self._sums(levels, steps, count, False) / _UNIT, has_passed)

    def draw(self) -> Image:
        from whatwhere.detectors.boosted.drawing import draw_channels

        a, b, c, d = self.numbers[:, 3:7].T.astype(float)
        polarities = np.zeros(self.extent)
        np.add.at(polarities, tuple(self.cells), np.column_stack([c + d - a - b, b - a, d - c]))
        return draw_channels(polarities)

    def _sums(self, levels: NDArray, steps: tuple[int, int, int], count: int, rejects: bool) -> NDArray:
        """The votes' sums in `count` windows that start at consecutive bytes, with cells `steps` apart."""
        sums, values = np.empty(max(count, SHORT_LANES), np.int16), levels.reshape(-1)
        if count < SHORT_LANES:
            values = np.concatenate([values, np.zeros(SHORT_LANES, np.uint8)])
        if count:
            _add_votes(values, np.einsum("i,ijk", steps, self.cells), self.numbers, rejects, sums)
        return sums[:count]


@storable("channel model")
@dataclass(frozen=True)
class ChannelModel:
    cell: int

    rounds: ClassVar[int] = len(_TREES) - 1
    max_negatives: ClassVar[int] = 8000
    max_positives: ClassVar[int] = 5000

    def __post_init__(self) -> None:
        expect(is_whole(self.cell, 2, 32), "a cell has 2 to 32 pixels")

    @classmethod
    def for_dataset(cls, dataset: DetectionDataset) -> Self:
        return cls(int(np.clip(round(min(dataset.small_sizes) / _CELLS[1]), *_CELL_PIXELS)))

    def is_compatible(self, classifier: WindowClassifier, colour: bool) -> bool:
        channels = 2 * ((3 if colour else 1) + 1 + ORIENTATIONS)
        return isinstance(classifier, ChannelWindow) and classifier.extent[0] == channels

    def cells_across(self, size: float) -> float:
        return float(np.clip(size / self.cell, *_CELLS))

    def planes(self, frames: Frames, margin: int) -> NDArray[np.uint8]:
        return channel_planes(frames[0], self.cell, margin)

    def windows(self, planes: NDArray[np.uint8], rows: NDArray, columns: NDArray, shape: Shape) -> NDArray:
        return windows_of(planes, rows, columns, shape)

    def fit(
        self,
        positives: NDArray,
        negatives: NDArray,
        shape: Shape,
        stage: int,
        seed: int,
        tracker: ProgressTracker,
    ) -> ChannelWindow:
        levels, extent = transposed(np.concatenate([positives, negatives])), positives.shape[1:]
        trees = boost(levels, len(positives), _TREES[stage], _OPTIONS, seed, tracker)
        numbers = np.column_stack([trees.thresholds, trees.votes * _UNIT, trees.rejection_thresholds * _UNIT])
        cells = np.array(np.unravel_index(trees.features, extent), np.int32)
        return ChannelWindow(extent, cells, np.rint(numbers).astype(np.int16))


@kernel
def _add_votes(levels: NDArray, offsets: NDArray, numbers: NDArray, rejects: bool, sums: NDArray) -> None:
    """Fill the windows' `sums`. Window i's nodes read the flat `levels` at i plus the (T, 3) `offsets`."""
    for block in range(0, len(sums), SHORT_LANES):
        at, total = min(block, len(sums) - SHORT_LANES), splat(np.int16(0))
        is_alive = total == 0
        for tree in range(len(numbers)):
            own = numbers[tree]
            goes_left = load(levels, at + offsets[tree, 0], np.int16) < own[0]
            left = where(load(levels, at + offsets[tree, 1], np.int16) < own[1], splat(own[3]), own[4])
            right = where(load(levels, at + offsets[tree, 2], np.int16) < own[2], splat(own[5]), own[6])
            total += where(goes_left, left, right)
            if rejects and tree & 3 == 3:
                is_alive &= total > own[7]
                if not lane_bits(is_alive):
                    break
        store(sums, at, where(is_alive, total, _REJECTED))

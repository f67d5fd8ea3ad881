"""Attentional cascades of rectangle features, on one picture or on a pair of frames.

Stumps are boosted in one run, and cut into stages that grow in length. Each stage starts from the sum of
those before it (Xiao, Zhu and Zhang, "Boosting chain learning for object detection", ICCV 2003), so the last
one's margin holds all the evidence.

P. Viola and M. Jones, "Rapid object detection using a boosted cascade of simple features", CVPR 2001.
P. Viola, M. Jones and D. Snow, "Detecting pedestrians using patterns of motion and appearance", ICCV 2003.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from whatwhere.detectors.boosted.adaboost import BoostOptions, boost, unless_rejected
from whatwhere.detectors.boosted.byte_windows import windows_of
from whatwhere.detectors.boosted.haar_features import (
    MIN_DEVIATION,
    MOTION_LAYERS,
    HaarEvaluator,
    Rectangles,
    deviations,
    motion_layers,
    random_rectangles,
)
from whatwhere.detectors.cascade.model import Cascade, HaarTests
from whatwhere.detectors.cascade.scan import scan
from whatwhere.detectors.protocols import MIN_MARGIN, Shape, WindowClassifier
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.images import Frames
from whatwhere.image import load
from whatwhere.progress import ProgressTracker
from whatwhere.storage.models import expect, storable, weights_are_bounded

_OPTIONS = BoostOptions(depth=1, features=600, draws=1500, rate=0.6, leniency=0.5, slack=0.7)
_STUMPS = 32, 96, 256, 512, 1024  # at each stage of the training
_POOL = 10_000  # features
_FIRST_STAGE, _GROWTH = 4, 1.35  # stumps, and from each stage's end to the next
_CELL, _CELLS = 2, (10, 12)  # pixels in a cell, and the range of cells across an object
_MARGIN_OFFSET = 0.35  # taken off all margins, as unseen background outscores the training negatives
_BATCH = 256  # windows


@storable("haar window")
@dataclass(frozen=True, eq=False)
class HaarWindow:
    """A chained cascade of stumps. A stage's threshold is the change in the rejection threshold."""

    cascade: Cascade

    def __post_init__(self) -> None:
        cascade = self.cascade
        expect(isinstance(cascade, Cascade) and isinstance(cascade.tests, HaarTests), "its tests are Haar's")
        expect(cascade.is_chained and not (cascade.has_trees or cascade.is_tilted), "it is a chain of stumps")
        expect(not any(side % _CELL for side in cascade.window), "a window's sides are whole cells")
        expect(
            weights_are_bounded(cascade.votes, cascade.stage_thresholds, self._tests.weights),
            "it is moderate",
        )

    @property
    def shape(self) -> Shape:
        return self.cascade.window[1] // _CELL, self.cascade.window[0] // _CELL

    def scan(self, planes: NDArray[np.uint8], min_margin: float) -> tuple[NDArray, NDArray, NDArray]:
        positions, above = scan(self.cascade, planes[: self.cascade.layers], _CELL)
        margins = above + self._rejection_thresholds[-1]
        columns, rows = positions[margins > min_margin].T // _CELL
        return rows, columns, margins[margins > min_margin]

    def margins(self, windows: NDArray) -> NDArray:
        cascade, tests, margins = self.cascade, self._tests, np.empty(len(windows))
        evaluator = HaarEvaluator(Rectangles(tests.boxes, tests.weights, tests.layers), windows.shape[1:])
        starts = np.append(0, cascade.stage_ends[:-1])
        for start in range(0, len(windows), _BATCH):
            batch = windows[start : start + _BATCH]
            votes = np.where(evaluator.values(batch) < tests.thresholds[:, None], *cascade.votes.T[..., None])
            sums = np.add.reduceat(votes, starts).cumsum(axis=0)
            has_passed = (sums >= self._rejection_thresholds[:, None]).all(axis=0) & (
                deviations(batch) > tests.min_deviation
            )
            margins[start : start + _BATCH] = unless_rejected(sums[-1], has_passed)
        return margins

    def draw(self) -> Image:
        from whatwhere.detectors.boosted.drawing import draw_rectangles

        return draw_rectangles(self._tests, self.cascade.votes @ (-1, 1), self.cascade.window)

    @property
    def _tests(self) -> HaarTests:
        assert isinstance(self.cascade.tests, HaarTests)
        return self.cascade.tests

    @cached_property
    def _rejection_thresholds(self) -> NDArray[np.float64]:
        return self.cascade.stage_thresholds.cumsum(dtype=float)


@storable("haar model")
@dataclass(frozen=True)
class HaarModel:
    """Its planes are (layers, height, width) pixels. The cascade sums them as it scans."""

    cell: ClassVar[int] = _CELL
    layers: ClassVar[int] = 1
    rounds: ClassVar[int] = len(_STUMPS) - 1
    max_negatives: ClassVar[int] = 14_000
    max_positives: ClassVar[int] = 5000

    @classmethod
    def for_dataset(cls, dataset: DetectionDataset) -> Self:
        return cls()

    def is_compatible(self, classifier: WindowClassifier, colour: bool) -> bool:
        return isinstance(classifier, HaarWindow) and classifier.cascade.layers <= self.layers

    def cells_across(self, size: float) -> float:
        return float(np.clip(size / _CELL, *_CELLS))

    def planes(self, frames: Frames, margin: int) -> NDArray[np.uint8]:
        return _padded_grey(frames[0], margin)[None]

    def windows(self, planes: NDArray[np.uint8], rows: NDArray, columns: NDArray, shape: Shape) -> NDArray:
        return windows_of(planes, rows * _CELL, columns * _CELL, (shape[0] * _CELL, shape[1] * _CELL))

    def fit(
        self,
        positives: NDArray,
        negatives: NDArray,
        shape: Shape,
        stage: int,
        seed: int,
        tracker: ProgressTracker,
    ) -> HaarWindow:
        extent, count = positives.shape[1:], _STUMPS[stage]
        pool = random_rectangles(extent, min(_POOL, 32 * count), np.random.default_rng(seed))
        windows, (evaluating, boosting) = np.concatenate([positives, negatives]), tracker.split(1, 2)
        levels, starts, widths = HaarEvaluator(pool, extent).levels(windows, evaluating)
        trees = boost(levels, len(positives), count, _OPTIONS, seed, boosting)
        chosen = trees.features[:, 0]
        boxes, weights, layers = pool.take(chosen)
        thresholds = starts[chosen] + widths[chosen] * trees.thresholds[:, 0]
        tests = HaarTests(boxes, weights, np.zeros(count, bool), thresholds, MIN_DEVIATION, layers)
        stages = 1 + round(np.log(count / _FIRST_STAGE) / np.log(_GROWTH))
        ends = np.unique(np.rint(np.geomspace(_FIRST_STAGE, count, stages)).astype(np.int32))
        following = np.arange(1, count + 1, dtype=np.int32)[:, None].repeat(2, axis=1)
        steps = np.diff(
            np.maximum(trees.rejection_thresholds[ends - 1] - _MARGIN_OFFSET, MIN_MARGIN), prepend=0
        ).astype(np.float32)
        votes = trees.votes.astype(np.float32)
        votes[0] -= _MARGIN_OFFSET
        return HaarWindow(Cascade(extent[:0:-1], tests, votes, following, ends, steps, is_chained=True))


@storable("space-time model")
@dataclass(frozen=True)
class SpaceTimeModel(HaarModel):
    """Each pyramid level shifts by one of its own pixels, so speeds are relative to the object's size."""

    layers: ClassVar[int] = MOTION_LAYERS

    def planes(self, frames: Frames, margin: int) -> NDArray[np.uint8]:
        return motion_layers(_padded_grey(frames[0], margin), _padded_grey(frames[1], margin))


def _padded_grey(frame: NDArray[np.uint8], margin: int) -> NDArray[np.uint8]:
    """The whole cells in grey, with the border continued over the margin."""
    height, width = (side - side % _CELL for side in frame.shape[:2])
    grey = load(frame, share=True).pixels[:height, :width]
    return np.pad(grey, margin * _CELL, "edge") if margin else grey

"""Hard negative mining: random windows at first, and then the classifiers' worst false positives.

Sung and Poggio call this bootstrapping (PAMI 20(1), 1998).
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.protocols import WindowClassifier, WindowModel
from whatwhere.detectors.sliding_window.scan import STEP, Level, WindowSpec, levels
from whatwhere.detectors.training.aspect_ratios import Layout
from whatwhere.detectors.training.images import TrainingImage
from whatwhere.geometry.boxes import clipped
from whatwhere.metrics.iou import Over, box_iou

_MINING_STEP = STEP**2  # Mining takes every other level, at another phase each time.
MAX_PIXELS = 6_000_000  # of a level
_MIN_HARD_MARGIN = -1.0  # Lower windows lie outside an SVM's margin, and would not change it.
_MAX_IOU = 0.33  # of a negative with a true box
_MAX_IGNORED_OVERLAP = 0.2  # of a negative with an ignored box, over the smaller one's area
_MAX_PER_LEVEL = 1500  # windows
_MAX_UNLABELLED = 300  # windows in an image


class MiningTarget(NamedTuple):
    """A template to mine for. A window above `unlabelled_margin` may be an object that nobody labelled."""

    number: int
    layout: Layout
    classifier: WindowClassifier | None
    unlabelled_margin: float


def finest_pixels(image: TrainingImage, cell: int, specs: Sequence[WindowSpec], sizes: NDArray) -> float:
    """The area of the largest level that a search of the image takes. `sizes` has a row for each class."""
    cells = max(math.prod(each.layout.inner) / sizes[each.number, 0] ** 2 for each in specs)
    return cells * cell**2 * math.prod(image.frames[0].shape[:2])


def is_background(boxes: NDArray, image: TrainingImage, number: int, max_iou: float) -> NDArray[np.bool_]:
    """Which boxes show neither an instance of the class, nor something that is ignored."""
    visible = clipped(boxes, image.frames[0])
    is_instance = _overlaps_any(visible, image.boxes_of(number), max_iou)
    return ~is_instance & ~_overlaps_any(visible, image.ignored, _MAX_IGNORED_OVERLAP, "smaller")


def mine(
    model: WindowModel,
    image: TrainingImage,
    targets: Sequence[MiningTarget],
    sizes: NDArray,
    count: int,
    random: np.random.Generator,
) -> list[list[NDArray]]:
    """For each target, arrays that hold up to `count` negative windows in all."""
    pyramid = levels(image.frames, model.cell, targets, sizes, _MINING_STEP, random.random(), MAX_PIXELS)
    scanned = [(level, model.planes(level.frames, level.margin)) for level in pyramid]
    return [
        _negatives(model, image, target, [each for each in scanned if at in each[0].wanted], count, random)
        for at, target in enumerate(targets)
    ]


def _negatives(
    model: WindowModel,
    image: TrainingImage,
    target: MiningTarget,
    scanned: list[tuple[Level, Any]],
    count: int,
    random: np.random.Generator,
) -> list[NDArray]:
    if not scanned:
        return []
    found = [_proposed(level, planes, target, count, random) for level, planes in scanned]
    rows, columns, margins = map(np.concatenate, zip(*found, strict=True))
    sources = np.repeat(np.arange(len(found)), [len(each[0]) for each in found])
    boxes = [level.boxes(*each[:2], target.layout) for (level, _), each in zip(scanned, found, strict=True)]
    true_boxes = image.boxes_of(target.number)
    order = np.argsort(-margins, kind="stable")[: 4 * count + 100 * (len(true_boxes) + len(image.ignored))]
    chosen = order[_is_negative(np.concatenate(boxes)[order], margins[order], image, target)][:count]
    by_level = ((scanned[at][1], chosen[sources[chosen] == at]) for at in np.unique(sources[chosen]))
    return [model.windows(planes, rows[own], columns[own], target.layout.shape) for planes, own in by_level]


def _proposed(
    level: Level, planes: Any, target: MiningTarget, count: int, random: np.random.Generator
) -> tuple[NDArray, NDArray, NDArray]:
    if target.classifier is not None:
        return level.scan(
            planes, target.classifier, target.layout, _MIN_HARD_MARGIN, max(_MAX_PER_LEVEL, count)
        )
    (top, bottom), (left, right) = level.places(target.layout)
    height, width = max(bottom - top + 1, 0), max(right - left + 1, 0)
    rows, columns = np.divmod(
        random.choice(height * width, min(count, height * width), replace=False), width or 1
    )
    return rows + top, columns + left, random.random(len(rows))


def _is_negative(
    boxes: NDArray, margins: NDArray, image: TrainingImage, target: MiningTarget
) -> NDArray[np.bool_]:
    free = is_background(boxes, image, target.number, _MAX_IOU)
    if image.is_stock or (target.number in image.classes and not image.is_mosaic):
        visible = clipped(boxes, image.frames[0])
        unlabelled = visible[free & (margins > target.unlabelled_margin)][:_MAX_UNLABELLED]
        free[free] = ~_overlaps_any(visible[free], unlabelled, 0.5)
    return free


def _overlaps_any(
    boxes: NDArray, others: NDArray, max_overlap: float, over: Over = "union"
) -> NDArray[np.bool_]:
    """Takes a few of the `others` at a time, as a crowded image has thousands of both."""
    met = np.zeros(len(boxes), bool)
    for start in range(0, len(others), 16):
        met[~met] = box_iou(boxes[~met], others[start : start + 16], over).max(axis=1) > max_overlap
    return met

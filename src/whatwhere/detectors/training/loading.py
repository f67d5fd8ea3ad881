"""From a data set on disk to a `DetectionDataset` of bounded size in memory."""

import logging
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from whatwhere.datasets import BoxedPicture, BoxSet, DatasetError
from whatwhere.datasets.frames import previous_frames
from whatwhere.detectors.training.crop_mosaics import crop_mosaics, dead_leaves, pack_mosaics
from whatwhere.detectors.training.dataset import WORKING_OBJECT_SIZE, DetectionDataset
from whatwhere.detectors.training.images import TrainingImage
from whatwhere.errors import ImageError, WhatwhereWarning
from whatwhere.geometry.boxes import sides_of, sizes_of
from whatwhere.image import load
from whatwhere.image.batch import attempt, usable
from whatwhere.progress import ProgressTracker
from whatwhere.simd import in_parallel

Item = TypeVar("Item")
Result = TypeVar("Result")

_MIN_SIDE = 4  # pixels, of a box or crop that can be learned from
_MAX_IMAGE_PIXELS = 12e6
_MAX_PIXELS = 200e6  # of all images
_MAX_CROPS = 4000  # of one class
_TILE_PIXELS = 160**2  # Smaller backgrounds are packed into mosaics.
_MIN_COLOUR_SHARE = 0.5  # of the images, for a detector to use colour
_SYNTHETIC_BACKGROUNDS = 12


def load_dataset(box_set: BoxSet, paired: bool, seed: int, tracker: ProgressTracker) -> DetectionDataset:
    """Load the pictures. If `paired`, each comes with the one whose name precedes it in its folder."""
    labels, random = box_set.classes, np.random.default_rng(seed)
    sizes = np.concatenate([[], *(sizes_of(each.boxes[~each.ignored]) for each in box_set.pictures)])
    smallest = np.quantile(sizes, 0.02) if len(sizes) and not box_set.crops else WORKING_OBJECT_SIZE
    pictures = _within_budget(
        box_set.pictures, scale := min(1, WORKING_OBJECT_SIZE / max(smallest, 1)), random
    )
    before = previous_frames(each.path for each in pictures) if paired else None
    of_pictures, *of_crops = tracker.split(
        len(pictures) + 1, *(len(each) / 10 for each in box_set.crops.values())
    )
    images = _readable(lambda picture: _load_image(picture, labels, scale, before), pictures, of_pictures)

    small = [each for each in images if _is_tile(each)] if not paired else []
    images = [each for each in images if paired or not _is_tile(each)]
    images += [
        TrainingImage((mosaic,), is_mosaic=True)
        for mosaic, _ in pack_mosaics([each.frames[0] for each in small])
    ]
    for (label, paths), part in zip(box_set.crops.items(), of_crops, strict=True):
        chosen = np.sort(random.permutation(len(paths))[:_MAX_CROPS])
        crops = _readable(_crop, [paths[at] for at in chosen], part)
        for mosaic, boxes in crop_mosaics(crops) if crops else ():
            classes = np.full(len(boxes), labels.index(label))
            images.append(TrainingImage((mosaic,) * (1 + paired), boxes, classes, is_mosaic=True))
    if images and not box_set.pictures:
        logging.getLogger("whatwhere").warning("There is no negatives/ folder, so expect more false alarms.")
        shown = [image.frames[0] for image in images]
        images += [
            TrainingImage((dead_leaves(shown, random),) * (1 + paired), is_mosaic=True)
            for _ in range(_SYNTHETIC_BACKGROUNDS)
        ]
    return _dataset(labels, images, seed)


def _dataset(labels: list[str], images: list[TrainingImage], seed: int) -> DetectionDataset:
    """Drop the classes that have no boxes left, and go grey unless objects and background have colour."""
    present = np.unique(np.concatenate([np.empty(0, np.intp), *(image.classes for image in images)]))
    if not len(present):
        raise DatasetError(f"there is no readable box or crop of at least {_MIN_SIDE} pixels to learn from")
    for label in sorted(set(labels) - {labels[number] for number in present}):
        warnings.warn(f"class {label!r} has no usable box or crop: left out", WhatwhereWarning, stacklevel=4)
    # Were only the objects in colour, or only the background, that alone would tell them apart.
    groups = [each for each in images if len(each.boxes)], [each for each in images if not each.is_crops]
    colour = all(np.mean(list(map(_in_colour, group))) >= _MIN_COLOUR_SHARE for group in groups if group)

    def finished(image: TrainingImage) -> TrainingImage:
        frames = image.frames if colour else tuple(load(each).pixels for each in image.frames)
        return replace(image, frames=frames, classes=present.searchsorted(image.classes))

    return DetectionDataset(
        tuple(labels[number] for number in present), in_parallel(finished, images), colour, seed
    )


def _within_budget(
    pictures: list[BoxedPicture], scale: float, random: np.random.Generator
) -> list[BoxedPicture]:
    """As many as fit in memory. The first few of each class, and of the background, go before the rest."""
    seen: dict[str, int] = {}
    ranks = np.empty(len(pictures))
    for at in random.permutation(len(pictures)):
        labels = set(pictures[at].labels) or {""}
        seen |= {label: seen.get(label, 0) + 1 for label in labels}
        ranks[at] = min(seen[label] for label in labels)
    order = np.argsort(ranks, kind="stable")
    areas = np.array([min(math.prod(pictures[at].size) * scale**2, _MAX_IMAGE_PIXELS) for at in order])
    chosen = np.sort(order[areas.cumsum() <= _MAX_PIXELS])
    if len(chosen) < len(pictures):
        logging.getLogger("whatwhere").warning("Training on %d of %d pictures.", len(chosen), len(pictures))
    return [pictures[at] for at in chosen]


def _readable(
    read: Callable[[Item], Result], items: Sequence[Item], tracker: ProgressTracker
) -> list[Result]:
    return [result for _, result in usable(items, tracker.map(partial(attempt, read), items))]


def _load_image(
    boxed: BoxedPicture, labels: list[str], scale: float, before: dict[Path, Path] | None
) -> TrainingImage:
    scale = min(scale, math.sqrt(_MAX_IMAGE_PIXELS / math.prod(boxed.size)))
    side = math.ceil(max(boxed.size) * scale)
    paths = [boxed.path] if before is None else [boxed.path, before.get(boxed.path, boxed.path)]
    pictures = [load(path, colour=True, max_side=side * 4 // 3, min_side=side) for path in paths]
    frames = tuple((each if each.size == pictures[0].size else pictures[0]).pixels for each in pictures)
    steps, offsets = (
        np.tile(pictures[0].to_original.diagonal()[:2], 2),
        np.tile(pictures[0].to_original[:2, 2], 2),
    )
    boxes = (boxed.boxes - offsets) / steps
    used = ~boxed.ignored & (sides_of(boxes).min(axis=1) >= _MIN_SIDE)
    classes = np.array([labels.index(boxed.labels[at]) for at in np.flatnonzero(used)], np.intp)
    return TrainingImage(frames, boxes[used], classes, boxes[~used], float(1 / steps.mean()))


def _crop(path: Path) -> NDArray[np.uint8]:
    picture = load(path, colour=True, max_side=6 * WORKING_OBJECT_SIZE, min_side=3 * WORKING_OBJECT_SIZE)
    if min(picture.size) < _MIN_SIDE:
        raise ImageError(
            f"{path}: a crop of {picture.size[0]} x {picture.size[1]} is too small to learn from"
        )
    return picture.pixels


def _is_tile(image: TrainingImage) -> bool:
    return not len(image.boxes) and not len(image.ignored) and math.prod(image.size) < _TILE_PIXELS


def _in_colour(image: TrainingImage) -> float:
    """Whether a picture has colour, or which share of a mosaic's crops."""
    pixels = image.frames[0]
    if not image.is_crops:
        return _has_colour(pixels[:: 3 + len(pixels) // 400, :: 3 + pixels.shape[1] // 400])
    corners = np.rint(image.boxes + 0.5).astype(int).tolist()
    return float(np.mean([_has_colour(pixels[y0:y1:3, x0:x1:3]) for x0, y0, x1, y1 in corners]))


def _has_colour(pixels: NDArray[np.uint8]) -> bool:
    return bool(abs(np.diff(pixels.astype(np.int16))).sum(axis=2).max() > 8)

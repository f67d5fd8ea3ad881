"""From a data set on disk to a `Lesson` of bounded size in memory."""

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
from whatwhere.detectors.boxes import sides_of, sizes_of
from whatwhere.detectors.training.crop_mosaics import clutter, crop_sheets, sheets
from whatwhere.detectors.training.dataset import ENOUGH_SIZE, Lesson, Scene
from whatwhere.errors import ImageError, WhatwhereWarning
from whatwhere.image import load
from whatwhere.image.batch import attempt, usable
from whatwhere.progress import ProgressTracker
from whatwhere.simd import in_parallel

Item = TypeVar("Item")
Result = TypeVar("Result")

_SMALLEST_SIDE = 4  # of a box or crop that can be learned from
_MOST_SCENE_PIXELS, _MOST_PIXELS, _MOST_CROPS = 12e6, 200e6, 4000
_TILE_PIXELS = 160**2  # Smaller backgrounds go on sheets.
_FEWEST_IN_COLOUR, _CLUTTERS = 0.5, 12


def read_lesson(box_set: BoxSet, paired: bool, seed: int, tracker: ProgressTracker) -> Lesson:
    """Load the pictures. If `paired`, each comes with the one whose name precedes it in its folder."""
    labels, random = box_set.classes, np.random.default_rng(seed)
    sizes = np.concatenate([[], *(sizes_of(each.boxes[~each.ignored]) for each in box_set.pictures)])
    smallest = np.quantile(sizes, 0.02) if len(sizes) and not box_set.crops else ENOUGH_SIZE
    pictures = _affordable(box_set.pictures, scale := min(1, ENOUGH_SIZE / max(smallest, 1)), random)
    before = previous_frames(each.path for each in pictures) if paired else None
    of_pictures, *of_crops = tracker.split(
        len(pictures) + 1, *(len(each) / 10 for each in box_set.crops.values())
    )
    scenes = _readable(lambda picture: _scene(picture, labels, scale, before), pictures, of_pictures)

    small = [each for each in scenes if _is_tile(each)] if not paired else []
    scenes = [each for each in scenes if paired or not _is_tile(each)]
    scenes += [Scene((sheet,), is_sheet=True) for sheet, _ in sheets([each.frames[0] for each in small])]
    for (label, paths), part in zip(box_set.crops.items(), of_crops, strict=True):
        chosen = np.sort(random.permutation(len(paths))[:_MOST_CROPS])
        crops = _readable(_crop, [paths[at] for at in chosen], part)
        for sheet, boxes in crop_sheets(crops) if crops else ():
            classes = np.full(len(boxes), labels.index(label))
            scenes.append(Scene((sheet,) * (1 + paired), boxes, classes, is_sheet=True))
    if scenes and not box_set.pictures:
        logging.getLogger("whatwhere").warning("There is no negatives/ folder, so expect more false alarms.")
        shown = [scene.frames[0] for scene in scenes]
        scenes += [Scene((clutter(shown, random),) * (1 + paired), is_sheet=True) for _ in range(_CLUTTERS)]
    return _lesson(labels, scenes, seed)


def _lesson(labels: list[str], scenes: list[Scene], seed: int) -> Lesson:
    """Without the classes that nothing is left of, and in grey unless objects and background have colour."""
    present = np.unique(np.concatenate([np.empty(0, np.intp), *(scene.classes for scene in scenes)]))
    if not len(present):
        raise DatasetError(
            f"there is no readable box or crop of at least {_SMALLEST_SIDE} pixels to learn from"
        )
    for label in sorted(set(labels) - {labels[number] for number in present}):
        warnings.warn(f"class {label!r} has no usable box or crop: left out", WhatwhereWarning, stacklevel=4)
    # Were only the objects in colour, or only the background, that alone would tell them apart.
    groups = [each for each in scenes if len(each.boxes)], [each for each in scenes if not each.is_crops]
    colour = all(np.mean(list(map(_in_colour, group))) >= _FEWEST_IN_COLOUR for group in groups if group)

    def finished(scene: Scene) -> Scene:
        frames = scene.frames if colour else tuple(load(each).pixels for each in scene.frames)
        return replace(scene, frames=frames, classes=present.searchsorted(scene.classes))

    return Lesson(tuple(labels[number] for number in present), in_parallel(finished, scenes), colour, seed)


def _affordable(
    pictures: list[BoxedPicture], scale: float, random: np.random.Generator
) -> list[BoxedPicture]:
    """As many as fit in memory. The first few of each class, and of the background, go before the rest."""
    seen: dict[str, int] = {}
    turns = np.empty(len(pictures))
    for at in random.permutation(len(pictures)):
        kinds = set(pictures[at].labels) or {""}
        seen |= {kind: seen.get(kind, 0) + 1 for kind in kinds}
        turns[at] = min(seen[kind] for kind in kinds)
    order = np.argsort(turns, kind="stable")
    areas = np.array([min(math.prod(pictures[at].size) * scale**2, _MOST_SCENE_PIXELS) for at in order])
    chosen = np.sort(order[areas.cumsum() <= _MOST_PIXELS])
    if len(chosen) < len(pictures):
        logging.getLogger("whatwhere").warning("Training on %d of %d pictures.", len(chosen), len(pictures))
    return [pictures[at] for at in chosen]


def _readable(
    read: Callable[[Item], Result], items: Sequence[Item], tracker: ProgressTracker
) -> list[Result]:
    return [result for _, result in usable(items, tracker.map(partial(attempt, read), items))]


def _scene(boxed: BoxedPicture, labels: list[str], scale: float, before: dict[Path, Path] | None) -> Scene:
    scale = min(scale, math.sqrt(_MOST_SCENE_PIXELS / math.prod(boxed.size)))
    side = math.ceil(max(boxed.size) * scale)
    paths = [boxed.path] if before is None else [boxed.path, before.get(boxed.path, boxed.path)]
    pictures = [load(path, colour=True, max_side=side * 4 // 3, min_side=side) for path in paths]
    frames = tuple((each if each.size == pictures[0].size else pictures[0]).pixels for each in pictures)
    steps, offsets = (
        np.tile(pictures[0].to_original.diagonal()[:2], 2),
        np.tile(pictures[0].to_original[:2, 2], 2),
    )
    boxes = (boxed.boxes - offsets) / steps
    used = ~boxed.ignored & (sides_of(boxes).min(axis=1) >= _SMALLEST_SIDE)
    classes = np.array([labels.index(boxed.labels[at]) for at in np.flatnonzero(used)], np.intp)
    return Scene(frames, boxes[used], classes, boxes[~used], float(1 / steps.mean()))


def _crop(path: Path) -> NDArray[np.uint8]:
    picture = load(path, colour=True, max_side=6 * ENOUGH_SIZE, min_side=3 * ENOUGH_SIZE)
    if min(picture.size) < _SMALLEST_SIDE:
        raise ImageError(
            f"{path}: a crop of {picture.size[0]} x {picture.size[1]} is too small to learn from"
        )
    return picture.pixels


def _is_tile(scene: Scene) -> bool:
    return not len(scene.boxes) and not len(scene.ignored) and math.prod(scene.size) < _TILE_PIXELS


def _in_colour(scene: Scene) -> float:
    """Whether a picture has colour, or which share of a sheet's crops."""
    pixels = scene.frames[0]
    if not scene.is_crops:
        return _has_colour(pixels[:: 3 + len(pixels) // 400, :: 3 + pixels.shape[1] // 400])
    corners = np.rint(scene.boxes + 0.5).astype(int).tolist()
    return float(np.mean([_has_colour(pixels[y0:y1:3, x0:x1:3]) for x0, y0, x1, y1 in corners]))


def _has_colour(pixels: NDArray[np.uint8]) -> bool:
    return bool(abs(np.diff(pixels.astype(np.int16))).sum(axis=2).max() > 8)

"""Negative windows of a scene: random ones at first, and then those that the classifiers get most wrong.

Sung and Poggio call this bootstrapping (PAMI 20(1), 1998).

Other views of a scene, in which to mine negatives.

A few pictures hold nothing that has an object's colours and outline without being one, so a model would
take those for proof. An object upside down is such a thing, and so are its magnified parts and surroundings.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.boxes import centres_of, clipped
from whatwhere.detectors.protocols import WindowClassifier, WindowModel
from whatwhere.detectors.sliding_window.scan import STEP, Level, Sought, levels
from whatwhere.detectors.training.aspect_ratios import Layout
from whatwhere.detectors.training.dataset import Scene
from whatwhere.geometry.boxes import overlaps
from whatwhere.image.resample.resize import resize

#: Mining takes every other level, at another phase each time.
MINING_STEP = STEP**2
MOST_PIXELS = 6_000_000
_HARD = -1.0
_MOST_OVERLAP, _MOST_IGNORED = 0.33, 0.2
_MOST_A_LEVEL, _MOST_SUSPECTS = 1500, 300


class Quarry(NamedTuple):
    """Whose negatives are sought. A window above `suspect` may be an instance that nobody labelled."""

    number: int
    layout: Layout
    classifier: WindowClassifier | None
    suspect: float


def finest_pixels(scene: Scene, cell: int, sought: Sequence[Sought], sizes: NDArray) -> float:
    """Of the largest level that a search of the scene takes. `sizes` has a row a class."""
    cells = max(math.prod(each.layout.inner) / sizes[each.number, 0] ** 2 for each in sought)
    return cells * cell**2 * math.prod(scene.frames[0].shape[:2])


def is_background(boxes: NDArray, scene: Scene, number: int, most_overlap: float) -> NDArray[np.bool_]:
    """Which boxes show neither an instance of the class, nor something that is ignored."""
    visible = clipped(boxes, scene.frames[0])
    is_instance = _meets(visible, scene.boxes_of(number), most_overlap)
    return ~is_instance & ~_meets(visible, scene.ignored, _MOST_IGNORED, "smaller")


def mine(
    model: WindowModel,
    scene: Scene,
    quarries: Sequence[Quarry],
    sizes: NDArray,
    count: int,
    random: np.random.Generator,
) -> list[list[NDArray]]:
    """For each quarry, arrays that hold up to `count` windows in all."""
    pyramid = levels(scene.frames, model.cell, quarries, sizes, MINING_STEP, random.random(), MOST_PIXELS)
    scanned = [(level, model.planes(level.frames, level.margin)) for level in pyramid]
    return [
        _negatives(model, scene, quarry, [each for each in scanned if at in each[0].wanted], count, random)
        for at, quarry in enumerate(quarries)
    ]


def _negatives(
    model: WindowModel,
    scene: Scene,
    quarry: Quarry,
    scanned: list[tuple[Level, Any]],
    count: int,
    random: np.random.Generator,
) -> list[NDArray]:
    if not scanned:
        return []
    found = [_proposed(level, planes, quarry, count, random) for level, planes in scanned]
    rows, columns, margins = map(np.concatenate, zip(*found, strict=True))
    sources = np.repeat(np.arange(len(found)), [len(each[0]) for each in found])
    boxes = [level.boxes(*each[:2], quarry.layout) for (level, _), each in zip(scanned, found, strict=True)]
    true_boxes = scene.boxes_of(quarry.number)
    order = np.argsort(-margins, kind="stable")[: 4 * count + 100 * (len(true_boxes) + len(scene.ignored))]
    chosen = order[_is_negative(np.concatenate(boxes)[order], margins[order], scene, quarry)][:count]
    by_level = ((scanned[at][1], chosen[sources[chosen] == at]) for at in np.unique(sources[chosen]))
    return [model.windows(planes, rows[own], columns[own], quarry.layout.shape) for planes, own in by_level]


def _proposed(
    level: Level, planes: Any, quarry: Quarry, count: int, random: np.random.Generator
) -> tuple[NDArray, NDArray, NDArray]:
    if quarry.classifier is not None:
        return level.scan(planes, quarry.classifier, quarry.layout, _HARD, max(_MOST_A_LEVEL, count))
    (top, bottom), (left, right) = level.places(quarry.layout)
    height, width = max(bottom - top + 1, 0), max(right - left + 1, 0)
    rows, columns = np.divmod(
        random.choice(height * width, min(count, height * width), replace=False), width or 1
    )
    return rows + top, columns + left, random.random(len(rows))


def _is_negative(boxes: NDArray, margins: NDArray, scene: Scene, quarry: Quarry) -> NDArray[np.bool_]:
    free = is_background(boxes, scene, quarry.number, _MOST_OVERLAP)
    if quarry.number in scene.classes and not scene.is_sheet:
        visible = clipped(boxes, scene.frames[0])
        suspects = visible[free & (margins > quarry.suspect)][:_MOST_SUSPECTS]
        free[free] = ~_meets(visible[free], suspects, 0.5)
    return free


def _meets(boxes: NDArray, others: NDArray, most: float, over: Any = "union") -> NDArray[np.bool_]:
    """A few of the `others` at a time, as a crowded scene has thousands of both."""
    met = np.zeros(len(boxes), bool)
    for start in range(0, len(others), 16):
        met[~met] = overlaps(boxes[~met], others[start : start + 16], over).max(axis=1) > most
    return met


#: Makes a view of a scene, given which share of its area is affordable. The two further ones take half each.
View: TypeAlias = Callable[[Scene, float, np.random.Generator], Scene]

_ZOOM = 3


def part_of(scene: Scene, share: float, random: np.random.Generator) -> Scene:
    """That `share` of its area, somewhere about one of its objects."""
    if share >= 1:
        return scene
    whole = np.array(scene.frames[0].shape[1::-1])
    sides = np.ceil(whole * math.sqrt(share)).astype(int)
    place = centres_of(random.choice(scene.boxes)) if len(scene.boxes) else random.uniform(0, whole)
    left, top = (place - sides * random.uniform(0.25, 0.75, 2)).clip(0, whole - sides).astype(int).tolist()
    frames = [each[top : top + sides[1], left : left + sides[0]].copy() for each in scene.frames]
    return _moved(scene, frames, 1, [-left, -top] * 2)


def magnified(scene: Scene, share: float, random: np.random.Generator) -> Scene:
    """A small part, enlarged."""
    part = part_of(scene, share / 2 / _ZOOM**2, random)
    frames = [resize(each, (_ZOOM * each.shape[1], _ZOOM * len(each))) for each in part.frames]
    return _moved(part, frames, _ZOOM, [(_ZOOM - 1) / 2] * 4)


def upside_down(upright: Sequence[bool], whole: Scene, share: float, random: np.random.Generator) -> Scene:
    """Instances of the classes that are always `upright` become background."""
    scene = part_of(whole, share / 2, random)

    def flipped(boxes: NDArray) -> NDArray:
        return boxes[:, [0, 3, 2, 1]] * [1, -1, 1, -1] + [0, len(scene.frames[0]) - 1] * 2

    stays, frames = ~np.take(upright, scene.classes), tuple(each[::-1].copy() for each in scene.frames)
    boxes, ignored = flipped(scene.boxes[stays]), flipped(scene.ignored)
    return replace(scene, frames=frames, boxes=boxes, classes=scene.classes[stays], ignored=ignored)


def _moved(scene: Scene, frames: list[NDArray], zoom: int, shift: Sequence[float]) -> Scene:
    boxes, ignored = (each * zoom + shift for each in (scene.boxes, scene.ignored))
    return replace(scene, frames=tuple(frames), boxes=boxes, ignored=ignored)

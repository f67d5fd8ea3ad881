"""The instances of a class, cut out at one size: jittered, sometimes blurred, and mirrored if it allows."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.boxes import boxes_around, centres_of, cut_blurred, sides_of, sizes_of
from whatwhere.detectors.parts.codebook import CELL, RIM, grey
from whatwhere.detectors.training import aspect_ratios
from whatwhere.detectors.training.dataset import Instance, Lesson, Scene, instances
from whatwhere.progress import ProgressTracker

_CELLS_ACROSS = 11, 16
_MOST_INSTANCES, _ENOUGH_COPIES, _COPIES = 1000, 3500, (2, 40)
_SHIFT, _GROWTH = 0.5, 0.06  # half a cell, and a third of a step of the pyramid
_MISSES, _MISSED_SIZES = 2, (0.65, 0.78)
_SHARP = -4.0  # The blur's strength is drawn from here to 1, and none is applied below 0.


class Examples(NamedTuple):
    """Grey `pictures` (instances, copies, height, width) of a class's window, with their rims.

    The `misses` are laid out alike, and show too small a part of each instance. As they hold no background,
    they would otherwise score better than the whole.
    """

    number: int
    layout: aspect_ratios.Layout
    pictures: NDArray[np.uint8]
    misses: NDArray[np.uint8]
    scenes: list[Scene]


def examples_of(
    lesson: Lesson, number: int, random: np.random.Generator, tracker: ProgressTracker
) -> Iterator[Examples]:
    """For each aspect ratio that the class needs."""
    found = list(instances(lesson.scenes, number))
    groups = list(
        aspect_ratios.by_aspect(
            [found[at] for at in np.sort(random.permutation(len(found))[:_MOST_INSTANCES])]
        )
    )
    cells = float(np.clip(lesson.small_sizes[number] / CELL, *_CELLS_ACROSS))
    for (aspect, own), part in zip(groups, tracker.split(*[1] * len(groups)), strict=True):
        (rows, columns), inner = aspect_ratios.layout(aspect, cells, with_context=False)
        ring = -1 if lesson.from_crops[number] else 1  # Patches must not reach far beyond a crop.
        layout = aspect_ratios.Layout((rows + 2 * ring, columns + 2 * ring), inner)
        count = int(np.clip(_ENOUGH_COPIES / len(lesson.labels) ** 0.5 / len(own), *_COPIES)) // 2 * 2
        least_detail = min(lesson.sizes_in(own[0][0])[number, 0] / (CELL * cells), 1)
        jobs = list(zip(own, random.spawn(len(own)), strict=True))
        cuts = part.map(partial(_copies_and_misses, layout, least_detail, count), jobs)
        stacks = [np.array(each) for each in zip(*cuts, strict=True)]
        for stack in stacks if lesson.mirrored[number] else ():
            stack[:, 1::2] = stack[:, 1::2, :, ::-1].copy()
        yield Examples(number, layout, stacks[0], stacks[1], [scene for scene, _ in own])


def picture_size(layout: aspect_ratios.Layout) -> tuple[int, int]:
    """A window's width and height in pixels, with the rim."""
    return layout.shape[1] * CELL + 2 * RIM, layout.shape[0] * CELL + 2 * RIM


def _copies_and_misses(
    layout: aspect_ratios.Layout, least_detail: float, count: int, job: tuple[Instance, np.random.Generator]
) -> tuple[list[NDArray[np.uint8]], ...]:
    (scene, box), random = job
    copies = [_copy(scene, box, layout, least_detail, random) for _ in range(count)]
    return copies, [_miss(scene, box, layout, random) for _ in range(_MISSES)]


def _copy(
    scene: Scene, box: NDArray, layout: aspect_ratios.Layout, least_detail: float, random: np.random.Generator
) -> NDArray[np.uint8]:
    size, jitter = picture_size(layout), random.uniform(-1, 1, 4)
    even = sizes_of(box) / math.sqrt(math.prod(layout.inner))
    stretch = np.clip(sides_of(box) / layout.inner / even, 0.8, 1.25) ** abs(jitter[3])
    cell_sides = even * stretch * math.exp(_GROWTH * jitter[2])
    place = boxes_around(centres_of(box) + _SHIFT * cell_sides * jitter[:2], cell_sides * size / CELL)
    detail = least_detail ** max(random.uniform(_SHARP, 1), 0)
    return grey(cut_blurred(scene.frames[0], place, size, detail))


def _miss(
    scene: Scene, box: NDArray, layout: aspect_ratios.Layout, random: np.random.Generator
) -> NDArray[np.uint8]:
    share = random.uniform(*_MISSED_SIZES)
    centre = centres_of(box) + random.uniform(-0.5, 0.5, 2) * (1 - share) * sides_of(box)
    return _copy(scene, boxes_around(centre, share * sides_of(box)), layout, 1, random)

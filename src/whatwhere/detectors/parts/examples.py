"""The instances of a class, cut out at one size: jittered, sometimes blurred, and mirrored if it allows."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.parts.codebook import CELL, RIM, grey
from whatwhere.detectors.patches import cut_blurred
from whatwhere.detectors.training import aspect_ratios
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.images import Instance, TrainingImage, instances
from whatwhere.geometry.boxes import boxes_around, centres_of, sides_of, sizes_of
from whatwhere.progress import ProgressTracker

_CELLS_ACROSS = 11, 16
_MAX_INSTANCES = 1000  # of one class
_TARGET_COPIES, _COPIES = 3500, (2, 40)  # for one window, and their range for one instance
_SHIFT_JITTER, _SCALE_JITTER = 0.5, 0.06  # half a cell, and a third of a step of the pyramid
_PARTIALS, _PARTIAL_SIZES = 2, (0.65, 0.78)
_MIN_BLUR = -4.0  # The blur's strength is drawn from here to 1, and none is applied below 0.


class Examples(NamedTuple):
    """Grey `pictures` (instances, copies, height, width) of a class's window, with their rims.

    The `partials` are negatives, laid out alike, that show too small a part of each instance. As they hold no
    background, they would otherwise score better than the whole.
    """

    number: int
    layout: aspect_ratios.Layout
    pictures: NDArray[np.uint8]
    partials: NDArray[np.uint8]
    images: list[TrainingImage]


def examples_of(
    dataset: DetectionDataset, number: int, random: np.random.Generator, tracker: ProgressTracker
) -> Iterator[Examples]:
    """The examples for each aspect ratio that the class needs."""
    found = list(instances(dataset.images, number))
    groups = list(
        aspect_ratios.by_aspect(
            [found[at] for at in np.sort(random.permutation(len(found))[:_MAX_INSTANCES])]
        )
    )
    cells = float(np.clip(dataset.small_sizes[number] / CELL, *_CELLS_ACROSS))
    for (aspect, own), part in zip(groups, tracker.split(*[1] * len(groups)), strict=True):
        (rows, columns), inner = aspect_ratios.layout(aspect, cells, with_context=False)
        ring = -1 if dataset.from_crops[number] else 1  # Patches must not reach far beyond a crop.
        layout = aspect_ratios.Layout((rows + 2 * ring, columns + 2 * ring), inner)
        count = int(np.clip(_TARGET_COPIES / len(dataset.labels) ** 0.5 / len(own), *_COPIES)) // 2 * 2
        min_detail = min(dataset.sizes_in(own[0][0])[number, 0] / (CELL * cells), 1)
        jobs = list(zip(own, random.spawn(len(own)), strict=True))
        cuts = part.map(partial(_copies_and_partials, layout, min_detail, count), jobs)
        stacks = [np.array(each) for each in zip(*cuts, strict=True)]
        for stack in stacks if dataset.mirrored[number] else ():
            stack[:, 1::2] = stack[:, 1::2, :, ::-1].copy()
        yield Examples(number, layout, stacks[0], stacks[1], [image for image, _ in own])


def picture_size(layout: aspect_ratios.Layout) -> tuple[int, int]:
    """A window's width and height in pixels, with the rim."""
    return layout.shape[1] * CELL + 2 * RIM, layout.shape[0] * CELL + 2 * RIM


def _copies_and_partials(
    layout: aspect_ratios.Layout, min_detail: float, count: int, job: tuple[Instance, np.random.Generator]
) -> tuple[list[NDArray[np.uint8]], ...]:
    (image, box), random = job
    copies = [_copy(image, box, layout, min_detail, random) for _ in range(count)]
    return copies, [_partial(image, box, layout, random) for _ in range(_PARTIALS)]


def _copy(
    image: TrainingImage,
    box: NDArray,
    layout: aspect_ratios.Layout,
    min_detail: float,
    random: np.random.Generator,
) -> NDArray[np.uint8]:
    size, jitter = picture_size(layout), random.uniform(-1, 1, 4)
    even = sizes_of(box) / math.sqrt(math.prod(layout.inner))
    stretch = np.clip(sides_of(box) / layout.inner / even, 0.8, 1.25) ** abs(jitter[3])
    cell_sides = even * stretch * math.exp(_SCALE_JITTER * jitter[2])
    place = boxes_around(centres_of(box) + _SHIFT_JITTER * cell_sides * jitter[:2], cell_sides * size / CELL)
    detail = min_detail ** max(random.uniform(_MIN_BLUR, 1), 0)
    return grey(cut_blurred(image.frames[0], place, size, detail))


def _partial(
    image: TrainingImage, box: NDArray, layout: aspect_ratios.Layout, random: np.random.Generator
) -> NDArray[np.uint8]:
    share = random.uniform(*_PARTIAL_SIZES)
    centre = centres_of(box) + random.uniform(-0.5, 0.5, 2) * (1 - share) * sides_of(box)
    return _copy(image, boxes_around(centre, share * sides_of(box)), layout, 1, random)

"""The sliding window: one pyramid of planes, scanned by the templates of every class and aspect ratio."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from whatwhere.detectors.protocols import Candidates, Shape, WindowClassifier, WindowModel
from whatwhere.detectors.training.aspect_ratios import Layout
from whatwhere.detectors.training.images import Frames
from whatwhere.image.resample.resize import pyramid
from whatwhere.simd import stream_in_parallel
from whatwhere.storage.models import (
    MAX_WINDOW_CELLS,
    expect,
    is_number,
    is_pair,
    is_tuple_of,
    is_whole,
    storable,
)

STEP = 2 ** (1 / 5)  # the scale factor between pyramid levels
_OVERHANG = 0.35  # how much of an object's width or height may lie beyond each border
_MAX_PIXELS = 2**25  # of a level
_MAX_CELLS = 2**20  # of a level
_MAX_UPSCALING = 8
_MAX_PER_LEVEL = 20_000  # windows of one template


class WindowSpec(Protocol):
    """The class number and layout of a template, trained or in training."""

    @property
    def number(self) -> int: ...

    @property
    def layout(self) -> Layout: ...


class Level(NamedTuple):
    """The frames at one scale, the `wanted` windows to scan there, and the `margin` of cells they need."""

    frames: Frames
    cell_sides: NDArray[np.float64]  # a cell's width and height in the unscaled frames
    cells: Shape
    wanted: list[int]
    margin: int

    def places(self, layout: Layout) -> tuple[tuple[int, int], tuple[int, int]]:
        """The first and last top row, and left column, at which enough of the object is in the picture."""
        rows, columns = (
            (self.margin - overhang, self.margin + cells + overhang - side)
            for cells, side, overhang in zip(self.cells, layout.shape, overhangs(layout), strict=True)
        )
        return rows, columns

    def boxes(self, rows: NDArray, columns: NDArray, layout: Layout) -> NDArray[np.float64]:
        """The objects' boxes in the windows at these top-left cells."""
        (height, width), (across, down), (x, y) = layout.shape, layout.inner, self.cell_sides.tolist()
        boxes = np.empty((len(rows), 4))
        boxes[:, 0] = columns * x + (((width - across) / 2 - self.margin) * x - 0.5)
        boxes[:, 1] = rows * y + (((height - down) / 2 - self.margin) * y - 0.5)
        boxes[:, 2], boxes[:, 3] = boxes[:, 0] + across * x, boxes[:, 1] + down * y
        return boxes

    def scan(
        self, planes: Any, classifier: WindowClassifier, layout: Layout, min_margin: float, max_count: int
    ) -> tuple[NDArray, NDArray, NDArray]:
        """The best `max_count` of `WindowClassifier.scan` within `places`."""
        rows, columns, margins = classifier.scan(planes, min_margin)
        if not len(rows):
            return rows, columns, margins
        (top, bottom), (left, right) = self.places(layout)
        kept = np.flatnonzero((rows >= top) & (rows <= bottom) & (columns >= left) & (columns <= right))
        if len(kept) > max_count:
            kept = kept[np.argsort(-margins[kept], kind="stable")[:max_count]]
        return rows[kept], columns[kept], margins[kept]


@lru_cache(256)
def overhangs(layout: Layout) -> tuple[int, ...]:
    """By how many rows and columns of cells a window may leave the picture."""
    pairs = zip(layout.shape, layout.inner[::-1], strict=True)
    return tuple(max(round((side - inner) / 2 + _OVERHANG * inner), 0) for side, inner in pairs)


def levels(
    frames: Frames,
    cell: int,
    specs: Sequence[WindowSpec],
    sizes: NDArray,
    step: float = STEP,
    phase: float = 0,
    max_pixels: int = _MAX_PIXELS,
) -> Iterator[Level]:
    """The scales ``step ** (whole number - phase)`` at which any object is within its class's `sizes`."""
    (height, width), layouts = frames[0].shape[:2], [each.layout for each in specs]
    own = [cell * math.sqrt(math.prod(layout.inner)) for layout in layouts]
    finest, coarsest = (
        [size / end for size, end in zip(own, ends, strict=True)]
        for ends in sizes[[each.number for each in specs]].T.tolist()
    )
    max_scale = min(math.sqrt(min(max_pixels, _MAX_CELLS * cell**2) / (width * height)), _MAX_UPSCALING)
    first = step ** (math.floor(math.log(min(max(finest), max_scale), step) + phase + 0.5) - phase)
    reaches, slack = [overhangs(layout) for layout in layouts], math.sqrt(step) * (1 + 1e-9)
    lowest, narrowest = (
        cell * max(min(each.shape[axis] - 2 * overhangs(each)[axis] for each in layouts) + 1, 1)
        for axis in range(2)
    )
    pyramids = [pyramid(frame, step, first, (narrowest, lowest)) for frame in frames]
    for number, scaled in enumerate(zip(*pyramids, strict=True)):
        scale, (rows, columns) = first / step**number, scaled[0].shape[:2]
        if scale * slack < min(coarsest):
            return
        if wanted := [at for at in range(len(own)) if coarsest[at] / slack <= scale <= finest[at] * slack]:
            sides = np.array([cell * width / columns, cell * height / rows])
            margin = max([max(reaches[at]) for at in wanted])
            yield Level(scaled, sides, (rows // cell, columns // cell), wanted, margin)


def candidates(scan: Callable[[Level], Iterable[Candidates]], pyramid: Iterable[Level]) -> Candidates:
    """Scan the levels in parallel, and join the results."""
    scanned = stream_in_parallel(lambda level: list(scan(level)), pyramid)
    return Candidates.joined(part for found in scanned for part in found)


@storable("template")
@dataclass(frozen=True)
class Template:
    """A classifier for the class with this `number`, whose box has `inner` ``(width, height)`` in cells."""

    number: int
    inner: tuple[float, float]
    classifier: WindowClassifier

    def __post_init__(self) -> None:
        expect(is_whole(self.number, 0, math.inf), "a class has a number")
        expect(is_pair(self.inner) and max(self.classifier.shape) <= MAX_WINDOW_CELLS, "a window is small")
        pairs = zip(self.inner[::-1], self.classifier.shape, strict=True)
        expect(all(0.5 <= inner <= side + 1 for inner, side in pairs), "an object lies in its window")

    @property
    def layout(self) -> Layout:
        return Layout(self.classifier.shape, self.inner)


@storable("window finder")
@dataclass(frozen=True)
class WindowFinder:
    """The `Finder` of every window model. Its pyramid's levels lie a factor of `step` apart."""

    model: WindowModel
    templates: tuple[Template, ...]
    step: float = STEP

    def __post_init__(self) -> None:
        expect(self.templates and is_tuple_of(self.templates, Template), "there are templates")
        expect(is_number(self.step, 1.05, 2), "levels lie a step apart")

    def is_compatible(self, model: type, classes: int, colour: bool) -> bool:
        return type(self.model) is model and all(
            each.number < classes and self.model.is_compatible(each.classifier, colour)
            for each in self.templates
        )

    def find(self, frames: Frames, sizes: NDArray[np.float64], min_margin: NDArray[np.float64]) -> Candidates:
        def scan(level: Level) -> Iterator[Candidates]:
            planes = self.model.planes(level.frames, level.margin)
            for each in (self.templates[at] for at in level.wanted):
                threshold, layout = min_margin[each.number], each.layout
                rows, columns, margins = level.scan(
                    planes, each.classifier, layout, threshold, _MAX_PER_LEVEL
                )
                if len(rows):
                    yield Candidates.of_class(level.boxes(rows, columns, layout), margins, each.number)

        return candidates(scan, levels(frames, self.model.cell, self.templates, sizes, self.step))

    def draw(self) -> list[tuple[int, Image]]:
        return [(template.number, template.classifier.draw()) for template in self.templates]

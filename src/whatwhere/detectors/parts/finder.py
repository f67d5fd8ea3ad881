"""Running part models over scales: words at each level, their scores, and the refined maxima of those."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from whatwhere.detectors.parts.codebook import CELL, Codebook, grey
from whatwhere.detectors.parts.votes import WordGrids
from whatwhere.detectors.protocols import Candidates, Shape
from whatwhere.detectors.sliding_window.scan import Level, candidates, levels
from whatwhere.detectors.training.aspect_ratios import Layout
from whatwhere.detectors.training.images import Frames
from whatwhere.storage.models import expect, is_pair, is_tuple_of, is_whole, storable

STEP = 2 ** (1 / 4)
_MAX_PER_LEVEL = 5000


class PartModel(Protocol):
    """Scores the places of one class. It is storable."""

    #: How often it is fitted again, with the false alarms that it gave.
    rounds: ClassVar[int]

    @classmethod
    def fit(cls, sample: WordGrids, false_alarms: NDArray[np.int16], seed: int) -> tuple[Self, NDArray]:
        """A model, and the score that each instance would have if its group had been left out."""

    @property
    def shape(self) -> Shape: ...

    @property
    def word_count(self) -> int: ...

    def scores(self, words: NDArray[np.int16]) -> NDArray[np.float32]:
        """For every window that lies within `words`, by its top-left cell."""

    def draw(self, codebook: Codebook) -> list[Image]: ...


@storable("part template")
@dataclass(frozen=True)
class PartTemplate:
    """A model of the class with this `number`, whose box has `inner` ``(width, height)`` in cells.

    The two `anchors` are the scores that have margins of -1 and 1.
    """

    number: int
    inner: tuple[float, float]
    model: PartModel
    anchors: tuple[float, float]

    def __post_init__(self) -> None:
        expect(is_whole(self.number, 0, math.inf), "a class has a number")
        expect(is_pair(self.inner) and is_pair(self.anchors), "sides and anchors are pairs of numbers")
        pairs = zip(self.inner[::-1], self.model.shape, strict=True)
        expect(all(inner >= 1 and abs(inner - side) <= 3 for inner, side in pairs), "a window fits its box")
        low, high = self.anchors
        expect(high - low > 1e-6, "objects score more than the background")

    @property
    def layout(self) -> Layout:
        return Layout(self.model.shape, self.inner)


@storable("part finder")
@dataclass(frozen=True)
class PartFinder:
    """The `Finder` of both part models. Box voting among neighbouring levels refines the size."""

    codebook: Codebook
    templates: tuple[PartTemplate, ...]

    def __post_init__(self) -> None:
        expect(is_tuple_of(self.templates, PartTemplate), "there are templates")
        counts = {template.model.word_count for template in self.templates}
        expect(isinstance(self.codebook, Codebook) and counts == {len(self.codebook)}, "each word has votes")

    def is_compatible(self, model: type, classes: int, colour: bool) -> bool:
        return all(each.number < classes and type(each.model) is model for each in self.templates)

    def find(self, frames: Frames, sizes: NDArray[np.float64], min_margin: NDArray[np.float64]) -> Candidates:
        def scan(level: Level) -> Iterator[Candidates]:
            words = self.codebook.words_around(level.frames[0], level.margin)
            for template in (self.templates[at] for at in level.wanted):
                low, high = template.anchors
                margins = (template.model.scores(words) - low) * (2 / (high - low)) - 1
                rows, columns = maxima(margins, level, template.layout, min_margin[template.number])
                if len(rows):
                    boxes = level.boxes(*_refined(margins, rows, columns), template.layout)
                    yield Candidates.of_class(boxes, margins[rows, columns], template.number)

        return candidates(scan, levels((grey(frames[0]),), CELL, self.templates, sizes, STEP))

    def draw(self) -> list[tuple[int, Image]]:
        return [
            (each.number, picture) for each in self.templates for picture in each.model.draw(self.codebook)
        ]


def maxima(scores: NDArray, level: Level, layout: Layout, min_margin: float) -> tuple[NDArray, NDArray]:
    """The rows and columns of the best local maxima above `min_margin`, within the level's `places`."""
    (top, bottom), (left, right) = level.places(layout)
    allowed = scores[top : max(bottom + 1, top), left : max(right + 1, left)]
    if not allowed.max(initial=-np.inf) > min_margin:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    around = np.pad(allowed, 1, "edge")
    around = np.maximum(np.maximum(around[:-2], around[2:]), around[1:-1])
    around = np.maximum(np.maximum(around[:, :-2], around[:, 2:]), around[:, 1:-1])
    rows, columns = np.nonzero((allowed == around) & (allowed > min_margin))
    best = np.argsort(-allowed[rows, columns], kind="stable")[:_MAX_PER_LEVEL]
    return rows[best] + top, columns[best] + left


def _refined(scores: NDArray, rows: NDArray, columns: NDArray) -> tuple[NDArray, NDArray]:
    """Sub-cell places, from a parabola along each axis."""

    def along(plane: NDArray, at: NDArray, across: NDArray) -> NDArray:
        before, here, after = (plane[(at + step).clip(0, len(plane) - 1), across] for step in (-1, 0, 1))
        return at + ((after - before) / np.maximum(2 * (2 * here - before - after), 1e-6)).clip(-0.5, 0.5)

    return along(scores, rows, columns), along(scores.T, columns, rows)

"""What a detection method supplies. Everything else is written once, for all of them.

Boxes are ``x0, y0, x1, y1`` in the pixels of the frames at hand, whose left edge is at -0.5. The *size* of a
box is the square root of its area. A class's `number` is its index among the labels.
"""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.images import Frames, TrainingImage
from whatwhere.progress import ProgressTracker

#: A window's rows and columns of cells.
Shape: TypeAlias = tuple[int, int]

#: The lowest margin that is ever listed.
MIN_MARGIN = -1.2


class Candidates(NamedTuple):
    """(N, 4) boxes, with their (N,) margins and classes."""

    boxes: NDArray[np.float64]
    margins: NDArray[np.float64]
    classes: NDArray[np.intp]

    @staticmethod
    def of_class(boxes: NDArray, margins: NDArray, number: int) -> "Candidates":
        return Candidates(boxes, margins.astype(float), np.full(len(boxes), number))

    def take(self, which: NDArray | slice) -> "Candidates":
        return Candidates(self.boxes[which], self.margins[which], self.classes[which])

    @staticmethod
    def joined(parts: Iterable["Candidates"]) -> "Candidates":
        """The concatenation of the parts, of which there may be none."""
        nothing = np.empty((0, 4)), np.empty(0), np.empty(0, np.intp)
        return Candidates(*map(np.concatenate, zip(nothing, *parts, strict=True)))


class Finder(Protocol):
    """A trained method. It is storable, and may be called from several threads."""

    def find(self, frames: Frames, sizes: NDArray[np.float64], min_margin: NDArray[np.float64]) -> Candidates:
        """The boxes before suppression. Frames may be as small as one pixel.

        Those of class c exceed ``min_margin[c]``, and have sizes of about ``sizes[c, 0]`` to ``sizes[c, 1]``.
        """

    def is_compatible(self, model: type, classes: int, colour: bool) -> bool:
        """Whether it fits this `model`, number of classes and colour. A damaged one does not."""

    def draw(self) -> list[tuple[int, Image]]:
        """Pictures of what was learned, each with its class."""


class MethodTrainer(Protocol):
    """Trains one method on one data set."""

    def __init__(self, model: type, dataset: DetectionDataset, tracker: ProgressTracker) -> None: ...

    def learn(self, images: Sequence[TrainingImage], tracker: ProgressTracker) -> Finder:
        """Train on these of the data set's images, which show every class.

        It is called for each fold and then with all images, so cache what later calls can use.
        """


class WindowClassifier(Protocol):
    """Judges windows of one shape. It is storable."""

    @property
    def shape(self) -> Shape: ...

    def scan(self, planes: Any, min_margin: float) -> tuple[NDArray, NDArray, NDArray]:
        """The top rows, left columns and margins of the windows in `planes` that exceed `min_margin`.

        The planes may be smaller than a window.
        """

    def margins(self, windows: NDArray) -> NDArray:
        """What `scan` would give each of `WindowModel.windows`. Rejected ones lie below `MIN_MARGIN`."""

    def draw(self) -> Image:
        """A picture of what it learned."""


class WindowModel(Protocol):
    """Features on a grid of cells, shared by all classes and shapes, and how to learn from them. Storable."""

    #: How often hard negatives are mined, after a start on random ones.
    rounds: ClassVar[int]
    #: The most negative windows that are kept for one classifier, and the most positive ones.
    max_negatives: ClassVar[int]
    max_positives: ClassVar[int]

    @property
    def cell(self) -> int:
        """Pixels from one window to the next. A window's sides are whole cells."""

    @classmethod
    def for_dataset(cls, dataset: DetectionDataset) -> Self: ...

    def is_compatible(self, classifier: WindowClassifier, colour: bool) -> bool:
        """Whether the classifier reads the `planes` that this model computes from such frames."""

    def cells_across(self, size: float) -> float:
        """The size in cells to which to scale a class whose smaller instances have `size` pixels."""

    def planes(self, frames: Frames, margin: int) -> Any:
        """Features of ``height // cell`` x ``width // cell`` cells, at least one, from a level or a patch.

        `margin` more cells lie on every side, for windows that overhang. Rows and columns count from there.
        """

    def windows(self, planes: Any, rows: NDArray, columns: NDArray, shape: Shape) -> NDArray:
        """A copy of what a classifier needs of each window at these top-left cells, along the first axis."""

    def fit(
        self,
        positives: NDArray,
        negatives: NDArray,
        shape: Shape,
        stage: int,
        seed: int,
        tracker: ProgressTracker,
    ) -> WindowClassifier:
        """Learn from `windows`. `stage` is 0 with random negatives, and rises to `rounds`, where it stays."""

"""What a detection method supplies. Everything else is written once, for all of them.

Boxes are ``x0, y0, x1, y1`` in the pixels of the frames at hand, whose left edge is at -0.5. The *size* of a
box is the square root of its area. Classes are numbered.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

if TYPE_CHECKING:
    from whatwhere.detectors.training.dataset import Lesson, Scene
    from whatwhere.progress import ProgressTracker

#: The picture and, for a method on pairs, the frame before it. Both are RGB if `Lesson.colour`, or else grey.
Frames: TypeAlias = tuple[NDArray[np.uint8], ...]
#: A window's rows and columns of cells.
Shape: TypeAlias = tuple[int, int]

#: The lowest margin that is ever listed.
FLOOR = -1.2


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
        """All in one, also of no parts."""
        nothing = np.empty((0, 4)), np.empty(0), np.empty(0, np.intp)
        return Candidates(*map(np.concatenate, zip(nothing, *parts, strict=True)))


class Finder(Protocol):
    """A trained method. It is storable, and may be called from several threads."""

    def find(self, frames: Frames, sizes: NDArray[np.float64], least: NDArray[np.float64]) -> Candidates:
        """Unsuppressed boxes of each class c, with a margin above ``least[c]`` and a size about within
        ``sizes[c] = smallest, largest``. Frames may be as small as one pixel."""

    def suits(self, model: type, classes: int, colour: bool) -> bool:
        """Whether it is made of this `model`, for so many classes and such frames. A damaged one is not."""

    def draw(self) -> list[tuple[int, Image]]:
        """Pictures of what was learned, each with its class."""


class Learner(Protocol):
    """A method at work on one lesson."""

    def __init__(self, model: type, lesson: "Lesson", tracker: "ProgressTracker") -> None: ...

    def learn(self, scenes: Sequence["Scene"], tracker: "ProgressTracker") -> Finder:
        """Train on these of the lesson's scenes, which show every class.

        It is called for each fold of the validation and then with all scenes, so keep what can serve again.
        """


class WindowClassifier(Protocol):
    """Judges windows of one shape. It is storable."""

    @property
    def shape(self) -> Shape: ...

    def scan(self, planes: Any, least: float) -> tuple[NDArray, NDArray, NDArray]:
        """The top rows, left columns and margins of the windows in `planes` whose margin exceeds `least`.

        The planes may be smaller than a window.
        """

    def margins(self, windows: NDArray) -> NDArray:
        """What `scan` would give each of `WindowModel.windows`. Rejected ones get a value below `FLOOR`."""

    def draw(self) -> Image:
        """A picture of what it learned."""


class WindowModel(Protocol):
    """Features on a grid of cells, shared by all classes and shapes, and how to learn from them. Storable."""

    #: How often hard negatives are mined, after a start on random ones.
    rounds: ClassVar[int]
    #: The most negative windows that are kept for one classifier, and the most positive ones.
    most_negatives: ClassVar[int]
    most_positives: ClassVar[int]

    @property
    def cell(self) -> int:
        """Pixels from one window to the next. A window's sides are whole cells."""

    @classmethod
    def suited_to(cls, lesson: "Lesson") -> Self: ...

    def feeds(self, classifier: WindowClassifier, colour: bool) -> bool:
        """Whether its `planes` of such frames are those that the classifier reads."""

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
        tracker: "ProgressTracker",
    ) -> WindowClassifier:
        """Learn from `windows`. `stage` is 0 with random negatives, and rises to `rounds`, where it stays."""

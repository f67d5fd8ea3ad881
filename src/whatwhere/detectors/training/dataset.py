"""A data set as methods see it: scenes of working size in memory, and what is known about each class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.boxes import sizes_of
from whatwhere.detectors.protocols import Frames
from whatwhere.detectors.size_prior import Extent
from whatwhere.detectors.training.symmetry import is_mirror_symmetric
from whatwhere.lazy import cached_property

#: Pictures are reduced as far as leaves the smallest objects this size.
ENOUGH_SIZE = 80


@dataclass(frozen=True, eq=False)
class Scene:
    """A training picture, or a sheet of crops, and all the objects in it.

    Attributes
    ----------
    boxes, classes : (N, 4) and (N,) ndarray
        In the pixels of `frames`.
    ignored : (M, 4) ndarray
        Boxes that are neither objects nor background.
    scale : float
        Pixels of `frames` for one of the original.
    is_sheet : bool
        Whether it was put together from crops, so that sizes, places and surroundings mean nothing.
    """

    frames: Frames = field(repr=False)
    boxes: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 4)))
    classes: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    ignored: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 4)))
    scale: float = 1.0
    is_sheet: bool = False

    @property
    def size(self) -> tuple[int, int]:
        """The original's width and height."""
        height, width = self.frames[0].shape[:2]
        return round(width / self.scale), round(height / self.scale)

    @property
    def is_crops(self) -> bool:
        """Whether it is a sheet of objects, and not one of backgrounds."""
        return self.is_sheet and len(self.boxes) > 0

    def boxes_of(self, number: int) -> NDArray[np.float64]:
        return self.boxes[self.classes == number]


#: A box, with its scene.
Instance: TypeAlias = tuple[Scene, NDArray[np.float64]]


def instances(scenes: Sequence[Scene], number: int) -> Iterator[Instance]:
    return ((scene, box) for scene in scenes for box in scene.boxes_of(number))


@dataclass(frozen=True, eq=False)
class Lesson:
    """All there is to learn from. The frames are RGB if `colour`, and otherwise grey."""

    labels: tuple[str, ...]
    scenes: list[Scene] = field(repr=False)
    colour: bool
    seed: int = 0

    @cached_property
    def from_crops(self) -> list[bool]:
        """For each class, whether it has crops."""
        on_sheets = {number for scene in self.scenes if scene.is_sheet for number in scene.classes.tolist()}
        return [number in on_sheets for number in range(len(self.labels))]

    @cached_property
    def mirrored(self) -> list[bool]:
        """For each class, whether the mirror image of an instance is an instance too."""
        return [bool(is_mirror_symmetric(self.scenes, number, 1)) for number in range(len(self.labels))]

    @cached_property
    def upright(self) -> list[bool]:
        """For each class, whether an instance that is upside down is surely none."""
        return [is_mirror_symmetric(self.scenes, number, 0) is False for number in range(len(self.labels))]

    @cached_property
    def small_sizes(self) -> list[float]:
        """For each class, the size of its smaller instances in the scenes' pixels."""
        by_class = ([box for _, box in instances(self.scenes, number)] for number in range(len(self.labels)))
        return [float(np.quantile(sizes_of(np.array(boxes)), 0.1)) for boxes in by_class]

    @cached_property
    def extents(self) -> list[Extent]:
        return [Extent.of(self.scenes, number, crops) for number, crops in enumerate(self.from_crops)]

    def without_background(self, number: int) -> Exception:
        """The error for a class that has no negatives."""
        from whatwhere.datasets import DatasetError

        label = self.labels[number]
        return DatasetError(f"nothing shows what is not {label!r}: add pictures without it, in negatives/")

    def sizes_in(self, scene: Scene) -> NDArray[np.float64]:
        """The sizes to search for in a scene, as `Finder.find` takes them."""
        return np.array([extent.range_in(scene.size) for extent in self.extents]) * scene.scale

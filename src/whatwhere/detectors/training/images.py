"""One training image in memory, with its ground-truth boxes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

#: The picture and, for a method on pairs, the frame before it. Both are RGB, or both are grey.
Frames: TypeAlias = tuple[NDArray[np.uint8], ...]


@dataclass(frozen=True, eq=False)
class TrainingImage:
    """A training picture, or a mosaic of crops, and all the objects in it.

    Attributes
    ----------
    boxes, classes : (N, 4) and (N,) ndarray
        In the pixels of `frames`.
    ignored : (M, 4) ndarray
        Boxes that are neither objects nor background.
    scale : float
        The size of `frames` over that of the original.
    is_mosaic : bool
        Whether it was put together from crops, so that sizes, places and surroundings mean nothing.
    is_stock : bool
        Whether it is a stock photo, which nobody has searched for the classes.
    """

    frames: Frames = field(repr=False)
    boxes: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 4)))
    classes: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    ignored: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 4)))
    scale: float = 1.0
    is_mosaic: bool = False
    is_stock: bool = False

    @property
    def size(self) -> tuple[int, int]:
        """The original's width and height."""
        height, width = self.frames[0].shape[:2]
        return round(width / self.scale), round(height / self.scale)

    @property
    def is_crops(self) -> bool:
        """Whether it is a mosaic of objects, and not one of backgrounds."""
        return self.is_mosaic and len(self.boxes) > 0

    def boxes_of(self, number: int) -> NDArray[np.float64]:
        return self.boxes[self.classes == number]


#: A box, with its image.
Instance: TypeAlias = tuple[TrainingImage, NDArray[np.float64]]


def instances(images: Sequence[TrainingImage], number: int) -> Iterator[Instance]:
    return ((image, box) for image in images for box in image.boxes_of(number))

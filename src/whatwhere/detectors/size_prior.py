"""How large a class may appear: a range of sizes, and for a fixed camera the size at each row.

On a ground plane, an object's size is linear in the row of its foot (Hoiem, Efros and Hebert, "Putting
objects in perspective", CVPR 2006). Sizes that the boxes make unlikely lose margin, and are not ruled out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.boxes import sizes_of
from whatwhere.storage.models import expect, is_number, is_pair, storable

if TYPE_CHECKING:
    from whatwhere.detectors.training.dataset import Scene

#: A search goes down to this share of the smallest box.
BELOW_BOXES = 0.65
_ABOVE_BOXES, _BELOW_CROPS = 2.0, 0.55
#: A picture is searched for no objects so small that more than this many would tile it.
_MOST_FROM_BOXES, _MOST_FROM_CROPS = 16_000, 4_000
_COST_OF_RANGE, _COST_OF_ROW = 0.4, 1.5  # the margin that a factor of e beyond the likely sizes costs
_COST_OF_ENLARGING = 0.5
_FEWEST_BOXES, _FEWEST_PICTURES = 20, 4
_LARGEST = 1e9  # pixels


@storable("perspective")
@dataclass(frozen=True)
class Perspective:
    """In pictures of `picture_size`, a size is ``slope * foot's row + offset``, within a log `tolerance`."""

    picture_size: tuple[int, int]
    slope: float
    offset: float
    tolerance: float

    def __post_init__(self) -> None:
        expect(is_pair(self.picture_size, 1, _LARGEST), "a perspective is for a picture's size")
        line = self.slope, self.offset, self.tolerance
        expect(all(is_number(each, -_LARGEST, _LARGEST) for each in line), "a perspective is finite")

    @classmethod
    def of(cls, boxes: NDArray, picture_size: tuple[int, int]) -> Self | None:
        """None unless the row explains most of how the sizes vary. Boxes cut by the border do not count."""
        whole = boxes[
            (boxes[:, :2] > 1).all(axis=1) & (boxes[:, 2:] < np.array(picture_size) - 2).all(axis=1)
        ]
        rows, sizes = whole[:, 3], sizes_of(whole)
        if len(whole) < _FEWEST_BOXES or rows.std() < 0.05 * picture_size[1] or np.log(sizes).std() < 0.15:
            return None
        slope, offset = np.polyfit(rows, sizes, 1, w=1 / sizes)
        errors = np.log(sizes / np.maximum(slope * rows + offset, 1))
        if slope <= 0 or errors.std() > 0.5 * np.log(sizes).std():
            return None
        return cls(picture_size, float(slope), float(offset), float(0.1 + 2.5 * errors.std()))

    def excess(self, boxes: NDArray) -> NDArray[np.float64]:
        """How far each log size lies outside what its row allows."""
        expected = np.maximum(self.slope * boxes[:, 3] + self.offset, 1)
        excess = np.maximum(abs(np.log(sizes_of(boxes) / expected)) - self.tolerance, 0)
        return excess * (boxes[:, 3] < self.picture_size[1] - 2)  # Otherwise the foot may be out of sight.


@storable("extent")
@dataclass(frozen=True)
class Extent:
    """The sizes of a class's boxes, in original pixels, and as `shares` of their pictures' sizes.

    Crops say nothing of either, so they have no `shares`, and their size is that at which they were learned.
    """

    sizes: tuple[float, float]
    shares: tuple[float, float] | None = None
    perspective: Perspective | None = None

    def __post_init__(self) -> None:
        for span in (self.sizes, self.sizes if self.shares is None else self.shares):
            expect(is_pair(span, 1 / _LARGEST, _LARGEST) and span[0] <= span[1], "sizes are in order")
        expect(isinstance(self.perspective, Perspective | None), "a perspective is one")

    @classmethod
    def of(cls, scenes: Sequence["Scene"], number: int, from_crops: bool) -> Self:
        shown = [scene for scene in scenes if number in scene.classes]
        boxes = [(scene.boxes_of(number) + 0.5) / scene.scale - 0.5 for scene in shown]
        sizes = sizes_of(np.concatenate(boxes))
        if from_crops:
            return cls(_span(sizes))
        shares = [sizes_of(each) / _size(scene.size) for each, scene in zip(boxes, shown, strict=True)]
        is_fixed = len(shown) >= _FEWEST_PICTURES and len({scene.size for scene in shown}) == 1
        perspective = Perspective.of(np.concatenate(boxes), shown[0].size) if is_fixed else None
        return cls(_span(sizes), _span(np.concatenate(shares)), perspective)

    def range_in(self, picture_size: tuple[int, int]) -> tuple[float, float]:
        """The smallest and largest size to search for."""
        whole = _size(picture_size)
        if self.shares is None:
            return max(_BELOW_CROPS * self.sizes[0], whole / _MOST_FROM_CROPS**0.5), 2 * whole
        low, high = self._likely(whole)
        return max(BELOW_BOXES * low, whole / _MOST_FROM_BOXES**0.5), _ABOVE_BOXES * high

    def costs(self, boxes: NDArray, picture_size: tuple[int, int]) -> NDArray[np.float64]:
        """The margin that each box, in original pixels, loses for its size."""
        if self.shares is None:
            # Enlarged levels have the most windows and the least detail, and so most of the false alarms.
            return _COST_OF_ENLARGING * np.log(self.sizes[0] / sizes_of(boxes)).clip(
                0, -math.log(_BELOW_CROPS)
            )
        sizes, (low, high) = sizes_of(boxes), self._likely(_size(picture_size))
        beyond = np.minimum(abs(np.log(sizes / sizes.clip(low, high))), math.log(_ABOVE_BOXES))
        costs = _COST_OF_RANGE * beyond
        if self.perspective and np.allclose(self.perspective.picture_size, picture_size, rtol=0.01):
            costs += _COST_OF_ROW * self.perspective.excess(boxes)
        return costs

    def _likely(self, whole: float) -> tuple[float, float]:
        """A picture of another size may show more or less of the same, or the same at another resolution."""
        assert self.shares
        (low, high), (least, most) = self.sizes, self.shares
        return min(low, max(least * whole, low / 2)), max(high, most * whole)


def _span(values: NDArray) -> tuple[float, float]:
    """Without a stray tiny box, which would slow every search."""
    return float(np.quantile(values, 0.01, method="lower")), float(values.max())


def _size(picture_size: tuple[int, int]) -> float:
    return math.sqrt(picture_size[0] * picture_size[1])

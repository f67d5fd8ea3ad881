"""The prior on a class's size: a range of sizes and, for a fixed camera, the size at each row.

On a ground plane, an object's size is linear in the row of its bottom edge (Hoiem, Efros and Hebert, "Putting
objects in perspective", CVPR 2006). Unlikely sizes are penalised, and are not ruled out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.training.images import TrainingImage
from whatwhere.geometry.boxes import sizes_of
from whatwhere.storage.models import expect, is_number, is_pair, storable

MIN_SIZE_RATIO = 0.65  # the smallest size searched, over that of the smallest training box
_MAX_SIZE_RATIO = 2.0  # the largest size searched, over that of the largest training box
_MIN_CROP_RATIO = 0.55  # the smallest size searched, over that of the training crops
#: Objects so small that more than this many would tile the picture are not searched for.
_MAX_TILES = 16_000
_MAX_CROP_TILES = 4_000
#: The margin that a box loses for being a factor of e outside the likely sizes.
_RANGE_PENALTY, _ROW_PENALTY, _UPSCALING_PENALTY = 0.4, 1.5, 0.5
_MIN_BOXES = 20  # to fit a perspective
_MIN_PICTURES = 4  # of one size, to assume a fixed camera
_MAX_SIZE = 1e9  # pixels


@storable("perspective")
@dataclass(frozen=True)
class Perspective:
    """In pictures of `picture_size`, a size is ``slope * bottom row + offset``, within a log `tolerance`."""

    picture_size: tuple[int, int]
    slope: float
    offset: float
    tolerance: float

    def __post_init__(self) -> None:
        expect(is_pair(self.picture_size, 1, _MAX_SIZE), "a perspective is for a picture's size")
        line = self.slope, self.offset, self.tolerance
        expect(all(is_number(each, -_MAX_SIZE, _MAX_SIZE) for each in line), "a perspective is finite")

    @classmethod
    def of(cls, boxes: NDArray, picture_size: tuple[int, int]) -> Self | None:
        """Fit the line to the boxes clear of the border. None unless it explains most of their variation."""
        whole = boxes[
            (boxes[:, :2] > 1).all(axis=1) & (boxes[:, 2:] < np.array(picture_size) - 2).all(axis=1)
        ]
        rows, sizes = whole[:, 3], sizes_of(whole)
        if len(whole) < _MIN_BOXES or rows.std() < 0.05 * picture_size[1] or np.log(sizes).std() < 0.15:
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
class SizeRange:
    """The range of a class's box sizes, in original pixels, and as `shares` of their pictures' sizes.

    A class learned from crops has no `shares`, and its `sizes` are those that the crops were scaled to.
    """

    sizes: tuple[float, float]
    shares: tuple[float, float] | None = None
    perspective: Perspective | None = None

    def __post_init__(self) -> None:
        for span in (self.sizes, self.sizes if self.shares is None else self.shares):
            expect(is_pair(span, 1 / _MAX_SIZE, _MAX_SIZE) and span[0] <= span[1], "sizes are in order")
        expect(isinstance(self.perspective, Perspective | None), "a perspective is one")

    @classmethod
    def of(cls, images: Sequence[TrainingImage], number: int, from_crops: bool) -> Self:
        shown = [image for image in images if number in image.classes]
        boxes = [(image.boxes_of(number) + 0.5) / image.scale - 0.5 for image in shown]
        sizes = sizes_of(np.concatenate(boxes))
        if from_crops:
            return cls(_span(sizes))
        shares = [sizes_of(each) / _size(image.size) for each, image in zip(boxes, shown, strict=True)]
        is_fixed = len(shown) >= _MIN_PICTURES and len({image.size for image in shown}) == 1
        perspective = Perspective.of(np.concatenate(boxes), shown[0].size) if is_fixed else None
        return cls(_span(sizes), _span(np.concatenate(shares)), perspective)

    def range_in(self, picture_size: tuple[int, int]) -> tuple[float, float]:
        """The smallest and largest size to search for."""
        whole = _size(picture_size)
        if self.shares is None:
            return max(_MIN_CROP_RATIO * self.sizes[0], whole / _MAX_CROP_TILES**0.5), 2 * whole
        low, high = self._likely(whole)
        return max(MIN_SIZE_RATIO * low, whole / _MAX_TILES**0.5), _MAX_SIZE_RATIO * high

    def costs(self, boxes: NDArray, picture_size: tuple[int, int]) -> NDArray[np.float64]:
        """The margin that each box, in original pixels, loses for its size."""
        if self.shares is None:
            # Enlarged levels have the most windows and the least detail, and so most of the false alarms.
            return _UPSCALING_PENALTY * np.log(self.sizes[0] / sizes_of(boxes)).clip(
                0, -math.log(_MIN_CROP_RATIO)
            )
        sizes, (low, high) = sizes_of(boxes), self._likely(_size(picture_size))
        beyond = np.minimum(abs(np.log(sizes / sizes.clip(low, high))), math.log(_MAX_SIZE_RATIO))
        costs = _RANGE_PENALTY * beyond
        if self.perspective and np.allclose(self.perspective.picture_size, picture_size, rtol=0.01):
            costs += _ROW_PENALTY * self.perspective.excess(boxes)
        return costs

    def _likely(self, whole: float) -> tuple[float, float]:
        """The likely sizes in a picture, which may have another field of view or another resolution."""
        assert self.shares
        (low, high), (min_share, max_share) = self.sizes, self.shares
        return min(low, max(min_share * whole, low / 2)), max(high, max_share * whole)


def _span(values: NDArray) -> tuple[float, float]:
    """The range of the values, less the lowest 1%: one stray tiny box would slow every search."""
    return float(np.quantile(values, 0.01, method="lower")), float(values.max())


def _size(picture_size: tuple[int, int]) -> float:
    return math.sqrt(picture_size[0] * picture_size[1])

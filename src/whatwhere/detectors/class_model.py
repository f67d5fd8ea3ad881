"""The size prior, suppression limits, box regression and score calibration of one class, for any method."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.box_regression import BoxRegression, apply_deltas
from whatwhere.detectors.box_voting import box_voting
from whatwhere.detectors.protocols import MIN_MARGIN
from whatwhere.detectors.size_prior import SizeRange
from whatwhere.geometry.boxes import clipped, sides_of
from whatwhere.learning.logistic import Sigmoid
from whatwhere.storage.models import expect, is_number, is_pair, storable

_MIN_SCORE = 0.01  # the score of a box at `MIN_MARGIN`
_TAIL_HEIGHT = 0.02  # Scores up to this far above `_MIN_SCORE` only rank the boxes.
DEFAULT_SIGMOID = Sigmoid(6.0, -0.35)  # for a class with no held-out objects to calibrate on


@storable("kind")
@dataclass(frozen=True)
class ClassModel:
    """What a detector has learned about one class, apart from its appearance.

    Attributes
    ----------
    reference_size : (width, height)
        The median box, which stands in for a reference picture.
    overlap_limits : (float, float)
        The largest intersection of two instances, over their union and over the smaller one's area.
    """

    label: str
    reference_size: tuple[float, float]
    extent: SizeRange
    overlap_limits: tuple[float, float]
    sigmoid: Sigmoid = DEFAULT_SIGMOID
    regression: BoxRegression | None = None

    def __post_init__(self) -> None:
        expect(
            isinstance(self.label, str) and isinstance(self.extent, SizeRange),
            "a class has a label and sizes",
        )
        expect(is_pair(self.reference_size, 1e-3, 1e9), "a box has two sides")
        expect(is_pair(self.overlap_limits, 0, 1), "overlaps are shares")
        expect(is_number(self.sigmoid.slope, 1e-6) and is_number(self.sigmoid.middle), "scores rise")
        expect(isinstance(self.regression, BoxRegression | None), "a regression is one")

    def scores(self, margins: NDArray) -> NDArray[np.float64]:
        """The probability of being right, with a tail that keeps all listed boxes above `_MIN_SCORE`."""
        return np.maximum(self.sigmoid(margins), _MIN_SCORE + _TAIL_HEIGHT * np.tanh(margins - MIN_MARGIN))

    def margin(self, score: float) -> float:
        """A lower bound on the margins that reach this score."""
        return (
            MIN_MARGIN if score < _MIN_SCORE + _TAIL_HEIGHT else max(self.sigmoid.margin(score), MIN_MARGIN)
        )

    def postprocess(
        self, pixels: NDArray[np.uint8], boxes: NDArray, margins: NDArray, min_margin: float = MIN_MARGIN
    ) -> tuple[NDArray, NDArray]:
        """Suppress, vote and regress. Returns a box and margin for each object, best first."""
        boxes, margins = box_voting(boxes, margins, self.overlap_limits)
        boxes, margins = self.clip_boxes(pixels, boxes[margins >= min_margin]), margins[margins >= min_margin]
        if self.regression is not None:
            boxes = self.clip_boxes(pixels, apply_deltas(boxes, self.regression.deltas(pixels, boxes)))
        return boxes, margins

    def clip_boxes(self, pixels: NDArray[np.uint8], boxes: NDArray) -> NDArray[np.float64]:
        """Clip boxes to the picture, as labelled ones are. Crops show whole objects, so theirs are not."""
        if self.extent.shares is None:
            return boxes
        inside = clipped(boxes, pixels)
        return np.where((sides_of(inside) > 0).all(axis=1, keepdims=True), inside, boxes)

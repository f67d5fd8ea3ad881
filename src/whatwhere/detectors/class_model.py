"""What a detector knows of one class whatever the method, and how that turns raw boxes into answers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.box_regression import BoxRegression, moved
from whatwhere.detectors.boxes import clipped, sides_of
from whatwhere.detectors.nms import merged
from whatwhere.detectors.protocols import FLOOR
from whatwhere.detectors.size_prior import Extent
from whatwhere.learning.platt import Sigmoid
from whatwhere.storage.models import expect, is_number, is_pair, storable

#: The score at `FLOOR`, and the most that a box gains by merely being listed.
LOWEST_SCORE, _TAIL = 0.01, 0.02
#: Stands in where there is nothing to calibrate on.
USUAL_SIGMOID = Sigmoid(6.0, -0.35)


@storable("kind")
@dataclass(frozen=True)
class Kind:
    """A class.

    Attributes
    ----------
    reference_size : (width, height)
        Of its usual box, which stands in for a reference picture.
    overlap_limits : (float, float)
        How much two instances may overlap, over their union and over the smaller.
    """

    label: str
    reference_size: tuple[float, float]
    extent: Extent
    overlap_limits: tuple[float, float]
    sigmoid: Sigmoid = USUAL_SIGMOID
    regression: BoxRegression | None = None

    def __post_init__(self) -> None:
        expect(
            isinstance(self.label, str) and isinstance(self.extent, Extent), "a class has a label and sizes"
        )
        expect(is_pair(self.reference_size, 1e-3, 1e9), "a box has two sides")
        expect(is_pair(self.overlap_limits, 0, 1), "overlaps are shares")
        expect(is_number(self.sigmoid.slope, 1e-6) and is_number(self.sigmoid.middle), "scores rise")
        expect(isinstance(self.regression, BoxRegression | None), "a regression is one")

    def scores(self, margins: NDArray) -> NDArray[np.float64]:
        """The chance of being right, with a tail that keeps all listed boxes above `LOWEST_SCORE`."""
        return np.maximum(self.sigmoid(margins), LOWEST_SCORE + _TAIL * np.tanh(margins - FLOOR))

    def margin(self, score: float) -> float:
        """No lower margin has this score."""
        return FLOOR if score < LOWEST_SCORE + _TAIL else max(self.sigmoid.margin(score), FLOOR)

    def located(
        self, pixels: NDArray[np.uint8], boxes: NDArray, margins: NDArray, least: float = FLOOR
    ) -> tuple[NDArray, NDArray]:
        """One refined box for each object above `least`, and its margin, best first."""
        boxes, margins = merged(boxes, margins, self.overlap_limits)
        boxes, margins = self.trimmed(pixels, boxes[margins >= least]), margins[margins >= least]
        if self.regression is not None:
            boxes = self.trimmed(pixels, moved(boxes, self.regression.changes(pixels, boxes)))
        return boxes, margins

    def trimmed(self, pixels: NDArray[np.uint8], boxes: NDArray) -> NDArray[np.float64]:
        """Boxes end at the border, as labelled ones do. A crop shows a whole object, so its kind's do not."""
        if self.extent.shares is None:
            return boxes
        inside = clipped(boxes, pixels)
        return np.where((sides_of(inside) > 0).all(axis=1, keepdims=True), inside, boxes)

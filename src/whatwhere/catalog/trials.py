"""One hypothesis, that a view lies at a pose, with the evidence for it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.catalog.references import Reference
from whatwhere.geometry import transform_points
from whatwhere.geometry.verification import Comparison
from whatwhere.lazy import derived


@dataclass(frozen=True, eq=False)
class Trial:
    """`reference_points` and `photo_points` are the matches that proposed the pose."""

    view: int
    label: str
    reference: Reference
    reference_points: NDArray[np.float32]
    photo_points: NDArray[np.float64]
    comparison: Comparison
    score: float
    flaw: str | None = None

    @property
    def inliers(self) -> int:
        return len(self.photo_points)

    @derived
    def corners(self) -> NDArray[np.float64]:
        """Of the object's box, in the photo."""
        return transform_points(self.comparison.matrix, self.reference.pattern.corners)

    @derived
    def area(self) -> float:
        (x0, y0), (x1, y1), (x2, y2), (x3, y3) = self.corners.tolist()
        return abs((x2 - x0) * (y3 - y1) - (x3 - x1) * (y2 - y0)) / 2

"""How sure a tested pose is: a logistic model over a few measures of it.

The score estimates the probability that the pose is right. ``benchmarks/calibrate.py`` fits the weights
on made-up photos, in which unrelated objects often share a logo, a line of text or a frame.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.verification.comparison import Comparison

SCORE_THRESHOLD = 0.5

_ENOUGH_MATCHES = 30  # More do not tell an object from its logo.
_LOGO = (0.45, 0.45)  # of the object's sides
_LARGE_LOGOS = (0.55, 0.55), (0.72, 0.42), (0.42, 0.72)
_INSETS = 1 + np.eye(5, 4, -1, np.int64)  # cells from the top, left, bottom and right: a border, then cases
_ENOUGH_REMAINDER = 1.5
MIN_LOGIT_FOR_COLOUR, _CERTAIN = (
    -7.0,
    4.0,
)  # log odds from edges alone, beyond which colours need not be looked at


class Evidence(NamedTuple):
    """The measures of a pose."""

    matches: float  # the log of how many keypoints agree, less those that chance gives
    breadth: float  # the root of how many cells agree outside the best place for a logo, a line or a frame
    remainder: float  # the same without a large logo or a case, capped: whether there is anything else at all
    agreement: float  # the share of the detail that agrees
    visible: float  # the log of the share of the object that is in the photo
    detail: float  # the log of how many cells could have agreed
    tone: float | None = None  # the correlation of light and dark, if it was measured
    hue: float | None = None  # and that of colour

    @property
    def score(self) -> float:
        return 1 / (1 + math.exp(-self.log_odds))

    @property
    def log_odds(self) -> float:
        bias, weights = FROM_EDGES if self.hue is None else WITH_COLOURS
        return bias + sum(
            weight * value for weight, value in zip(weights, self, strict=True) if weight and value
        )

    @property
    def needs_colours(self) -> bool:
        return self.hue is None and MIN_LOGIT_FOR_COLOUR < self.log_odds < _CERTAIN

    @property
    def weakest(self) -> str:
        """The test that a rejected pose failed worst, in words."""
        weights = WITH_COLOURS[1]
        where = "agrees in a small part only" if self.matches > math.log(12) else "edges differ"
        shortfalls = {
            "too few matches": weights.matches * (math.log(_ENOUGH_MATCHES) - self.matches),
            where: weights.remainder * (_ENOUGH_REMAINDER - self.remainder)
            + weights.breadth * (2 - self.breadth),
            "mostly outside the photo": -weights.visible * self.visible,
            "colours differ": 0 if self.hue is None else (weights.hue or 0) * (0.3 - self.hue),
        }
        return max(shortfalls, key=shortfalls.__getitem__)


# The bias, and a weight for each measure.
FROM_EDGES = -7.99, Evidence(1.89, 0.98, 0.84, 5.71, 2.5, -0.74)
WITH_COLOURS = -6.15, Evidence(1.55, 1.07, 2.04, 0.94, 1.97, -1.31, 3.62, 3.61)


def is_trademark(comparison: Comparison, evidence: Evidence, on_plane: int, off_plane: int) -> bool:
    """Whether one flat part fits perfectly, and all else in view differs. A linear model cannot say that.

    A solid betrays itself by matches off the plane, and by cells that agree only when they may shift.
    """
    is_solid = off_plane > 0.1 * on_plane and comparison.loose_agreement >= comparison.agreement + 0.1
    is_alone = evidence.remainder < _ENOUGH_REMAINDER and comparison.agreement < 0.5
    return on_plane + off_plane >= _ENOUGH_MATCHES and is_alone and not is_solid


def ceiling(side: float) -> float:
    """The highest score of an object `side` pixels large: 0.9 at 50 pixels, 0.99 at 115, 0.999 at 250.

    However well few pixels agree, they cannot rule out a look-alike that the catalog lacks.
    """
    return 1 / (1 + (50 / max(side, 50)) ** 2.9 / 9)


def evidence_of(comparison: Comparison, matches: int) -> Evidence:
    """All measures but those of colour."""
    detail = comparison.detail
    beyond_logo, beyond_large_logo = _beyond_trademarks(comparison.coherent_support)
    return Evidence(
        matches=math.log(min(matches, _ENOUGH_MATCHES)),
        breadth=math.sqrt(beyond_logo),
        remainder=min(math.sqrt(beyond_large_logo), _ENOUGH_REMAINDER),
        agreement=comparison.support / (detail + 3),  # A few cells prove little.
        visible=math.log(min(comparison.visible, 1) + 0.05),
        detail=math.log(1 + detail),
    )


def _beyond_trademarks(support: NDArray[np.float32]) -> tuple[float, float]:
    """The support that is left without the best band, border or logo, and without a large logo or a case.

    A case, such as a disc's, is a border with a banner along one side.
    """
    rows, columns = support.shape
    logos = [(round(height * rows), round(width * columns)) for height, width in (_LOGO, *_LARGE_LOGOS)]
    boxes = np.array([(rows, columns), (2, columns), (rows, 2), *logos])
    sums, most, within = np.zeros((rows + 1, columns + 1)), np.zeros(len(boxes)), np.zeros(len(_INSETS))
    _sum_boxes(support, boxes, _INSETS, sums, most, within)
    (total, across, down, logo, *large_logos), (inner, *uncased) = most.tolist(), within.tolist()
    beyond_small = min(total - max(across, down, logo), inner)
    return max(beyond_small, 0), max(min(beyond_small, total - max(large_logos), *uncased), 0)


@inline
def _box_sum(sums: NDArray, top: int, left: int, bottom: int, right: int) -> float:
    return sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]


@kernel
def _sum_boxes(
    support: NDArray, boxes: NDArray, insets: NDArray, sums: NDArray, most: NDArray, within: NDArray
) -> None:
    """Find the `most` support that a box of each ``(height, width)`` holds, and that `within` each inset."""
    rows, columns = support.shape
    for row in range(rows):
        for column in range(columns):
            before = sums[row, column + 1] + sums[row + 1, column] - sums[row, column]
            sums[row + 1, column + 1] = before + support[row, column]
    for box in range(len(boxes)):
        height, width = boxes[box, 0], boxes[box, 1]
        for top in range(rows - height + 1):
            for left in range(columns - width + 1):
                most[box] = max(most[box], _box_sum(sums, top, left, top + height, left + width))
    for at in range(len(insets)):
        top, left, bottom, right = insets[at, 0], insets[at, 1], rows - insets[at, 2], columns - insets[at, 3]
        if top < bottom and left < right:
            within[at] = _box_sum(sums, top, left, bottom, right)

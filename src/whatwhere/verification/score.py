"""How sure a tested pose is: a logistic model over a few measures of it.

The score estimates the probability that the pose is right. ``benchmarks/calibration/pose_score.py`` fits the
weights on made-up photos, in which unrelated objects often share a logo, a line of text or a frame.
"""

import math
from typing import NamedTuple

from whatwhere.verification.comparison import Comparison
from whatwhere.verification.watermarks import support_outside_logo

SCORE_THRESHOLD = 0.5

_ENOUGH_MATCHES = 30  # More do not tell an object from its logo.
_ENOUGH_REMAINDER = 1.5
MIN_LOGIT_FOR_COLOUR, _CERTAIN = (
    -7.0,
    4.0,
)  # log odds from edges alone, beyond which colours need not be looked at


class PoseEvidence(NamedTuple):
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
        if self.agreement > 0.5:  # What is in view agrees, so there is too little of it.
            where = "mostly outside the photo" if self.visible < math.log(0.5) else "too small or simple"
        shortfalls = {
            "too few matches": weights.matches * (math.log(_ENOUGH_MATCHES) - self.matches),
            where: weights.remainder * (_ENOUGH_REMAINDER - self.remainder)
            + weights.breadth * (2 - self.breadth),
            "colours differ": 0 if self.hue is None else (weights.hue or 0) * (0.3 - self.hue),
        }
        outside = "mostly outside the photo"
        shortfalls[outside] = shortfalls.get(outside, 0) - weights.visible * self.visible
        return max(shortfalls, key=shortfalls.__getitem__)


# The bias, and a weight for each measure.
FROM_EDGES = -7.99, PoseEvidence(1.89, 0.98, 0.84, 5.71, 2.5, -0.74)
WITH_COLOURS = -6.15, PoseEvidence(1.55, 1.07, 2.04, 0.94, 1.97, -1.31, 3.62, 3.61)


def is_partial_match(comparison: Comparison, evidence: PoseEvidence, on_plane: int, off_plane: int) -> bool:
    """Whether one flat part fits perfectly, and all else in view differs. A linear model cannot say that.

    A solid betrays itself by matches off the plane, and by cells that agree only when they may shift.
    """
    is_solid = off_plane > 0.1 * on_plane and comparison.loose_agreement >= comparison.agreement + 0.1
    is_alone = evidence.remainder < _ENOUGH_REMAINDER and comparison.agreement < 0.5
    return on_plane + off_plane >= _ENOUGH_MATCHES and is_alone and not is_solid


def max_score_for_size(side: float) -> float:
    """The highest score of an object `side` pixels large: 0.9 at 50 pixels, 0.99 at 115, 0.999 at 250.

    However well few pixels agree, they cannot rule out a look-alike that the catalog lacks.
    """
    return 1 / (1 + (50 / max(side, 50)) ** 2.9 / 9)


def evidence_of(comparison: Comparison, matches: int) -> PoseEvidence:
    """All measures but those of colour."""
    detail = comparison.detail
    beyond_logo, beyond_large_logo = support_outside_logo(comparison.coherent_support)
    return PoseEvidence(
        matches=math.log(min(matches, _ENOUGH_MATCHES)),
        breadth=math.sqrt(beyond_logo),
        remainder=min(math.sqrt(beyond_large_logo), _ENOUGH_REMAINDER),
        agreement=comparison.support / (detail + 3),  # A few cells prove little.
        visible=math.log(min(comparison.visible, 1) + 0.05),
        detail=math.log(1 + detail),
    )

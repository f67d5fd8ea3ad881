"""How sure a tested pose is."""

import math

from whatwhere.geometry.verification import Comparison

ACCEPTED = 0.5


def score(comparison: Comparison, inliers: int) -> float:
    logit = (
        14 * (min(comparison.agreement, 0.8) - 0.4)
        + 1.5 * math.log(inliers / 8)
        + 1.5 * math.log((comparison.support + 0.5) / 15)
    )
    return 1 / (1 + math.exp(-logit))

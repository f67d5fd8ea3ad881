"""How sure a tested pose is: a logistic model over a few measures of it.

The score estimates the probability that the pose is right. ``benchmarks/calibrate.py`` fits the weights
on made-up photos, in which unrelated objects often share a logo, a line of text or a frame.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.verification import Comparison, ramp

ACCEPTED = 0.5

_ENOUGH_MATCHES = 30  # More do not tell an object from its logo.
_LOGO = (0.45, 0.45)  # of the object's sides
_LARGE_LOGOS = (0.55, 0.55), (0.72, 0.42), (0.42, 0.72)
_ENOUGH_REMAINDER = 1.5
# Log odds from edges alone, beyond which colours need not be looked at.
_HOPELESS, _CERTAIN = -10.0, 5.0


class Evidence(NamedTuple):
    """The measures of a pose. Those of colour stay 0 unless it `is_in_doubt`."""

    matches: float  # the log of how many keypoints agree
    breadth: float  # the root of how many cells agree outside the best place for a logo, a line or a frame
    remainder: (
        float  # the same outside the best place for a large logo, as far as it shows that there are any
    )
    visible: float  # the log of the share of the object that is in the photo
    detail: float  # the log of how many cells could have agreed
    tone: float = 0.0  # the correlation of light and dark
    hue: float = 0.0  # and of colour

    @property
    def is_in_doubt(self) -> bool:
        return _HOPELESS < self._from_edges < _CERTAIN

    @property
    def score(self) -> float:
        return 1 / (1 + math.exp(-self.log_odds))

    @property
    def log_odds(self) -> float:
        edges = self._from_edges
        # Colours lift a pose no higher than one that was certain without them.
        most = max(edges, _CERTAIN + (edges - _CERTAIN) / 100)
        return min(edges + WEIGHTS.tone * self.tone + WEIGHTS.hue * self.hue, most)

    @property
    def weakest(self) -> str:
        """The test that a rejected pose failed worst, in words."""
        where = "agrees in a small part only" if self.matches > math.log(12) else "edges differ"
        shortfalls = {
            "too few matches": WEIGHTS.matches * (math.log(_ENOUGH_MATCHES) - self.matches),
            where: WEIGHTS.remainder * (_ENOUGH_REMAINDER - self.remainder),
            "mostly outside the photo": -WEIGHTS.visible * self.visible,
            "colours differ": WEIGHTS.hue * (0.3 - self.hue) if self.is_in_doubt else 0,
        }
        return max(shortfalls, key=shortfalls.__getitem__)

    @property
    def _from_edges(self) -> float:
        return BIAS + sum(weight * value for weight, value in zip(WEIGHTS[:-2], self[:-2], strict=True))


WEIGHTS = Evidence(matches=1.82, breadth=0.98, remainder=2.93, visible=2.8, detail=-1.55, tone=2.75, hue=3.9)
BIAS = -6.3


def ceiling(side: float) -> float:
    """The highest score of an object `side` pixels large: 0.9 at 50 pixels, 0.99 at 115, 0.999 at 250.

    However well few pixels agree, they cannot rule out a look-alike that the catalog lacks.
    """
    return 1 / (1 + (50 / max(side, 50)) ** 2.9 / 9)


def evidence_of(comparison: Comparison, matches: int) -> Evidence:
    """All measures but those of colour."""
    beyond_logo, beyond_large_logo = _beyond_trademarks(_coherent_support(comparison))
    return Evidence(
        matches=math.log(min(matches, _ENOUGH_MATCHES)),
        breadth=math.sqrt(beyond_logo),
        remainder=min(math.sqrt(beyond_large_logo), _ENOUGH_REMAINDER),
        visible=math.log(min(comparison.visible, 1) + 0.05),
        detail=math.log(1 + comparison.weights.sum()),
    )


def _coherent_support(comparison: Comparison) -> NDArray[np.float32]:
    """How far each cell agrees, at a shift that a neighbour shares. Parallax passes, and chance does not."""
    return comparison.weights * comparison.has_company * ramp(comparison.cells.best_likeness, 0.45, 0.75)


def _beyond_trademarks(support: NDArray[np.float32]) -> tuple[float, float]:
    """The support that is left without the best band, border or logo, and without the best large logo."""
    (rows, columns), sums = support.shape, np.zeros(np.add(support.shape, 1))
    sums[1:, 1:] = support.cumsum(axis=0).cumsum(axis=1)

    def best_box(height: float, width: float) -> float:
        strips = sums[round(height) :] - sums[: -round(height)]
        return float((strips[:, round(width) :] - strips[:, : -round(width)]).max())

    total = float(sums[-1, -1])
    border = total - float(support[1:-1, 1:-1].sum())
    small = max(
        best_box(_LOGO[0] * rows, _LOGO[1] * columns), best_box(2, columns), best_box(rows, 2), border
    )
    large = max(small, *(best_box(height * rows, width * columns) for height, width in _LARGE_LOGOS))
    return max(total - small, 0), max(total - large, 0)

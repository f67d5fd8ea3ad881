"""How sure a tested pose is: a logistic model over a few measures of it.

The score estimates the probability that the pose is right. ``benchmarks/calibrate.py`` fits the weights
on made-up photos, in which unrelated objects often share a logo, a line of text or a frame.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.verification import Comparison

ACCEPTED = 0.5

_ENOUGH_MATCHES = 30  # More do not tell an object from its logo.
_LOGO_SIDE = 0.45  # of the object's
_SAME_SHIFT = 1.2  # pixels
# Log odds from edges alone, beyond which colours need not be looked at.
_HOPELESS, _CERTAIN = -10.0, 5.0


class Evidence(NamedTuple):
    """The measures of a pose. Those of colour stay 0 unless it `is_in_doubt`."""

    matches: float  # the log of how many keypoints agree
    breadth: float  # the root of how many cells agree outside the best place for a logo, a line or a frame
    sharpness: float  # the share of the detail that agrees closely
    visible: float  # the log of the share of the object that is in the photo
    detail: float  # the log of how many cells could have agreed
    tone: float = 0.0  # the correlation of light and dark
    hue: float = 0.0  # and of colour

    @property
    def is_in_doubt(self) -> bool:
        return _HOPELESS < self._from_edges < _CERTAIN

    @property
    def score(self) -> float:
        edges = self._from_edges
        # Colours lift a pose no higher than one that was certain without them.
        ceiling = max(edges, _CERTAIN + (edges - _CERTAIN) / 100)
        return 1 / (1 + math.exp(-min(edges + WEIGHTS.tone * self.tone + WEIGHTS.hue * self.hue, ceiling)))

    @property
    def weakest(self) -> str:
        """The test that a rejected pose failed worst, in words."""
        shortfalls = {
            "too few matches": WEIGHTS.matches * (math.log(_ENOUGH_MATCHES / 2) - self.matches),
            "agrees in a small part only": WEIGHTS.breadth * (2 - self.breadth) if self.matches > 2 else 0,
            "edges differ": WEIGHTS.sharpness * (0.4 - self.sharpness),
            "mostly outside the photo": -WEIGHTS.visible * self.visible,
            "colours differ": WEIGHTS.hue * (0.2 - self.hue) if self.is_in_doubt else 0,
        }
        return max(shortfalls, key=shortfalls.__getitem__)

    @property
    def _from_edges(self) -> float:
        return BIAS + sum(weight * value for weight, value in zip(WEIGHTS[:-2], self[:-2], strict=True))


WEIGHTS = Evidence(matches=1.75, breadth=1.45, sharpness=4.0, visible=3.6, detail=-1.25, tone=2.1, hue=3.7)
BIAS = -4.6


def evidence_of(comparison: Comparison, matches: int) -> Evidence:
    """All measures but those of colour."""
    detail = float(comparison.weights.sum())
    sharp = float((comparison.weights * _ramp(comparison.cells.likeness, 0.6, 0.9)).sum())
    return Evidence(
        matches=math.log(min(matches, _ENOUGH_MATCHES)),
        breadth=math.sqrt(_beyond_a_trademark(_coherent_support(comparison))),
        sharpness=sharp / (detail + 3),
        visible=math.log(min(comparison.visible, 1) + 0.05),
        detail=math.log(1 + detail),
    )


def _ramp(values: NDArray[np.float32], low: float, high: float) -> NDArray[np.float32]:
    return np.minimum(np.maximum((values - low) / (high - low), 0), 1)


def _coherent_support(comparison: Comparison) -> NDArray[np.float32]:
    """How far each cell agrees at a shift that a neighbour shares. Parallax passes, and chance does not."""
    cells = comparison.cells
    votes = _ramp(cells.best_likeness, 0.45, 0.75)
    shifts = np.where(votes > 0, cells.shift_x + 1j * cells.shift_y, np.nan)
    has_company = np.zeros(votes.shape, bool)
    for one, other in (np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1]):
        alike = abs(shifts[one] - shifts[other]) < _SAME_SHIFT
        has_company[one] |= alike
        has_company[other] |= alike
    return comparison.weights * votes * has_company


def _beyond_a_trademark(support: NDArray[np.float32]) -> float:
    """The support that is left without the best box, band or border."""
    sums = np.zeros(np.add(support.shape, 1))
    sums[1:, 1:] = support.cumsum(axis=0).cumsum(axis=1)

    def best_box(rows: int, columns: int) -> float:
        strips = sums[rows:] - sums[:-rows]
        return float((strips[:, columns:] - strips[:, :-columns]).max())

    (rows, columns), total = support.shape, float(sums[-1, -1])
    logo = best_box(round(_LOGO_SIDE * rows), round(_LOGO_SIDE * columns))
    border = total - float(support[1:-1, 1:-1].sum())
    return max(total - max(logo, best_box(2, columns), best_box(rows, 2), border), 0)

"""How sure an aligned shape is: a logistic model over a few measures of it.

The score estimates the probability that the shape is there. ``benchmarks/calibrate_shapes.py`` fits the
weights on made-up photos, which also show shapes that the catalog lacks.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.scores import ceiling
from whatwhere.geometry.shape_alignment import linear_parts
from whatwhere.geometry.shapes import POINTS, Sketch
from whatwhere.image.edgels import Edgels
from whatwhere.image.grounds import colour_distance

_ENOUGH_TURNS = 5  # More bends do not tell a shape from its look-alike.
_ENOUGH_PIXELS = 600
_ROUNDED = 3.5  # pixels on either side of a corner


class ShapeEvidence(NamedTuple):
    """The measures of a pose."""

    agreement: float  # the share of the outline that lies on edges
    bends: float  # the same, counting each part by how much it bends
    turning: float  # the log of how often the agreeing parts turn around
    length: float  # the log of their pixels
    faint: float  # the share of the outline that has no edge, but where the object's colour ends all the same
    error: float  # the mean distance to the edges that are near, in pixels
    rim: float  # how far the object's side of the agreeing edges has one colour where the reference has
    spill: float  # the share of the outline across which the object's colour goes on
    distortion: float  # by slant and perspective

    @property
    def log_odds(self) -> float:
        return BIAS + sum(weight * value for weight, value in zip(WEIGHTS, self, strict=True))

    @property
    def score(self) -> float:
        return 1 / (1 + math.exp(min(-self.log_odds, 50)))

    @property
    def weakest(self) -> str:
        """The test that a rejected pose failed worst, in words."""
        lost = ShapeEvidence._make(np.multiply(WEIGHTS, np.subtract(_TYPICAL, self)))
        shortfalls = {
            "outline differs": lost.agreement + lost.bends + lost.faint + lost.error + lost.spill,
            "too small or simple": lost.turning + lost.length,
            "not plain inside": lost.rim,
            "too slanted": lost.distortion,
        }
        return max(shortfalls, key=shortfalls.__getitem__)


BIAS, WEIGHTS = -24.62, ShapeEvidence(4.0, 5.09, 4.26, 1.85, -11.45, -3.64, 13.36, -25.33, -30.46)
_TYPICAL = ShapeEvidence(0.75, 0.81, 0.66, 5.95, 0.04, 0.24, 0.9, 0.0, 0.03)


def placed(matrix: NDArray[np.float64], points: NDArray[np.complexfloating]) -> NDArray[np.complex128]:
    """Points ``x + iy`` under a homography."""
    (a, b, c), (d, e, f), (g, h, i) = matrix.tolist()
    x, y = points.real, points.imag
    return (complex(a, d) * x + complex(b, e) * y + complex(c, f)) / (g * x + h * y + i)


def shape_score(evidence: ShapeEvidence, side: float) -> float:
    """That of a shape whose longer side is so many pixels."""
    return min(evidence.score, ceiling(side))


def shape_evidence(
    sketch: Sketch, edgels: Edgels, matrix: NDArray[np.float64], offsets: NDArray, closeness: NDArray
) -> ShapeEvidence:
    """Measure a pose, which maps the shape's frame to `edgels`, from the contacts of its points."""
    factor, stretch = linear_parts(matrix)
    radius, agrees = float(abs(factor)), closeness > 0.3
    samples = np.concatenate([sketch.beside(radius), sketch.beside(radius, -1)])
    own, outside = np.split(edgels.colours_at(placed(matrix, samples)), 2)
    fills = _fills(own, sketch.tones, agrees)
    contrast = _middle(colour_distance(own, outside)[agrees]) + 5
    is_filled = np.exp(-np.square(colour_distance(own, fills) / (0.4 * contrast)))
    spills = np.exp(-np.square(colour_distance(outside, fills) / (0.2 * contrast)))
    rim = float(is_filled[agrees].mean())
    turning = float(
        sketch.turns @ _bridged(closeness, math.ceil(_ROUNDED * POINTS / (sketch.length * radius)))
    )
    agreement = float(closeness.mean())
    return ShapeEvidence(
        agreement=agreement,
        bends=turning / (float(sketch.turns.sum()) + 0.2),
        turning=math.log(min(turning / math.tau + 0.1, _ENOUGH_TURNS)),
        length=math.log(min(agreement * sketch.length * radius, _ENOUGH_PIXELS)),
        faint=float(((1 - spills) * is_filled) @ (1 - closeness)) / POINTS,
        error=float(abs(offsets[abs(offsets) < 3]).mean()),
        rim=rim,
        spill=float((spills * is_filled) @ ~agrees) / POINTS,
        distortion=math.hypot(abs(stretch), *matrix[2, :2]),
    )


def _bridged(values: NDArray, reach: int) -> NDArray:
    """With dips of up to twice `reach` filled in: a blurred corner is there if both of its arms are."""
    window = (np.arange(POINTS) + np.arange(-reach, reach + 1)[:, None]) % POINTS
    return values[window].max(axis=0)[window].min(axis=0)


def _fills(colours: NDArray, tones: NDArray[np.intp], agrees: NDArray[np.bool_]) -> NDArray[np.float32]:
    """For each point, the colour that the photo gives to its tone along the edges that agree."""
    rim, rim_tones = colours[agrees], tones[agrees]
    fills = np.tile(_middle(rim), (tones.max() + 1, 1))
    for tone in np.flatnonzero(np.bincount(rim_tones) > 3):
        fills[tone] = _middle(rim[rim_tones == tone])
    return fills[tones]


def _middle(values: NDArray) -> NDArray:
    """The median along the first axis, without the overhead of NumPy's."""
    return np.sort(values, axis=0)[len(values) // 2]

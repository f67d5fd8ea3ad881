"""How sure an aligned shape is: a logistic model over a few measures of it.

Outline that has no edge is either hidden, which costs little, or contradicted: by the object's own colour
going on there, or by the ground showing where the object should be. What does show must be more than an
ellipse or two lines, of which the world is full.

``benchmarks/calibrate_shapes.py`` fits the weights on made-up photos, which also show shapes that the catalog
lacks. It counts a false detection as four misses.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.edges import Edgels
from whatwhere.image.filters.foreground import colour_distance
from whatwhere.outlines.edge_alignment import linear_parts
from whatwhere.outlines.model import BESIDE, POINTS, Sketch
from whatwhere.verification.score import max_score_for_size

_ENOUGH_TURNS = 5  # More bends do not tell a shape from its look-alike.
_ROUNDED = 3.5  # pixels on either side of a corner
_INSIDE, _CLEAR_OF_GAP = 3, 5  # pixels
_ALIKE = 0.3  # the difference of two colours that still pass as one, as a share of the contrast
_FEWEST_POINTS = 12


class ShapeEvidence(NamedTuple):
    """The measures of a pose. Roots and logs make the first small departure count most."""

    agreement: float  # the share of the outline that lies on edges
    turning: float  # the log of how often the parts that bound the object's colour turn around
    peculiarity: float  # the log of the distance of those edges from the nearest conic, in pixels
    width: float  # the log of the shape's mean depth: a stout one fits any blob
    unevenness: float  # the log of the share of its inside that departs from its colour
    astray: float  # the root of the share of the outline that has no edge, though the object shows there
    spill: float  # the same where the object's colour goes on across the outline
    bare: float  # the share of the outline that has the ground inside it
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
            "outline differs": lost.agreement + lost.astray + lost.spill + lost.bare,
            "too small or simple": lost.turning + lost.peculiarity + lost.width,
            "not plain inside": lost.unevenness,
            "too slanted": lost.distortion,
        }
        return max(shortfalls, key=shortfalls.__getitem__)


BIAS, WEIGHTS = -3.33, ShapeEvidence(4.0, 2.78, 5.34, -1.04, -3.14, -7.08, -12.07, -1.15, -44.5)
_TYPICAL = ShapeEvidence(0.75, 0.44, -0.02, -1.62, -1.96, 0.2, 0.0, 0.02, 0.03)


def placed(matrix: NDArray[np.float64], points: NDArray[np.complexfloating]) -> NDArray[np.complex128]:
    """Points ``x + iy`` under a homography."""
    (a, b, c), (d, e, f), (g, h, i) = matrix.tolist()
    x, y = points.real, points.imag
    return (complex(a, d) * x + complex(b, e) * y + complex(c, f)) / (g * x + h * y + i)


def shape_score(evidence: ShapeEvidence, side: float) -> float:
    """That of a shape whose longer side is so many pixels."""
    return min(evidence.score, max_score_for_size(side))


def shape_evidence(
    sketch: Sketch, edgels: Edgels, matrix: NDArray[np.float64], offsets: NDArray, closeness: NDArray
) -> ShapeEvidence:
    """Measure a pose, which maps the shape's frame to `edgels`, from the contacts of its points."""
    factor, stretch = linear_parts(matrix)
    pixel, agrees, depths = 1 / float(abs(factor)), closeness > 0.3, sketch.depths
    layers = np.array(
        [depths, depths / 2, depths.clip(max=_INSIDE * pixel), np.full(POINTS, -BESIDE * pixel)]
    )
    samples = placed(matrix, sketch.points + layers * sketch.normals)
    colours = edgels.colours_at(samples.ravel()).reshape(-1, POINTS, 3)
    inside, outside = colours[2:]
    tolerance = _ALIKE * (_middle(colour_distance(inside, outside)[agrees]) + 5)
    gaps = colour_distance(colours, _fills(sketch, inside, agrees, tolerance)) / tolerance
    is_own = np.exp(-np.square(gaps))

    bounds = closeness * (is_own[2] > 0.3) * (2 * gaps[2] < gaps[3] + 0.3)  # Other edges are clutter.
    is_bound = bounds > 0.3 if np.count_nonzero(bounds > 0.3) >= _FEWEST_POINTS else agrees
    spacing = sketch.length / POINTS / pixel
    corner = math.ceil(_ROUNDED / spacing)
    on_edges = placed(matrix, sketch.points + sketch.normals * (offsets * pixel))

    is_missing = _bridged(closeness, corner) <= 0.3
    nth = min(int(_CLEAR_OF_GAP / spacing) + 2, int(agrees.sum()) - 1)
    nearby = abs(sketch.points[is_missing, None] - sketch.points[agrees]).argpartition(nth)[:, nth]
    is_ground = np.exp(-np.square(colour_distance(inside[is_missing], outside[agrees][nearby]) / tolerance))
    return ShapeEvidence(
        agreement=float(closeness.mean()),
        turning=math.log(min(float(sketch.turns @ _bridged(bounds, corner)) / math.tau + 0.1, _ENOUGH_TURNS)),
        peculiarity=math.log(_distances_from_conic(on_edges[is_bound]).clip(max=1).mean() + 0.05),
        width=math.log(depths.mean()),
        unevenness=math.log(1.03 - is_own[:2, agrees].mean()),
        astray=math.sqrt(is_own[2] @ (1 - closeness) / POINTS),
        spill=math.sqrt((is_own[2] * is_own[3] ** 2) @ ~agrees / POINTS),
        bare=float(is_ground @ (1 - is_own[2, is_missing])) / POINTS,
        distortion=math.hypot(abs(stretch), *matrix[2, :2]),
    )


def _distances_from_conic(points: NDArray[np.complexfloating]) -> NDArray[np.float64]:
    """To first order, from the conic that fits most of them."""
    points = points - points.mean()
    size = abs(points).mean() + 1e-6
    x, y, weights = points.real / size, points.imag / size, np.ones(len(points))
    terms = np.array([x * x, x * y, y * y, x, y, weights])
    for _ in range(3):
        a, b, c, d, e, _ = conic = np.linalg.eigh((terms * weights) @ terms.T)[1][:, 0]
        slopes = np.hypot(2 * a * x + b * y + d, b * x + 2 * c * y + e) + 1e-6
        distances = abs(conic @ terms) / slopes * size
        weights = 1 / np.square(1 + distances * distances)
    return distances


def _bridged(values: NDArray, reach: int) -> NDArray:
    """With dips of up to twice `reach` filled in: a blurred corner is there if both of its arms are."""
    window = (np.arange(POINTS) + np.arange(-reach, reach + 1)[:, None]) % POINTS
    return values[window].max(axis=0)[window].min(axis=0)


def _fills(sketch: Sketch, colours: NDArray, agrees: NDArray[np.bool_], tolerance: float) -> NDArray:
    """For each point, the colour that its tone has along the edges that agree, under a slope of light."""
    rim, rim_tones = colours[agrees], sketch.tones[agrees]
    tones = np.tile(_middle(rim), (sketch.tones.max() + 1, 1))
    for tone in np.flatnonzero(np.bincount(rim_tones) > 3):
        tones[tone] = _middle(rim[rim_tones == tone])
    fills, terms = tones[sketch.tones], np.array([np.ones(POINTS), sketch.points.real, sketch.points.imag])
    weighted = terms * agrees / np.square(1 + np.square(colour_distance(colours, fills) / tolerance))
    return fills + terms.T @ np.linalg.solve(weighted @ terms.T + np.eye(3) / 2, weighted @ (colours - fills))


def _middle(values: NDArray) -> NDArray:
    """The median along the first axis, without the overhead of NumPy's."""
    return np.sort(values, axis=0)[len(values) // 2]

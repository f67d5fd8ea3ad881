"""The confidence of an aligned shape: logistic regression on a few measurements.

A part of the outline without an edge is either occluded, which costs little, or contradicted: the object's
colour continues across it, or the background shows inside it. The visible part must also be more than an
ellipse or two lines, which are everywhere.

``benchmarks/calibration/outline_score.py`` fits the weights on synthetic photos, which also show shapes that
the catalog lacks. It counts a false detection as four misses.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.edges import Edgels
from whatwhere.image.filters.foreground import colour_distance
from whatwhere.outlines.edge_alignment import decompose_pose
from whatwhere.outlines.model import COLOUR_OFFSET, POINTS, EdgeTemplate
from whatwhere.verification.score import max_score_for_size

_MAX_TURNING = 5  # whole turns: more bends do not tell a shape from its look-alike
_CORNER_RADIUS = 3.5  # pixels on either side of a corner
_INSIDE, _CLEAR_OF_GAP = 3, 5  # pixels
_COLOUR_TOLERANCE = 0.3  # the difference of two colours that still pass as one, as a share of the contrast
_MIN_CONIC_POINTS = 12
_MIN_CONTRADICTED = 0.035  # of the outline
_MIN_IN_VIEW = 0.8  # of the outline that has no edge
_CALIBRATED_SHAPES = 20  # the size of the catalogs that the weights were fitted on


class ShapeEvidence(NamedTuple):
    """The measures of a pose. Roots and logs make the first small departure count most."""

    agreement: float  # the share of the outline that lies on edges
    turning: float  # the log of the total turning of the edges that bound the object's colour
    conic_residual: float  # the log of the distance of those edges from the nearest conic, in pixels
    width: float  # the log of the shape's mean medial radius, as a compact shape fits any blob
    interior_variation: float  # the log of the share of its inside that departs from its colour
    missing_edge: (
        float  # the root of the share of the outline that has no edge, though the object shows there
    )
    foreground_leak: float  # the same where the object's colour goes on across the outline
    background_inside: float  # the share of the outline that has the background inside it
    distortion: float  # by slant and perspective

    @property
    def log_odds(self) -> float:
        return BIAS + sum(weight * value for weight, value in zip(WEIGHTS, self, strict=True))

    @property
    def contradiction(self) -> float:
        """The log odds that it is another shape: that nothing hides the part of the outline which has no
        edge.

        There the background shows where the object should be, or the object goes on across the outline.
        """
        if self.background_inside + self.foreground_leak**2 < _MIN_CONTRADICTED:
            return -math.inf
        in_view = (self.background_inside + self.missing_edge**2) / (1 - self.agreement + 1e-6)
        return 15 * (min(in_view, 1) - _MIN_IN_VIEW)

    @property
    def weakest(self) -> str:
        """The test that a rejected pose failed worst, in words."""
        lost = ShapeEvidence._make(np.multiply(WEIGHTS, np.subtract(_TYPICAL, self)))
        shortfalls = {
            "outline differs": lost.agreement
            + lost.missing_edge
            + lost.foreground_leak
            + lost.background_inside,
            "too small or simple": lost.turning + lost.conic_residual + lost.width,
            "not plain inside": lost.interior_variation,
            "too slanted": lost.distortion,
        }
        return max(shortfalls, key=shortfalls.__getitem__)


BIAS, WEIGHTS = -3.33, ShapeEvidence(4.0, 2.78, 5.34, -1.04, -3.14, -7.08, -12.07, -1.15, -44.5)
_TYPICAL = ShapeEvidence(0.75, 0.44, -0.02, -1.62, -1.96, 0.2, 0.0, 0.02, 0.03)


def project_points(
    matrix: NDArray[np.float64], points: NDArray[np.complexfloating]
) -> NDArray[np.complex128]:
    """Points ``x + iy`` under a homography."""
    (a, b, c), (d, e, f), (g, h, i) = matrix.tolist()
    x, y = points.real, points.imag
    return (complex(a, d) * x + complex(b, e) * y + complex(c, f)) / (g * x + h * y + i)


def shape_score(evidence: ShapeEvidence, side: float, shape_count: int) -> float:
    """The score of a shape whose longer side is `side` pixels, among `shape_count` that were sought.

    The more shapes are tried, the better one of them fits some clutter. The odds of that grow with about the
    root of their number, since they share a budget of poses.
    """
    log_odds = evidence.log_odds - math.log(max(shape_count / _CALIBRATED_SHAPES, 1)) / 2
    return min(1 / (1 + math.exp(min(-log_odds, 50))), max_score_for_size(side))


def shape_evidence(
    template: EdgeTemplate, edgels: Edgels, matrix: NDArray[np.float64], offsets: NDArray, closeness: NDArray
) -> ShapeEvidence:
    """Measure a pose, which maps the shape's frame to `edgels`, from the edge matches of its points."""
    factor, stretch = decompose_pose(matrix)
    pixel, agrees, medial_radii = 1 / float(abs(factor)), closeness > 0.3, template.medial_radii
    layers = np.array(
        [
            medial_radii,
            medial_radii / 2,
            medial_radii.clip(max=_INSIDE * pixel),
            np.full(POINTS, -COLOUR_OFFSET * pixel),
        ]
    )
    samples = project_points(matrix, template.points + layers * template.normals)
    colours = edgels.colours_at(samples.ravel()).reshape(-1, POINTS, 3)
    inside, outside = colours[2:]
    tolerance = _COLOUR_TOLERANCE * (_median(colour_distance(inside, outside)[agrees]) + 5)
    gaps = colour_distance(colours, _expected_colours(template, inside, agrees, tolerance)) / tolerance
    is_own = np.exp(-np.square(gaps))

    bounds = closeness * (is_own[2] > 0.3) * (2 * gaps[2] < gaps[3] + 0.3)  # Other edges are clutter.
    is_bound = bounds > 0.3 if np.count_nonzero(bounds > 0.3) >= _MIN_CONIC_POINTS else agrees
    spacing = template.length / POINTS / pixel
    corner = math.ceil(_CORNER_RADIUS / spacing)
    on_edges = project_points(matrix, template.points + template.normals * (offsets * pixel))

    is_missing = _closing(closeness, corner) <= 0.3
    nth = min(int(_CLEAR_OF_GAP / spacing) + 2, int(agrees.sum()) - 1)
    nearby = abs(template.points[is_missing, None] - template.points[agrees]).argpartition(nth)[:, nth]
    is_ground = np.exp(-np.square(colour_distance(inside[is_missing], outside[agrees][nearby]) / tolerance))
    return ShapeEvidence(
        agreement=float(closeness.mean()),
        turning=math.log(
            min(float(template.turns @ _closing(bounds, corner)) / math.tau + 0.1, _MAX_TURNING)
        ),
        conic_residual=math.log(_distances_from_conic(on_edges[is_bound]).clip(max=1).mean() + 0.05),
        width=math.log(medial_radii.mean()),
        interior_variation=math.log(1.03 - is_own[:2, agrees].mean()),
        missing_edge=math.sqrt(is_own[2] @ (1 - closeness) / POINTS),
        foreground_leak=math.sqrt((is_own[2] * is_own[3] ** 2) @ ~agrees / POINTS),
        background_inside=float(is_ground @ (1 - is_own[2, is_missing])) / POINTS,
        distortion=math.hypot(abs(stretch), *matrix[2, :2]),
    )


def _distances_from_conic(points: NDArray[np.complexfloating]) -> NDArray[np.float64]:
    """Each point's Sampson distance from a robustly fitted conic."""
    points = points - points.mean()
    size = abs(points).mean() + 1e-6
    x, y, weights = points.real / size, points.imag / size, np.ones(len(points))
    terms = np.array([x * x, x * y, y * y, x, y, weights])
    for _ in range(3):
        a, b, c, d, e, _ = conic = np.linalg.eigh((terms * weights) @ terms.T)[1][:, 0]
        gradients = np.hypot(2 * a * x + b * y + d, b * x + 2 * c * y + e) + 1e-6
        distances = abs(conic @ terms) / gradients * size
        weights = 1 / np.square(1 + distances * distances)
    return distances


def _closing(values: NDArray, reach: int) -> NDArray:
    """Morphological closing along the outline, so that a blurred corner counts if both of its arms do."""
    window = (np.arange(POINTS) + np.arange(-reach, reach + 1)[:, None]) % POINTS
    return values[window].max(axis=0)[window].min(axis=0)


def _expected_colours(
    template: EdgeTemplate, colours: NDArray, agrees: NDArray[np.bool_], tolerance: float
) -> NDArray:
    """Each point's expected colour: its label's median on matched edges, plus a linear lighting term."""
    rim, rim_labels = colours[agrees], template.colour_labels[agrees]
    palette = np.tile(_median(rim), (template.colour_labels.max() + 1, 1))
    for label in np.flatnonzero(np.bincount(rim_labels) > 3):
        palette[label] = _median(rim[rim_labels == label])
    fills = palette[template.colour_labels]
    terms = np.array([np.ones(POINTS), template.points.real, template.points.imag])
    weighted = terms * agrees / np.square(1 + np.square(colour_distance(colours, fills) / tolerance))
    return fills + terms.T @ np.linalg.solve(weighted @ terms.T + np.eye(3) / 2, weighted @ (colours - fills))


def _median(values: NDArray) -> NDArray:
    """The median along the first axis, without the overhead of NumPy's."""
    return np.sort(values, axis=0)[len(values) // 2]

"""The simple measures of a silhouette, from its moments, its outline and its convex hull."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray

from whatwhere.appearance.shape.connected_components import ROW, START, STOP
from whatwhere.appearance.shape.moments import add_moments
from whatwhere.appearance.shape.silhouette import figure_of
from whatwhere.image import ImageLike
from whatwhere.simd import kernel

_CHORD = 4  # steps of the outline: enough to straighten a staircase


@dataclass(frozen=True)
class ShapeMeasures:
    """Measures of a figure, in pixels and radians. Without a figure, all are 0.

    ``np.asarray`` gives all 13 numbers, in this order.

    Attributes
    ----------
    area : without the holes
    perimeter : of the outer edge
    compactness : ``perimeter**2 / area``, which is least for a disc: 4 pi
    circularity : ``4 pi / compactness``, at most 1
    elongation : ``length / width``
    eccentricity : of the ellipse with the same second moments, from 0 for a circle towards 1
    orientation : of that ellipse's long axis, clockwise on a screen from the x axis, within a quarter turn
    length, width : that ellipse's axes
    solidity : the share of its convex hull that the figure fills
    extent : the share of its upright box that it fills
    centroid : (x, y)
    """

    area: float = 0.0
    perimeter: float = 0.0
    compactness: float = 0.0
    circularity: float = 0.0
    elongation: float = 0.0
    eccentricity: float = 0.0
    orientation: float = 0.0
    length: float = 0.0
    width: float = 0.0
    solidity: float = 0.0
    extent: float = 0.0
    centroid: tuple[float, float] = (0.0, 0.0)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        *scalars, centroid = vars(self).values()
        return np.array([*scalars, *centroid], dtype or np.float32)


def shape_measures(image: ImageLike, *, mask: ImageLike | None = None) -> ShapeMeasures:
    """Measure the figure. Each of its pixels counts as a square of side 1."""
    figure = figure_of(image, mask)
    if not len(figure.runs):
        return ShapeMeasures()
    sums = np.zeros((3, 4, 4))
    _measure(figure.outline, figure.runs, np.empty((2 * len(figure.runs), 2), np.int64), sums)
    raw, central, ((perimeter, hull_area, box_area, _), *_) = sums.tolist()
    area = raw[0][0]
    xx, xy, yy = central[2][0] / area + 1 / 12, central[1][1] / area, central[0][2] / area + 1 / 12
    middle, spread = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    length, width = 4 * math.sqrt(middle + spread), 4 * math.sqrt(max(middle - spread, 1 / 12))
    compactness = max(perimeter**2 / area, 4 * math.pi)
    return ShapeMeasures(
        area=area,
        perimeter=perimeter,
        compactness=compactness,
        circularity=4 * math.pi / compactness,
        elongation=length / width,
        eccentricity=math.sqrt(2 * spread / (middle + spread)),
        orientation=math.atan2(2 * xy, xx - yy) / 2,
        length=length,
        width=width,
        solidity=area / hull_area,
        extent=area / box_area,
        centroid=(raw[1][0] / area, raw[0][1] / area),
    )


@kernel
def _measure(points: NDArray, runs: NDArray, hull: NDArray, sums: NDArray) -> None:
    """Fill `sums` with the moments, and then the perimeter and the areas of the hull and the box."""
    add_moments(runs, sums)
    found = sums[2, 0]
    chord, chords = _CHORD if len(points) > 4 * _CHORD else 1, 0.0
    for at in range(len(points)):
        across, down = points[at, 0] - points[at - chord, 0], points[at, 1] - points[at - chord, 1]
        chords += math.sqrt(across * across + down * down)
    found[0] = chords / chord + math.pi  # The edge runs half a pixel outside the outline.

    width = 0
    for side in (1, -1):  # Andrew's monotone chain, down the right side and then down the left, mirrored
        count = 0
        for run in range(len(runs)):
            neighbour = run + side
            if 0 <= neighbour < len(runs) and runs[neighbour, ROW] == runs[run, ROW]:
                continue
            x = runs[run, STOP] if side > 0 else -runs[run, START]
            for y in range(runs[run, ROW], runs[run, ROW] + 2):
                if count and hull[count - 1, 1] == y:
                    if hull[count - 1, 0] >= x:
                        continue
                    count -= 1
                while count > 1:
                    x0, y0, x1, y1 = (
                        hull[count - 2, 0],
                        hull[count - 2, 1],
                        hull[count - 1, 0],
                        hull[count - 1, 1],
                    )
                    if (x1 - x0) * (y - y0) > (x - x0) * (y1 - y0):
                        break
                    count -= 1
                hull[count, 0], hull[count, 1], count = x, y, count + 1
        farthest = hull[0, 0]
        for at in range(1, count):
            found[1] += (hull[at, 0] + hull[at - 1, 0]) * (hull[at, 1] - hull[at - 1, 1]) / 2
            farthest = max(farthest, hull[at, 0])
        width += farthest
    found[2] = width * (runs[-1, ROW] + 1 - runs[0, ROW])

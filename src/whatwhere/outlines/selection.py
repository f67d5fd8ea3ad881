"""The final alignment and scoring of a shape's poses."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.edges import Edgels
from whatwhere.image.filters.foreground import colour_distance
from whatwhere.outlines.edge_alignment import FINE, fitted, linear_parts, to_level
from whatwhere.outlines.model import POINTS
from whatwhere.outlines.score import ShapeEvidence, placed, shape_evidence, shape_score
from whatwhere.outlines.voting import Guesses, ShapeIndex

_LEAST_AGREEMENT = 0.45
_MISS_COST = 0.5  # of a pixel of outline without an edge, beside the gain of one with
_UPRIGHT = 0.01  # Of the poses of a symmetric shape, the least turned wins.
_OWN_COLOUR, _SAME_COLOUR = 0.05, 90  # Of shapes that differ in colour only, the nearer wins.
_SHARED = 0.35


class Placement(NamedTuple):
    """A tested pose of a shape. Points are ``x + iy``."""

    shape: int
    matrix: NDArray[np.float64]  # from the shape's frame to the photo's original pixels
    in_shape: NDArray[np.complex64]  # the points that lie on edges
    in_photo: NDArray[np.complex128]
    reach: float  # Points of the photo within this distance of one of those are on the same edge.
    merit: float  # about how many pixels of edge it explains, less those that it lacks
    evidence: ShapeEvidence
    score: float

    def explains(self, points: NDArray[np.complexfloating]) -> float:
        """The share of these points of the photo that lie on its edges."""
        return float((abs(points[:, None] - self.in_photo).min(axis=1) < self.reach).mean())

    def shares_edges(self, other: "Placement") -> bool:
        return (
            self.explains(other.in_photo[::4]) > _SHARED or other.explains(self.in_photo[::4]) > 2 * _SHARED
        )


def placements_of(
    index: ShapeIndex, levels: list[Edgels], guesses: Guesses, to_original: NDArray[np.float64]
) -> list[Placement]:
    """The guesses that come near to fitting, aligned finely, best score first."""
    fits = fitted(index, levels, guesses, FINE)
    closeness, factors = fits.contacts.closeness(FINE.tolerance), linear_parts(fits.guesses.matrices)[0]
    pixel, placements = float(to_original[0, 0]), []
    for at in np.flatnonzero((closeness.mean(axis=1) > _LEAST_AGREEMENT) & fits.are_plausible):
        shape, matrix, radius = int(guesses.shapes[at]), fits.guesses.matrices[at], float(abs(factors[at]))
        sketch, agrees = index.shapes[shape].sketches[fits.sizes[at]], closeness[at] > 0.3
        level, halving = levels[fits.heights[at]], to_level(fits.heights[at])
        evidence = shape_evidence(sketch, level, halving @ matrix, fits.contacts.offsets[at], closeness[at])
        colours = level.colours_at(placed(halving @ matrix, sketch.beside(radius * halving[0, 0])[agrees]))
        is_own_colour = colour_distance(colours.mean(axis=0), sketch.colour) < _SAME_COLOUR
        length = sketch.length * radius * pixel
        merit = length * (evidence.agreement - _MISS_COST * (1 - evidence.agreement))
        merit *= 1 + _UPRIGHT * factors[at].real / radius + _OWN_COLOUR * is_own_colour
        reach = 1.5 * pixel / halving[0, 0] + length / POINTS / 2
        matrix, points, score = to_original @ matrix, sketch.points[agrees], shape_score(evidence, 2 * radius)
        placements.append(
            Placement(shape, matrix, points, placed(matrix, points), reach, merit, evidence, score)
        )
    return sorted(placements, key=lambda each: -each.score)

"""The final alignment and scoring of a shape's poses."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.edges import Edgels
from whatwhere.image.filters.foreground import colour_distance
from whatwhere.outlines.coarse_to_fine import FINE, align_poses, to_octave
from whatwhere.outlines.edge_alignment import decompose_pose
from whatwhere.outlines.model import POINTS
from whatwhere.outlines.score import ShapeEvidence, project_points, shape_evidence, shape_score
from whatwhere.outlines.voting import PoseHypotheses, ShapeIndex

_MIN_AGREEMENT = 0.45  # the share of the outline that lies on edges
_MISS_COST = 0.5  # of a pixel of outline without an edge, where one with an edge gains 1
_UPRIGHT = 0.01  # This bonus makes the least rotated pose of a symmetric shape win.
_OWN_COLOUR = 0.05  # This bonus decides between shapes that differ only in colour.
_SAME_COLOUR = 90  # grey levels
_SHARED = 0.35  # Two poses compete if they have this share of their edges in common.


class Placement(NamedTuple):
    """A scored pose of a shape. Points are ``x + iy``."""

    shape: int
    matrix: NDArray[np.float64]  # from the shape's frame to the photo's original pixels
    in_shape: NDArray[np.complex64]  # the points that lie on edges
    in_photo: NDArray[np.complex128]
    reach: float  # Points of the photo within this distance of one of those are on the same edge.
    explained_length: float  # pixels of outline on edges, less a penalty for those without
    evidence: ShapeEvidence
    score: float

    def explains(self, points: NDArray[np.complexfloating]) -> float:
        """The share of these points of the photo that lie on its edges."""
        return float((abs(points[:, None] - self.in_photo).min(axis=1) < self.reach).mean())

    def shares_edges(self, other: "Placement") -> bool:
        return (
            self.explains(other.in_photo[::4]) > _SHARED or other.explains(self.in_photo[::4]) > 2 * _SHARED
        )


def final_placements(
    index: ShapeIndex, levels: list[Edgels], hypotheses: PoseHypotheses, to_original: NDArray[np.float64]
) -> list[Placement]:
    """Align the hypotheses finely, and score those that roughly fit, best first."""
    aligned = align_poses(index, levels, hypotheses, FINE)
    closeness, factors = (
        aligned.matches.closeness(FINE.tolerance),
        decompose_pose(aligned.hypotheses.matrices)[0],
    )
    pixel, placements = float(to_original[0, 0]), []
    for at in np.flatnonzero((closeness.mean(axis=1) > _MIN_AGREEMENT) & aligned.are_plausible):
        shape, matrix, radius = (
            int(hypotheses.shapes[at]),
            aligned.hypotheses.matrices[at],
            float(abs(factors[at])),
        )
        template, agrees = index.shapes[shape].templates[aligned.sizes[at]], closeness[at] > 0.3
        level, to_level_pixels = levels[aligned.octaves[at]], to_octave(aligned.octaves[at])
        evidence = shape_evidence(
            template, level, to_level_pixels @ matrix, aligned.matches.offsets[at], closeness[at]
        )
        colours = level.colours_at(
            project_points(
                to_level_pixels @ matrix, template.colour_points(radius * to_level_pixels[0, 0])[agrees]
            )
        )
        is_own_colour = colour_distance(colours.mean(axis=0), template.colour) < _SAME_COLOUR
        length = template.length * radius * pixel
        explained_length = length * (evidence.agreement - _MISS_COST * (1 - evidence.agreement))
        explained_length *= 1 + _UPRIGHT * factors[at].real / radius + _OWN_COLOUR * is_own_colour
        reach = 1.5 * pixel / to_level_pixels[0, 0] + length / POINTS / 2
        matrix, points, score = (
            to_original @ matrix,
            template.points[agrees],
            shape_score(evidence, 2 * radius, len(index.shapes)),
        )
        placements.append(
            Placement(
                shape,
                matrix,
                points,
                project_points(matrix, points),
                reach,
                explained_length,
                evidence,
                score,
            )
        )
    return sorted(placements, key=lambda each: -each.score)

"""Aligning two pictures: keypoints propose poses, and the pixels test and correct them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import fit_robustly, outline
from whatwhere.geometry.models import model_named
from whatwhere.image import ImageLike
from whatwhere.mosaic.overlap import overlap_of
from whatwhere.mosaic.proposals import rounds_of_proposals
from whatwhere.mosaic.refinement import polished, settled
from whatwhere.mosaic.sides import Side


@dataclass(frozen=True, eq=False)
class Alignment:
    """How one picture, a, lies on another, b. Coordinates are those of the originals.

    Attributes
    ----------
    matrix : (3, 3) ndarray
        Maps pixels of a to pixels of b. ``matrix[2, 2]`` is 1.
    points_a, points_b : (N, 2) ndarray
        The matched keypoints that agree with it, row by row.
    outline : (4, 2) ndarray
        The corners of a in b, clockwise from its top-left. They may leave the picture.
    """

    matrix: NDArray[np.float64]
    points_a: NDArray[np.float64] = field(repr=False)
    points_b: NDArray[np.float64] = field(repr=False)
    outline: NDArray[np.float64] = field(repr=False)

    @property
    def inliers(self) -> int:
        """The number of those matches."""
        return len(self.points_a)

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {"matrix": self.matrix.tolist(), "inliers": self.inliers}


def align(
    image_a: ImageLike,
    image_b: ImageLike,
    *,
    model: str = "projective",
    mask_a: ImageLike | None = None,
    mask_b: ImageLike | None = None,
) -> Alignment | None:
    """Find the transform that lays one picture onto another. None if they are unrelated."""
    model_named(model)
    a, b = Side(image_a, mask_a), Side(image_b, mask_b)
    for proposals in rounds_of_proposals(a.photo, b.photo):
        for matrix, points_a, points_b in proposals[:4]:
            if model != "projective":
                fit = fit_robustly(model, points_a, points_b)
                if fit is None:
                    continue
                matrix = fit.matrix
            overlap = overlap_of(a, b, matrix)
            if overlap is None or overlap.share < 0.08:
                continue
            overlay = settled(overlap, model)
            if overlay.agreement > 0.3 and overlay.support > 10:
                matrix = polished(overlay.overlap, model)
                return Alignment(matrix / matrix[2, 2], points_a, points_b, outline(matrix, a.size))
    return None

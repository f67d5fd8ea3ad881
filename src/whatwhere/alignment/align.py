"""Aligning two pictures: keypoints propose poses, and the pixels test and correct them.

More views of the pictures are matched only while no pose has been accepted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from whatwhere.alignment.ambiguity import fits_one_tile_further, is_mirror_image
from whatwhere.alignment.hypothesis import PairHypothesis, inliers_of, verify_proposal
from whatwhere.alignment.inputs import AlignmentInput, Describer, extractor_of
from whatwhere.alignment.proposals import Proposal, rounds_of_proposals
from whatwhere.geometry import outline
from whatwhere.geometry.estimation.models import model_named
from whatwhere.image import ImageLike
from whatwhere.image.draw.notebook import Shown
from whatwhere.simd import in_parallel
from whatwhere.verification.overlap import Overlap
from whatwhere.verification.symmetric_comparison import refine_subpixel

_MAX_HYPOTHESES = 8  # in each round


@dataclass(frozen=True, eq=False)
class Alignment(Shown):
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
        """The number of matched keypoints that agree. The pixels decide, so a sure answer may have few."""
        return len(self.points_a)

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {"matrix": self.matrix.tolist(), "inliers": self.inliers}

    def _picture(self, image_a: ImageLike, image_b: ImageLike) -> Image:
        from whatwhere.image.drawing import draw_matches

        return draw_matches(image_a, image_b, self.points_a, self.points_b, self.outline)


def align(
    image_a: ImageLike,
    image_b: ImageLike,
    *,
    model: str = "projective",
    features: str | Describer = "sift",
    mask_a: ImageLike | None = None,
    mask_b: ImageLike | None = None,
) -> Alignment | None:
    """Find the transform that lays one picture onto another.

    The pictures may overlap in part, or one may show a small part of the other. Of a scene that is not
    flat, the dominant plane is aligned. ``docs/geometry/aligning.md`` is the guide.

    Parameters
    ----------
    image_a, image_b : path, bytes, Pillow image or array
    model : {"projective", "affine", "similarity", "euclidean", "translation"}
    features : {"sift", "orb", "brisk", "freak", "brief", "surf", "gloh", "patches"} or function
        What proposes poses. A function takes an (H, W) uint8 array and returns `Features`. It is given
        several views of each picture, perhaps from several threads.
    mask_a, mask_b : picture of the same size, optional
        Only pixels where it is not zero are used. Transparent ones never are.

    Returns
    -------
    Alignment or None
        None if the pictures are unrelated or mirrored, if `model` cannot align them, or if a repeating
        pattern leaves the position open.

    Examples
    --------
    >>> align("examples/objects/cat.jpg", "examples/photo.jpg").matrix.shape
    (3, 3)
    """
    found = aligned(image_a, image_b, model, features, mask_a, mask_b)
    return None if found is None else Alignment(*alignment_fields(*found)).shown_with(image_a, image_b)


def aligned(
    image_a: ImageLike,
    image_b: ImageLike,
    model: str,
    features: str | Describer,
    mask_a: ImageLike | None,
    mask_b: ImageLike | None,
) -> tuple[Overlap, Proposal] | None:
    """The refined pose, and the matches that proposed it."""
    model_named(model)
    extractor = extractor_of(features)
    a, b = in_parallel(
        lambda given: AlignmentInput(*given, extractor), [(image_a, mask_a), (image_b, mask_b)]
    )
    hypotheses: list[PairHypothesis] = []
    for proposals in rounds_of_proposals(a, b):
        proposals.sort(key=lambda proposal: -proposal.count)
        if best := _best_of(a, b, proposals, model, hypotheses):
            if fits_one_tile_further(a, b, best, proposals, model) or is_mirror_image(a, b, best):
                return None
            return refine_subpixel(best.comparison, model), best.proposal
    return None


def alignment_fields(overlap: Overlap, proposal: Proposal) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The attributes of an `Alignment`, in their order."""
    matrix, agree = overlap.matrix / overlap.matrix[2, 2], inliers_of(overlap, proposal)
    return matrix, proposal.points_a[agree], proposal.points_b[agree], outline(matrix, overlap.a.size)


def _best_of(
    a: AlignmentInput,
    b: AlignmentInput,
    proposals: Sequence[Proposal],
    model: str,
    hypotheses: list[PairHypothesis],
) -> PairHypothesis | None:
    """Add to `hypotheses` until one is clear. Failing that, the largest plane of the scene is best."""
    limit = len(hypotheses) + _MAX_HYPOTHESES
    for proposal in proposals:
        if any(known.covers(proposal) for known in hypotheses):
            continue
        if hypothesis := verify_proposal(a, b, proposal, model):
            if hypothesis.is_clear:
                return hypothesis
            hypotheses.append(hypothesis)
        if len(hypotheses) == limit:
            break
    planes = [each for each in hypotheses if each.is_a_plane_among(hypotheses)]
    return max(planes, key=lambda each: each.comparison.support, default=None)

"""Aligning two pictures: keypoints propose poses, and the pixels test and correct them.

The search for the pose between two pictures, which takes closer looks only while it is in doubt.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from whatwhere.alignment.acceptance import Trial, near, try_proposal
from whatwhere.alignment.ambiguity import fits_one_tile_further, is_mirror_image
from whatwhere.alignment.custom_features import Describer, photo_maker
from whatwhere.alignment.overlap import Overlap, Side
from whatwhere.alignment.proposals import Proposal, rounds_of_proposals
from whatwhere.alignment.symmetric_comparison import polished
from whatwhere.geometry import outline
from whatwhere.geometry.estimation.models import model_named
from whatwhere.image import ImageLike
from whatwhere.image.draw.notebook import Shown
from whatwhere.simd import in_parallel

_TRIALS_A_ROUND = 8


def search(a: Side, b: Side, model: str) -> Trial | None:
    """The first trial that convinces. None if none does, or if something else explains it as well."""
    trials: list[Trial] = []
    for proposals in rounds_of_proposals(a, b):
        proposals.sort(key=lambda proposal: -proposal.count)
        if best := _best_of(a, b, proposals, model, trials):
            return None if fits_one_tile_further(best, proposals, model) or is_mirror_image(best) else best
    return None


def _best_of(
    a: Side, b: Side, proposals: Sequence[Proposal], model: str, trials: list[Trial]
) -> Trial | None:
    """Add to `trials` until one is clear. Failing that, the largest plane of the scene is best."""
    budget = _TRIALS_A_ROUND
    for proposal in proposals:
        if any(trial.covers(proposal) for trial in trials):
            continue
        if trial := try_proposal(a, b, proposal, model):
            if trial.is_clear:
                return trial
            trials.append(trial)
            budget -= 1
        if budget == 0:
            break
    planes = [trial for trial in trials if trial.is_a_plane_among(trials)]
    return max(planes, key=lambda trial: trial.overlay.support, default=None)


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
    flat, the dominant plane is aligned. ``docs/aligning.md`` is the guide.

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
    """The polished pose, and the matches that proposed it."""
    model_named(model)
    as_photo = photo_maker(features)
    a, b = in_parallel(lambda given: Side(*given, as_photo), [(image_a, mask_a), (image_b, mask_b)])
    trial = search(a, b, model)
    return None if trial is None else (polished(trial.overlay, model), trial.proposal)


def alignment_fields(overlap: Overlap, proposal: Proposal) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The attributes of an `Alignment`, in their order."""
    matrix, agree = overlap.matrix / overlap.matrix[2, 2], near(overlap, proposal)
    return matrix, proposal.points_a[agree], proposal.points_b[agree], outline(matrix, overlap.a.size)

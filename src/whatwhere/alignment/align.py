"""Aligning two pictures: the function, its result, and the explanation of a refusal."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from whatwhere.alignment.hypothesis import inliers_of
from whatwhere.alignment.inputs import Describer
from whatwhere.alignment.refusals import Refusal
from whatwhere.alignment.search import PairSearch, Solution
from whatwhere.geometry import outline
from whatwhere.image import ImageLike
from whatwhere.image.draw.notebook import Shown


@dataclass(frozen=True, eq=False)
class Alignment(Shown):
    """How one picture, a, lies on another, b. Coordinates are those of the originals.

    Attributes
    ----------
    matrix : (3, 3) ndarray
        Maps pixels of a to pixels of b. ``matrix[2, 2]`` is 1.
    points_a, points_b : (N, 2) ndarray
        The matches that agree with it, row by row: keypoints or, across sensors, the centres of blocks.
    outline : (4, 2) ndarray
        The corners of a in b, clockwise from its top-left. They may leave the picture.
    """

    matrix: NDArray[np.float64]
    points_a: NDArray[np.float64] = field(repr=False)
    points_b: NDArray[np.float64] = field(repr=False)
    outline: NDArray[np.float64] = field(repr=False)

    @property
    def inliers(self) -> int:
        """The number of matches that agree. The pixels decide, so a sure answer may have few."""
        return len(self.points_a)

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {"matrix": self.matrix.tolist(), "inliers": self.inliers}

    def _picture(self, image_a: ImageLike, image_b: ImageLike) -> Image:
        from whatwhere.image.drawing import draw_matches

        return draw_matches(image_a, image_b, self.points_a, self.points_b, self.outline)


@dataclass(frozen=True, eq=False)
class AlignmentExplanation:
    """What `align` answers, and why.

    Attributes
    ----------
    alignment : Alignment or None
    reason : str or None
        Why there is none: "blank", "unrelated", "few_matches", "small_overlap", "line", "stamp", "repeats",
        "mirrored" or "model".
    lines : list of str
        What each step found, and then the verdict.
    """

    alignment: Alignment | None
    reason: str | None
    lines: list[str]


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
    flat, the dominant plane is aligned. They may come from different sensors.
    ``docs/geometry/aligning.md`` is the guide.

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
        pattern leaves the position open. `explain_alignment` says which.

    Examples
    --------
    >>> align("examples/objects/cat.jpg", "examples/photo.jpg").matrix.shape
    (3, 3)
    """
    found = PairSearch.of(image_a, image_b, model, features, mask_a, mask_b).run()
    return _alignment(found, image_a, image_b)


def explain_alignment(
    image_a: ImageLike,
    image_b: ImageLike,
    *,
    model: str = "projective",
    features: str | Describer = "sift",
    mask_a: ImageLike | None = None,
    mask_b: ImageLike | None = None,
) -> AlignmentExplanation:
    """Run `align`, with the same arguments, and say how its answer came about.

    Examples
    --------
    >>> explain_alignment("examples/objects/cat.jpg", "examples/objects/coins.jpg").reason
    'unrelated'
    """
    search = PairSearch.of(image_a, image_b, model, features, mask_a, mask_b)
    found = search.run()
    if isinstance(found, Solution):
        return AlignmentExplanation(_alignment(found, image_a, image_b), None, [*search.lines, "Aligned."])
    if model != "projective" and isinstance(search.with_model("projective").run(), Solution):
        found = Refusal.MODEL
    return AlignmentExplanation(None, found.name.lower(), [*search.lines, f"Not aligned. {found.value}"])


def alignment_fields(found: Solution) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The attributes of an `Alignment`, in their order."""
    overlap, proposal, _ = found
    matrix, agree = overlap.matrix / overlap.matrix[2, 2], inliers_of(overlap, proposal)
    return matrix, proposal.points_a[agree], proposal.points_b[agree], outline(matrix, overlap.a.size)


def _alignment(found: Solution | Refusal, image_a: ImageLike, image_b: ImageLike) -> Alignment | None:
    if isinstance(found, Refusal):
        return None
    return Alignment(*alignment_fields(found)).shown_with(image_a, image_b)

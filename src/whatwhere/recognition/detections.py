"""Turning accepted hypotheses into answers, in the pixels of the original pictures."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import transform_points
from whatwhere.geometry.points import box_of
from whatwhere.keypoints.view_synthesis import mirror
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.results import Detection, Matches


def detections_of(
    size: tuple[int, int],
    found: Sequence[Hypothesis],
    in_mirror: Sequence[Hypothesis] = (),
    *,
    similar: bool = False,
) -> list[Detection]:
    """Join what a photo of `size` and its mirror image show. A symmetric object counts as not mirrored."""
    found, in_mirror = ([each for each in side if each.is_exact or similar] for side in (found, in_mirror))
    flip, detections = mirror(size[0]), []
    for hypothesis in in_mirror:
        same = [other for other in found if hypothesis.is_mirror_of(other, flip)]
        if all(map(hypothesis.clearly_beats, same)):
            found = [other for other in found if other not in same]
            detections.append(detection(hypothesis, flip))
    return sorted([*map(detection, found), *detections], key=lambda each: (not each.exact, -each.score))


def detection(hypothesis: Hypothesis, flip: NDArray[np.float64] | None = None) -> Detection:
    """`flip` leads back from a mirrored photo. A look-alike has the score of its pose."""
    reference, matrix = hypothesis.reference, hypothesis.comparison.matrix
    transform = matrix @ reference.from_original
    if flip is not None:
        matrix, transform = flip @ matrix, flip @ transform
    matches = Matches(
        transform_points(np.linalg.inv(reference.from_original), hypothesis.reference_points),
        hypothesis.photo_points if flip is None else transform_points(flip, hypothesis.photo_points),
        reference.stored.size,
    )
    left, top, right, bottom = box_of(hypothesis.outline)
    return Detection(
        hypothesis.label,
        hypothesis.score if hypothesis.is_exact else hypothesis.pose_score,
        transform_points(matrix, [(left, top), (right, top), (right, bottom), (left, bottom)]),
        transform / transform[2, 2],
        mirrored=flip is not None,
        view=hypothesis.nth_view,
        matches=matches,
        basis=hypothesis.basis,
        exact=hypothesis.is_exact,
        outline=transform_points(matrix, hypothesis.outline),
    )

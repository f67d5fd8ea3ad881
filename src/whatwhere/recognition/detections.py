"""Turning accepted hypotheses into answers, in the pixels of the original pictures."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import outline, transform_points
from whatwhere.keypoints.view_synthesis import mirror
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.results import Detection, Matches


def detections_of(
    size: tuple[int, int], found: Sequence[Hypothesis], in_mirror: Sequence[Hypothesis] = ()
) -> list[Detection]:
    """Join what a photo of `size` and its mirror image show. A symmetric object counts as not mirrored."""
    flip, detections = mirror(size[0]), []
    for hypothesis in in_mirror:
        same = [other for other in found if hypothesis.is_mirror_of(other, flip)]
        if all(map(hypothesis.clearly_beats, same)):
            found = [other for other in found if other not in same]
            detections.append(detection(hypothesis, flip))
    return sorted([*map(detection, found), *detections], key=lambda each: -each.score)


def detection(hypothesis: Hypothesis, flip: NDArray[np.float64] | None = None) -> Detection:
    """`flip` leads back from a mirrored photo."""
    reference = hypothesis.reference
    transform = hypothesis.comparison.matrix @ reference.from_original
    transform = (transform if flip is None else flip @ transform) / transform[2, 2]
    matches = Matches(
        transform_points(np.linalg.inv(reference.from_original), hypothesis.reference_points),
        hypothesis.photo_points if flip is None else transform_points(flip, hypothesis.photo_points),
        reference.stored.size,
    )
    return Detection(
        hypothesis.label,
        hypothesis.score,
        outline(transform, reference.stored.size),
        transform,
        mirrored=flip is not None,
        view=hypothesis.nth_view,
        matches=matches,
    )

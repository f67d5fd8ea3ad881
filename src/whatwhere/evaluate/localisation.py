"""Matching one photo's answers with its true boxes, in a set that leaves many objects unmarked."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.datasets import TrueBox
from whatwhere.geometry.boxes import centres_of
from whatwhere.metrics.iou import as_boxes, box_iou
from whatwhere.results import Detection

_MIN_IOU = 0.5  # This is Pascal VOC's threshold.


class LocalisationErrors(NamedTuple):
    """The labels of what went wrong in a photo, as `RecognitionFailure` explains them."""

    unnamed: list[str]
    loosely_boxed: list[str]
    misnamed: list[str]


def match_boxes(truth: Sequence[TrueBox], answers: Sequence[Detection]) -> LocalisationErrors:
    """Pair as many objects as possible with an answer each, so that the answers' order plays no part."""
    true_boxes, boxes = as_boxes([each.box for each in truth]), as_boxes([each.box for each in answers])
    labels = np.array([each.label for each in truth], object)
    answered = np.array([each.label for each in answers], object)
    # These matrices have a row for each marked thing and a column for each answer.
    overlaps, centres = box_iou(true_boxes, boxes) >= _MIN_IOU, centres_of(boxes)
    lies_on = overlaps | ((true_boxes[:, None, :2] <= centres) & (centres <= true_boxes[:, None, 2:])).all(
        axis=2
    )
    same_label = labels[:, None] == answered

    marked = Counter(label for label in labels if label is not None)
    named, boxed = (Counter(labels[_matched_rows(same_label & fits)]) for fits in (lies_on, overlaps))
    misnamed = answered[lies_on.any(axis=0) & ~(lies_on & same_label).any(axis=0)]
    return LocalisationErrors([*(marked - named).elements()], [*(named - boxed).elements()], [*misnamed])


def _matched_rows(allowed: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The rows in a maximum bipartite matching."""
    from scipy.optimize import linear_sum_assignment  # It is slow to import, and most sets have no boxes.

    rows, columns = linear_sum_assignment(allowed, maximize=True)
    return rows[allowed[rows, columns]]

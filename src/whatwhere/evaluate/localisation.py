"""Matching one photo's answers with its true boxes, in a set that leaves many objects unmarked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.datasets import TrueBox
from whatwhere.geometry.boxes import centres_of
from whatwhere.metrics.iou import as_boxes, box_iou
from whatwhere.results import Detection

_MIN_IOU = 0.5  # This is Pascal VOC's threshold.


class BoxMatches(NamedTuple):
    """Flags for each of a photo's true boxes, and for each of its answers."""

    named: NDArray[np.bool_]  # true boxes
    boxed: NDArray[np.bool_]  # true boxes, which are named too
    on_target: NDArray[np.bool_]  # answers that lie on an object of their label
    misnamed: NDArray[np.bool_]  # answers that lie only on other things


def match_boxes(truth: Sequence[TrueBox], answers: Sequence[Detection]) -> BoxMatches:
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

    boxed = _matched_rows(same_label & overlaps)
    # Any rows that can be matched are part of a maximum matching, so the weight keeps the boxed ones named.
    named = _matched_rows((same_label & lies_on) * (1 + boxed[:, None]))
    on_target = (lies_on & same_label).any(axis=0)
    return BoxMatches(named, boxed, on_target, lies_on.any(axis=0) & ~on_target)


def _matched_rows(weights: NDArray) -> NDArray[np.bool_]:
    """Which rows are in a bipartite matching of maximum weight. A weight of 0 is no edge."""
    from scipy.optimize import linear_sum_assignment  # It is slow to import, and most sets have no boxes.

    rows, columns = linear_sum_assignment(weights, maximize=True)
    return np.isin(np.arange(len(weights)), rows[weights[rows, columns] > 0])

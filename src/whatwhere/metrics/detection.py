"""How well one class is detected: precision, recall and false alarms as the score threshold falls.

The functions take one item for each picture, so that training can call them too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.metrics.box_matching import FALSE_ALARM, IGNORED, match_boxes
from whatwhere.metrics.iou import as_boxes
from whatwhere.validation import check_positive_fraction

_COCO_OVERLAPS = np.linspace(0.5, 0.95, 10)
_COCO_RECALLS = np.linspace(0, 1, 101)
_COCO_MAX_DETECTIONS = 100  # of one class in one picture


class PictureBoxes(NamedTuple):
    """What was found of one class in one picture, and what is there.

    Attributes
    ----------
    boxes : (N, 4) array_like
        ``x0, y0, x1, y1``, in any order.
    scores : (N,) array_like
    true_boxes : (M, 4) array_like
    ignored : (M,) array_like of bool
        True boxes that count as neither hit nor miss.
    crowds : (M,) array_like of bool
        True boxes that are ignored together with whatever is found inside them.
    """

    boxes: ArrayLike
    scores: ArrayLike
    true_boxes: ArrayLike
    ignored: ArrayLike = False
    crowds: ArrayLike = False


@dataclass(frozen=True, eq=False)
class Curve:
    """The detections that count, best first. Figures that need an object are NaN where there is none.

    Attributes
    ----------
    scores : (N,) ndarray
    hits : (N,) bool ndarray
        Which are right.
    objects, pictures : int
        How many there are, without the ignored objects.
    """

    scores: NDArray[np.float64] = field(repr=False)
    hits: NDArray[np.bool_] = field(repr=False)
    objects: int
    pictures: int

    @property
    def precision(self) -> NDArray[np.float64]:
        """After each detection, the share of those so far that are right."""
        return self.hits.cumsum() / np.arange(1, len(self.hits) + 1)

    @property
    def recall(self) -> NDArray[np.float64]:
        """After each detection, the share of the objects found so far."""
        return self.hits.cumsum() / (self.objects or np.nan)

    @property
    def miss_rate(self) -> NDArray[np.float64]:
        """One minus `recall`."""
        return 1 - self.recall

    @property
    def false_alarms_per_picture(self) -> NDArray[np.float64]:
        """After each detection, the wrong ones so far over the number of pictures."""
        return (~self.hits).cumsum() / self.pictures

    @property
    def best_precision(self) -> NDArray[np.float64]:
        """The highest precision at each recall or beyond it."""
        return np.maximum.accumulate(self.precision[::-1])[::-1]

    @property
    def average_precision(self) -> float:
        """The area under `best_precision`, at every point, as VOC takes it since 2010."""
        return float(self.best_precision[self.hits].sum() / (self.objects or np.nan))

    @property
    def recall_at_equal_error(self) -> float:
        """Where recall equals precision, which is with as many detections as objects, or else with all."""
        return float(self.hits[: self.objects].sum() / (self.objects or np.nan))

    @property
    def log_average_miss_rate(self) -> float:
        """The geometric mean at nine rates of 0.01 to 1 false alarms a picture (Dollár et al., 2012)."""
        allowed = np.searchsorted(self.false_alarms_per_picture, np.logspace(-2, 0, 9), side="right")
        rates = np.append(1.0 if self.objects else np.nan, self.miss_rate)[allowed]
        return float(rates.prod() ** (1 / len(rates)))


class BoxMatching:
    """The detections of one class in several pictures, matched to true boxes by VOC's and COCO's rules.

    `joined` holds the arrays of all the `pictures`, whose ascending numbers are `found_in` and `true_in`.
    """

    def __init__(
        self, joined: PictureBoxes, found_in: NDArray, true_in: NDArray, pictures: int, overlap: float = 0.5
    ) -> None:
        check_positive_fraction("overlap", overlap)
        boxes, self._scores, true_boxes, ignored, crowds = _checked(joined)
        self._objects, self._pictures = int(np.count_nonzero(~ignored)), pictures
        self._ranking = np.argsort(-self._scores, kind="stable")
        order = self._ranking[found_in[self._ranking].argsort(kind="stable")]
        min_ious, rank = (
            np.append(overlap, _COCO_OVERLAPS),
            np.arange(len(boxes)) - found_in.searchsorted(found_in),
        )
        rules = np.where(rank < _COCO_MAX_DETECTIONS, len(min_ious), 1)
        spans = np.column_stack(
            [true_in.searchsorted(found_in), true_in.searchsorted(found_in, "right"), rules]
        )
        ious, taken = np.empty(len(true_boxes)), np.zeros((len(min_ious), len(true_boxes)), bool)
        matches = np.full((len(min_ious), len(boxes)), IGNORED, np.int32)
        match_boxes(boxes[order], spans, true_boxes, ignored, crowds, min_ious, ious, taken, matches)
        self._matches = matches[:, order.argsort()]

    @classmethod
    def of(cls, pictures: Sequence[PictureBoxes], overlap: float = 0.5) -> Self:
        """Match the boxes of each picture."""
        each = [_checked(picture) for picture in pictures or [PictureBoxes([], [], [])]]
        boxes, scores, true_boxes, *flags = zip(*each, strict=True)
        picture_numbers = (np.arange(len(each)).repeat([*map(len, parts)]) for parts in (boxes, true_boxes))
        joined = PictureBoxes(*map(np.concatenate, (boxes, scores, true_boxes, *flags)))
        return cls(joined, next(picture_numbers), next(picture_numbers), len(pictures), overlap)

    @property
    def true_boxes(self) -> NDArray[np.int32]:
        """For each detection as given: the one that it hits by VOC's rule, `FALSE_ALARM` or `IGNORED`."""
        return self._matches[0]

    def curve(self, rule: int = 0) -> Curve:
        """By VOC's rule. Rules 1 to 10 are COCO's, at overlaps of 0.5 to 0.95."""
        counted = self._ranking[self._matches[rule, self._ranking] != IGNORED]
        hits = self._matches[rule, counted] != FALSE_ALARM
        return Curve(self._scores[counted], hits, self._objects, self._pictures)

    @property
    def coco_average_precision(self) -> float:
        curves = map(self.curve, range(1, len(self._matches)))
        sampled = [
            np.append(each.best_precision, 0)[each.recall.searchsorted(_COCO_RECALLS)] for each in curves
        ]
        return float(np.mean(sampled)) if self._objects else np.nan


def detection_curve(pictures: Sequence[PictureBoxes], overlap: float = 0.5) -> Curve:
    """The curve by VOC's rule, under which a hit has an intersection over union of `overlap` or more.

    Examples
    --------
    >>> found = PictureBoxes([[50, 0, 60, 10], [0, 0, 10, 10]], [0.9, 0.8], true_boxes=[[0, 0, 10, 11]])
    >>> detection_curve([found]).average_precision
    0.5
    """
    return BoxMatching.of(pictures, overlap).curve()


def coco_average_precision(pictures: Sequence[PictureBoxes]) -> float:
    """The mean over overlaps of 0.5 to 0.95 and 101 recalls, with each picture's best 100 detections."""
    return BoxMatching.of(pictures).coco_average_precision


def _checked(picture: PictureBoxes) -> tuple[NDArray, ...]:
    boxes, true_boxes = as_boxes(picture.boxes), np.ascontiguousarray(as_boxes(picture.true_boxes))
    scores = np.asarray(picture.scores, np.float64)
    if scores.shape != (len(boxes),) or np.isnan(scores).any():
        raise ArgumentError(
            f"need a score for each of {len(boxes)} boxes, and no NaN, got shape {scores.shape}"
        )
    if not {np.shape(picture.ignored), np.shape(picture.crowds)} <= {(), (len(true_boxes),)}:
        raise ArgumentError(f"ignored and crowds need a flag for each of {len(true_boxes)} true boxes")
    crowds = np.logical_or(picture.crowds, np.zeros(len(true_boxes), bool))
    return boxes, scores, true_boxes, np.logical_or(picture.ignored, crowds), crowds

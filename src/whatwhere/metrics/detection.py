"""How well one class is detected: precision, recall and false alarms as the least score falls.

Every function takes an item a picture, so a detector that is being trained can call it on what it has.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.metrics.boxes import FALSE_ALARM, IGNORED, as_boxes, overlaps, pair_coco, pair_voc

_COCO_OVERLAPS = np.linspace(0.5, 0.95, 10)
_COCO_RECALLS = np.linspace(0, 1, 101)
_COCO_MOST_DETECTIONS = 100  # of one class in one picture


class Outcome(NamedTuple):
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
        return self.hits.cumsum() / np.arange(1, len(self.hits) + 1)

    @property
    def recall(self) -> NDArray[np.float64]:
        return self.hits.cumsum() / (self.objects or np.nan)

    @property
    def miss_rate(self) -> NDArray[np.float64]:
        return 1 - self.recall

    @property
    def false_alarms_per_picture(self) -> NDArray[np.float64]:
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


def pair_boxes(outcome: Outcome, overlap: float = 0.5) -> NDArray[np.intp]:
    """For each detection as given: the true box that it hits by VOC's rule, `FALSE_ALARM` or `IGNORED`."""
    check_overlap(overlap)
    ranked = _ranked(outcome)
    return pair_voc(ranked.table, ranked.ignored, ranked.crowds, overlap)[ranked.order.argsort()]


def detection_curve(outcomes: Sequence[Outcome], overlap: float = 0.5) -> Curve:
    """The curve by VOC's rule, under which a hit has an intersection over union of `overlap` or more.

    Examples
    --------
    >>> found = Outcome([[50, 0, 60, 10], [0, 0, 10, 10]], [0.9, 0.8], true_boxes=[[0, 0, 10, 11]])
    >>> detection_curve([found]).average_precision
    0.5
    """
    check_overlap(overlap)
    ranked = [_ranked(outcome) for outcome in outcomes]
    return _curve(ranked, (pair_voc(each.table, each.ignored, each.crowds, overlap) for each in ranked))


def coco_average_precision(outcomes: Sequence[Outcome]) -> float:
    """The mean over overlaps of 0.5 to 0.95 and 101 recalls, with each picture's best 100 detections."""
    ranked = [_ranked(outcome, _COCO_MOST_DETECTIONS) for outcome in outcomes]
    paired = [pair_coco(each.table, each.ignored, _COCO_OVERLAPS) for each in ranked]
    curves = [_curve(ranked, (each[at] for each in paired)) for at in range(len(_COCO_OVERLAPS))]
    sampled = [np.append(each.best_precision, 0)[each.recall.searchsorted(_COCO_RECALLS)] for each in curves]
    return float(np.mean(sampled)) if curves[0].objects else np.nan


def check_overlap(overlap: float) -> None:
    """Refuse what is no intersection over union."""
    if not 0 < overlap <= 1:
        raise ArgumentError(f"overlap must be above 0 and at most 1, got {overlap}")


class _Ranked(NamedTuple):
    order: NDArray[np.intp]
    scores: NDArray[np.float64]
    table: NDArray[np.float64]
    ignored: NDArray[np.bool_]
    crowds: NDArray[np.bool_]


def _ranked(outcome: Outcome, most: int | None = None) -> _Ranked:
    boxes, true_boxes = as_boxes(outcome.boxes), as_boxes(outcome.true_boxes)
    scores = np.asarray(outcome.scores, np.float64)
    if scores.shape != (len(boxes),) or np.isnan(scores).any():
        raise ArgumentError(
            f"need a score for each of {len(boxes)} boxes, and no NaN, got shape {scores.shape}"
        )
    if not {np.shape(outcome.ignored), np.shape(outcome.crowds)} <= {(), (len(true_boxes),)}:
        raise ArgumentError(f"ignored and crowds need a flag for each of {len(true_boxes)} true boxes")
    ignored = np.broadcast_to(np.logical_or(outcome.ignored, outcome.crowds), len(true_boxes))
    order = np.argsort(-scores, kind="stable")[:most]
    crowds = np.broadcast_to(np.asarray(outcome.crowds, bool), len(true_boxes))
    return _Ranked(order, scores[order], overlaps(boxes[order], true_boxes, crowds), ignored, crowds)


def _curve(ranked: list[_Ranked], paired: Iterator[NDArray[np.intp]]) -> Curve:
    scores = np.concatenate([np.empty(0), *(each.scores for each in ranked)])
    order = np.argsort(-scores, kind="stable")
    verdicts = np.concatenate([np.empty(0, np.intp), *paired])[order]
    counts, objects = verdicts != IGNORED, sum(np.count_nonzero(~each.ignored) for each in ranked)
    return Curve(scores[order][counts], verdicts[counts] != FALSE_ALARM, int(objects), len(ranked))

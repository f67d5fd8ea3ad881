"""Scoring a detector's boxes against a labelled set."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from whatwhere.datasets import BoxedPicture, BoxSet, DatasetError
from whatwhere.errors import ArgumentError
from whatwhere.evaluate.detection_report import BoxMistake, DetectionFigures, DetectionReport
from whatwhere.metrics.boxes import FALSE_ALARM, as_boxes
from whatwhere.metrics.detection import Curve, Outcome, coco_average_precision, detection_curve, pair_boxes
from whatwhere.results import Detection

#: Scores are probabilities, so from this one on a detection counts as an answer.
SURE = 0.5


def boxed_classes(box_set: BoxSet) -> list[str]:
    """The classes that can be scored. Crops cannot, as they do not say where an object is."""
    if classes := replace(box_set, crops={}).classes:
        return classes
    raise DatasetError("a detector is scored on pictures with boxes, and this set has none")


def score_detection(
    box_set: BoxSet,
    detections: Iterable[Sequence[Detection] | None],
    overlap: float = 0.5,
    labels: Iterable[str] | None = None,
) -> DetectionReport:
    """Compare detections with the true boxes. Like those, they are first clipped to their picture.

    Parameters
    ----------
    detections : iterable
        Those of each of ``box_set.pictures``, doubtful ones included, or None where it could not be read.
    overlap : float
        The least intersection over union of a hit.
    labels : iterable of str, optional
        The detector's classes, by default those that it found. If it and the set have one each, they are
        the same class, whatever they are called.
    """
    answers, pictures, classes = (
        [list(each or ()) for each in detections],
        box_set.pictures,
        boxed_classes(box_set),
    )
    if len(answers) != len(pictures):
        raise ArgumentError(f"need detections for {len(pictures)} pictures, got {len(answers)}")
    known = {each.label for found in answers for each in found}.union(() if labels is None else labels)
    if len(known) == len(classes) == 1:
        known = set(classes)
        answers = [[replace(each, label=classes[0]) for each in found] for found in answers]

    figures, curves, misses, false_alarms = {}, {}, [], []
    for label in sorted(known.union(classes)):
        outcomes = [_outcome(picture, found, label) for picture, found in zip(pictures, answers, strict=True)]
        curve = detection_curve(outcomes, overlap)
        figures[label] = _figures(curve, coco_average_precision(outcomes))
        if label in classes:
            curves[label] = curve
        for picture, outcome in zip(pictures, outcomes, strict=True):
            missed, false = _mistakes(str(picture.path), label, outcome, overlap)
            misses += missed
            false_alarms += false
    return DetectionReport(
        overlap,
        fmean(figures[label].average_precision for label in classes),
        fmean(figures[label].coco_average_precision for label in classes),
        figures,
        [] if labels is None else sorted(set(classes) - known),
        sorted(known - set(classes)),
        # Of objects that nothing hit, the largest is the most surprising.
        sorted(misses, key=lambda miss: (miss.score, -np.subtract(miss.box[2:], miss.box[:2]).prod())),
        sorted(false_alarms, key=lambda alarm: -alarm.score),
        curves,
        box_set,
        answers,
    )


def _outcome(picture: BoxedPicture, found: list[Detection], label: str) -> Outcome:
    found, is_label = [each for each in found if each.label == label], np.isin(picture.labels, [label])
    boxes = as_boxes([each.box for each in found]).clip(-0.5, np.subtract(picture.size * 2, 0.5))
    truth = picture.boxes[is_label], picture.ignored[is_label], picture.crowds[is_label]
    return Outcome(boxes, [each.score for each in found], *truth)


def _figures(curve: Curve, coco: float) -> DetectionFigures:
    sure = curve.hits[curve.scores >= SURE]
    counts = curve.objects, int(sure.sum()), int((~sure).sum())
    return DetectionFigures(
        *counts, curve.average_precision, coco, curve.recall_at_equal_error, curve.log_average_miss_rate
    )


def _mistakes(picture: str, label: str, outcome: Outcome, overlap: float) -> tuple[list[BoxMistake], ...]:
    """The misses, and the false alarms."""
    boxes, scores, true_boxes, ignored, _ = map(np.asarray, outcome)
    paired, best = pair_boxes(outcome, overlap), np.zeros(len(true_boxes))
    best[paired[paired >= 0]] = scores[paired >= 0]
    kinds = (
        (true_boxes, best, (best < SURE) & ~ignored),
        (boxes, scores, (paired == FALSE_ALARM) & (scores >= SURE)),
    )
    return tuple(
        [BoxMistake(picture, label, float(values[at]), edges[at].tolist()) for at in np.flatnonzero(is_wrong)]
        for edges, values, is_wrong in kinds
    )

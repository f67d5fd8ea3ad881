"""Scoring a detector's boxes against a labelled set."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.datasets import BoxedPicture, BoxSet, DatasetError
from whatwhere.errors import ArgumentError
from whatwhere.evaluate.detection_report import BoxMistake, DetectionFigures, DetectionReport
from whatwhere.metrics.box_matching import FALSE_ALARM
from whatwhere.metrics.detection import BoxMatching, Curve, PictureBoxes
from whatwhere.metrics.iou import as_boxes
from whatwhere.results import Detection

#: Scores are probabilities, so from this one on a detection counts as an answer.
SCORE_THRESHOLD = 0.5


class _Boxes(NamedTuple):
    """The boxes of one class in all pictures, as parallel arrays."""

    picture_ids: NDArray[np.intp]
    boxes: NDArray[np.float64]
    scores: NDArray[np.float64]
    ignored: NDArray[np.bool_]
    crowds: NDArray[np.bool_]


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
        Those of each of ``box_set.pictures``, low-scoring ones included, or None where it could not be read.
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
    paths = [str(picture.path) for picture in pictures]
    for label, found, true in _by_class(sorted(known.union(classes)), pictures, answers):
        outcome = PictureBoxes(found.boxes, found.scores, true.boxes, true.ignored, true.crowds)
        matching = BoxMatching(outcome, found.picture_ids, true.picture_ids, len(pictures), overlap)
        curve, paired = matching.curve(), matching.true_boxes
        figures[label] = _figures(curve, matching.coco_average_precision)
        if label in classes:
            curves[label] = curve
        true.scores[paired[paired >= 0]] = found.scores[paired >= 0]
        misses += _mistakes(paths, label, true, (true.scores < SCORE_THRESHOLD) & ~true.ignored)
        false_alarms += _mistakes(
            paths, label, found, (paired == FALSE_ALARM) & (found.scores >= SCORE_THRESHOLD)
        )
    return DetectionReport(
        overlap,
        fmean(figures[label].average_precision for label in classes),
        fmean(figures[label].coco_average_precision for label in classes),
        figures,
        [] if labels is None else sorted(set(classes) - known),
        sorted(known - set(classes)),
        # Of objects that nothing hit, the largest is the most surprising.
        sorted(
            misses, key=lambda miss: (miss.score, (miss.box[0] - miss.box[2]) * (miss.box[3] - miss.box[1]))
        ),
        sorted(false_alarms, key=lambda alarm: -alarm.score),
        curves,
        box_set,
        answers,
    )


def _by_class(
    labels: list[str], pictures: list[BoxedPicture], answers: list[list[Detection]]
) -> Iterator[tuple[str, _Boxes, _Boxes]]:
    """What was found of each class, and what is there."""
    detections, numbers = [each for found in answers for each in found], np.arange(len(pictures))
    picture_ids, unflagged = numbers.repeat([*map(len, answers)]), np.zeros(len(detections), bool)
    corners = np.array([each.corners for each in detections], float).reshape(-1, 4, 2)
    ends = np.array([picture.size * 2 for picture in pictures])[picture_ids] - 0.5
    boxes = as_boxes(np.hstack([corners.min(axis=1), corners.max(axis=1)])).clip(-0.5, ends)
    scores = np.array([each.score for each in detections], float)
    found: list[np.ndarray] = [picture_ids, boxes, scores, unflagged, unflagged]

    picture_ids = numbers.repeat([len(picture.labels) for picture in pictures])
    parts = zip(*((picture.boxes, picture.ignored, picture.crowds) for picture in pictures), strict=True)
    boxes, ignored, crowds = map(np.concatenate, parts)
    true: list[np.ndarray] = [picture_ids, boxes, np.zeros(len(boxes)), ignored, crowds]

    found_at = _indices_by_label(each.label for each in detections)
    true_at = _indices_by_label(label for picture in pictures for label in picture.labels)
    for label in labels:
        yield (
            label,
            _Boxes(*(column[found_at[label]] for column in found)),
            _Boxes(*(column[true_at[label]] for column in true)),
        )


def _indices_by_label(labels: Iterable[str]) -> dict[str, list[int]]:
    indices = defaultdict(list)
    for at, label in enumerate(labels):
        indices[label].append(at)
    return indices


def _figures(curve: Curve, coco: float) -> DetectionFigures:
    confident = curve.hits[curve.scores >= SCORE_THRESHOLD]
    counts = curve.objects, int(confident.sum()), int((~confident).sum())
    return DetectionFigures(
        *counts, curve.average_precision, coco, curve.recall_at_equal_error, curve.log_average_miss_rate
    )


def _mistakes(paths: list[str], label: str, boxes: _Boxes, is_wrong: NDArray[np.bool_]) -> list[BoxMistake]:
    rows = zip(*(column[is_wrong].tolist() for column in boxes[:3]), strict=True)
    return [BoxMistake(paths[picture_id], label, score, box) for picture_id, box, score in rows]

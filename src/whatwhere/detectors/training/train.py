"""From a lesson to a detector's parts: try the methods, take the best, and train it on everything."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from whatwhere.detectors.box_regression import BoxRegression, RegressionLearner, moved
from whatwhere.detectors.boxes import sides_of
from whatwhere.detectors.class_model import Kind
from whatwhere.detectors.methods import METHODS
from whatwhere.detectors.nms import overlap_limits
from whatwhere.detectors.protocols import Finder, Learner
from whatwhere.detectors.training.cross_validation import (
    Sighting,
    Validation,
    calibrated,
    curve_of,
    folds,
    sight,
)
from whatwhere.detectors.training.dataset import Lesson, Scene
from whatwhere.geometry.boxes import overlaps
from whatwhere.metrics.detection import Curve
from whatwhere.progress import ProgressTracker

_STRENGTHS = 0.0, 0.5, 1.0  # of box regression
_CLEAR_GAIN = 0.01  # A later candidate must win by this much average precision, and by one object.
_READYING, _FIRST_TRAINING, _LATER_TRAINING, _SIGHTING = 2, 6, 2, 1  # in proportion to their times


class _Trial(NamedTuple):
    """A method, and for each class how it did and how strongly to regress its boxes."""

    name: str
    learner: Learner
    sightings: list[list[Sighting]]
    curves: list[Curve]
    strengths: list[float]

    @property
    def average_precision(self) -> float | None:
        known = [curve.average_precision for curve in self.curves if curve.objects]
        return float(np.mean(known)) if known else None

    @property
    def to_beat(self) -> float:
        objects = sum(curve.objects for curve in self.curves)
        return (self.average_precision or 0) + max(_CLEAR_GAIN, 1 / max(objects, 1))


def train(
    lesson: Lesson, names: Sequence[str], tracker: ProgressTracker
) -> tuple[Finder, list[Kind], Validation]:
    """Validate the methods with these `names`, and finish the best."""
    trainer, trials = _Trainer(lesson), list[_Trial]()
    trying, finishing = tracker.split(3 * len(names), 1)
    for name, part in zip(names, trying.split(*[1] * len(names)), strict=True):
        trial = trainer.trial(name, part)
        wins = not trials or (trial.average_precision or 0) > trials[0].to_beat
        trials.insert(0 if wins else len(trials), trial)
        if trials[0].to_beat >= 1:  # No other could win.
            break
    best = trials[0]
    trying.update(1)
    finder = best.learner.learn(lesson.scenes, finishing)
    judged = [
        (label, curve) for label, curve in zip(lesson.labels, best.curves, strict=True) if curve.objects
    ]
    validation = Validation(
        best.name,
        best.average_precision,
        {label: curve.average_precision for label, curve in judged},
        {each.name: each.average_precision for each in trials if each.average_precision is not None},
        sum(curve.objects for curve in best.curves),
        tuple(label for label, mirrored in zip(lesson.labels, lesson.mirrored, strict=True) if mirrored),
    )
    return finder, [trainer.finished(best, number) for number in range(len(lesson.labels))], validation


class _Trainer:
    """What the trials share."""

    def __init__(self, lesson: Lesson) -> None:
        self._lesson, self._folds = lesson, folds(lesson)
        self._kinds = [_plain_kind(lesson, number) for number in range(len(lesson.labels))]
        self._regressions = cache(partial(RegressionLearner, lesson))

    def trial(self, name: str, tracker: ProgressTracker) -> _Trial:
        method, seen = METHODS[name], list[list[Sighting]]()
        used = self._folds[: method.most_folds]
        trainings = [_LATER_TRAINING if fold else _FIRST_TRAINING for fold in range(len(used))]
        readying, *parts = tracker.split(_READYING, *(each + _SIGHTING for each in trainings))
        learner = method.learner(method.model, self._lesson, readying)
        for fold, held_out in enumerate(used):
            learning, sighting = parts[fold].split(trainings[fold], _SIGHTING)
            finder = learner.learn(self._without(fold), learning)
            for count, scene in enumerate(held_out, 1):  # The threads share its levels, as it may be huge.
                seen.append(sight(finder, self._lesson, self._kinds, fold, scene))
                sighting.update(count / len(held_out))
        trial = _Trial(name, learner, [], [], [])
        for number, kind in enumerate(self._kinds):
            strength, sightings = self._regressed(number, [by_class[number] for by_class in seen])
            trial.sightings.append(sightings)
            trial.curves.append(curve_of(sightings, kind, number))
            trial.strengths.append(strength)
        return trial

    def finished(self, trial: _Trial, number: int) -> Kind:
        kind = calibrated(self._kinds[number], trial.curves[number], trial.sightings[number])
        if strength := trial.strengths[number]:
            weights = self._regressions(number).fit(set(self._lesson.scenes)).weights
            return replace(kind, regression=BoxRegression(weights * np.float32(strength)))
        return kind

    def _without(self, fold: int) -> list[Scene]:
        return [scene for scene in self._lesson.scenes if scene not in self._folds[fold]]

    def _regressed(self, number: int, sightings: list[Sighting]) -> tuple[float, list[Sighting]]:
        """The strength that fits the held-out boxes best, and the sightings with it."""
        if self._lesson.from_crops[number] or not sightings:
            return 0.0, sightings
        used = sorted({each.fold for each in sightings})
        regressions = {fold: self._regressions(number).fit(set(self._without(fold))) for fold in used}
        kind, fits, options = self._kinds[number], np.zeros(len(_STRENGTHS)), []
        for fold, scene, boxes, _ in sightings:
            # Only boxes near an object can change the figures, which saves describing the others.
            table, changes = overlaps(boxes, scene.boxes_of(number)), np.zeros_like(boxes)
            is_near = table.max(axis=1, initial=0) > 0.3
            changes[is_near] = regressions[fold].changes(scene.frames[0], boxes[is_near])
            options.append(
                [kind.trimmed(scene.frames[0], moved(boxes, each * changes)) for each in _STRENGTHS]
            )
            if is_near.any():
                firsts = (table > 0.3).argmax(axis=0)[(table > 0.3).any(axis=0)]
                fits += [
                    overlaps(each[firsts], scene.boxes_of(number)).max(axis=1).sum() for each in options[-1]
                ]
        best = int(fits.argmax())
        pairs = zip(sightings, options, strict=True)
        return _STRENGTHS[best], [sighting._replace(boxes=boxes[best]) for sighting, boxes in pairs]


def _plain_kind(lesson: Lesson, number: int) -> Kind:
    shown = [scene for scene in lesson.scenes if number in scene.classes]
    sides = np.concatenate([sides_of(scene.boxes_of(number)) / scene.scale for scene in shown])
    width, height = np.median(sides, axis=0).tolist()
    limits = overlap_limits([scene.boxes_of(number) for scene in shown])
    return Kind(lesson.labels[number], (width, height), lesson.extents[number], limits)

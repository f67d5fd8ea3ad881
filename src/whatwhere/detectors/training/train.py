"""Model selection: cross-validate the methods, take the best, and train it on all the images."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from whatwhere.detectors.box_regression import BoxRegression, BoxRegressionTrainer, apply_deltas
from whatwhere.detectors.box_voting import overlap_limits
from whatwhere.detectors.class_model import ClassModel
from whatwhere.detectors.inference import DEFAULT_MIN_SCORE
from whatwhere.detectors.methods import METHODS
from whatwhere.detectors.protocols import Finder, MethodTrainer
from whatwhere.detectors.training.cross_validation import (
    FoldPredictions,
    Validation,
    calibrated,
    curve_of,
    folds,
    predict_fold,
    raised_above_strangers,
)
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.stock_photos import stock_photos
from whatwhere.geometry.boxes import sides_of
from whatwhere.lazy import cached_property
from whatwhere.metrics.detection import Curve
from whatwhere.metrics.iou import box_iou
from whatwhere.progress import ProgressTracker

_STRENGTHS = 0.0, 0.5, 1.0  # of box regression
_MIN_GAIN = 0.01  # A later candidate must win by this much average precision, and by one object.
_MIN_EMPTY_PICTURES = 10  # With fewer held-out photos that lack a class, stock photos stand in for them.
_PREPARATION, _FIRST_TRAINING, _LATER_TRAINING, _PREDICTION = 2, 6, 2, 1  # their relative durations


class _MethodResult(NamedTuple):
    """A method, and for each class how it did and how strongly to regress its boxes."""

    name: str
    trainer: MethodTrainer
    predictions: list[list[FoldPredictions]]
    curves: list[Curve]
    strengths: list[float]

    @property
    def average_precision(self) -> float | None:
        known = [curve.average_precision for curve in self.curves if curve.objects]
        return float(np.mean(known)) if known else None

    @property
    def to_beat(self) -> float:
        objects = sum(curve.objects for curve in self.curves)
        return (self.average_precision or 0) + max(_MIN_GAIN, 1 / max(objects, 1))


def train(
    dataset: DetectionDataset, names: Sequence[str], tracker: ProgressTracker
) -> tuple[Finder, list[ClassModel], Validation]:
    """Validate the methods with these `names`, and finish the best."""
    validator, results = _CrossValidator(dataset), list[_MethodResult]()
    trying, finishing = tracker.split(3 * len(names), 1)
    for name, part in zip(names, trying.split(*[1] * len(names)), strict=True):
        result = validator.validate(name, part)
        wins = not results or (result.average_precision or 0) > results[0].to_beat
        results.insert(0 if wins else len(results), result)
        if results[0].to_beat >= 1:  # No other could win.
            break
    best = results[0]
    trying.update(1)
    finder = best.trainer.learn(validator.dataset_for(best.name).images, finishing)
    class_models = [validator.finished(best, number) for number in range(len(dataset.labels))]
    if validator.dataset_for(best.name) is not dataset:
        class_models = validator.against_stock_photos(finder, best, class_models)
    alarms = [
        any(
            model.scores(own.margins).max(initial=0) >= DEFAULT_MIN_SCORE
            for model, own in zip(class_models, by_class, strict=True)
        )
        for by_class in zip(*best.predictions, strict=True)
        if not (len(by_class[0].image.boxes) or len(by_class[0].image.ignored) or by_class[0].image.is_mosaic)
    ]
    judged = [
        (label, curve) for label, curve in zip(dataset.labels, best.curves, strict=True) if curve.objects
    ]
    validation = Validation(
        best.name,
        best.average_precision,
        {label: curve.average_precision for label, curve in judged},
        {each.name: each.average_precision for each in results if each.average_precision is not None},
        sum(curve.objects for curve in best.curves),
        tuple(label for label, mirrored in zip(dataset.labels, dataset.mirrored, strict=True) if mirrored),
        len(alarms),
        sum(alarms),
    )
    return finder, class_models, validation


class _CrossValidator:
    """The folds, class models and box regression examples, which all methods share."""

    def __init__(self, dataset: DetectionDataset) -> None:
        self._dataset, self._folds = dataset, folds(dataset)
        self._class_models = [_uncalibrated(dataset, number) for number in range(len(dataset.labels))]
        self._regressions = cache(partial(BoxRegressionTrainer, dataset))
        # With no held-out object to calibrate on, more background would only lower the scores.
        self._lacks_strangers = [
            bool(self._folds)
            and not from_crops
            and sum(number not in each.classes for fold in self._folds for each in fold) < _MIN_EMPTY_PICTURES
            for number, from_crops in enumerate(dataset.from_crops)
        ]

    def dataset_for(self, name: str) -> DetectionDataset:
        """With stock photos as more background, if nearly all photos show some class.

        A network's trainer adds them itself, and a method on pairs of frames has no use for still photos.
        """
        takes_stock = not (METHODS[name].needs_networks or METHODS[name].is_paired)
        return self._with_stock_photos if takes_stock and any(self._lacks_strangers) else self._dataset

    def validate(self, name: str, tracker: ProgressTracker) -> _MethodResult:
        method, seen = METHODS[name], list[list[FoldPredictions]]()
        used = self._folds[: method.max_folds]
        trainings = [_LATER_TRAINING if fold else _FIRST_TRAINING for fold in range(len(used))]
        preparing, *parts = tracker.split(_PREPARATION, *(each + _PREDICTION for each in trainings))
        dataset = self.dataset_for(name)
        trainer = method.trainer(method.model, dataset, preparing)
        for fold, held_out in enumerate(used):
            learning, predicting = parts[fold].split(trainings[fold], _PREDICTION)
            finder = trainer.learn([each for each in dataset.images if each not in held_out], learning)
            for count, image in enumerate(held_out, 1):  # One image at a time, as each may be huge.
                seen.append(predict_fold(finder, self._dataset, self._class_models, fold, image))
                predicting.update(count / len(held_out))
        result = _MethodResult(name, trainer, [], [], [])
        for number, class_model in enumerate(self._class_models):
            strength, predictions = self._regressed(number, [by_class[number] for by_class in seen])
            result.predictions.append(predictions)
            result.curves.append(curve_of(predictions, class_model, number))
            result.strengths.append(strength)
        return result

    def finished(self, result: _MethodResult, number: int) -> ClassModel:
        class_model = calibrated(
            self._class_models[number], result.curves[number], result.predictions[number]
        )
        if strength := result.strengths[number]:
            weights = self._regressions(number).fit(set(self._dataset.images)).weights
            return replace(class_model, regression=BoxRegression(weights * np.float32(strength)))
        return class_model

    def against_stock_photos(
        self, finder: Finder, result: _MethodResult, class_models: list[ClassModel]
    ) -> list[ClassModel]:
        """Calibrate on the stock photos upside down, as the finder has not seen them so."""
        photos = stock_photos(self._dataset.colour, quarter_turns=2)
        seen = [predict_fold(finder, self._dataset, class_models, 0, each) for each in photos]
        return [
            raised_above_strangers(model, curve, strangers) if lacks else model
            for model, curve, strangers, lacks in zip(
                class_models, result.curves, zip(*seen, strict=True), self._lacks_strangers, strict=True
            )
        ]

    @cached_property
    def _with_stock_photos(self) -> DetectionDataset:
        """They lie on their sides, so that no face or cat in them is learned as background."""
        photos = stock_photos(self._dataset.colour, quarter_turns=1)
        return replace(self._dataset, images=self._dataset.images + photos)

    def _regressed(
        self, number: int, predictions: list[FoldPredictions]
    ) -> tuple[float, list[FoldPredictions]]:
        """The regression strength that fits the held-out boxes best, and the predictions with it."""
        if self._dataset.from_crops[number] or not predictions:
            return 0.0, predictions
        used = sorted({each.fold for each in predictions})
        images = set(self._dataset.images)
        regressions = {fold: self._regressions(number).fit(images - set(self._folds[fold])) for fold in used}
        class_model, fits, options = self._class_models[number], np.zeros(len(_STRENGTHS)), []
        for fold, image, boxes, _ in predictions:
            # Only boxes near an object can change the figures, which saves describing the others.
            table, deltas = box_iou(boxes, image.boxes_of(number)), np.zeros_like(boxes)
            is_near = table.max(axis=1, initial=0) > 0.3
            deltas[is_near] = regressions[fold].deltas(image.frames[0], boxes[is_near])
            options.append(
                [
                    class_model.clip_boxes(image.frames[0], apply_deltas(boxes, each * deltas))
                    for each in _STRENGTHS
                ]
            )
            if is_near.any():
                firsts = (table > 0.3).argmax(axis=0)[(table > 0.3).any(axis=0)]
                fits += [
                    box_iou(each[firsts], image.boxes_of(number)).max(axis=1).sum() for each in options[-1]
                ]
        best = int(fits.argmax())
        pairs = zip(predictions, options, strict=True)
        return _STRENGTHS[best], [prediction._replace(boxes=boxes[best]) for prediction, boxes in pairs]


def _uncalibrated(dataset: DetectionDataset, number: int) -> ClassModel:
    shown = [image for image in dataset.images if number in image.classes]
    sides = np.concatenate([sides_of(image.boxes_of(number)) / image.scale for image in shown])
    width, height = np.median(sides, axis=0).tolist()
    limits = overlap_limits([image.boxes_of(number) for image in shown])
    return ClassModel(dataset.labels[number], (width, height), dataset.size_ranges[number], limits)

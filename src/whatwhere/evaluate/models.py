"""Evaluating a trained classifier or detector on a labelled folder."""

import logging
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from whatwhere.datasets import DatasetError, read_boxes, read_classes
from whatwhere.datasets.fingerprints import count_known
from whatwhere.datasets.frames import previous_frames
from whatwhere.datasets.splits import Split
from whatwhere.errors import ArgumentError
from whatwhere.evaluate.answers import collect_answers
from whatwhere.evaluate.classification import ClassificationReport, score_classification
from whatwhere.evaluate.detection import boxed_classes, score_detection
from whatwhere.evaluate.detection_report import DetectionReport
from whatwhere.image import ImageLike, load
from whatwhere.image.batch import answer_each
from whatwhere.results import Detection, Prediction, Progress
from whatwhere.validation import check_positive_fraction

_MIN_SCORE = 0.01  # Average precision needs the whole curve.
_MAX_LISTED_CLASSES = 8


@runtime_checkable
class Classifies(Protocol):
    """Anything that gives a picture one of its `labels`."""

    @property
    def labels(self) -> Sequence[str]: ...

    def classify(self, image: ImageLike, /) -> Prediction: ...


@runtime_checkable
class Detects(Protocol):
    """Anything that finds objects of its `labels`."""

    @property
    def labels(self) -> Sequence[str]: ...

    def detect(self, image: ImageLike, /, *, min_score: float) -> list[Detection]: ...


def evaluate_model(
    model: Classifies | Detects,
    folder: str | os.PathLike,
    *,
    overlap: float = 0.5,
    split: Split = "test",
    progress: Progress | None = None,
) -> ClassificationReport | DetectionReport:
    """Score a classifier on a folder a class, or a detector on pictures with boxes.

    A picture that cannot be decoded is warned about, and counts as a failure. Pictures that the model was
    trained on are scored too, with a warning, and the report counts them.

    Parameters
    ----------
    folder : path
        See `whatwhere.datasets.read_classes` and `read_boxes`, which also explain `split`.
    overlap : float
        The least intersection over union of a detector's hit.
    progress : function of ``(done, total)``, optional

    Raises
    ------
    DatasetError
        If the folder cannot be read, or has no class that the model knows.
    """
    if isinstance(model, Detects):
        check_positive_fraction("overlap", overlap)
        box_set = read_boxes(folder, split)
        classes = boxed_classes(box_set)
        if box_set.crops:
            logging.getLogger("whatwhere").warning("%s: its crops are not scored, only its boxes", folder)
        if not len(classes) == len(model.labels) == 1:
            _compare_classes(classes, model.labels, folder)
        paths = [picture.path for picture in box_set.pictures]
        found = collect_answers(
            answer_each(_detect_function(model, paths), [*paths], None), len(paths), progress
        )
        report = score_detection(box_set, found, overlap, model.labels)
        return replace(report, training_pictures=_training_pictures(model, paths, folder))
    if isinstance(model, Classifies):
        pictures = read_classes(folder, split)
        _compare_classes(pictures, model.labels, folder)
        truth = {path: label for label, paths in pictures.items() for path in paths}
        predictions = collect_answers(answer_each(model.classify, [*truth], None), len(truth), progress)
        scored = score_classification(truth, predictions, model.labels)
        return replace(scored, training_pictures=_training_pictures(model, [*truth], folder))
    raise ArgumentError(
        f"only a classifier of whole pictures or a detector is scored, not a {type(model).__name__}"
    )


def _detect_function(model: Detects, paths: list[Path]) -> Callable[[Any], list[Detection]]:
    """A model of motion also gets each picture's previous frame, as in its training."""
    detect: Callable[..., list[Detection]] = partial(model.detect, min_score=_MIN_SCORE)
    if not getattr(model, "is_paired", False):
        return detect
    before = previous_frames(paths)

    def in_pair(path: Path) -> list[Detection]:
        frame, previous = (load(each, colour=True) for each in (path, before.get(path, path)))
        return detect(frame, previous=previous if previous.size == frame.size else None)

    return in_pair


def _training_pictures(model: object, paths: list[Path], folder: str | os.PathLike) -> int | None:
    if known := count_known(getattr(model, "fingerprints", None), paths):
        message = "%s: the model was trained on %d of these %d pictures, so expect less on new ones"
        logging.getLogger("whatwhere").warning(message, folder, known, len(paths))
    return known


def _compare_classes(classes: Collection[str], known: Sequence[str], folder: str | os.PathLike) -> None:
    unknown = [label for label in classes if label not in known]
    if len(unknown) == len(classes):
        raise DatasetError(
            f"{folder}: its classes are {_named(unknown)}, but the model's are {_named(known)}"
        )
    if unknown:
        message = "%s: the model has no class %s, so it fails on those. Its classes are %s"
        logging.getLogger("whatwhere").warning(message, folder, _named(unknown), _named(known))


def _named(labels: Sequence[str]) -> str:
    more = f" and {len(labels) - _MAX_LISTED_CLASSES} more" if len(labels) > _MAX_LISTED_CLASSES else ""
    return ", ".join(repr(str(label)) for label in labels[:_MAX_LISTED_CLASSES]) + more

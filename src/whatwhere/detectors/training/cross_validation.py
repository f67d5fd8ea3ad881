"""Cross-validation of a detection method, and the calibration of its scores on the held-out pictures."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.box_voting import suppress_duplicates
from whatwhere.detectors.class_model import DEFAULT_SIGMOID, ClassModel
from whatwhere.detectors.protocols import MIN_MARGIN, Finder
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.images import TrainingImage
from whatwhere.learning.logistic import Sigmoid
from whatwhere.metrics.detection import Curve, PictureBoxes, detection_curve
from whatwhere.metrics.iou import box_iou
from whatwhere.storage.models import expect, is_number, is_tuple_of, storable

_FOLDS = 4
_MIN_HELD_OBJECTS = 25  # Once every class has had this many held out, no further fold is run.
_MAX_HELD_IMAGES = 40  # in a fold
_MAX_HELD_MOSAICS = 4  # of one class in a fold
_MIN_SLOPE = 2.5  # of the calibration sigmoid
_MAX_SLOPE = 8.0
#: Limits on the margin that scores 0.5. A higher one more likely comes from unlabelled objects.
_THRESHOLD_RANGE = MIN_MARGIN + 0.3, 0.1
_PRIOR_OBJECTS = 25  # The threshold from the false positives counts as much as a fit to this many objects.
_TAIL_LENGTH = 8  # the highest false positives, to which an exponential tail is fitted
_FALSE_POSITIVES_PER_IMAGE = 0.15  # the rate that this threshold aims at
_MIN_TAIL_THRESHOLD = -0.6  # margin
_PIXELS_PER_FALSE_POSITIVE = 300_000  # the rate that is aimed at after training on crops
_CLEARANCE = 0.3  # margin, which is added to the threshold for that rate

#: New photos of other things outscore the stock photos, which were trained on in another orientation. Few
#: exceed the mean margin of the highest three by this much.
_STRANGER_CLEARANCE, _HIGHEST_STRANGERS = 0.45, 3
_MAX_STRANGERS_WITH_OBJECTS = 2
_MAX_LOST_HITS = 1 / 3  # the share of the held-out objects found that may be given up to clear them


@storable("detector validation")
@dataclass(frozen=True)
class Validation:
    """How a detector did on training pictures that were held out, before it was trained on them too.

    Attributes
    ----------
    method : str
        The one that was chosen.
    average_precision : float or None
        The mean of `by_class`. None if the pictures were too few to hold any out.
    by_class : dict
        Average precision at an overlap of 0.5, by label.
    by_method : dict
        The mean for each method that was tried.
    objects : int
        How many were held out.
    mirrored : tuple of str
        The labels whose mirror images were learned too.
    empty_pictures, alarms : int or None
        How many held-out photos showed no object, and on how many of those it found one at the default score.
        With none, false alarms on such photos were not measured. None in models that did not count them.
    """

    method: str
    average_precision: float | None
    by_class: dict[str, float]
    by_method: dict[str, float]
    objects: int
    mirrored: tuple[str, ...]
    empty_pictures: int | None = None
    alarms: int | None = None

    def __post_init__(self) -> None:
        figures = [*self.by_class.values(), *self.by_method.values()]
        figures += [] if self.average_precision is None else [self.average_precision]
        figures += [each for each in (self.empty_pictures, self.alarms) if each is not None]
        expect(all(map(is_number, figures)) and is_number(self.objects, 0, math.inf), "figures are numbers")
        expect(isinstance(self.method, str) and is_tuple_of(self.mirrored, str), "names are text")

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return dict(vars(self))


class FoldPredictions(NamedTuple):
    """The boxes and margins that a finder gave for one class, in one image held out of a `fold`."""

    fold: int
    image: TrainingImage
    boxes: NDArray[np.float64]
    margins: NDArray[np.float64]


def folds(dataset: DetectionDataset) -> list[list[TrainingImage]]:
    """The images to hold out in turn. Folds are stratified by class, and leave some of each to train on."""
    count = len(dataset.labels)
    amounts = np.array([np.bincount(each.classes, minlength=count + 1) for each in dataset.images], float)
    amounts[:, count] = amounts.sum(axis=1) == 0  # Background counts as one more class.
    shares, held = amounts / np.maximum(amounts.sum(axis=0), 1), np.zeros((_FOLDS, count + 1))
    parts: list[list[TrainingImage]] = [[] for _ in range(_FOLDS)]
    objects = np.zeros((_FOLDS, count))
    for at in np.random.default_rng(dataset.seed).permutation(len(shares)):
        fold, image = int((held @ shares[at]).argmin()), dataset.images[at]
        mosaics = sum(
            each.is_mosaic and np.array_equal(each.classes[:1], image.classes[:1]) for each in parts[fold]
        )
        is_full = len(parts[fold]) >= _MAX_HELD_IMAGES or (len(image.boxes) and mosaics >= _MAX_HELD_MOSAICS)
        if (held[fold] + shares[at]).max() < 1 - 1e-9 and not is_full:
            parts[fold].append(image)
            held[fold] += shares[at]
            objects[fold] += amounts[at, :count]
    used = np.flatnonzero(objects.any(axis=1))
    needed = 1 + np.sum(objects[used].cumsum(axis=0).min(axis=1, initial=math.inf) < _MIN_HELD_OBJECTS)
    return [parts[fold] for fold in used[:needed]]


def predict_fold(
    finder: Finder,
    dataset: DetectionDataset,
    class_models: Sequence[ClassModel],
    fold: int,
    image: TrainingImage,
) -> list[FoldPredictions]:
    """The finder's predictions in one held-out image, for each class."""
    found, predictions = (
        finder.find(image.frames, dataset.sizes_in(image), np.full(len(class_models), MIN_MARGIN)),
        [],
    )
    for number, class_model in enumerate(class_models):
        boxes, margins, _ = found.take(found.classes == number)
        margins = margins - class_model.extent.costs((boxes + 0.5) / image.scale - 0.5, image.size)
        predictions.append(
            FoldPredictions(fold, image, *class_model.postprocess(image.frames[0], boxes, margins))
        )
    return predictions


def curve_of(predictions: Sequence[FoldPredictions], class_model: ClassModel, number: int) -> Curve:
    outcomes = []
    for _, image, boxes, margins in predictions:
        kept = suppress_duplicates(boxes, margins, class_model.overlap_limits)
        kept = kept[box_iou(boxes[kept], image.ignored, "smaller").max(axis=1, initial=0) < 0.7]
        outcomes.append(PictureBoxes(boxes[kept], margins[kept], image.boxes_of(number)))
    return detection_curve(outcomes)


def calibrated(class_model: ClassModel, curve: Curve, predictions: Sequence[FoldPredictions]) -> ClassModel:
    """Fit the sigmoid (Platt scaling). The fewer the objects, the more false positives set its middle."""
    hits, false_positives = curve.scores[curve.hits], curve.scores[~curve.hits]
    if not len(hits):
        return class_model
    if class_model.extent.shares is None:
        return replace(class_model, sigmoid=_by_false_alarms(predictions))
    false_positives = np.append(false_positives, MIN_MARGIN)
    fitted = Sigmoid.fit(
        np.concatenate([hits, false_positives]), np.arange(len(hits) + len(false_positives)) < len(hits)
    )
    weight = len(hits) / (len(hits) + _PRIOR_OBJECTS)
    prior = np.clip(
        _tail_threshold(false_positives, _FALSE_POSITIVES_PER_IMAGE * len(predictions)),
        _MIN_TAIL_THRESHOLD,
        _THRESHOLD_RANGE[1],
    )
    middle = float(weight * np.clip(fitted.middle, *_THRESHOLD_RANGE) + (1 - weight) * prior)
    return replace(class_model, sigmoid=Sigmoid(min(max(fitted.slope, _MIN_SLOPE), _MAX_SLOPE), middle))


def raised_above_strangers(
    class_model: ClassModel, curve: Curve, strangers: Sequence[FoldPredictions]
) -> ClassModel:
    """Raise the sigmoid's middle until few photos of other things would reach it, as far as the objects
    allow.

    A photo that outscores most held-out objects may show one, so a few such photos are passed over. If
    several others are out of reach too, giving up objects would buy no quiet, so the user is told instead.
    """
    if not len(hits := curve.scores[curve.hits]):
        return class_model
    highest = np.sort([each.margins.max(initial=MIN_MARGIN) for each in strangers])[::-1]
    highest = highest[min(int(np.sum(highest > np.median(hits))), _MAX_STRANGERS_WITH_OBJECTS) :]
    limit = max(class_model.sigmoid.middle, float(np.quantile(hits, _MAX_LOST_HITS)))
    if np.sum(highest > limit) >= _HIGHEST_STRANGERS:
        logging.getLogger(__name__).warning(
            f"{class_model.label!r} is also found in stock photos of other things, so expect false alarms "
            "on photos that are unlike those of training."
        )
        return class_model
    wanted = highest[:_HIGHEST_STRANGERS].mean() + _STRANGER_CLEARANCE
    middle = np.clip(wanted, class_model.sigmoid.middle, limit)
    return replace(class_model, sigmoid=Sigmoid(class_model.sigmoid.slope, float(middle)))


def _tail_threshold(margins: NDArray, count: float) -> float:
    """The margin that `count` false positives would exceed, if the highest `margins` fall off exponentially.

    It is steadier than the highest margin, and extrapolates to rates too low for a few pictures to show.
    """
    *highest, start = np.sort(np.append(margins, [MIN_MARGIN] * _TAIL_LENGTH))[::-1][: _TAIL_LENGTH + 1]
    return float(start + (np.mean(highest) - start) * math.log(_TAIL_LENGTH / count))


def _by_false_alarms(predictions: Sequence[FoldPredictions]) -> Sigmoid:
    """Crops are tidier and far more common than objects in photos, so only the background can be trusted."""
    empty = [each for each in predictions if not len(each.image.boxes)]
    if not empty:
        return DEFAULT_SIGMOID
    pixels = sum(math.prod(each.image.frames[0].shape[:2]) for each in empty)
    margins = np.sort(np.concatenate([[MIN_MARGIN], *(each.margins for each in empty)]))[::-1]
    tolerated = margins[min(int(pixels / _PIXELS_PER_FALSE_POSITIVE), len(margins) - 1)]
    middle = (max(tolerated + _CLEARANCE, DEFAULT_SIGMOID.middle) + DEFAULT_SIGMOID.middle) / 2
    return Sigmoid(DEFAULT_SIGMOID.slope, float(middle))

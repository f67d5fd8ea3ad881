"""Judging a method on pictures that it was not trained on, and calibrating it by the same trial."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.class_model import USUAL_SIGMOID, Kind
from whatwhere.detectors.nms import winners
from whatwhere.detectors.protocols import FLOOR, Finder
from whatwhere.detectors.training.dataset import Lesson, Scene
from whatwhere.geometry.boxes import overlaps
from whatwhere.learning.platt import Sigmoid
from whatwhere.metrics.detection import Curve, Outcome, detection_curve
from whatwhere.storage.models import expect, is_number, is_tuple_of, storable

_FOLDS = 4
_ENOUGH_OBJECTS = 25  # held out, of every class: then no further fold is tried
_MOST_HELD_OUT, _MOST_HELD_SHEETS = 40, 4
_STEEPEST, _GENTLEST = 8.0, 2.5
#: The threshold's limits. What pushes it higher is more likely unlabelled instances than false alarms.
_MIDDLES = FLOOR + 0.3, 0.1
_PRIOR_OBJECTS = 25  # The false alarms' tail counts as much as a sigmoid fitted to so many.
#: The tail is that of so many false alarms, and is cut where it leaves so many a picture, but no lower.
_TAIL, _ALARMS_A_PICTURE, _LOWEST_CUT = 8, 0.15, -0.6
_PIXELS_A_FALSE_ALARM, _CLEARANCE = 300_000, 0.3  # After crops, the threshold tends this far above that rate.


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
    """

    method: str
    average_precision: float | None
    by_class: dict[str, float]
    by_method: dict[str, float]
    objects: int
    mirrored: tuple[str, ...]

    def __post_init__(self) -> None:
        figures = [*self.by_class.values(), *self.by_method.values()]
        figures += [] if self.average_precision is None else [self.average_precision]
        expect(all(map(is_number, figures)) and is_number(self.objects, 0, math.inf), "figures are numbers")
        expect(isinstance(self.method, str) and is_tuple_of(self.mirrored, str), "names are text")

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return dict(vars(self))


class Sighting(NamedTuple):
    """The boxes and margins that a finder gave for one class in a scene of the `fold` that was held out."""

    fold: int
    scene: Scene
    boxes: NDArray[np.float64]
    margins: NDArray[np.float64]


def folds(lesson: Lesson) -> list[list[Scene]]:
    """Scenes to hold out in turn. A fold has its share of every class, and leaves some to train on."""
    count = len(lesson.labels)
    amounts = np.array([np.bincount(each.classes, minlength=count + 1) for each in lesson.scenes], float)
    amounts[:, count] = amounts.sum(axis=1) == 0  # Background counts as one more class.
    shares, held = amounts / np.maximum(amounts.sum(axis=0), 1), np.zeros((_FOLDS, count + 1))
    parts: list[list[Scene]] = [[] for _ in range(_FOLDS)]
    objects = np.zeros((_FOLDS, count))
    for at in np.random.default_rng(lesson.seed).permutation(len(shares)):
        fold, scene = int((held @ shares[at]).argmin()), lesson.scenes[at]
        sheets = sum(
            each.is_sheet and np.array_equal(each.classes[:1], scene.classes[:1]) for each in parts[fold]
        )
        is_full = len(parts[fold]) >= _MOST_HELD_OUT or (len(scene.boxes) and sheets >= _MOST_HELD_SHEETS)
        if (held[fold] + shares[at]).max() < 1 - 1e-9 and not is_full:
            parts[fold].append(scene)
            held[fold] += shares[at]
            objects[fold] += amounts[at, :count]
    used = np.flatnonzero(objects.any(axis=1))
    needed = 1 + np.sum(objects[used].cumsum(axis=0).min(axis=1, initial=math.inf) < _ENOUGH_OBJECTS)
    return [parts[fold] for fold in used[:needed]]


def sight(finder: Finder, lesson: Lesson, kinds: Sequence[Kind], fold: int, scene: Scene) -> list[Sighting]:
    """What the finder sees of each class."""
    found, sightings = finder.find(scene.frames, lesson.sizes_in(scene), np.full(len(kinds), FLOOR)), []
    for number, kind in enumerate(kinds):
        boxes, margins, _ = found.take(found.classes == number)
        margins = margins - kind.extent.costs((boxes + 0.5) / scene.scale - 0.5, scene.size)
        sightings.append(Sighting(fold, scene, *kind.located(scene.frames[0], boxes, margins)))
    return sightings


def curve_of(sightings: Sequence[Sighting], kind: Kind, number: int) -> Curve:
    outcomes = []
    for _, scene, boxes, margins in sightings:
        kept = winners(boxes, margins, kind.overlap_limits)
        kept = kept[overlaps(boxes[kept], scene.ignored, "smaller").max(axis=1, initial=0) < 0.7]
        outcomes.append(Outcome(boxes[kept], margins[kept], scene.boxes_of(number)))
    return detection_curve(outcomes)


def calibrated(kind: Kind, curve: Curve, sightings: Sequence[Sighting]) -> Kind:
    """With a sigmoid from the trial, whose middle follows the false alarms as far as the objects are few."""
    right, wrong = curve.scores[curve.hits], curve.scores[~curve.hits]
    if not len(right):
        return kind
    if kind.extent.shares is None:
        return replace(kind, sigmoid=_by_false_alarms(sightings))
    wrong = np.append(wrong, FLOOR)
    fitted = Sigmoid.fit(np.concatenate([right, wrong]), np.arange(len(right) + len(wrong)) < len(right))
    trust = len(right) / (len(right) + _PRIOR_OBJECTS)
    cut = np.clip(_tail_end(wrong, _ALARMS_A_PICTURE * len(sightings)), _LOWEST_CUT, _MIDDLES[1])
    middle = float(trust * np.clip(fitted.middle, *_MIDDLES) + (1 - trust) * cut)
    return replace(kind, sigmoid=Sigmoid(min(max(fitted.slope, _GENTLEST), _STEEPEST), middle))


def _tail_end(margins: NDArray, count: float) -> float:
    """The margin that `count` of such false alarms would exceed, if the highest thin out exponentially.

    Unlike the highest alone, it is steady, and reaches to rates that a few pictures are too few to show.
    """
    *highest, start = np.sort(np.append(margins, [FLOOR] * _TAIL))[::-1][: _TAIL + 1]
    return float(start + (np.mean(highest) - start) * math.log(_TAIL / count))


def _by_false_alarms(sightings: Sequence[Sighting]) -> Sigmoid:
    """Crops are tidier and far more common than objects in photos, so only the background can be trusted."""
    empty = [each for each in sightings if not len(each.scene.boxes)]
    if not empty:
        return USUAL_SIGMOID
    pixels = sum(math.prod(each.scene.frames[0].shape[:2]) for each in empty)
    margins = np.sort(np.concatenate([[FLOOR], *(each.margins for each in empty)]))[::-1]
    tolerated = margins[min(int(pixels / _PIXELS_A_FALSE_ALARM), len(margins) - 1)]
    middle = (max(tolerated + _CLEARANCE, USUAL_SIGMOID.middle) + USUAL_SIGMOID.middle) / 2
    return Sigmoid(USUAL_SIGMOID.slope, float(middle))

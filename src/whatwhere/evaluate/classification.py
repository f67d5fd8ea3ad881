"""Scoring a classifier's answers. Each class's curves are those of that class against all the others."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.evaluate.answers import pair_with_truth, rounded
from whatwhere.evaluate.failure_drawings import FailureCase, failure_sheet
from whatwhere.image.draw.notebook import SelfShown
from whatwhere.metrics.roc import roc_curve
from whatwhere.results import Prediction
from whatwhere.storage.drawings import DrawingFolder


@dataclass(frozen=True)
class ClassMistake:
    """A picture of the class `truth` that was taken for `answer`, which is None if it could not be read."""

    picture: str
    truth: str
    answer: str | None
    score: float


@dataclass(frozen=True)
class ClassFigures:
    """The figures of one class. `accuracy` is its recall. A figure that is not defined is NaN."""

    pictures: int
    right: int
    accuracy: float
    precision: float
    roc_area: float
    average_precision: float


@dataclass(frozen=True, eq=False)
class ClassificationReport(SelfShown):
    """How a classifier did on a set.

    Attributes
    ----------
    pictures, right : int
        The set's pictures, and those that got their class.
    accuracy : float
        The share of those.
    mean_class_accuracy, roc_area, mean_average_precision : float
        Means over the set's classes, each of which counts alike.
    classes : dict
        The `ClassFigures` of each of the set's classes.
    labels : list of str
        Every class that is true or was answered, in the order of `confusion`.
    confusion : (labels, labels) int ndarray
        How often the class of a row was taken for that of a column.
    unknown_to_model : list of str
        The set's classes that the classifier lacks.
    mistakes : list of ClassMistake
        The surest first.
    training_pictures : int or None
        How many of the pictures the model was trained on. None if it keeps no record of them.
    """

    pictures: int
    right: int
    accuracy: float
    mean_class_accuracy: float
    roc_area: float
    mean_average_precision: float
    classes: dict[str, ClassFigures] = field(repr=False)
    labels: list[str] = field(repr=False)
    confusion: NDArray[np.int64] = field(repr=False)
    unknown_to_model: list[str] = field(repr=False)
    mistakes: list[ClassMistake] = field(repr=False)
    #: For each class: which pictures show it, and the score that each picture got for it.
    rankings: dict[str, tuple[NDArray[np.bool_], NDArray[np.float64]]] = field(repr=False)
    training_pictures: int | None = field(default=None, repr=False)

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        content = {name: value for name, value in vars(self).items() if name != "rankings"} | {
            "classes": {label: asdict(figures) for label, figures in self.classes.items()},
            "confusion": self.confusion.tolist(),
            "mistakes": [asdict(mistake) for mistake in self.mistakes],
        }
        return rounded({"task": "classification"} | content)

    def draw(self, folder: str | os.PathLike) -> list[Path]:
        """Save the `drawings` as PNG, over nothing but earlier drawings. Returns the files."""
        return DrawingFolder(folder).save_all(self.drawings())

    def _picture(self) -> Image.Image:
        from whatwhere.evaluate.plots import plot_confusion

        return plot_confusion(self.labels, self.confusion)

    def drawings(self) -> dict[str, Image.Image]:
        """Three plots and a contact sheet, by name."""
        from whatwhere.evaluate.plots import plot_curves

        rocs, precisions = {}, {}
        for label, (shows, scores) in self.rankings.items():
            false_rate, recall, precision = roc_curve(shows, scores)
            precisions[label] = self.classes[label].average_precision, recall, precision
            if not shows.all():
                rocs[label] = self.classes[label].roc_area, false_rate, recall
        shown = [
            FailureCase(each.picture, f"{each.truth} as {each.answer} {each.score:.2f}")
            for each in self.mistakes
            if each.answer is not None
        ]
        return {
            "confusion": self._picture(),
            "roc": plot_curves(rocs, "ROC, with its area", xlabel="False positive rate", ylabel="Recall"),
            "precision-recall": plot_curves(
                precisions,
                "Precision and recall, with AP",
                steps="steps-pre",
                xlabel="Recall",
                ylabel="Precision",
            ),
            "mistakes": failure_sheet(shown),
        }


def score_classification(
    truth: Mapping[Any, str] | Sequence[str],
    predictions: Iterable[Prediction | None],
    labels: Iterable[str] | None = None,
) -> ClassificationReport:
    """Compare predictions with the true classes.

    Parameters
    ----------
    truth : mapping or sequence
        Each picture's class, by its path. With classes alone, the contact sheet has nothing to show.
    predictions : iterable
        In the same order. None, for a picture that could not be read, is wrong.
    labels : iterable of str, optional
        The classifier's classes, so that those which it lacks can be named.

    Examples
    --------
    >>> score_classification(["cat", "dog"], [Prediction("cat", 0.9), Prediction("cat", 0.6)]).accuracy
    0.5
    """
    rows = pair_with_truth(truth if isinstance(truth, Mapping) else dict(enumerate(truth)), predictions)
    true = np.array([label for _, label, _ in rows])
    classes = sorted(set(true.tolist()))
    every = sorted({answer.label for *_, answer in rows if answer}.union(classes))
    index = {label: at for at, label in enumerate(every)}

    confusion, mistakes = np.zeros((len(every), len(every)), np.int64), []
    for picture, label, answer in rows:
        if answer is None:
            mistakes.append(ClassMistake(picture, label, None, 0.0))
            continue
        confusion[index[label], index[answer.label]] += 1
        if answer.label != label:
            mistakes.append(ClassMistake(picture, label, answer.label, float(answer.score)))

    scores = [(answer.scores or {answer.label: answer.score}) if answer else {} for *_, answer in rows]
    rankings = {
        label: (true == label, np.array([each.get(label, 0.0) for each in scores])) for label in classes
    }
    figures = {
        label: _figures(*rankings[label], confusion[:, index[label]], index[label]) for label in classes
    }
    return ClassificationReport(
        len(rows),
        len(rows) - len(mistakes),
        1 - len(mistakes) / len(rows),
        fmean(each.accuracy for each in figures.values()),
        fmean(each.roc_area for each in figures.values()),
        fmean(each.average_precision for each in figures.values()),
        figures,
        every,
        confusion,
        [] if labels is None else sorted(set(classes).difference(labels)),
        sorted(mistakes, key=lambda mistake: -mistake.score),
        rankings,
    )


def _figures(
    shows: NDArray[np.bool_], scores: NDArray, answered: NDArray[np.int64], own: int
) -> ClassFigures:
    """`answered` counts the pictures of each class that were taken for this one, which is at `own`."""
    pictures, right = int(shows.sum()), int(answered[own])
    false_rate, recall, precision = roc_curve(shows, scores)
    return ClassFigures(
        pictures,
        right,
        right / pictures,
        right / (int(answered.sum()) or math.nan),
        math.nan if shows.all() else float(np.trapezoid(recall, false_rate)),
        float(np.diff(recall) @ precision[1:]),
    )

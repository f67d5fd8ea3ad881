"""Scoring answers to "which objects does this photo show, and where?"."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from itertools import compress
from pathlib import Path
from typing import Any

from whatwhere.datasets import RecognitionSet, TrueBox
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.evaluate.answers import FoundLabels, Truth, labels_of, pair_with_truth
from whatwhere.evaluate.failure_drawings import draw_comparison
from whatwhere.evaluate.localisation import match_boxes
from whatwhere.results import Detection
from whatwhere.storage.drawings import DrawingFolder, save_drawing


@dataclass(frozen=True)
class RecognitionFailure:
    """A query that was not answered exactly. Each list has a label for each instance.

    Attributes
    ----------
    missed, wrong : list of str
        The true instances and the answers that are left over when they are paired by label alone.
    unnamed, loosely_boxed, misnamed : list of str
        The marked objects that are not named, those that are named but not boxed, and the misnamed answers.
    """

    query: str
    is_best_right: bool
    missed: list[str]
    wrong: list[str]
    unnamed: list[str] = field(default_factory=list, repr=False)
    loosely_boxed: list[str] = field(default_factory=list, repr=False)
    misnamed: list[str] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class RecognitionReport:
    """How a set of photos was answered.

    Attributes
    ----------
    queries, right : int
        The photos, and those whose best answer is an object shown, or nothing where none is.
    found, missed, wrong : int
        The true instances that were answered, those that were not, and the answers left over.
    negatives, false_accepts : int
        The photos that show no object, and those of them in which something was found.
    marked_objects, named_objects, boxed_objects, misnamed_answers : int
        The counts behind `named`, `boxed` and `misnamed`. They are 0 for a set without boxes.
    detections : list
        Those of each photo of `dataset`, or None where it could not be read. `score_recognition` has neither.
    """

    queries: int
    right: int
    found: int
    missed: int
    wrong: int
    negatives: int
    false_accepts: int
    failures: list[RecognitionFailure] = field(repr=False)
    marked_objects: int = field(default=0, repr=False)
    named_objects: int = field(default=0, repr=False)
    boxed_objects: int = field(default=0, repr=False)
    misnamed_answers: int = field(default=0, repr=False)
    dataset: RecognitionSet | None = field(default=None, repr=False, compare=False)
    detections: list[Sequence[Detection] | None] = field(default_factory=list, repr=False, compare=False)

    @property
    def accuracy(self) -> float:
        """The share of photos whose best answer is right."""
        return self.right / self.queries

    @property
    def named(self) -> float:
        """The share of marked objects on which an answer with their label lies. NaN without boxes."""
        return self.named_objects / (self.marked_objects or math.nan)

    @property
    def boxed(self) -> float:
        """The share that such an answer meets with an intersection over union of 0.5. NaN without boxes."""
        return self.boxed_objects / (self.marked_objects or math.nan)

    @property
    def misnamed(self) -> float:
        """Answers that lie only on things of another label, over those and the named. NaN without boxes."""
        judged = self.misnamed_answers + self.named_objects
        return self.misnamed_answers / (judged or 1) if self.marked_objects else math.nan

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        shares = {"accuracy": self.accuracy}
        if self.marked_objects:
            shares |= {
                "best": self.accuracy,
                "named": self.named,
                "boxed": self.boxed,
                "misnamed": self.misnamed,
            }
        counts = {each.name: getattr(self, each.name) for each in fields(self) if each.type is int}
        return {"task": "recognition", **shares, **counts, "failures": [*map(asdict, self.failures)]}

    def draw(self, folder: str | os.PathLike) -> list[Path]:
        """Save each failed photo's truth beside its answers as a JPEG. Returns the files.

        They replace nothing but earlier drawings. A photo that cannot be read has none.
        """
        if (dataset := self.dataset) is None:
            raise ArgumentError("this report has only labels: one from score_localisation can be drawn")
        drawings = DrawingFolder(folder, [dataset.objects, *dataset.queries])
        failed, files = {failure.query for failure in self.failures}, []
        for query, found in zip(dataset.queries, self.detections, strict=True):
            if str(query) in failed:
                with suppress(ImageError):
                    drawing = draw_comparison(dataset, query, found or [])
                    files.append(save_drawing(drawing, drawings.reserve(query.stem, ".jpg")))
        return files


def score_recognition(truth: Truth, answers: Iterable[FoundLabels]) -> RecognitionReport:
    """Compare labels with the truth. Positions play no part.

    Parameters
    ----------
    truth : mapping
        For each query, a label for each instance that it shows.
    answers : iterable
        In the same order, a label for each instance found, best first. None is never right.

    Examples
    --------
    >>> score_recognition({"shelf": ["tea", "tea"], "wall": []}, [["tea", "jam"], []])
    RecognitionReport(queries=2, right=2, found=1, missed=1, wrong=1, negatives=1, false_accepts=0)
    """
    cases = pair_with_truth(truth, answers)
    failures = [failure for case in cases if (failure := _failure(*case))]
    missed = sum(len(failure.missed) for failure in failures)
    negatives = [answer for _, shown, answer in cases if not shown]
    return RecognitionReport(
        queries=len(cases),
        right=len(cases) - sum(not failure.is_best_right for failure in failures),
        found=sum(map(len, truth.values())) - missed,
        missed=missed,
        wrong=sum(len(failure.wrong) for failure in failures),
        negatives=len(negatives),
        false_accepts=sum(map(bool, negatives)),
        failures=failures,
    )


def score_localisation(
    dataset: RecognitionSet, detections: Iterable[Sequence[Detection] | None]
) -> RecognitionReport:
    """Compare labels with the truth, as `score_recognition` does, and places too where the set has boxes.

    An answer lies on a marked thing if its centre is in that box, or their intersection over union is 0.5.
    An answer names one object at most. One that lies on nothing marked is neither named nor misnamed.

    Parameters
    ----------
    detections : iterable
        Those of each of ``dataset.queries``, best first, or None where it could not be read.
    """
    answers = list(detections)
    report = score_recognition(dataset.truth, labels_of(answers))
    report = replace(report, dataset=dataset, detections=answers)
    marked = sum(each.label is not None for boxes in dataset.boxes.values() for each in boxes)
    if not marked:
        return report

    by_label, failures = {failure.query: failure for failure in report.failures}, []
    for query, found in zip(dataset.queries, answers, strict=True):
        faultless = RecognitionFailure(str(query), True, [], [])
        failure = by_label.get(str(query), faultless)
        if (failure := _with_box_errors(failure, dataset.boxes.get(query, []), found or [])) != faultless:
            failures.append(failure)
    named = marked - sum(len(failure.unnamed) for failure in failures)
    return replace(
        report,
        failures=failures,
        marked_objects=marked,
        named_objects=named,
        boxed_objects=named - sum(len(failure.loosely_boxed) for failure in failures),
        misnamed_answers=sum(len(failure.misnamed) for failure in failures),
    )


def _with_box_errors(
    failure: RecognitionFailure, truth: Sequence[TrueBox], answers: Sequence[Detection]
) -> RecognitionFailure:
    matches = match_boxes(truth, answers)
    return replace(
        failure,
        unnamed=[label for label, _ in compress(truth, ~matches.named) if label is not None],
        loosely_boxed=[label for label, _ in compress(truth, matches.named & ~matches.boxed) if label],
        misnamed=[answer.label for answer in compress(answers, matches.misnamed)],
    )


def _failure(query: str, shown: Sequence[str], answer: FoundLabels) -> RecognitionFailure | None:
    true, answered = Counter(shown), Counter(answer)
    if answer is not None and answered == true:
        return None
    is_best_right = answer[0] in true if answer else False
    missed, wrong = true - answered, answered - true
    return RecognitionFailure(query, is_best_right, list(missed.elements()), list(wrong.elements()))

"""Scoring answers to "which objects does this photo show?"."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from whatwhere.evaluate.answers import Answer, Truth, paired


@dataclass(frozen=True)
class RecognitionFailure:
    """A query that was not answered exactly. `missed` and `wrong` have a label for each instance."""

    query: str
    is_best_right: bool
    missed: list[str]
    wrong: list[str]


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
    """

    queries: int
    right: int
    found: int
    missed: int
    wrong: int
    negatives: int
    false_accepts: int
    failures: list[RecognitionFailure] = field(repr=False)

    @property
    def accuracy(self) -> float:
        """The share of photos whose best answer is right."""
        return self.right / self.queries

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {"task": "recognition", "accuracy": self.accuracy, **asdict(self)}


def score_recognition(truth: Truth, answers: Iterable[Answer]) -> RecognitionReport:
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
    cases = paired(truth, answers)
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


def _failure(query: str, shown: Sequence[str], answer: Answer) -> RecognitionFailure | None:
    true, answered = Counter(shown), Counter(answer)
    if answer is not None and answered == true:
        return None
    is_best_right = answer[0] in true if answer else False
    missed, wrong = true - answered, answered - true
    return RecognitionFailure(query, is_best_right, list(missed.elements()), list(wrong.elements()))

"""What the scorers take: for each query, the true labels and the labels answered."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import count
from typing import Any, TypeAlias, TypeVar

from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image.batch import usable
from whatwhere.progress import advancing, no_progress
from whatwhere.results import Detection, Hit, Progress

Label = TypeVar("Label")
Given = TypeVar("Given")
Truth: TypeAlias = Mapping[Any, Sequence[str]]
#: Labels, best first, or None where the query could not be answered.
FoundLabels: TypeAlias = Sequence[str] | None


def pair_with_truth(truth: Mapping[Any, Label], answers: Iterable[Given]) -> list[tuple[str, Label, Given]]:
    """Each query's name, with its truth and its answer."""
    given = list(answers)
    if not truth or len(given) != len(truth):
        raise ArgumentError(
            f"need an answer for each of one or more queries, got {len(given)} for {len(truth)}"
        )
    return list(zip(map(str, truth), truth.values(), given, strict=True))


def labels_of(answers: Iterable[Sequence[Detection | Hit] | None]) -> list[FoundLabels]:
    return [None if answer is None else [entry.label for entry in answer] for answer in answers]


def collect_answers(
    answers: Iterable[Given | ImageError], total: int, progress: Progress | None
) -> list[Given | None]:
    """Collect answers as they come. A picture that could not be read gives a warning, and None."""
    done, report = count(1), progress or no_progress
    given = dict(usable(range(total), advancing(answers, lambda: report(next(done), total)), note=""))
    return [given.get(number) for number in range(total)]


def rounded(value: Any) -> Any:
    """Round every float within `value` to four places for JSON, and turn NaN into None."""
    match value:
        case float():
            return None if math.isnan(value) else round(value, 4)
        case dict():
            return {key: rounded(item) for key, item in value.items()}
        case list() | tuple():
            return [rounded(item) for item in value]
    return value

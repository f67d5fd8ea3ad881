"""What the scorers take: for each query, the true labels and the labels answered."""

import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from whatwhere.errors import ArgumentError, ImageError, WhatwhereWarning
from whatwhere.results import Detection, Hit, Progress

Label = TypeVar("Label")
Given = TypeVar("Given")
Truth: TypeAlias = Mapping[Any, Sequence[str]]
#: Labels, best first, or None where the query could not be answered.
Answer: TypeAlias = Sequence[str] | None


def paired(truth: Mapping[Any, Label], answers: Iterable[Given]) -> list[tuple[str, Label, Given]]:
    """Each query's name, with its truth and its answer."""
    given = list(answers)
    if not truth or len(given) != len(truth):
        raise ArgumentError(
            f"need an answer for each of one or more queries, got {len(given)} for {len(truth)}"
        )
    return list(zip(map(str, truth), truth.values(), given, strict=True))


def labels_of(answers: Iterable[Sequence[Detection | Hit] | None]) -> list[Answer]:
    return [None if answer is None else [entry.label for entry in answer] for answer in answers]


def gathered(
    answers: Iterable[Given | ImageError], total: int, progress: Progress | None
) -> list[Given | None]:
    """With a warning, and None, for each picture that could not be read."""
    given: list[Given | None] = []
    for answer in answers:
        if isinstance(answer, ImageError):
            warnings.warn(str(answer), WhatwhereWarning, stacklevel=3)
        given.append(None if isinstance(answer, ImageError) else answer)
        if progress is not None:
            progress(len(given), total)
    return given


def rounded(value: Any) -> Any:
    """For JSON: every float within `value` to four places, and None for NaN."""
    match value:
        case float():
            return None if math.isnan(value) else round(value, 4)
        case dict():
            return {key: rounded(item) for key, item in value.items()}
        case list() | tuple():
            return [rounded(item) for item in value]
    return value

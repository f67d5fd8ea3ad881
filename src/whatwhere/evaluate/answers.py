"""What the scorers take: for each query, the true labels and the labels answered."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from whatwhere.errors import ArgumentError

Truth: TypeAlias = Mapping[Any, Sequence[str]]
#: Labels, best first, or None where the query could not be answered.
Answer: TypeAlias = Sequence[str] | None


def paired(truth: Truth, answers: Iterable[Answer]) -> list[tuple[str, Sequence[str], Answer]]:
    """Each query's name, with its truth and its answer."""
    given = list(answers)
    if not truth or len(given) != len(truth):
        raise ArgumentError(
            f"need an answer for each of one or more queries, got {len(given)} for {len(truth)}"
        )
    return list(zip(map(str, truth), truth.values(), given, strict=True))

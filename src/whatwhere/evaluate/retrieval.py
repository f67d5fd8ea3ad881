"""Scoring rankings of a collection whose pictures come in groups."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

from whatwhere.errors import ArgumentError
from whatwhere.evaluate.answers import FoundLabels, Truth, pair_with_truth


@dataclass(frozen=True)
class RetrievalFailure:
    """A query whose first hits, as many as its group has pictures, `missed` some and held `wrong` ones."""

    query: str
    average_precision: float
    missed: list[str]
    wrong: list[str]


@dataclass(frozen=True)
class RetrievalReport:
    """How a collection was ranked for each of its grouped pictures.

    Attributes
    ----------
    mean_average_precision : float
        In 0..1, with each query's own picture left out of its ranking.
    mean_right : float
        How many of a group of n are among the first n hits, the query's own picture included. This is
        the score of UKBench [1]_, and is at most `mean_group_size`.

    References
    ----------
    .. [1] Nistér and Stewénius, "Scalable Recognition with a Vocabulary Tree", CVPR 2006.
    """

    queries: int
    mean_average_precision: float
    mean_right: float
    mean_group_size: float
    failures: list[RetrievalFailure] = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """The form that ``--json`` prints."""
        return {"task": "retrieval", **asdict(self)}


def score_retrieval(truth: Truth, rankings: Iterable[FoundLabels]) -> RetrievalReport:
    """Compare rankings with the true groups.

    Parameters
    ----------
    truth : mapping
        For each query, the labels of its group: its own, and then at least one more.
    rankings : iterable
        In the same order, labels, best first. A label counts once, and one that is absent adds nothing.

    Examples
    --------
    >>> score_retrieval({"a.jpg": ["a", "b"]}, [["a", "x", "b"]])
    RetrievalReport(queries=1, mean_average_precision=0.5, mean_right=1.0, mean_group_size=2.0)
    """
    precisions, rights, failures = [], [], []
    for query, group, answer in pair_with_truth(truth, rankings):
        if len(group) < 2:
            raise ArgumentError(f"{query}: its group must have at least two labels, got {list(group)}")
        ranking = list(dict.fromkeys(answer or ()))
        first = ranking[: len(group)]
        precisions.append(_average_precision([label for label in ranking if label != group[0]], group[1:]))
        missed = [label for label in group if label not in first]
        rights.append(len(group) - len(missed))
        if missed:
            wrong = [label for label in first if label not in group]
            failures.append(RetrievalFailure(query, precisions[-1], missed, wrong))
    sizes = map(len, truth.values())
    return RetrievalReport(len(truth), fmean(precisions), fmean(rights), fmean(sizes), failures)


def _average_precision(ranking: Sequence[str], relevant: Sequence[str]) -> float:
    """The mean, over the relevant labels, of the precision at the rank of each."""
    ranks = [rank for rank, label in enumerate(ranking, 1) if label in relevant]
    return sum(count / rank for count, rank in enumerate(ranks, 1)) / len(relevant)

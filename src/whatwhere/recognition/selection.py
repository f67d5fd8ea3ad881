"""Choosing the hypotheses that are reported, by the caller's filter and least score."""

from whatwhere.recognition.conflicts import resolve_conflicts, same_region
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.protocols import Query
from whatwhere.verification.score import SCORE_THRESHOLD

_MAX_COVERED = 0.5  # the share of a weak hypothesis's points that may lie on a better one


def select(query: Query, winners: list[Hypothesis] | None = None) -> list[Hypothesis]:
    """The wanted answers, best first. `winners` are those of `resolve_conflicts`, if it has been run.

    Every object competes for a region before any is filtered out.
    """
    found = list(resolve_conflicts(query) if winners is None else winners)
    if query.min_score < SCORE_THRESHOLD:
        # Weak hypotheses only take regions that are left over, so the sure answers stay as they are.
        weak = [each for each in query.hypotheses if 0 < each.pose_score < SCORE_THRESHOLD]
        for each in sorted(weak, key=lambda each: -each.score):
            if each.score >= query.min_score and not any(_lies_on(other, each) for other in found):
                found.append(each)
    return [
        each
        for each in found
        if (each.score if each.is_exact else each.pose_score) >= query.min_score
        and (query.wanted is None or each.view in query.wanted)
    ]


def _lies_on(better: Hypothesis, weak: Hypothesis) -> bool:
    """Few of a weak hypothesis's cells agree, so `same_region` alone would overlook it."""
    if not better.touches(weak.box):
        return False
    points = weak.photo_points if len(weak.photo_points) else weak.centre[None]
    return same_region(better, weak) or bool(better.comparison.covers(points).mean() > _MAX_COVERED)

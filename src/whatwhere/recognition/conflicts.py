"""Non-maximum suppression of hypotheses: each region of a photo gets one answer."""

import math
from collections.abc import Sequence
from dataclasses import replace

from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.look_alikes import margin
from whatwhere.recognition.protocols import Query
from whatwhere.recognition.sources.outlines import OutlineHypothesis
from whatwhere.verification.score import SCORE_THRESHOLD, max_score_for_size


def resolve_conflicts(query: Query) -> list[Hypothesis]:
    """One hypothesis for each region where an object was accepted, best first."""
    plain = query.store.textureless_views
    shapes, kept = best_outlines(query.hypotheses), []
    for each in _by_keypoints(query):
        if plain.get(each.view, 100) < 40:
            continue
        others = [other for other in shapes if _overlap(each, other)] if each.view in plain else []
        if plain.get(each.view, 100) >= 100 or not others:
            shapes = [other for other in shapes if other not in others]
            kept.append(each)
    return sorted([*kept, *shapes], key=lambda each: -each.score)


def best_outlines(hypotheses: Sequence[Hypothesis]) -> list[OutlineHypothesis]:
    """Of the accepted outlines that claim the same edges, the one that explains most of them."""
    outlines = [each for each in hypotheses if isinstance(each, OutlineHypothesis)]
    found: list[OutlineHypothesis] = []
    for each in sorted(outlines, key=lambda each: -each.placement.explained_length):
        if each.score >= SCORE_THRESHOLD and not any(
            other.placement.shares_edges(each.placement) for other in found
        ):
            found.append(each)
    return found


def _overlap(by_keypoints: Hypothesis, by_outline: Hypothesis) -> bool:
    is_within = by_keypoints.comparison.covers(by_outline.photo_points).mean() > 0.5
    return bool(is_within or by_outline.comparison.covers(by_keypoints.photo_points).mean() > 0.8)


def _by_keypoints(query: Query) -> list[Hypothesis]:
    options = query.options.conflicts
    waiting = [each for each in query.of_basis("keypoints") if each.score >= options.min_competing_score]
    waiting.sort(key=lambda each: -each.score)
    found: list[Hypothesis] = []
    while waiting and waiting[0].score >= SCORE_THRESHOLD:
        first = waiting.pop(0)
        competing = [each for each in waiting if same_region(first, each)]
        best, *others = _best_of_each_label([first, *competing], options.score_margin)
        for other in others:
            if margin(best, other, query.photo, options) < 0:
                best = other
        waiting = [each for each in waiting if each not in competing and not same_region(best, each)]
        found.append(replace(best, score=min(first.score, max_score_for_size(math.sqrt(best.area)))))
    return sorted(found, key=lambda each: -each.score)


def same_region(a: Hypothesis, b: Hypothesis) -> bool:
    """Whether `b` rests on the pixels that `a` explains. Overlapping objects do not, nor a small inset."""
    if not a.touches(b.box) or not len(points := b.comparison.agreeing_points()):
        return False
    explained = float(a.comparison.explains(points).mean())
    if a.label != b.label:
        return explained > 0.4 and 0.3 < a.area / b.area < 3.3
    covered = float(a.comparison.covers(points).mean())
    is_other_side = a.view != b.view and covered > 0.6
    return is_other_side or explained > min(max(covered / 2, 0.15), 0.4)


def _best_of_each_label(hypotheses: list[Hypothesis], score_margin: float) -> list[Hypothesis]:
    """Of hypotheses that come best score first: among those that score alike, the best aligned."""
    best: dict[str, Hypothesis] = {}
    for each in hypotheses:
        other = best.setdefault(each.label, each)
        if each.score > other.score - score_margin and each.comparison.support > other.comparison.support:
            best[each.label] = each
    return list(best.values())

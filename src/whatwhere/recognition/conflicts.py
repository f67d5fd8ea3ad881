"""Non-maximum suppression of hypotheses from all sources: each region of a photo gets one answer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from whatwhere.geometry.transforms import jacobian
from whatwhere.metrics.iou import box_iou
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.look_alikes import margin
from whatwhere.recognition.options import ConflictOptions
from whatwhere.recognition.protocols import Query
from whatwhere.recognition.sources.outlines import OutlineHypothesis
from whatwhere.verification.score import SCORE_THRESHOLD, max_score_for_size

_MIN_EXPLAINED = 0.4  # the share of a hypothesis's cells that another in its region explains
_MIN_EXPLAINED_BY_SAME_LABEL = 0.15  # the same, as for a pose one window further along a facade
_MIN_COVERED = 0.6  # the share of one hypothesis's points that lie within another's box
_MAX_AREA_RATIO = 3.3  # A smaller object is an inset, such as a logo on a pack, and both are there.
_COST_OF_CONTRADICTION = 0.025  # the share of an outline's length, for each unit of log odds
_SAME_AGREEMENT = 0.97
_CLEARLY_LESS_CONTRADICTED = 2.0  # log odds
_MAX_EDGE_GAP = 0.12  # between two faces of a box, as a share of the edge that they share
_MAX_FORESHORTENING = 0.8  # A box that shows two faces foreshortens one of them to 0.71 or less.


def resolve_conflicts(query: Query) -> list[Hypothesis]:
    """One hypothesis for each region where something agrees with a reference, best first.

    Those that the photo contradicts are among them, as look-alikes. They keep worse fits from their region.
    """
    options = query.options.conflicts
    hypotheses = [*best_outlines(query.hypotheses), *query.of_basis("keypoints")]
    waiting = [each for each in hypotheses if each.pose_score >= options.min_competing_score]
    waiting.sort(key=lambda each: (-each.score if each.score >= SCORE_THRESHOLD else 0, -each.pose_score))
    found: list[Hypothesis] = []
    while waiting and waiting[0].pose_score >= SCORE_THRESHOLD:
        first = waiting.pop(0)
        competing = [each for each in waiting if same_region(first, each)]
        best, *others = _best_of_each_label([first, *competing], query)
        for other in others:
            if margin(best, other, query.photo, options) < 0:
                best = other
        waiting = [each for each in waiting if each not in competing and not same_region(best, each)]
        # The region's best score says that something is there, and the winner's own test says what.
        pose_score = max(each.pose_score for each in (first, *competing))
        pose_score = min(pose_score, max_score_for_size(math.sqrt(best.area)))
        found.append(replace(best, score=pose_score * best.exactness, pose_score=pose_score))
    found.sort(key=lambda each: -each.score)
    found = [
        each for at, each in enumerate(found) if not any(_is_other_part(a, each, options) for a in found[:at])
    ]
    return _with_appearance(found, query)


def _with_appearance(found: list[Hypothesis], query: Query) -> list[Hypothesis]:
    """Add what the networks found in the regions that are still open.

    A verified pose is more exact than a box, so it keeps its region. A look-alike gives way only to another
    label, which then is the object that it resembles.
    """
    options = query.options.conflicts
    candidates = [each for each in query.of_basis("appearance") if each.pose_score >= SCORE_THRESHOLD]
    for each in sorted(candidates, key=lambda each: -each.evidence.log_odds):
        overlaps = box_iou([each.box], [other.box for other in found], over="smaller")[0]
        limits = [
            options.max_same_label_overlap if other.label == each.label else options.max_box_overlap
            for other in found
        ]
        others = list(compress(found, overlaps >= limits))
        if all(each.is_exact and not other.is_exact and other.label != each.label for other in others):
            found = [other for other in found if other not in others] + [each]
    return sorted(found, key=lambda each: -each.score)


def best_outlines(hypotheses: Sequence[Hypothesis]) -> list[OutlineHypothesis]:
    """Of the accepted outlines that claim the same edges, the one that explains most of them.

    A contradiction counts against that, since siblings such as two suits of cards share nearly all their
    edges.
    """

    def merit(each: OutlineHypothesis) -> tuple[bool, float]:
        cost = math.exp(-_COST_OF_CONTRADICTION * each.log_odds_against)
        return each.is_exact, each.placement.explained_length * cost

    outlines = [
        each
        for each in hypotheses
        if isinstance(each, OutlineHypothesis) and each.pose_score >= SCORE_THRESHOLD
    ]
    found: list[OutlineHypothesis] = []
    for each in sorted(outlines, key=merit, reverse=True):
        if not any(other.placement.shares_edges(each.placement) for other in found):
            found.append(each)
    return found


def same_region(a: Hypothesis, b: Hypothesis) -> bool:
    """Whether `b` rests on the pixels that `a` explains. Overlapping objects do not, nor a small inset."""
    if not a.touches(b.box) or a.basis == b.basis == "outline":  # `best_outlines` has compared those.
        return False
    is_alike_in_size = 1 / _MAX_AREA_RATIO < a.area / b.area < _MAX_AREA_RATIO
    if a.basis != b.basis:
        covered = sorted(
            int(one.comparison.covers(other.photo_points).sum()) / max(other.inliers, 1)
            for one, other in ((a, b), (b, a))
        )
        return covered[1] > _MIN_COVERED and (
            a.label == b.label or (is_alike_in_size and covered[0] > _MIN_EXPLAINED)
        )
    if not len(points := b.comparison.agreeing_points()):
        return False
    explained = float(a.comparison.explains(points).mean())
    if a.label != b.label:
        return explained > _MIN_EXPLAINED and is_alike_in_size
    share = float(a.comparison.covers(points).mean())
    is_other_view = a.view != b.view and share > _MIN_COVERED and _cover_each_other(a, b)
    return is_other_view or explained > min(max(share / 2, _MIN_EXPLAINED_BY_SAME_LABEL), _MIN_EXPLAINED)


def _best_of_each_label(hypotheses: list[Hypothesis], query: Query) -> list[Hypothesis]:
    """For each label, the best aligned of its hypotheses that score alike."""
    best = []
    for label in dict.fromkeys(each.label for each in hypotheses):
        own = [each for each in hypotheses if each.label == label]
        least = max(each.pose_score for each in own) - query.options.conflicts.score_margin
        own = [each for each in own if each.pose_score > least]
        aligned = max(
            own, key=lambda each: (_suits(each, query), each.basis == "keypoints", each.comparison.support)
        )
        # A nearly symmetric print agrees as well upside down, and only the test for contradictions sees that.
        alike = [
            each
            for each in own
            if each.comparison.agreement >= _SAME_AGREEMENT * aligned.comparison.agreement
        ]
        least_contradicted = min(alike, key=lambda each: each.log_odds_against)
        is_clearer = (
            least_contradicted.log_odds_against < aligned.log_odds_against - _CLEARLY_LESS_CONTRADICTED
        )
        best.append(least_contradicted if is_clearer else aligned)
    return best


def _suits(hypothesis: Hypothesis, query: Query) -> bool:
    """Whether its source is the more exact one for its view."""
    if hypothesis.basis == "keypoints" and hypothesis.agreement > _SAME_AGREEMENT:
        return True
    keypoints = query.store.textureless_views.get(hypothesis.view, math.inf)
    return (hypothesis.basis == "outline") == (keypoints < query.options.conflicts.min_keypoints_over_outline)


def _is_other_part(a: Hypothesis, b: Hypothesis, options: ConflictOptions) -> bool:
    """Whether `b` is another face of the box, or of the building, that `a` has found."""
    if a.label != b.label or a.basis == "outline" or not options.merges_planes:
        return False
    if a.view != b.view:
        return _share_an_edge(a, b) and min(map(_foreshortening, (a, b))) < _MAX_FORESHORTENING
    # Of two instances that overlap so much, the one in front would agree nearly everywhere.
    is_partial = max(a.agreement, b.agreement) < options.max_agreement_of_planes
    return is_partial and _cover_each_other(a, b)


def _cover_each_other(a: Hypothesis, b: Hypothesis) -> bool:
    return all(one.comparison.covers(other.centre[None])[0] for one, other in ((a, b), (b, a)))


def _share_an_edge(a: Hypothesis, b: Hypothesis) -> bool:
    """Neighbouring faces run along their common edge in opposite directions."""
    a_starts, a_ends = a.corners[:, None], np.roll(a.corners, -1, axis=0)[:, None]
    b_starts, b_ends = b.corners, np.roll(b.corners, -1, axis=0)
    gaps = np.linalg.norm([a_starts - b_ends, a_ends - b_starts], axis=3).max(axis=0)
    return bool((gaps < _MAX_EDGE_GAP * np.linalg.norm(a_ends - a_starts, axis=2)).any())


def _foreshortening(hypothesis: Hypothesis) -> float:
    centre = hypothesis.reference.template.corners.mean(axis=0).tolist()
    scales = np.linalg.svd(np.reshape(jacobian(hypothesis.comparison.matrix.tolist(), *centre), (2, 2)))[1]
    return float(scales[1] / scales[0])

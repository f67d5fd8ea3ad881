"""Hypotheses from local features: retrieval, pose clustering and spatial verification.

D. Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 60(2), 2004, section 7.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import outline, transform_points
from whatwhere.geometry.points import box_of
from whatwhere.geometry.quadrilateral import area_of
from whatwhere.keypoints.view_synthesis import LazyQueryView, QueryView
from whatwhere.recognition.filters import WantedViews
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.protocols import Proposals, Query, Retriever, Verifier
from whatwhere.recognition.shortlist import (
    CandidateView,
    match_exhaustive,
    match_guided,
    poses_of,
    shortlist,
    worth_matching,
)
from whatwhere.recognition.verifiers.planar import verify_planar
from whatwhere.simd import in_parallel
from whatwhere.verification.score import SCORE_THRESHOLD

_SAME_POSE = 0.05  # the error of most matches under another pose, as a share of the object's side
_MIN_EXPLAINED = 0.6  # the share of a pose's matches on a confident object that makes it a part of that


@dataclass(frozen=True, kw_only=True)
class _PoseSource:
    """Verifies the poses of candidates. It gives a candidate up after `patience` failures in a row."""

    min_inliers: int = 4
    patience: int = 2
    retriever: Retriever = shortlist
    verifier: Verifier = verify_planar

    def _verify_candidate(
        self, query: Query, view: QueryView, candidate: CandidateView, hypotheses: list[Hypothesis]
    ) -> None:
        """Add a hypothesis for each pose that neither the query nor `hypotheses` already covers."""
        if query.store.textureless_views.get(candidate.view, math.inf) < query.options.proposal.min_keypoints:
            return
        failures, size = 0, query.store.reference(candidate.view).size
        min_area = (query.options.proposal.min_side * query.photo.greys.pixel_size) ** 2
        earlier = query.of_basis("keypoints")
        for pose in poses_of(query.store, candidate, self.min_inliers):
            if area_of(outline(view.to_photo @ pose.matrix, size)) < min_area:
                continue
            in_photo = transform_points(view.to_photo, candidate.in_query.points[pose.inliers])
            matches = candidate.view, candidate.in_reference.points[pose.inliers], in_photo
            box = box_of(in_photo)
            if any(
                each.touches(box) and _is_redundant(query, each, *matches) for each in earlier + hypotheses
            ):
                continue
            hypotheses.append(self.verifier(query, view, candidate, pose))
            failures = 0 if hypotheses[-1].pose_score >= SCORE_THRESHOLD else failures + 1
            if failures == self.patience:
                break


@dataclass(frozen=True)
class KeypointSource(_PoseSource):
    """Proposes the poses that the keypoints of some views of the photo vote for.

    Attributes
    ----------
    views : function
        Chooses the views of a query's photo.
    max_candidates : int
        So many of the shortlist are verified on the matches that the inverted file gives.
    exhaustive_rows : int
        The best are matched again on whole descriptors, until they have about so many together.
    """

    views: Callable[[Query], Sequence[LazyQueryView]]
    max_candidates: int
    exhaustive_rows: int = 0

    def propose(self, query: Query) -> list[Proposals]:
        least, counts = query.options.proposal.min_keypoints, query.store.textureless_views.values()
        if len(counts) == len(query.store) and max(counts, default=0) < least:
            return []
        # Views that are searched together see none of each other's hypotheses, so threads cannot change the
        # answer.
        return list(in_parallel(lambda view: self._search(query, view()), self.views(query)))

    def _search(self, query: Query, view: QueryView) -> Proposals:
        """Search all stored views, and then the wanted ones, which others may have crowded out."""
        hypotheses = list[Hypothesis]()
        votes = self._search_among(query, view, None, hypotheses)
        if query.wanted is not None:
            known = len(hypotheses)
            votes += self._search_among(query, view, query.wanted, hypotheses)
            for each in hypotheses[known:]:
                if each.pose_score >= SCORE_THRESHOLD:  # Its unwanted siblings must have their chance too.
                    hypotheses += RectifiedSource().rectify_and_rematch(query, each).hypotheses
        return Proposals(hypotheses, len(view.features), votes)

    def _search_among(
        self, query: Query, view: QueryView, among: WantedViews | None, hypotheses: list[Hypothesis]
    ) -> list[tuple[int, int]]:
        """Verify a view's candidates, and then those of its unexplained keypoints, while that finds more."""
        options, votes = query.options.proposal, list[tuple[int, int]]()
        points = transform_points(view.to_photo, view.features.points)
        is_open = ~explained(points, confident(query, query.of_basis("keypoints") + hypotheses))
        while is_open.sum() >= self.min_inliers:
            features, known = view.features[is_open], len(hypotheses)
            candidates = self.retriever(query.store, features, among=among)
            votes += [(each.view, each.cluster) for each in candidates]
            for rank, candidate in enumerate(candidates):
                # Beside a confident object, a weak candidate waits for the shortlist of the other keypoints.
                waits = options.repeats_shortlist and confident(query, hypotheses[known:])
                is_promising = candidate.support >= options.strong_support or (
                    rank < self.max_candidates and not waits
                )
                if is_promising and candidate.cluster >= self.min_inliers:
                    self._verify_candidate(query, view, candidate, hypotheses)
            best = worth_matching(query.store, candidates, self.exhaustive_rows)
            for candidate in in_parallel(partial(match_exhaustive, query.store, features=features), best):
                self._verify_candidate(query, view, candidate, hypotheses)

            newly_explained = is_open & explained(points, confident(query, hypotheses[known:]))
            if newly_explained.sum() < self.min_inliers or not options.repeats_shortlist:
                break
            is_open &= ~newly_explained
        return votes


@dataclass(frozen=True, kw_only=True)
class RectifiedSource(_PoseSource):
    """Warps the photo by uncertain poses and matches again. If one is right, far more keypoints match."""

    patience: int = 1

    def propose(self, query: Query) -> list[Proposals]:
        matched = [each for _, each in query.results if each.keypoints or each.rematched]
        if not matched or matched[-1].rematched:  # The stage before was skipped.
            return []
        return list(in_parallel(partial(self.rectify_and_rematch, query), _uncertain(query)))

    def rectify_and_rematch(self, query: Query, uncertain: Hypothesis) -> Proposals:
        options, reference, hypotheses = query.options.proposal, uncertain.reference, list[Hypothesis]()
        scale = min(2 * math.sqrt(uncertain.area) / query.photo.greys.pixel_size / reference.template.side, 1)
        width, height = (max(round(side * scale), 1) for side in reference.size)
        to_photo = uncertain.comparison.matrix @ np.diag([1 / scale, 1 / scale, 1])
        view = query.photo.rectified(to_photo, (width, height))
        if options.guides_matching:
            candidate = match_guided(query.store, uncertain.view, view.features, scale)
        else:
            candidate = match_exhaustive(query.store, uncertain.view, view.features)
        self._verify_candidate(query, view, candidate, hypotheses)
        if any(each.pose_score >= SCORE_THRESHOLD for each in hypotheses):
            for other in self.retriever(query.store, view.features):
                if other.view != uncertain.view and other.support >= options.min_look_alike_support:
                    self._verify_candidate(query, view, other, hypotheses)
        return Proposals(hypotheses, len(view.features), rematched=uncertain)


def confident(query: Query, hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Those whose keypoints need not be matched again."""
    least = query.options.proposal.confident_score
    return [each for each in hypotheses if each.pose_score >= least and each.score >= SCORE_THRESHOLD]


def explained(points: NDArray[np.float64], hypotheses: Sequence[Hypothesis]) -> NDArray[np.bool_]:
    """Which of the photo's (N, 2) `points` lie in a cell that agrees with one of `hypotheses`."""
    is_explained = np.zeros(len(points), bool)
    if len(points) and hypotheses:
        box = box_of(points)
        for hypothesis in hypotheses:
            if hypothesis.touches(box):
                is_explained |= hypothesis.comparison.explains(points)
    return is_explained


def _uncertain(query: Query) -> list[Hypothesis]:
    """The most promising hypotheses in doubt, at poses that have not been rectified yet."""
    options, hypotheses = query.options.proposal, query.of_basis("keypoints")
    sure, chosen = confident(query, hypotheses), list[Hypothesis]()
    done = [proposals.rematched for _, proposals in query.results if proposals.rematched]
    for each in sorted(hypotheses, key=lambda each: -each.pose_score):
        if len(chosen) == options.max_rematches or each.pose_score < options.min_rematch_score:
            break
        matches = each.view, each.reference_points, each.photo_points
        is_new = not any(_is_same_pose(other, *matches) for other in done + chosen)
        if is_new and each not in sure and explained(each.photo_points, sure).mean() < 0.5:
            chosen.append(each)
    return chosen


def _is_same_pose(hypothesis: Hypothesis, view: int, in_reference: NDArray, in_photo: NDArray) -> bool:
    """Whether most of these matches with a stored `view` fit the pose of `hypothesis`."""
    if hypothesis.view != view:
        return False
    errors = np.hypot(*(transform_points(hypothesis.comparison.matrix, in_reference) - in_photo).T)
    return bool(2 * np.count_nonzero(errors < _SAME_POSE * math.sqrt(hypothesis.area)) > len(errors))


def _is_redundant(
    query: Query, hypothesis: Hypothesis, view: int, in_reference: NDArray, in_photo: NDArray
) -> bool:
    """Whether `hypothesis` makes a pose with these matches not worth verifying."""
    options = query.options.proposal
    if _is_same_pose(hypothesis, view, in_reference, in_photo):
        is_confident = hypothesis.pose_score >= options.confident_score
        return is_confident or len(in_photo) < options.min_inlier_gain * hypothesis.inliers
    is_far_weaker = len(in_photo) < options.min_inlier_share * hypothesis.inliers
    return (
        is_far_weaker
        and bool(confident(query, [hypothesis]))
        and bool(hypothesis.comparison.explains(in_photo).mean() > _MIN_EXPLAINED)
    )

"""Which stored views a photo may show, and which of their keypoints match its own."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from whatwhere.geometry import Fit, find_poses, strongest_clusters
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.match.ratio_test import match
from whatwhere.lazy import cached_property
from whatwhere.recognition.filters import WantedViews
from whatwhere.recognition.store import ReferenceStore

_SHORTLIST_DEPTH = 30
_CHANCE_CLUSTER = 0.25  # times the root of the number of matches
_RATIO = 0.92  # Lowe's ratio test is lenient here, since pose clustering removes the wrong matches.
_MIN_ROWS = 300  # A view with fewer features is no cheaper to match and verify.
_MAX_INSTANCES = 256
_POSITION_COPIES = 6  # the weight of a keypoint's position beside its descriptor, in guided matching


@dataclass(eq=False)
class CandidateView:
    """A shortlisted view with its tentative matches, best first.

    The matches are some `rows` of those of the whole shortlist, and are sliced only when they are needed.
    """

    view: int
    matches: tuple[Features, Features]  # in the references, and in the query
    rows: slice
    is_exhaustive: bool = False  # They come from whole descriptors, not from the inverted file.
    cluster: int = 0  # how many of them vote for one pose
    is_guided: bool = False  # They were sought only near where a pose expects them.

    @cached_property
    def in_reference(self) -> Features:
        return self.matches[0][self.rows]

    @cached_property
    def in_query(self) -> Features:
        return self.matches[1][self.rows]

    @property
    def chance(self) -> float:
        """The size of the cluster that so many wrong matches would give."""
        return _CHANCE_CLUSTER * math.sqrt(self.rows.stop - self.rows.start)

    @property
    def support(self) -> float:
        """How many more matches vote for one pose than would by chance."""
        return max(self.cluster - self.chance, 0)


def shortlist(
    store: ReferenceStore, features: Features, depth: int = _SHORTLIST_DEPTH, among: WantedViews | None = None
) -> list[CandidateView]:
    """The `depth` views that share most visual words with `features`, re-ranked by pose clustering.

    A catalog of a few views has no inverted file, and all of them are matched exhaustively.
    """
    ranked = store.rank(features, depth, among)
    if ranked is None and (
        views := tuple(each for each in store.view_ids() if among is None or each in among)
    ):
        known, seen = zip(*(match_exhaustive(store, view, features).matches for view in views), strict=True)
        in_query = Features.joined(seen)
    elif ranked:
        views, _, indices, known, _ = zip(*ranked, strict=True)
        in_query = features.without_descriptors()[np.concatenate(indices)]
    else:
        return []
    matches, counts = (Features.joined(known), in_query), [len(each) for each in known]
    ends = [0, *accumulate(counts)]
    # The largest matched coordinate stands in for each picture's size, which the index does not hold.
    extents = np.maximum.reduceat(np.append(matches[0].points, 1), 2 * np.array(ends[:-1])).clip(1)
    clusters = strongest_clusters(*matches, np.column_stack([extents, extents]), counts)
    candidates = [
        CandidateView(view, matches, slice(*span), ranked is None, cluster)
        for view, span, cluster in zip(views, pairwise(ends), clusters.tolist(), strict=True)
    ]
    return sorted(candidates, key=lambda each: each.chance - each.cluster)


def worth_matching(store: ReferenceStore, candidates: list[CandidateView], rows: int) -> list[int]:
    """The best views to match exhaustively: as many as have about `rows` features together."""
    views = []
    for candidate in candidates:
        if candidate.is_exhaustive or rows < _MIN_ROWS:
            break
        views.append(candidate.view)
        rows -= max(len(store.reference(candidate.view).features), _MIN_ROWS)
    return views


def match_exhaustive(store: ReferenceStore, view: int, features: Features) -> CandidateView:
    """Match every feature with its nearest in one view, so that look-alikes do not spoil the ratio test."""
    return _matched(view, store.reference(view).features, features)


def match_guided(store: ReferenceStore, view: int, features: Features, scale: float) -> CandidateView:
    """As `match_exhaustive`, for `features` that lie about where the view's do, times `scale`.

    The position is appended to each descriptor, so that a window is not confused with the others of its
    facade.
    """
    reference = store.reference(view)
    side = max(reference.size)
    known, seen = _with_positions(reference.features, side), _with_positions(features, side * scale)
    return replace(_matched(view, known, seen), is_guided=True)


def poses_of(store: ReferenceStore, candidate: CandidateView, min_inliers: int) -> list[Fit]:
    """The possible instances of a candidate, in the frame of the features that it was matched with."""
    size = store.reference(candidate.view).size
    return find_poses(
        candidate.in_reference, candidate.in_query, size, limit=_MAX_INSTANCES, min_inliers=min_inliers
    )


def _matched(view: int, known: Features, seen: Features) -> CandidateView:
    in_query, in_reference = match(seen, known, ratio=_RATIO).T
    matches = known.without_descriptors()[in_reference], seen.without_descriptors()[in_query]
    return CandidateView(view, matches, slice(0, len(in_query)), is_exhaustive=True)


def _with_positions(features: Features, side: float) -> Features:
    positions = (features.points * (127 / side)).clip(0, 127).astype(np.uint8)
    descriptors = np.hstack([features.descriptors, np.tile(positions, _POSITION_COPIES)])
    return replace(features, descriptors=descriptors)

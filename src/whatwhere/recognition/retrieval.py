"""Ranking a catalog's labels by their similarity to a photo, or to a part of one.

1. The inverted file ranks the views by their words.
2. The best are ranked again by how many of their matches agree on a pose [1]_. The postings tell that.
   Only a view with few such matches is decoded, to verify it by its edges.
3. Query expansion: if several views are verified, their features within the query's region make a second
   query, which reaches views that are too unlike the first [2]_.
4. In a neural catalog, the places that verified views leave go by the networks' similarity, fused with the
   matches.

References
----------
.. [1] J. Philbin, O. Chum, M. Isard, J. Sivic and A. Zisserman, "Object retrieval with large
   vocabularies and fast spatial matching", CVPR 2007.
.. [2] O. Chum, J. Philbin, J. Sivic, M. Isard and A. Zisserman, "Total recall: automatic query expansion
   with a generative feature model for object retrieval", ICCV 2007.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry import transform_points
from whatwhere.image import ImageLike
from whatwhere.image.io.loading import cut_out
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.view_synthesis import QueryImage, QueryView
from whatwhere.recognition.conflicts import best_outlines
from whatwhere.recognition.filters import WantedViews
from whatwhere.recognition.localisation import MIN_INLIERS, VERIFIED_SUPPORT, box_in_reference, verified_pose
from whatwhere.recognition.pipeline import OUTLINES, run_stages
from whatwhere.recognition.protocols import Query
from whatwhere.recognition.shortlist import CandidateView, poses_of, shortlist
from whatwhere.recognition.sources.outlines import is_textureless_likely
from whatwhere.recognition.store import ReferenceStore
from whatwhere.results import Hit
from whatwhere.verification.score import SCORE_THRESHOLD

_SPARE_VIEWS = 30  # ranked beyond `top`, since geometry may lift them into it
_VERIFIED = VERIFIED_SUPPORT  # It scores 0.5.
_UNVERIFIED = 0.99 * _VERIFIED  # the most support without a pose
_PATIENCE = 3  # After so many views have failed, those with still fewer matches are not compared.
_EXPANSION_RANKS = slice(1, 4)  # The very best view is too like the query to add much.
_MAX_EXPANSION_FEATURES = 500
_MATCHES_SHARE = 0.05  # of a fused ranking. A few matches that give no pose are mostly chance.
_MAX_FUSED_BY_MATCHES = 8  # views that the networks compare for their matches alone


class _Ranked(NamedTuple):
    """A view's support, and if it is verified, the map from its stored picture to the query's original."""

    support: float
    pose: NDArray[np.float64] | None = None


_NONE = _Ranked(0)


def search(
    store: ReferenceStore,
    image: ImageLike,
    top: int,
    region: Sequence[float] | None,
    min_score: float = 0,
    wanted: WantedViews | None = None,
) -> list[Hit]:
    if not isinstance(top, Integral) or top < 1:
        raise ArgumentError(f"top must be a whole number of at least 1, got {top!r}")
    photo = QueryImage(image if region is None else cut_out(image, region))
    seen, by_outline, depth = photo.coarse(), None, top + _SPARE_VIEWS
    while True:
        views = _by_keypoints(store, photo, seen, depth, top, wanted)
        if by_outline is None:
            by_outline = _by_outline(Query(store, photo, wanted=wanted), views)
        views |= {
            view: own for view, own in by_outline.items() if own.support > views.get(view, _NONE).support
        }
        ranked = sorted(views.items(), key=lambda entry: -entry[1].support)
        if len(hits := _hits(store, ranked, top, photo.size)) == top:
            break
        if len(ranked) < depth:  # No other view shares a word with the query.
            others = store.each_view() if wanted is None else wanted.ids.tolist()
            hits = _hits(store, chain(ranked, ((view, _NONE) for view in others)), top, photo.size)
            break
        depth *= 4  # A few labels took every place with their views.
    if store.is_neural and min_score < SCORE_THRESHOLD and not all(hit.verified for hit in hits):
        hits = _hits(store, _fused(store, photo, ranked, top, wanted), top, photo.size)
    return [hit for hit in hits if hit.score >= min_score]


def _fused(
    store: ReferenceStore,
    photo: QueryImage,
    ranked: list[tuple[int, _Ranked]],
    top: int,
    wanted: WantedViews | None,
) -> list[tuple[int, _Ranked]]:
    """The verified views as they were, and then the others by their appearance and their matches."""
    from whatwhere.recognition.appearance_ranking import ranked_by_appearance  # Other searches never load it.

    supports = {view: own.support for view, own in ranked if own.pose is None}
    similarities = ranked_by_appearance(store, photo, top, wanted, list(supports)[:_MAX_FUSED_BY_MATCHES])
    fused = {
        view: _Ranked(
            (1 - _MATCHES_SHARE) * _UNVERIFIED * similarity + _MATCHES_SHARE * supports.get(view, 0)
        )
        for view, similarity in similarities.items()
    }
    fused |= {view: own for view, own in ranked if own.pose is not None}
    return sorted(fused.items(), key=lambda entry: -entry[1].support)


def _hits(
    store: ReferenceStore, ranked: Iterable[tuple[int, _Ranked]], top: int, size: tuple[int, int]
) -> list[Hit]:
    """The first `top` labels of ranked views, for a query of `size`."""
    hits: dict[str, Hit] = {}
    for view, (support, pose) in ranked:
        if (label := store.label(view)) not in hits:
            box = None if pose is None else box_in_reference(store.reference(view), pose, size)
            hits[label] = Hit(label, support / (support + _VERIFIED), box, store.nth(view))
            if len(hits) == top:
                break
    return list(hits.values())


def _by_keypoints(
    store: ReferenceStore,
    photo: QueryImage,
    seen: QueryView,
    depth: int,
    top: int,
    wanted: WantedViews | None,
) -> dict[int, _Ranked]:
    """The likeliest views, by how many more matches agree on a pose than would by chance.

    Those that are verified have a support of `_VERIFIED` or more, and the others have less.
    """
    candidates, views = shortlist(store, seen.features, depth, wanted), dict[int, _Ranked]()
    labels, failures = set[str](), 0  # the labels that are verified
    for candidate in candidates:
        label, support, pose = store.label(candidate.view), candidate.support, None
        may_be_listed = label not in labels and len(labels) < top
        if may_be_listed and (support >= _VERIFIED or failures < _PATIENCE):
            pose = verified_pose(store, candidate, photo, seen.to_photo)
            failures += pose is None and candidate.cluster >= MIN_INLIERS
        if pose is None:
            views[candidate.view] = _Ranked(min(support, _UNVERIFIED))
        else:
            labels.add(label)
            views[candidate.view] = _Ranked(
                support if support >= _VERIFIED else _just_verified(support), pose
            )

    strong = [candidate for candidate in candidates if candidate.support >= _VERIFIED]
    if len(strong) > 1 and len(labels) < top:
        expansion = Features.joined(
            [_expansion_features(store, candidate, seen.features) for candidate in strong[_EXPANSION_RANKS]]
        )
        for candidate in shortlist(store, expansion, depth, wanted):
            own, expanded = views.get(candidate.view, _NONE).support, candidate.support
            if own < _VERIFIED <= expanded:  # A hit from query expansion always ranks below a verified one.
                views[candidate.view] = _Ranked(own + (_VERIFIED - own) * expanded / (expanded + _VERIFIED))
    return views


def _just_verified(support: float) -> float:
    """For a view that only its pixels verify. It follows those with many matches, and keeps its order."""
    return _VERIFIED + support / _VERIFIED / 10


def _by_outline(query: Query, by_keypoints: dict[int, _Ranked]) -> dict[int, _Ranked]:
    """The textureless views that nearly fit, by how well they do."""
    verified, wanted = [view for view, own in by_keypoints.items() if own.pose is not None], query.wanted
    if verified and not is_textureless_likely(query, verified):
        return {}
    hypotheses = run_stages(query, [OUTLINES]).hypotheses
    best, views = best_outlines(hypotheses), dict[int, _Ranked]()
    for each in hypotheses:
        # An outline whose edges another one explains better counts half.
        fit = each.score * each.agreement * (1 if each in best else 0.5)
        support = _VERIFIED * fit / (1 - fit)
        if each in best and each.score >= SCORE_THRESHOLD:
            ranked = _Ranked(max(support, _just_verified(min(support, _VERIFIED))), each.comparison.matrix)
        else:
            ranked = _Ranked(min(support, _UNVERIFIED))
        if (wanted is None or each.view in wanted) and ranked.support >= views.get(each.view, _NONE).support:
            views[each.view] = ranked
    return views


def _expansion_features(store: ReferenceStore, candidate: CandidateView, query: Features) -> Features:
    """The features of a verified view that lie within the query, moved to where they would be there."""
    features, poses = store.reference(candidate.view).features, poses_of(store, candidate, _VERIFIED // 2)
    if not poses:
        return features[:0]
    arms = features.scales[:, None] * np.column_stack([np.cos(features.angles), np.sin(features.angles)])
    points = transform_points(poses[0].matrix, features.points).astype(np.float32)
    across, down = (transform_points(poses[0].matrix, features.points + arms) - points).astype(np.float32).T
    moved = Features(
        points, np.hypot(across, down), np.arctan2(down, across) % math.tau, features.descriptors
    )
    within = (points >= query.points.min(axis=0)) & (points <= query.points.max(axis=0))
    return moved[within.all(axis=1)][:_MAX_EXPANSION_FEATURES]

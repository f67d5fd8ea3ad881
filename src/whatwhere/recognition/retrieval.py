"""Ranking a catalog's labels by their similarity to a photo, or to a part of one.

1. The inverted file ranks the views by their words.
2. The best are ranked again by how many of their matches agree on a pose [1]_. The postings tell that, so
   no stored picture is decoded.
3. Query expansion: if several views are verified, their features within the query's region make a second
   query, which reaches views that are too unlike the first [2]_.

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

import numpy as np

from whatwhere.errors import ArgumentError
from whatwhere.geometry import transform_points
from whatwhere.image import ImageLike
from whatwhere.image.io.loading import cut_out
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.recognition.conflicts import best_outlines
from whatwhere.recognition.pipeline import OUTLINES, run_stages
from whatwhere.recognition.protocols import Query
from whatwhere.recognition.shortlist import CandidateView, poses_of, shortlist
from whatwhere.recognition.store import ReferenceStore
from whatwhere.results import Hit

_SPARE_VIEWS = 30  # ranked beyond `top`, since geometry may lift them into it
_VERIFIED = 10  # the support that scores 0.5
_EXPANSION_RANKS = slice(1, 4)  # The very best view is too like the query to add much.
_MAX_EXPANSION_FEATURES = 500


def search(store: ReferenceStore, image: ImageLike, top: int, region: Sequence[float] | None) -> list[Hit]:
    if not isinstance(top, Integral) or top < 1:
        raise ArgumentError(f"top must be a whole number of at least 1, got {top!r}")
    photo = QueryImage(image if region is None else cut_out(image, region))
    features, by_outline = photo.coarse().features, _support_of_outlines(store, photo)
    depth = top + _SPARE_VIEWS
    while True:
        support = _support(store, features, depth, top)
        support |= {view: value for view, value in by_outline.items() if value > support.get(view, 0)}
        ranked = sorted(support.items(), key=lambda entry: -entry[1])
        if len(hits := _hits(store, ranked, top)) == top:
            return hits
        if len(ranked) < depth:  # No other view shares a word with the query.
            return _hits(store, chain(ranked, ((view, 0) for view in store.each_view())), top)
        depth *= 4  # A few labels took every place with their views.


def _hits(store: ReferenceStore, ranked: Iterable[tuple[int, float]], top: int) -> list[Hit]:
    """The first `top` labels of views that come with their support."""
    scores: dict[str, float] = {}
    for view, support in ranked:
        scores.setdefault(store.label(view), support / (support + _VERIFIED))
        if len(scores) == top:
            break
    return [Hit(label, score) for label, score in scores.items()]


def _support(store: ReferenceStore, features: Features, depth: int, top: int) -> dict[int, float]:
    """For each of the likeliest views, how many more matches agree on a pose than would by chance."""
    candidates = shortlist(store, features, depth)
    support = {candidate.view: candidate.support for candidate in candidates}
    verified = [candidate for candidate in candidates if support[candidate.view] >= _VERIFIED]
    if len(verified) > 1 and len({store.label(candidate.view) for candidate in verified}) < top:
        expansion = Features.joined(
            [_expansion_features(store, candidate, features) for candidate in verified[_EXPANSION_RANKS]]
        )
        for candidate in shortlist(store, expansion, depth):
            own, expanded = support.get(candidate.view, 0), candidate.support
            if own < _VERIFIED <= expanded:  # A hit from query expansion always ranks below a verified one.
                support[candidate.view] = own + (_VERIFIED - own) * expanded / (expanded + _VERIFIED)
    return support


def _support_of_outlines(store: ReferenceStore, photo: QueryImage) -> dict[int, float]:
    """For the textureless views that nearly fit, a support that ranks them by how well they do."""
    hypotheses = run_stages(Query(store, photo), [OUTLINES]).hypotheses
    best = best_outlines(hypotheses)
    # An outline whose edges another one explains better counts half.
    fits = sorted(
        (each.score * each.agreement * (1 if each in best else 0.5), each.view) for each in hypotheses
    )
    return {view: _VERIFIED * fit / (1 - fit) for fit, view in fits}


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

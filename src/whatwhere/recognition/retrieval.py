"""Ranking a catalog's labels by their likeness to a photo, or to a part of one.

1. The inverted file ranks the views by their words.
2. The best are ranked again by how many of their matches agree on a pose [1]_. The postings tell that, so
   no stored picture is decoded.
3. Several verified views are a sign that the catalog holds more. What they show of the query's subject is
   then a second query, which reaches views too unlike the first [2]_.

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

from whatwhere.catalog.snapshot import Snapshot
from whatwhere.errors import ArgumentError
from whatwhere.geometry import transform_points
from whatwhere.image import ImageLike
from whatwhere.image.io.loading import cut_out
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.view_synthesis import QueryImage
from whatwhere.recognition.shortlist import Lead, poses_of, shortlist
from whatwhere.results import Hit

_SPARE_VIEWS = 30  # ranked beyond `top`, since geometry may lift them into it
_VERIFIED = 10  # the support that scores 0.5
_LENDERS = slice(1, 4)  # The very best view is too like the query to add much.
_LENT_FEATURES = 500


def search(snapshot: Snapshot, image: ImageLike, top: int, region: Sequence[float] | None) -> list[Hit]:
    if not isinstance(top, Integral) or top < 1:
        raise ArgumentError(f"top must be a whole number of at least 1, got {top!r}")
    photo = QueryImage(image if region is None else cut_out(image, region))
    features, by_outline = photo.coarse().features, _support_of_outlines(snapshot, photo)
    depth = top + _SPARE_VIEWS
    while True:
        support = _support(snapshot, features, depth, top)
        support |= {view: value for view, value in by_outline.items() if value > support.get(view, 0)}
        ranked = sorted(support.items(), key=lambda entry: -entry[1])
        if len(hits := _hits(snapshot, ranked, top)) == top:
            return hits
        if len(ranked) < depth:  # No other view shares a word with the query.
            return _hits(snapshot, chain(ranked, ((view, 0) for view in snapshot.each_view())), top)
        depth *= 4  # A few labels took every place with their views.


def _hits(snapshot: Snapshot, ranked: Iterable[tuple[int, float]], top: int) -> list[Hit]:
    """The first `top` labels of views that come with their support."""
    scores: dict[str, float] = {}
    for view, support in ranked:
        scores.setdefault(snapshot.label(view), support / (support + _VERIFIED))
        if len(scores) == top:
            break
    return [Hit(label, score) for label, score in scores.items()]


def _support(snapshot: Snapshot, features: Features, depth: int, top: int) -> dict[int, float]:
    """For each of the likeliest views, how many more matches agree on a pose than would by chance."""
    leads = shortlist(snapshot, features, depth)
    support = {lead.view: lead.support for lead in leads}
    verified = [lead for lead in leads if support[lead.view] >= _VERIFIED]
    if len(verified) > 1 and len({snapshot.label(lead.view) for lead in verified}) < top:
        lent = Features.joined([_lent_by(snapshot, lead, features) for lead in verified[_LENDERS]])
        for lead in shortlist(snapshot, lent, depth):
            own, hearsay = support.get(lead.view, 0), lead.support
            if own < _VERIFIED <= hearsay:  # Hearsay closes the gap to a verified view only in part.
                support[lead.view] = own + (_VERIFIED - own) * hearsay / (hearsay + _VERIFIED)
    return support


def _support_of_outlines(snapshot: Snapshot, photo: QueryImage) -> dict[int, float]:
    """For the plain views that come near to fitting, a support that ranks them by how well they do."""
    if not snapshot.plain_views:
        return {}
    from whatwhere.recognition.outline_source import ShapeSearch

    shapes = ShapeSearch(snapshot, photo)
    shapes.look()
    return {view: _VERIFIED * value / (1 - value) for view, value in shapes.likenesses().items()}


def _lent_by(snapshot: Snapshot, lead: Lead, query: Features) -> Features:
    """The features of a verified view that lie within the query, moved to where they would be there."""
    features, poses = snapshot.reference(lead.view).features, poses_of(snapshot, lead, _VERIFIED // 2)
    if not poses:
        return features[:0]
    arms = features.scales[:, None] * np.column_stack([np.cos(features.angles), np.sin(features.angles)])
    points = transform_points(poses[0].matrix, features.points).astype(np.float32)
    across, down = (transform_points(poses[0].matrix, features.points + arms) - points).astype(np.float32).T
    moved = Features(
        points, np.hypot(across, down), np.arctan2(down, across) % math.tau, features.descriptors
    )
    within = (points >= query.points.min(axis=0)) & (points <= query.points.max(axis=0))
    return moved[within.all(axis=1)][:_LENT_FEATURES]

"""Which views a glance may show, and which of their keypoints match its own."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whatwhere.catalog.references import WORKING_SIDE
from whatwhere.catalog.snapshot import Snapshot
from whatwhere.geometry import Fit, find_poses, strongest_clusters
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.matching import match

_SHORTLIST = 30
_RATIO = 0.85
_MOST_INSTANCES = 256


class Lead(NamedTuple):
    """A shortlisted view with its tentative matches, row by row and best first."""

    view: int
    in_reference: Features
    in_glance: Features
    cluster: int  # how many of them vote for one pose
    is_exact: bool = False  # They come from whole descriptors, not from the index.


def shortlist(snapshot: Snapshot, features: Features) -> list[Lead]:
    """The views that share most words with `features`, those whose matches agree on a pose first."""
    candidates = snapshot.rank(features, _SHORTLIST)
    if candidates is None:
        return [exact_lead(snapshot, view, features) for view in snapshot.view_ids()]
    if not candidates:
        return []
    in_references = Features.joined([candidate.keypoints for candidate in candidates])
    in_glance = features.without_descriptors()[
        np.concatenate([candidate.query_indices for candidate in candidates])
    ]
    counts = [len(candidate.keypoints) for candidate in candidates]
    # A typical size will do for the bins, and needs no picture to be read.
    clusters = strongest_clusters(
        in_references, in_glance, np.full((len(counts), 2), WORKING_SIDE / 2), counts
    )
    ends = np.cumsum(counts).tolist()
    leads = [
        Lead(candidate.document, candidate.keypoints, in_glance[end - count : end], cluster)
        for candidate, end, count, cluster in zip(candidates, ends, counts, clusters.tolist(), strict=True)
    ]
    return sorted(leads, key=lambda lead: -lead.cluster)


def exact_lead(snapshot: Snapshot, view: int, features: Features) -> Lead:
    """Match every feature with its nearest in one view. The ratio test sees no other view's look-alikes."""
    return _lead(view, snapshot.reference(view).features, features)


def guided_lead(snapshot: Snapshot, view: int, features: Features, zoom: float) -> Lead:
    """As `exact_lead`, for `features` that lie about where the view's do, times `zoom`.

    Position joins the descriptor, so that a window is no longer confused with the others of its facade.
    """
    reference = snapshot.reference(view)
    side = max(reference.size)
    return _lead(view, _with_positions(reference.features, side), _with_positions(features, side * zoom))


def poses_of(snapshot: Snapshot, lead: Lead, min_inliers: int) -> list[Fit]:
    """The possible instances of a lead's view, in its glance."""
    size = snapshot.reference(lead.view).size
    return find_poses(lead.in_reference, lead.in_glance, size, limit=_MOST_INSTANCES, min_inliers=min_inliers)


def _lead(view: int, known: Features, seen: Features) -> Lead:
    in_glance, in_reference = match(seen, known, ratio=_RATIO).T
    sides = known.without_descriptors()[in_reference], seen.without_descriptors()[in_glance]
    return Lead(view, *sides, cluster=len(in_glance), is_exact=True)


def _with_positions(features: Features, side: float) -> Features:
    positions = (features.points * (127 / side)).clip(0, 127).astype(np.uint8)
    return replace(features, descriptors=np.hstack([features.descriptors, np.tile(positions, 6)]))

"""Which views a glance may show, and which of their keypoints match its own."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from whatwhere.catalog.snapshot import Snapshot
from whatwhere.geometry import Fit, find_poses, strongest_clusters
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.matching import match

_SHORTLIST = 30
_CHANCE = 0.25
_RATIO = 0.92
_FEWEST_ROWS = 300  # Fewer features than this make a view no cheaper to follow.
_MOST_INSTANCES = 256


class Lead(NamedTuple):
    """A shortlisted view with its tentative matches, row by row and best first."""

    view: int
    in_reference: Features
    in_glance: Features
    is_exact: bool = False  # They come from whole descriptors, not from the index.
    cluster: int = 0  # how many of them vote for one pose

    @property
    def chance(self) -> float:
        """The cluster that so many wrong matches would give."""
        return _CHANCE * math.sqrt(len(self.in_glance))

    @property
    def support(self) -> float:
        return max(self.cluster - self.chance, 0)


def shortlist(snapshot: Snapshot, features: Features, depth: int = _SHORTLIST) -> list[Lead]:
    """The `depth` views that share most words with `features`, the best supported first."""
    candidates, keypoints = snapshot.rank(features, depth), features.without_descriptors()
    if candidates is None:
        leads = [exact_lead(snapshot, view, features) for view in snapshot.view_ids()]
    else:
        leads = [Lead(each.document, each.keypoints, keypoints[each.query_indices]) for each in candidates]
    if not leads:
        return []
    clusters = strongest_clusters(
        Features.joined([lead.in_reference for lead in leads]),
        Features.joined([lead.in_glance for lead in leads]),
        [(side := lead.in_reference.points.max(initial=1), side) for lead in leads],  # about the picture's
        [len(lead.in_glance) for lead in leads],
    )
    leads = [lead._replace(cluster=cluster) for lead, cluster in zip(leads, clusters.tolist(), strict=True)]
    return sorted(leads, key=lambda lead: -lead.cluster + lead.chance)


def worth_matching(snapshot: Snapshot, leads: list[Lead], rows: int) -> list[int]:
    """The best views that have no exact lead yet: as many as have about `rows` features together."""
    views = []
    for lead in leads:
        if lead.is_exact or rows < _FEWEST_ROWS:
            break
        views.append(lead.view)
        rows -= max(len(snapshot.reference(lead.view).features), _FEWEST_ROWS)
    return views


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
    return Lead(view, *sides, is_exact=True)


def _with_positions(features: Features, side: float) -> Features:
    positions = (features.points * (127 / side)).clip(0, 127).astype(np.uint8)
    return replace(features, descriptors=np.hstack([features.descriptors, np.tile(positions, 6)]))

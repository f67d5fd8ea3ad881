"""Which views a glance may show, and which of their keypoints match its own."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from whatwhere.catalog.snapshot import Snapshot
from whatwhere.geometry import Fit, find_poses, strongest_clusters
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.match.ratio_test import match
from whatwhere.lazy import cached_property

_SHORTLIST = 30
_CHANCE = 0.25
_RATIO = 0.92
_FEWEST_ROWS = 300  # Fewer features than this make a view no cheaper to follow.
_MOST_INSTANCES = 256


@dataclass(eq=False)
class Lead:
    """A shortlisted view with its tentative matches, row by row and best first.

    They are some `rows` of those of a whole shortlist, and are cut out only if the lead is followed.
    """

    view: int
    sides: tuple[Features, Features]
    rows: slice
    is_exact: bool = False  # They come from whole descriptors, not from the index.
    cluster: int = 0  # how many of them vote for one pose
    is_guided: bool = False  # They were sought only near where a pose expects them.

    @cached_property
    def in_reference(self) -> Features:
        return self.sides[0][self.rows]

    @cached_property
    def in_glance(self) -> Features:
        return self.sides[1][self.rows]

    @property
    def chance(self) -> float:
        """The cluster that so many wrong matches would give."""
        return _CHANCE * math.sqrt(self.rows.stop - self.rows.start)

    @property
    def support(self) -> float:
        return max(self.cluster - self.chance, 0)


def shortlist(snapshot: Snapshot, features: Features, depth: int = _SHORTLIST) -> list[Lead]:
    """The `depth` views that share most words with `features`, the best supported first."""
    candidates = snapshot.rank(features, depth)
    if candidates is None and (views := snapshot.view_ids()):
        known, seen = zip(*(exact_lead(snapshot, view, features).sides for view in views), strict=True)
        in_glance = Features.joined(seen)
    elif candidates:
        views, _, indices, known, _ = zip(*candidates, strict=True)
        in_glance = features.without_descriptors()[np.concatenate(indices)]
    else:
        return []
    sides, counts = (Features.joined(known), in_glance), [len(each) for each in known]
    ends = [0, *accumulate(counts)]
    extents = np.maximum.reduceat(np.append(sides[0].points, 1), 2 * np.array(ends[:-1])).clip(1)
    clusters = strongest_clusters(*sides, np.column_stack([extents, extents]), counts)  # about the pictures'
    leads = [
        Lead(view, sides, slice(*span), candidates is None, cluster)
        for view, span, cluster in zip(views, pairwise(ends), clusters.tolist(), strict=True)
    ]
    return sorted(leads, key=lambda lead: lead.chance - lead.cluster)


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
    lead = _lead(view, _with_positions(reference.features, side), _with_positions(features, side * zoom))
    return replace(lead, is_guided=True)


def poses_of(snapshot: Snapshot, lead: Lead, min_inliers: int) -> list[Fit]:
    """The possible instances of a lead's view, in its glance."""
    size = snapshot.reference(lead.view).size
    return find_poses(lead.in_reference, lead.in_glance, size, limit=_MOST_INSTANCES, min_inliers=min_inliers)


def _lead(view: int, known: Features, seen: Features) -> Lead:
    in_glance, in_reference = match(seen, known, ratio=_RATIO).T
    sides = known.without_descriptors()[in_reference], seen.without_descriptors()[in_glance]
    return Lead(view, sides, slice(0, len(in_glance)), is_exact=True)


def _with_positions(features: Features, side: float) -> Features:
    positions = (features.points * (127 / side)).clip(0, 127).astype(np.uint8)
    return replace(features, descriptors=np.hstack([features.descriptors, np.tile(positions, 6)]))

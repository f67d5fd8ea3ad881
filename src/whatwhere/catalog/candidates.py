"""From a glance at a photo to trials: shortlist views, match them, vote for poses and test each."""

from typing import NamedTuple

import numpy as np

from whatwhere.catalog.references import WORKING_SIDE
from whatwhere.catalog.snapshot import Snapshot
from whatwhere.catalog.trials import Trial
from whatwhere.geometry import Fit, find_poses, strongest_clusters, transform_points
from whatwhere.geometry.scores import ACCEPTED, score
from whatwhere.geometry.verification import best_of_repeats, verify
from whatwhere.image.mipmap import Mipmap
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.glances import Glance
from whatwhere.keypoints.matching import match

_SHORTLIST = 30
_RATIO = 0.85
_FIRM_INLIERS = 20  # A pose from fewer may be several cells off.


class Lead(NamedTuple):
    """A shortlisted view with its tentative matches, row by row and best first."""

    view: int
    in_reference: Features
    in_glance: Features
    cluster: int  # how many of them vote for one pose
    is_exact: bool = False


def shortlist(snapshot: Snapshot, features: Features) -> list[Lead]:
    """The views that share most words with `features`, those whose matches agree on a pose first."""
    candidates = snapshot.rank(features, _SHORTLIST)
    if candidates is None:
        return [exact_lead(snapshot, view, features) for view in snapshot.view_ids()]
    if not candidates:
        return []
    keypoints = features.without_descriptors()
    in_references = Features.joined([candidate.keypoints for candidate in candidates])
    in_glance = keypoints[np.concatenate([candidate.query_indices for candidate in candidates])]
    counts = [len(candidate.keypoints) for candidate in candidates]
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
    reference = snapshot.reference(view)
    in_glance, in_reference = match(features, reference.features, ratio=_RATIO).T
    keypoints = reference.features.without_descriptors()[in_reference]
    return Lead(view, keypoints, features.without_descriptors()[in_glance], len(in_glance), True)


def poses_of(snapshot: Snapshot, lead: Lead, min_inliers: int) -> list[Fit]:
    size = snapshot.reference(lead.view).size
    return find_poses(lead.in_reference, lead.in_glance, size, limit=256, min_inliers=min_inliers)


def try_pose(snapshot: Snapshot, lead: Lead, pose: Fit, glance: Glance, greys: Mipmap) -> Trial:
    reference = snapshot.reference(lead.view)
    reference_points = lead.in_reference.points[pose.inliers]
    photo_points = transform_points(glance.to_photo, lead.in_glance.points[pose.inliers])
    comparison = verify(
        reference.pattern, greys, glance.to_photo @ pose.matrix, len(photo_points) < _FIRM_INLIERS
    )
    value, flaw = score(comparison, len(photo_points)), None
    if value >= ACCEPTED:
        placed = best_of_repeats(reference.pattern, greys, comparison)
        if placed is None:
            value, flaw = 0, "the pattern repeats, and fits as well one tile further"
        comparison = placed or comparison
    label = snapshot.label(lead.view)
    return Trial(lead.view, label, reference, reference_points, photo_points, comparison, value, flaw)

"""Spatial and photometric verification of a homography that keypoint matches propose."""

import numpy as np

from whatwhere.geometry import Fit, transform_points
from whatwhere.geometry.multiview.epipolar_inliers import rigid_inliers
from whatwhere.keypoints.view_synthesis import QueryImage, QueryView
from whatwhere.recognition.hypothesis import Hypothesis
from whatwhere.recognition.protocols import Query
from whatwhere.recognition.reference import Reference
from whatwhere.recognition.shortlist import CandidateView
from whatwhere.recognition.verifiers.contradiction import check_contradictions
from whatwhere.verification.colour import colour_correlations
from whatwhere.verification.comparison import Comparison
from whatwhere.verification.refine import verify
from whatwhere.verification.repeats import best_of_repeats
from whatwhere.verification.score import SCORE_THRESHOLD, PoseEvidence, evidence_of, is_partial_match


def verify_planar(query: Query, view: QueryView, candidate: CandidateView, pose: Fit) -> Hypothesis:
    """Refine a pose on the pixels, gather the evidence for it, and score it."""
    store, photo, options = query.store, query.photo, query.options.verification
    reference, inliers = store.reference(candidate.view), pose.inliers
    on_plane = int(np.count_nonzero(inliers))
    is_rough = on_plane < options.firm_inliers
    comparison = verify(reference.template, photo.greys, view.to_photo @ pose.matrix, is_rough)
    if candidate.is_exhaustive and comparison.agreement < options.planar_agreement:
        inliers = rigid_inliers(candidate.in_reference, candidate.in_query, reference.size, pose)

    off_plane = max(int(np.count_nonzero(inliers)) - on_plane - options.chance_epipolar_inliers, 0)
    by_chance = options.chance_guided_inliers * candidate.is_guided
    evidence = evidence_of(comparison, max(on_plane + off_plane - by_chance, 3))
    if evidence.needs_colours:
        evidence = with_colours(evidence, comparison, reference, photo)
    rejection = None
    if evidence.score >= SCORE_THRESHOLD:
        placed = (
            best_of_repeats(reference.template, photo.greys, comparison)
            if options.checks_repeats
            else comparison
        )
        if placed is None:
            rejection = "ambiguous"
        elif options.rejects_partial_matches and is_partial_match(comparison, evidence, on_plane, off_plane):
            rejection = "only a part"
        comparison = placed or comparison
    score = 0.0 if rejection else evidence.score
    hypothesis = Hypothesis(
        candidate.view,
        store.label(candidate.view),
        store.nth(candidate.view),
        reference,
        candidate.in_reference.points[inliers],
        transform_points(view.to_photo, candidate.in_query.points[inliers]),
        comparison,
        evidence,
        pose_score=score,
        score=score,
        rejection=rejection,
    )
    # Anything that may win a region is tested.
    may_win = score >= query.options.conflicts.min_competing_score
    return check_contradictions(query, hypothesis) if may_win else hypothesis


def with_colours(
    evidence: PoseEvidence, comparison: Comparison, reference: Reference, photo: QueryImage
) -> PoseEvidence:
    """`evidence` with its measures of colour, for which both pictures are decoded again."""
    tone, hue = colour_correlations(comparison, reference.colours, photo.greys, photo.colours)
    return evidence._replace(tone=tone, hue=hue)

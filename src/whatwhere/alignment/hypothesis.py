"""Verifying a proposed pose on the pixels, and deciding whether enough agrees to accept it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.alignment.inputs import AlignmentInput
from whatwhere.alignment.proposals import Proposal, rectified_proposal
from whatwhere.alignment.refusals import Refusal
from whatwhere.geometry import fit_robustly, transform_points
from whatwhere.lazy import cached_property
from whatwhere.verification.orientation_blocks import MIDDLE_BLOCKS, BlockComparison
from whatwhere.verification.overlap import Overlap, overlap_of
from whatwhere.verification.symmetric_comparison import (
    CLEAR_AGREEMENT,
    MANY_MATCHES,
    SymmetricComparison,
    verify_overlap,
)
from whatwhere.verification.watermarks import MAX_WATERMARK_SHARE, is_upright, may_be_watermark

#: As a share of either picture. A smaller overlap may be nothing but a logo or a caption.
MIN_OVERLAP = 0.1
#: As a share of the overlap's side. What agrees and is narrower is one line.
MIN_BREADTH = 0.04

_MIN_SUPPORT = 12  # cells
_MAX_CHANCE_MATCHES = 60  # that the letters of two different pages give
_MIN_VARIETY = 0.7
_MIN_FIXED_SHARE = 0.6  # of what agrees, which larger blocks must confirm in both directions
_MIN_REMATCH_AGREEMENT = 0.35
_INLIER_DISTANCE = 0.02  # of the overlap's side
_MAX_PARALLAX = 0.12  # of the overlap's side, between two planes of one scene


@dataclass(frozen=True, eq=False)
class PairHypothesis:
    """A proposal, and the comparison of the two pictures at its refined pose."""

    proposal: Proposal
    comparison: SymmetricComparison

    @property
    def overlap(self) -> Overlap:
        return self.comparison.overlap

    @property
    def is_clear(self) -> bool:
        """Whether most of the overlap agrees."""
        is_enough = self.comparison.agreement >= CLEAR_AGREEMENT and self._is_substantial
        return is_enough and not may_be_watermark(self.comparison) and not self._slides

    @property
    def needs_rematch(self) -> bool:
        """Whether much agrees on few matches. Such a pose is often right near them, and wrong elsewhere."""
        is_promising = (
            self.proposal.count < MANY_MATCHES and self.comparison.agreement >= _MIN_REMATCH_AGREEMENT
        )
        return is_promising and self._is_substantial and not is_upright(self.comparison)

    @property
    def refusal(self) -> Refusal:
        """The test that a hypothesis failed, if it was not accepted."""
        if not self.comparison.confirms(MANY_MATCHES):
            return Refusal.UNRELATED
        if not self._is_large:
            return Refusal.SMALL_OVERLAP
        if not self._is_substantial or self._slides:
            return Refusal.LINE
        return Refusal.STAMP if self.comparison.confirms(self.proposal.count) else Refusal.FEW_MATCHES

    def is_a_plane_among(self, hypotheses: Sequence["PairHypothesis"]) -> bool:
        """Whether what agrees is a plane of a deeper scene, and not a watermark on unrelated photos."""
        if not (self.comparison.confirms(self.proposal.count) and self._is_substantial) or self._slides:
            return False
        close = [
            other
            for other in hypotheses
            if self.overlap.distance_to(other.overlap.matrix, self.proposal.points_a) < _MAX_PARALLAX
            and other._is_substantial
        ]
        # A watermark's pose may come out skewed from few matches, so the one with most matches decides.
        if not is_upright(max(close, key=lambda other: other.proposal.count).comparison):
            return True
        # A camera that moves sideways leaves a plane upright too, but then other planes explain the rest.
        # The copies of a tiled watermark agree in the same cells as this pose, and other planes elsewhere.
        others = [other.comparison for other in close if not other.comparison.subsumes(self.comparison)]
        return self.comparison.agreement_with(others) >= MAX_WATERMARK_SHARE

    def covers(self, proposal: Proposal) -> bool:
        """Whether verifying `proposal` would only give this hypothesis again."""
        return inliers_of(self.overlap, proposal).mean() > 0.8 and proposal.count < 1.5 * self.proposal.count

    @cached_property
    def _slides(self) -> bool:
        """Whether only parallel lines agree, as on any two pages of text. Many matches vouch for more."""
        if self.proposal.count > _MAX_CHANCE_MATCHES or self.comparison.variety >= _MIN_VARIETY:
            return False
        is_fixed = BlockComparison(self.overlap, MIDDLE_BLOCKS).inliers(np.eye(3))
        return bool(is_fixed.sum() < _MIN_FIXED_SHARE * self.comparison.agreement * len(is_fixed))

    @property
    def _is_large(self) -> bool:
        return max(self.overlap.shares) >= MIN_OVERLAP and self.comparison.support >= _MIN_SUPPORT

    @cached_property
    def _is_substantial(self) -> bool:
        return self._is_large and self.comparison.breadth >= MIN_BREADTH


def verify_proposal(
    a: AlignmentInput, b: AlignmentInput, proposal: Proposal, model: str
) -> PairHypothesis | None:
    """None if `model` cannot follow the proposal, or it leaves the pictures too little in common."""
    first = _verified(a, b, proposal, model)
    rematched = rectified_proposal(a, b, first.overlap) if first and first.needs_rematch else None
    if rematched is not None and rematched.count >= MANY_MATCHES:
        return _verified(a, b, rematched, model) or first
    return first


def inliers_of(overlap: Overlap, proposal: Proposal) -> NDArray[np.bool_]:
    """Which matches of a proposal agree with the overlap's matrix."""
    errors = transform_points(overlap.matrix, proposal.points_a) - proposal.points_b
    return np.hypot(*errors.T) < _INLIER_DISTANCE * overlap.side_in_b


def _verified(a: AlignmentInput, b: AlignmentInput, proposal: Proposal, model: str) -> PairHypothesis | None:
    overlap = overlap_of(a, b, proposal.matrix)
    if overlap is not None and model != "projective":
        threshold = _INLIER_DISTANCE * overlap.side_in_b
        fit = fit_robustly(model, proposal.points_a, proposal.points_b, threshold=threshold)
        overlap = overlap.under(fit.matrix) if fit else None
    if overlap is None or max(overlap.shares) < MIN_OVERLAP / 2:
        return None
    return PairHypothesis(proposal, verify_overlap(overlap, model))

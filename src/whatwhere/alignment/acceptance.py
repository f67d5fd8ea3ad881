"""Testing a proposal on the pixels, and how much must agree for it to be believed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.alignment.overlap import Overlap, Side, overlap_of
from whatwhere.alignment.proposals import Proposal, closer_proposal
from whatwhere.alignment.symmetric_comparison import Overlay, settled
from whatwhere.geometry import fit_robustly, transform_points
from whatwhere.lazy import cached_property

# Shares of the overlap's detail that agree: more than chance gives, most, and more than a watermark covers.
_PARTIAL, _CLEAR, _BEYOND_A_STAMP = 0.3, 0.6, 0.75

_LEAST_SHARE = 0.1  # of either picture; a smaller overlap may be nothing but a logo or a caption
_PROMISING = 0.35  # worth matching anew
_LEAST_SUPPORT = 12  # cells
_LEAST_BREADTH = 0.04  # of the overlap's side
_MATCHES_IF_PARTIAL, _MATCHES_IF_CLEAR = 20, 4  # The less agrees, the likelier are look-alike parts.
_UPRIGHT, _NEAR, _PARALLAX = 0.006, 0.02, 0.12  # of the overlap's side


@dataclass(frozen=True, eq=False)
class Trial:
    """A proposal, and the pictures compared once its pose has settled."""

    proposal: Proposal
    overlay: Overlay

    @property
    def is_clear(self) -> bool:
        """Whether most of the overlap agrees."""
        if self.overlay.agreement < _CLEAR or not self._is_substantial():
            return False
        return self.overlay.agreement >= _BEYOND_A_STAMP or not self.is_upright

    @property
    def wants_matches(self) -> bool:
        """Whether much agrees on few matches. Such a pose is often right near them, and bent elsewhere."""
        is_promising = self.proposal.count < _MATCHES_IF_PARTIAL and self.overlay.agreement >= _PROMISING
        return is_promising and self._is_substantial() and not self.is_upright

    def is_a_plane_among(self, trials: Sequence["Trial"]) -> bool:
        """Whether a part agrees that is a plane of a deeper scene, and not a stamp on unrelated photos."""
        if not (self._has_enough_matches() and self._is_substantial()):
            return False
        overlap, points = self.overlay.overlap, self.proposal.points_a
        close = [
            trial
            for trial in trials
            if overlap.distance_to(trial.overlay.overlap.matrix, points) < _PARALLAX
            and trial._is_substantial()
        ]
        # A stamp fitted to few matches may come out askew, so the best matched pose speaks for them all.
        if not max(close, key=lambda trial: trial.proposal.count).is_upright:
            return True
        # A camera that moves sideways leaves a plane upright too, but then other planes fill in the rest.
        # The copies of a tiled stamp agree where this one does, and planes agree elsewhere.
        others = [trial.overlay for trial in close if not trial.overlay.repeats(self.overlay)]
        return self.overlay.agreement_with(others) >= _BEYOND_A_STAMP

    def covers(self, proposal: Proposal) -> bool:
        """Whether trying `proposal` would only repeat this trial."""
        is_near = near(self.overlay.overlap, proposal)
        return is_near.mean() > 0.8 and proposal.count < 1.5 * self.proposal.count

    def _has_enough_matches(self) -> bool:
        clarity = (self.overlay.agreement - _PARTIAL) / (_CLEAR - _PARTIAL)
        needed = _MATCHES_IF_PARTIAL ** (1 - clarity) * _MATCHES_IF_CLEAR**clarity
        return clarity >= 0 and self.proposal.count >= needed

    def _is_substantial(self) -> bool:
        overlay = self.overlay
        is_large = max(overlay.overlap.shares) >= _LEAST_SHARE and overlay.support >= _LEAST_SUPPORT
        return is_large and overlay.breadth >= _LEAST_BREADTH

    @cached_property
    def is_upright(self) -> bool:
        """Whether what agrees is only scaled and shifted, as a watermark, caption or logo is."""
        overlap, in_a = self.overlay.overlap, self.overlay.agreeing_points()
        in_b = transform_points(overlap.matrix, in_a)
        in_a, in_b = in_a - in_a.mean(axis=0), in_b - in_b.mean(axis=0)
        misses = in_b - in_a * np.linalg.norm(in_b) / np.linalg.norm(in_a)
        return float(np.median(np.hypot(*misses.T))) < _UPRIGHT * overlap.side_in_b


def try_proposal(a: Side, b: Side, proposal: Proposal, model: str) -> Trial | None:
    """None if `model` cannot follow the proposal, or it leaves the pictures too little in common."""
    trial = _tried(a, b, proposal, model)
    closer = closer_proposal(trial.overlay.overlap) if trial and trial.wants_matches else None
    if closer is not None and closer.count >= _MATCHES_IF_PARTIAL:
        return _tried(a, b, closer, model) or trial
    return trial


def _tried(a: Side, b: Side, proposal: Proposal, model: str) -> Trial | None:
    overlap = overlap_of(a, b, proposal.matrix)
    if overlap is not None and model != "projective":
        fit = fit_robustly(model, proposal.points_a, proposal.points_b, threshold=_NEAR * overlap.side_in_b)
        overlap = overlap.under(fit.matrix) if fit else None
    if overlap is None or max(overlap.shares) < _LEAST_SHARE / 2:
        return None
    return Trial(proposal, settled(overlap, model))


def near(overlap: Overlap, proposal: Proposal) -> NDArray[np.bool_]:
    """Which matches of a proposal lie about where the overlap has them."""
    misses = transform_points(overlap.matrix, proposal.points_a) - proposal.points_b
    return np.hypot(*misses.T) < _NEAR * overlap.side_in_b

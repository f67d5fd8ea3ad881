"""Testing a proposal on the pixels, and how much must agree for it to be believed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import fit_robustly, transform_points
from whatwhere.mosaic.overlap import Overlap, overlap_of
from whatwhere.mosaic.overlays import Overlay
from whatwhere.mosaic.proposals import Proposal
from whatwhere.mosaic.refinement import settled
from whatwhere.mosaic.sides import Side

# Shares of the overlap's detail that agree: more than chance gives, most, and more than a watermark covers.
_PARTIAL, _CLEAR, _BEYOND_A_STAMP = 0.25, 0.6, 0.75

_LEAST_SHARE = 0.1  # of either picture; a smaller overlap may be nothing but a logo or a caption
_LEAST_SUPPORT = 12  # cells
_FIRM_MATCHES = 7  # Fewer may be chance, and need a clear agreement.
_NEAR, _PARALLAX = 0.02, 0.12  # of the overlap's side


@dataclass(frozen=True, eq=False)
class Trial:
    """A proposal, and the pictures compared once its pose has settled."""

    proposal: Proposal
    overlay: Overlay

    @property
    def is_clear(self) -> bool:
        """Whether most of the overlap agrees."""
        agreement = self.overlay.agreement
        is_enough = agreement >= _BEYOND_A_STAMP or (agreement >= _CLEAR and not self._is_upright())
        return is_enough and self._is_substantial()

    def is_a_plane_among(self, trials: Sequence["Trial"]) -> bool:
        """Whether a part agrees that is a plane of a deeper scene, and not a stamp on unrelated photos."""
        if self.overlay.agreement < _PARTIAL or not (self._is_firm() and self._is_substantial()):
            return False
        if not self._is_upright():
            return True
        # A camera that moves sideways leaves a plane upright too, but then others lie close by.
        overlap, points = self.overlay.overlap, self.proposal.points_a
        planes = [
            trial.overlay
            for trial in trials
            if trial is not self and overlap.distance_to(trial.overlay.overlap.matrix, points) < _PARALLAX
        ]
        return self.overlay.agreement_with(planes) >= _BEYOND_A_STAMP

    def covers(self, proposal: Proposal) -> bool:
        """Whether trying `proposal` would only repeat this trial."""
        is_near = near(self.overlay.overlap, proposal)
        return is_near.mean() > 0.8 and proposal.count < 1.5 * self.proposal.count

    def _is_firm(self) -> bool:
        return self.proposal.count >= _FIRM_MATCHES

    def _is_substantial(self) -> bool:
        return max(self.overlay.overlap.shares) >= _LEAST_SHARE and self.overlay.support >= _LEAST_SUPPORT

    def _is_upright(self) -> bool:
        """Whether what agrees is only scaled and shifted, as a watermark, caption or logo is."""
        in_a = self.overlay.agreeing_points()
        if len(in_a) < 2:
            return True
        in_b = transform_points(self.overlay.overlap.matrix, in_a)
        in_a, in_b = in_a - in_a.mean(axis=0), in_b - in_b.mean(axis=0)
        misses = in_b - in_a * np.linalg.norm(in_b) / np.linalg.norm(in_a)
        return bool(
            np.median(np.hypot(*misses.T)) < np.sqrt(self.overlay.overlap.area_in_b) / self.overlay.side
        )


def try_proposal(a: Side, b: Side, proposal: Proposal, model: str) -> Trial | None:
    """None if `model` cannot follow the proposal, or it leaves the pictures too little in common."""
    overlap = overlap_of(a, b, proposal.matrix)
    if overlap is not None and model != "projective":
        fit = fit_robustly(model, proposal.points_a, proposal.points_b, threshold=_tolerance(overlap))
        overlap = overlap.under(fit.matrix) if fit else None
    if overlap is None or max(overlap.shares) < _LEAST_SHARE / 2:
        return None
    return Trial(proposal, settled(overlap, model))


def near(overlap: Overlap, proposal: Proposal) -> NDArray[np.bool_]:
    """Which matches of a proposal lie about where the overlap has them."""
    return proposal.agree_with(overlap.matrix, _tolerance(overlap))


def _tolerance(overlap: Overlap) -> float:
    return _NEAR * float(np.sqrt(overlap.area_in_b))

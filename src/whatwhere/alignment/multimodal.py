"""Verifying a rough pose between pictures that share few edges, such as those of two sensors or seasons.

The pose is corrected on blocks at three sizes, and dropped at the first that shows no promise.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.alignment.block_fit import fit_blocks
from whatwhere.alignment.hypothesis import MIN_BREADTH, MIN_OVERLAP
from whatwhere.alignment.proposals import Proposal
from whatwhere.alignment.refusals import Refusal
from whatwhere.geometry import fit, transform_points
from whatwhere.geometry.transforms import jacobian
from whatwhere.lazy import cached_property
from whatwhere.verification.orientation_blocks import (
    COARSE_BLOCKS,
    FINE_BLOCKS,
    MIDDLE_BLOCKS,
    BlockComparison,
    BlockSizes,
)
from whatwhere.verification.overlap import Overlap


class _Level(NamedTuple):
    sizes: BlockSizes
    blurs: tuple[float, ...]  # pixels, one for each step of the fit
    min_significance: float  # without which a pose goes no further


_COARSE = _Level(COARSE_BLOCKS, (3, 2, 2, 1.4, 1), 2.0)
_MIDDLE = _Level(MIDDLE_BLOCKS, (2, 2, 1.4, 1), 3.0)
_FINE = _Level(FINE_BLOCKS, (2, 1.4, 1.4), 6.0)
_MIN_SIGNIFICANCE = 15.0  # of the middle and the fine size together
_MIN_BLOCKS = 12
_SETTLED = 2.0  # pixels. A pose that moved farther is compared again at the same size.
_MIN_ALIKE_POLARITY = 0.4
_MAX_REPEATS = 2
_MAX_IDENTICAL = 0.1  # of a block
_MAX_IDENTICAL_INLIERS = 1 / 3
_MIN_DEVIATIONS = 7.0  # of the mean rank from chance
_CLEAR_RANK, _MIN_DEVIATIONS_IF_CLEAR = 0.72, 4.5
_MIN_SCENE_SCORE, _SCORE_PER_SHARE = 8.0, 6.0  # The more blocks agree, the more a real scene scores.
_MAX_UPRIGHT_SKEW = 0.05
_MIN_TILT = 2.0
_MAX_LOGO_SHARE = 0.2
_MIN_TIED_SHARE, _MIN_TIED_STAMP_SHARE = 0.85, 0.6  # of the pose's own share of inliers
_MIN_RESTRICTED_SHARE = 0.5  # of the inliers, which a simpler model must keep


@dataclass(frozen=True, eq=False)
class BlockHypothesis:
    """A pose that was fitted to the blocks of `comparison`, and which of them agree with it."""

    overlap: Overlap
    model: str
    level: _Level
    comparison: BlockComparison
    inliers: NDArray[np.bool_]
    significance: float

    @property
    def is_identical(self) -> NDArray[np.bool_]:
        return self.comparison.identical_shares >= _MAX_IDENTICAL

    @property
    def proposal(self) -> Proposal:
        """The blocks that agree, as matches."""
        comparison = self.comparison
        centres, shifts = comparison.centres[self.inliers], comparison.shifts[self.inliers]
        to_b = comparison.overlap.matrix @ comparison.to_a
        return Proposal(
            self.overlap.matrix,
            transform_points(comparison.to_a, centres),
            transform_points(to_b, centres + shifts),
        )


@dataclass(frozen=True, eq=False)
class MultimodalHypothesis:
    """A pose at the middle size, where most is judged, and at the largest size that shows it."""

    middle: BlockHypothesis
    finest: BlockHypothesis

    @property
    def is_alike(self) -> bool:
        """Whether the pictures are much the same, or one is the other's negative."""
        return bool(abs(self.finest.comparison.polarities.mean()) > _MIN_ALIKE_POLARITY)

    @property
    def is_negative(self) -> bool:
        """Whether most agreeing edges run from dark to light in one picture and the reverse in the other."""
        return bool(self.finest.comparison.polarities.mean() < 0)

    def refusal(self, score: float) -> Refusal | None:
        """Another explanation for what agrees, if any. `score` is the best of `correlation_peaks`."""
        if self.finest.comparison.breadth(self.finest.inliers) < MIN_BREADTH:
            return Refusal.LINE
        sizes = self.middle, self.finest
        identical = sum(np.count_nonzero(each.inliers & each.is_identical) for each in sizes)
        inliers = sum(np.count_nonzero(each.inliers) for each in sizes)
        # No stamp is slanted, and a logo on two things seen from two sides does not cover so much.
        is_slanted_plane = self._tilt > _MIN_TILT and self.finest.inliers.mean() > _MAX_LOGO_SHARE
        if identical <= _MAX_IDENTICAL_INLIERS * inliers or is_slanted_plane:
            return Refusal.REPEATS if _fits_one_tile_further(self.middle, _MIN_TIED_SHARE) else None
        # What is the very same in both may be a stamp. The rest must then agree too, and so must thumbnails,
        # in which a watermark that lies all over them has faded.
        if not _agrees_elsewhere(sizes) or (
            score < _MIN_SCENE_SCORE + _SCORE_PER_SHARE * self.finest.inliers.mean() and self._is_upright
        ):
            return Refusal.STAMP
        return Refusal.REPEATS if _fits_one_tile_further(self.middle, _MIN_TIED_STAMP_SHARE) else None

    @cached_property
    def _jacobian(self) -> NDArray[np.float64]:
        found = self.finest
        return np.reshape(
            jacobian(found.overlap.matrix.tolist(), *found.proposal.points_a.mean(axis=0)), (2, 2)
        )

    @property
    def _tilt(self) -> float:
        return float(np.linalg.cond(self._jacobian))

    @property
    def _is_upright(self) -> bool:
        (a, b), (c, d) = self._jacobian.tolist()
        return max(abs(b), abs(c), abs(a - d)) < _MAX_UPRIGHT_SKEW * a

    def restricted_to(self, model: str) -> BlockHypothesis | None:
        """The pose as a transform of `model`. None if that is too simple for it."""
        free = self.finest
        if model in {"projective", free.model}:
            return free
        proposal = free.proposal
        start = free.overlap.under(fit(model, proposal.points_a, proposal.points_b))
        found = _corrected(start, free.level, model, may_add_perspective=False)
        return (
            found if found and found.inliers.mean() >= _MIN_RESTRICTED_SHARE * free.inliers.mean() else None
        )


def verify_on_blocks(overlap: Overlap, model: str) -> MultimodalHypothesis | None:
    """Correct a rough pose, which is "affine" or "projective". None if chance could give what agrees."""
    coarse = _corrected(overlap, _COARSE, model)
    middle = coarse and _corrected(coarse.overlap, _MIDDLE, coarse.model)
    if coarse is None or middle is None:
        return None
    if coarse.overlap.shift_to(middle.overlap) * middle.comparison.side > _SETTLED:
        middle = _corrected(middle.overlap, _MIDDLE, middle.model) or middle
    fine = _corrected(middle.overlap, _FINE, middle.model)
    significance = middle.significance + (fine.significance if fine else 0)
    return MultimodalHypothesis(middle, fine or middle) if significance >= _MIN_SIGNIFICANCE else None


def _corrected(
    overlap: Overlap | None, level: _Level, model: str, may_add_perspective: bool = True
) -> BlockHypothesis | None:
    if overlap is None or max(overlap.shares) < MIN_OVERLAP:
        return None
    comparison = BlockComparison(overlap, level.sizes)
    if len(comparison.centres) < _MIN_BLOCKS:
        return None
    correction, _, model = fit_blocks(comparison, model, level.blurs, may_add_perspective=may_add_perspective)
    if (better := comparison.corrected_by(correction)) is None:
        return None
    found = BlockHypothesis(
        better, model, level, comparison, comparison.inliers(correction), comparison.significance(correction)
    )
    return found if found.significance >= level.min_significance else None


def _agrees_elsewhere(sizes: Sequence[BlockHypothesis]) -> bool:
    """Whether the blocks that are not identical fit better than chance: many a little, or a few clearly."""
    ranks = np.concatenate([each.comparison.ranks[~each.is_identical] for each in sizes])
    if not len(ranks):
        return False
    deviations = (ranks.mean() - 0.5) * math.sqrt(12 * len(ranks))
    return bool(deviations >= (_MIN_DEVIATIONS_IF_CLEAR if ranks.mean() >= _CLEAR_RANK else _MIN_DEVIATIONS))


def _fits_one_tile_further(found: BlockHypothesis, min_share: float) -> bool:
    comparison, points = found.comparison, found.proposal.points_a
    for shift in comparison.other_peaks(_MAX_REPEATS):
        other = _corrected(
            comparison.corrected_by(shift), found.level, found.model, may_add_perspective=False
        )
        if (
            other is not None
            and other.inliers.mean() >= min_share * found.inliers.mean()
            and found.overlap.distance_to(other.overlap.matrix, points) * comparison.side
            > comparison.sizes.reach / 2
        ):
            return True
    return False

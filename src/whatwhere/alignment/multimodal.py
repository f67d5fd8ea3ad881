"""Verifying a rough pose between pictures that share few edges, such as those of two sensors or seasons.

The pose is corrected on blocks at three sizes, and dropped at the first that shows no promise.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.alignment.block_fit import fit_blocks
from whatwhere.alignment.hypothesis import MIN_OVERLAP
from whatwhere.alignment.proposals import Proposal
from whatwhere.alignment.refusals import Refusal
from whatwhere.geometry import fit, transform_points
from whatwhere.verification.orientation_blocks import BlockComparison, BlockSizes
from whatwhere.verification.overlap import Overlap


class _Level(NamedTuple):
    sizes: BlockSizes
    blurs: tuple[float, ...]  # pixels, one for each step of the fit
    min_significance: float  # without which a pose goes no further


_COARSE = _Level(BlockSizes(112, 16, 8), (3, 2, 2, 1.4, 1), 3.0)
_MIDDLE = _Level(BlockSizes(224, 20, 6), (2, 2, 1.4, 1), 6.0)
_FINE = _Level(BlockSizes(400, 32, 8), (2, 1.4, 1.4), 8.0)
_MIN_SIGNIFICANCE = 20.0
_MIN_BLOCKS = 12
_SETTLED = 2.0  # pixels. A pose that moved farther is compared again at the same size.
_MIN_ALIKE_POLARITY = 0.4
_MAX_REPEATS = 2
_MAX_IDENTICAL = 0.1  # of a block
_MAX_IDENTICAL_INLIERS = 1 / 3
_MIN_RANK_DEVIATIONS = 10.0  # summed over two sizes
_MIN_TIED_SHARE = 0.7  # of the pose's own share of inliers
_MIN_RESTRICTED_SHARE = 0.5  # of the inliers, which a simpler model must keep


@dataclass(frozen=True, eq=False)
class BlockHypothesis:
    """A pose that was fitted to the blocks of `comparison`, and which of them agree with it."""

    overlap: Overlap
    model: str
    level: _Level
    comparison: BlockComparison
    inliers: NDArray[np.bool_]

    @property
    def significance(self) -> float:
        return self.comparison.significance(int(self.inliers.sum()), len(self.inliers))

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
        """Whether most edges that agree run from dark to light in one picture and the other way in the other."""
        return bool(self.finest.comparison.polarities.mean() < 0)

    def refusal(self) -> Refusal | None:
        """Another explanation for what agrees, if there is one."""
        if _may_be_stamp(self.middle, self.finest):
            return Refusal.STAMP
        return Refusal.REPEATS if _fits_one_tile_further(self.middle) else None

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
    finest = _corrected(middle.overlap, _FINE, middle.model) or middle
    is_significant = max(middle.significance, finest.significance) >= _MIN_SIGNIFICANCE
    return MultimodalHypothesis(middle, finest) if is_significant else None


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
    found = BlockHypothesis(better, model, level, comparison, comparison.inliers(correction))
    return found if found.significance >= level.min_significance else None


def _may_be_stamp(*sizes: BlockHypothesis) -> bool:
    """Whether many inliers are identical in both pictures, and the other blocks fit little better than
    chance.
    """
    identical = inliers = deviations = 0.0
    for found in sizes:
        is_identical = found.comparison.identical_shares >= _MAX_IDENTICAL
        identical += (found.inliers & is_identical).sum()
        inliers += found.inliers.sum()
        ranks = found.comparison.ranks[~is_identical]
        deviations += (ranks - 0.5).sum() * math.sqrt(12 / max(len(ranks), 1))
    return identical > _MAX_IDENTICAL_INLIERS * inliers and deviations < _MIN_RANK_DEVIATIONS


def _fits_one_tile_further(found: BlockHypothesis) -> bool:
    comparison, points = found.comparison, found.proposal.points_a
    for shift in comparison.other_peaks(_MAX_REPEATS):
        other = _corrected(
            comparison.corrected_by(shift), found.level, found.model, may_add_perspective=False
        )
        if (
            other is not None
            and other.inliers.mean() >= _MIN_TIED_SHARE * found.inliers.mean()
            and found.overlap.distance_to(other.overlap.matrix, points) * comparison.side
            > comparison.sizes.reach / 2
        ):
            return True
    return False

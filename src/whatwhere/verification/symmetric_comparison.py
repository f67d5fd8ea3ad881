"""Comparing two whole pictures over their overlap, each with the other, and correcting the pose so."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry import transform_points
from whatwhere.verification.blur_matching import equally_sharp
from whatwhere.verification.comparison import Comparison
from whatwhere.verification.edge_cells import MARGIN, compare_cells, edge_field
from whatwhere.verification.overlap import GreyImage, Overlap, overlap_of
from whatwhere.verification.reference_template import ScaledTemplate
from whatwhere.verification.refine import CellFit, refine

#: Poses are tested at this size in pixels, the side of a square of equal area.
TEST_SIDE = 160
#: From so many matches on, the lowest agreement that is accepted at all will do.
MANY_MATCHES = 20
MIRROR_RATIO = 3  # times as many matches, for the flipped picture to win
#: Most of the overlap agrees from here on, and a minimal sample of matches will do.
CLEAR_AGREEMENT = 0.6

_MIN_AGREEMENT = 0.3  # more than chance gives
_MIN_MATCHES = 4
_TEST_CELL = 10  # pixels
_MAX_CORRECTIONS = 8
_MIN_GAIN = 0.05  # of the support, for another correction to be worth trying
_FINE_SIDE, _FINEST_SIDE, _FINE_CELL = 384, 1000, 16  # pixels
_MAX_FINE_CORRECTIONS = 4
_CONVERGED = 0.5  # pixels
_FIT = CellFit(min_similarity=0.5, min_weight=0.2, threshold=1.0, max_trials=500)


class SymmetricComparison:
    """An overlap, drawn from both pictures in its halfway frame and compared in cells of `cell_side` pixels.

    It is drawn with `max_side` squared pixels, or as many as the coarser picture has. With `match_blur` the
    sharper picture is first blurred like the other.

    Attributes
    ----------
    forward, backward : Comparison
        Of a's edges with b's, and of b's with a's, on the same cells.
    """

    def __init__(
        self,
        overlap: Overlap,
        max_side: float = TEST_SIDE,
        cell_side: int = _TEST_CELL,
        *,
        match_blur: bool = False,
    ) -> None:
        self.overlap, self.max_side, self._side = overlap, max_side, min(max_side, overlap.side)
        to_frame, size = overlap.frame(self._side, cell_side, MARGIN)
        self._to_a = overlap.to_a @ to_frame

        plane_a, in_a = overlap.a.view(self._to_a, size)
        plane_b, in_b = overlap.b.view(overlap.matrix @ self._to_a, size)
        shared = in_a & in_b
        if match_blur:
            plane_a, plane_b = equally_sharp(plane_a, plane_b, shared)
        edges = edge_field(plane_a), edge_field(plane_b)
        self.forward, self.backward = (
            Comparison(
                np.eye(3),
                ScaledTemplate(self._to_a, own, shared, cell_side),
                compare_cells(own, other, shared, cell_side),
            )
            for own, other in (edges, edges[::-1])
        )

    @property
    def support(self) -> float:
        """The weighted number of cells that agree."""
        return (self.forward.support + self.backward.support) / 2

    @property
    def agreement(self) -> float:
        """The share of the detail that agrees, in the picture where that is less."""
        return min(self.forward.agreement, self.backward.agreement)

    @property
    def breadth(self) -> float:
        """The standard deviation of the agreeing cells from the line that fits them, in overlap sides."""
        centres = self._agreeing_centres()
        return (
            math.sqrt(abs(np.linalg.eigvalsh(np.cov(centres.T))[0])) / self._side if len(centres) > 2 else 0
        )

    @property
    def variety(self) -> float:
        """0 if the edges of each cell that agrees all run one way, and 1 if they run every way."""
        support = self.forward.weights * self.forward.votes
        return float((support * self.forward.cells.variety).sum() / (support.sum() + 1e-6))

    @property
    def spread(self) -> float:
        """How far the agreeing cells are scattered, against all cells: 1 if they fill the overlap."""
        agreeing, seen = self._agreeing_centres(), self.forward.centres[self.forward.cells.seen > 0.5]
        if min(len(agreeing), len(seen)) < 3:
            return 0
        own, whole = (abs(np.linalg.det(np.cov(centres.T))) for centres in (agreeing, seen))
        return float(own / (whole + 1e-9)) ** 0.25

    def confirms(self, matches: int) -> bool:
        """Whether enough agrees for a pose with so many matches. The less agrees, the more it needs."""
        clarity = (self.agreement - _MIN_AGREEMENT) / (CLEAR_AGREEMENT - _MIN_AGREEMENT)
        return clarity >= 0 and matches >= MANY_MATCHES ** (1 - clarity) * _MIN_MATCHES**clarity

    def agreement_with(self, others: Sequence["SymmetricComparison"]) -> float:
        """The share that agrees here or in any of `others`, which may each hold a plane of one scene."""
        weights, votes = self.forward.weights.ravel(), self.forward.votes.ravel()
        points = transform_points(self._to_a, self.forward.centres.reshape(-1, 2))
        for other in others:
            votes = np.maximum(votes, other.forward.explains(points))
        return float(weights @ votes / self.forward.detail)

    def subsumes(self, other: "SymmetricComparison") -> bool:
        """Whether most of what agrees in `other` agrees here too."""
        return bool(self.forward.explains(other.agreeing_points()).mean() >= 0.5)

    def agreeing_points(self) -> NDArray[np.float64]:
        """The centre of each informative cell that agrees, in a."""
        return transform_points(self._to_a, self._agreeing_centres())

    def corrected(self, model: str) -> Overlap | None:
        """The overlap under the matrix that takes most cells to where they fit best."""
        forward, backward = self.forward.shifts, self.backward.shifts
        is_consistent = _FIT.threshold > np.hypot(*(forward + backward).T).T
        usable = _FIT.usable(self.forward) & _FIT.usable(self.backward) & is_consistent
        # The edges just outside a cell bias its shift equally in both directions, so the difference has none.
        centres, halves = self.forward.centres[usable], (forward - backward)[usable] / 4
        if (correction := _FIT.correction(model, centres - halves, centres + halves)) is None:
            return None
        return self.overlap.under(self.overlap.matrix @ self._to_a @ correction @ np.linalg.inv(self._to_a))

    def _agreeing_centres(self) -> NDArray[np.float64]:
        is_informative = np.minimum(self.forward.weights, self.backward.weights) > _FIT.min_weight
        return self.forward.centres[(self.forward.votes > 0.5) & is_informative]


def compare_pictures(
    a: GreyImage, b: GreyImage, matrix: NDArray[np.float64], max_side: float = TEST_SIDE
) -> SymmetricComparison | None:
    """Compare two pictures where `matrix` lays a on b, without correcting it. None if they do not overlap."""
    overlap = overlap_of(a, b, matrix)
    return None if overlap is None else SymmetricComparison(overlap, max_side)


def verify_overlap(overlap: Overlap, model: str, max_side: float = TEST_SIDE) -> SymmetricComparison:
    """Correct the pose between two pictures with `refine`, and compare there."""

    def corrected(comparison: SymmetricComparison) -> SymmetricComparison | None:
        better = comparison.corrected(model)
        return None if better is None else SymmetricComparison(better, max_side)

    start = SymmetricComparison(overlap, max_side)
    return refine(start, corrected, _MAX_CORRECTIONS, lambda best: _MIN_GAIN * best.support)


def refine_subpixel(comparison: SymmetricComparison, model: str) -> Overlap:
    """Correct a verified pose at a larger size until it converges, and once more if the pictures are huge."""

    def corrected(overlap: Overlap, side: float) -> Overlap:
        return SymmetricComparison(overlap, side, _FINE_CELL, match_blur=True).corrected(model) or overlap

    overlap = comparison.corrected(model) or comparison.overlap
    for _ in range(_MAX_FINE_CORRECTIONS):
        before, overlap = overlap, corrected(overlap, _FINE_SIDE)
        if before.shift_to(overlap) * _FINE_SIDE < _CONVERGED:
            break
    return corrected(overlap, _FINEST_SIDE) if overlap.side > _FINEST_SIDE else overlap

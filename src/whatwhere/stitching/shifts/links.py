"""Testing a shift between two frames: the correlation says how exactly it fits, and the shared verifier how
widely.

One nucleus looks much like another, so a shift is *sure* only if separate things agree under it, and it fits
clearly better than the pair's other shifts.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.stitching.graph.pair_verification import colours_differ
from whatwhere.stitching.shifts.correlation import Peak, information, nearest_peak, signal_correlation
from whatwhere.stitching.shifts.frames import Frames
from whatwhere.verification.overlap import overlap_of
from whatwhere.verification.symmetric_comparison import CLEAR_AGREEMENT, SymmetricComparison

_MIN_CORRELATION, _SURE_CORRELATION = 0.8, 0.9
_RESOLUTION, _MAX_SIDE = 0.5, 300  # of the comparison: as a share of the fine level's, and in pixels
_ENOUGH_SUPPORT = 30  # cells
_MIN_SPREAD, _MIN_SPREAD_PIXELS = 0.05, 26  # of what agrees: its deviation in frame sides, and in fine pixels
_MIN_EVIDENCE = 3.0
_MIN_CONTRARY_DETAIL = 1.0  # cells
_MAX_CONTRARY_CORRELATION = 0.5
_MARGIN = 1.25  # the ratio of evidence by which a shift must beat the others


class ShiftLink(NamedTuple):
    """Frame `b`'s top-left pixel lies at `shift` plus `fraction` in frame `a`."""

    a: int
    b: int
    shift: NDArray[np.int64]
    fraction: NDArray[np.float64]
    correlation: float = 0.0
    agreement: float = 0.0
    support: float = 0.0
    detail: float = 0.0  # in the frame that has more
    is_spread: bool = False  # whether what agrees is more than one small thing

    @property
    def evidence(self) -> float:
        return float(information(self.correlation)) * math.sqrt(min(self.support, _ENOUGH_SUPPORT))

    @property
    def fits(self) -> bool:
        return self.correlation >= _MIN_CORRELATION and self.agreement >= CLEAR_AGREEMENT

    @property
    def is_contradicted(self) -> bool:
        """Whether one frame shows something that the other lacks. A blank overlap contradicts nothing."""
        return self.detail >= _MIN_CONTRARY_DETAIL and self.correlation < _MAX_CONTRARY_CORRELATION

    @property
    def measures(self) -> str:
        return (
            f"at a shift of {self.shift[0]}, {self.shift[1]} the correlation is {self.correlation:.3f}, "
            f"and {self.agreement:.0%} of the detail agrees"
        )


def tested(frames: Frames, a: int, b: int, shift: NDArray, climb: bool = True) -> ShiftLink:
    """The link at the peak of correlation that is nearest to `shift`, or at `shift` itself."""
    first, second = frames[a], frames[b]
    peak = nearest_peak(first.fine, second.fine, shift) if climb else Peak(shift, np.zeros(2), 0)
    correlation = signal_correlation(first.fine, second.fine, peak.shift)
    link, matrix = ShiftLink(a, b, peak.shift, peak.fraction, correlation), np.eye(3)
    matrix[:2, 2] = -peak.shift
    if (overlap := overlap_of(first.greys, second.greys, matrix)) is None:
        return link
    if correlation >= _MIN_CORRELATION and colours_differ(frames.photos[a], frames.photos[b], overlap):
        return link
    comparison = SymmetricComparison(overlap, min(_RESOLUTION * overlap.side, _MAX_SIDE))
    points = comparison.agreeing_points()
    least = max(_MIN_SPREAD * math.sqrt(math.prod(first.greys.size)), _MIN_SPREAD_PIXELS * first.fine.step)
    is_spread = len(points) > 1 and bool(points.var(axis=0).sum() >= least**2)
    detail = max(comparison.forward.detail, comparison.backward.detail)
    return link._replace(
        agreement=comparison.agreement, support=comparison.support, detail=detail, is_spread=is_spread
    )


def ranked(frames: Frames, a: int, b: int, shifts: Iterable[NDArray]) -> list[ShiftLink]:
    """The distinct links that these shifts lead to, the best first."""
    links = {tuple(link.shift // 2): link for link in (tested(frames, a, b, shift) for shift in shifts)}
    best = sorted(links.values(), key=lambda link: -link.evidence)
    return [
        link
        for at, link in enumerate(best)
        if all(abs(link.shift - each.shift).max() > 3 for each in best[:at])
    ]


def beats(link: ShiftLink, other: ShiftLink) -> bool:
    """Whether it fits clearly better."""
    return link.evidence > _MARGIN * other.evidence


def doubt(links: list[ShiftLink], chance: float) -> str | None:
    """Why the best of a pair's `ranked` links is not sure. False links reach an evidence of `chance`."""
    if not links:
        return "they correlate at no shift"
    best = links[0]
    if not best.fits or best.correlation < _SURE_CORRELATION:
        return f"{best.measures}, which is too little"
    if len(links) > 1 and not beats(best, links[1]):
        return f"{best.measures}, but {links[1].shift[0]}, {links[1].shift[1]} fits as well"
    if not best.is_spread or best.evidence < max(_MARGIN * chance, _MIN_EVIDENCE):
        return f"{best.measures}, but it is so little that it could be chance"
    return None

"""Correcting a pose on the pixels, from coarse to fine."""

from whatwhere.mosaic.overlap import Overlap
from whatwhere.mosaic.overlays import Overlay

#: Poses are tested at this size, the side of a square of equal area.
TEST_SIDE = 160

_TEST_CELL = 10
_FINE_SIDES, _FINE_CELL = (320, 640), 16
_MAX_CORRECTIONS, _WORTHWHILE_GAIN = 8, 1.05
_LEAST_KEPT = 0.5


def settled(overlap: Overlap, model: str, side: float = TEST_SIDE) -> Overlay:
    """The pictures compared, with the pose corrected for as long as that makes more of them agree."""
    best = Overlay(overlap, side, _TEST_CELL)
    for _ in range(_MAX_CORRECTIONS):
        if (corrected := best.corrected(model)) is None:
            break
        before, trial = best.support, Overlay(corrected, side, _TEST_CELL)
        if trial.support > before:
            best = trial
        if trial.support < _WORTHWHILE_GAIN * before:
            break
    return best


def polished(overlay: Overlay, model: str) -> Overlap:
    """A settled pose, corrected at ever larger sizes while the pictures have detail in common."""
    overlap = overlay.corrected(model) or overlay.overlap
    for side in _FINE_SIDES:
        finer = Overlay(overlap, side, _FINE_CELL, refocus=True)
        if finer.agreement < _LEAST_KEPT * overlay.agreement:
            break
        overlap = finer.corrected(model) or overlap
    return overlap

"""Correcting a pose on the pixels, from coarse to fine."""

from whatwhere.mosaic.overlap import Overlap
from whatwhere.mosaic.overlays import Overlay

#: Poses are tested at this size, the side of a square of equal area.
TEST_SIDE = 160

_TEST_CELL = 10
_FINE_SIDE, _FINEST_SIDE, _FINE_CELL = 384, 1000, 16
_MAX_CORRECTIONS, _WORTHWHILE_GAIN = 8, 1.05
_MAX_POLISHES, _AT_REST = 4, 0.5  # pixels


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
    """A settled pose, corrected at a larger size until it rests, and once more if the pictures are huge."""
    overlap = overlay.corrected(model) or overlay.overlap
    for _ in range(_MAX_POLISHES):
        before, overlap = overlap, _corrected_at(overlap, _FINE_SIDE, model)
        if before.shift_to(overlap) * _FINE_SIDE < _AT_REST:
            break
    return _corrected_at(overlap, _FINEST_SIDE, model) if overlap.side > _FINEST_SIDE else overlap


def _corrected_at(overlap: Overlap, side: float, model: str) -> Overlap:
    return Overlay(overlap, side, _FINE_CELL, refocus=True).corrected(model) or overlap

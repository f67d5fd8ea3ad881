"""Correcting a pose on the pixels, from coarse to fine."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.mosaic.overlap import Overlap, overlap_of
from whatwhere.mosaic.overlays import Overlay

_TEST_SIDE, _TEST_CELL = 160, 10
_FINE_SIDES, _FINE_CELL = (320, 640), 16
_MAX_CORRECTIONS, _WORTHWHILE_GAIN = 6, 1.05


def settled(overlap: Overlap, model: str) -> Overlay:
    """The pictures compared at a small size, with the pose corrected for as long as more of them agrees."""
    best = Overlay(overlap, min(_TEST_SIDE, overlap.side), _TEST_CELL)
    for _ in range(_MAX_CORRECTIONS):
        corrected = _corrected(best, model)
        if corrected is None:
            break
        before, trial = best.support, Overlay(corrected, best.side, _TEST_CELL)
        if trial.support > before:
            best = trial
        if trial.support < _WORTHWHILE_GAIN * before:
            break
    return best


def polished(overlap: Overlap, model: str) -> NDArray[np.float64]:
    """The matrix of a settled pose, corrected at ever larger sizes."""
    for side in _FINE_SIDES:
        overlap = _corrected(Overlay(overlap, min(side, overlap.side), _FINE_CELL), model) or overlap
    return overlap.matrix


def _corrected(overlay: Overlay, model: str) -> Overlap | None:
    matrix = overlay.corrected(model, 1.0)
    return None if matrix is None else overlap_of(overlay.overlap.a, overlay.overlap.b, matrix)

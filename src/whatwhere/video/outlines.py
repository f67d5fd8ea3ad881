"""Following a plain object on its edges, since its greys are mostly those of what lies behind it."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.catalog.plain import ShapeTrial
from whatwhere.geometry.shape_alignment import linear_parts
from whatwhere.geometry.shape_fitting import ROUGH, levels_of
from whatwhere.geometry.shape_placements import Placement, placements_of
from whatwhere.geometry.shape_ranking import best_guesses
from whatwhere.geometry.shape_votes import Guesses
from whatwhere.image import Picture

_WINDOW = 2.0  # radii of the shape, on each side of its middle
_ENOUGH_RADIUS = 80  # pixels
_JERKS = np.outer((0.12, 0.26), np.exp(2j * np.pi * np.arange(8) / 8)).ravel()  # in radii
_FINALISTS = 3
_MOST_UNEVENNESS = -1.0  # a third of its inside


def placement_near(trial: ShapeTrial, frame: Picture, shift: NDArray[np.float64]) -> Placement | None:
    """Where it lies in an RGB frame at full size, if that is where it was or about a `shift` from there."""
    last, way = trial.placement.matrix / trial.placement.matrix[2, 2], complex(*shift)
    radius = float(abs(linear_parts(last)[0]))
    starts = last[:2, 2], last[:2, 2] + shift
    low = np.clip(np.min(starts, axis=0) - _WINDOW * radius, 0, frame.size).astype(int)
    high = np.clip(np.max(starts, axis=0) + _WINDOW * radius, 0, frame.size).astype(int)
    if (high <= low).any():
        return None
    step = max(int(radius / _ENOUGH_RADIUS), 1)
    window = Image.fromarray(frame.pixels[low[1] : high[1], low[0] : high[0]]).reduce(step)
    to_frame = np.diag([step, step, 1.0])
    to_frame[:2, 2] = low + (step - 1) / 2

    moves = np.concatenate([[way, 0], way + radius * _JERKS])
    shifts = np.tile(np.eye(3), (len(moves), 1, 1))
    shifts[:, 0, 2], shifts[:, 1, 2] = moves.real, moves.imag
    shapes, foci = np.full(len(moves), trial.placement.shape), np.zeros(len(moves), np.complex64)
    guesses, levels = (
        Guesses(shapes, np.linalg.inv(to_frame) @ shifts @ last, foci),
        levels_of(np.asarray(window)),
    )
    guesses = best_guesses(trial.index, levels, guesses, ROUGH, _FINALISTS)
    placements = placements_of(trial.index, levels, guesses, to_frame)
    plain = [each for each in placements if each.evidence.unevenness < _MOST_UNEVENNESS]
    return max(plain, key=lambda each: each.merit, default=None)

"""Tracking a textureless object on its edges, as its grey values say little about where it is."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.image import Picture
from whatwhere.outlines.coarse_to_fine import COARSE, edge_pyramid
from whatwhere.outlines.edge_alignment import decompose_pose
from whatwhere.outlines.ranking import best_hypotheses
from whatwhere.outlines.selection import Placement, final_placements
from whatwhere.outlines.voting import PoseHypotheses
from whatwhere.recognition.sources.outlines import OutlineHypothesis

_WINDOW = 2.0  # radii of the shape, on each side of its middle
_WORKING_RADIUS = 80  # pixels: a larger object is reduced towards this radius
# Start positions on two rings around the prediction, for sudden changes of speed.
_START_OFFSETS = np.outer((0.12, 0.26), np.exp(2j * np.pi * np.arange(8) / 8)).ravel()  # in radii
_MAX_REFINED = 3  # The best starts that are aligned in full.
_MAX_INTERIOR_VARIATION = -1.0  # At this value, a third of the object's inside differs in colour.


def placement_near(
    hypothesis: OutlineHypothesis, frame: Picture, shift: NDArray[np.float64]
) -> Placement | None:
    """Find the object in a full-size RGB frame, near its last position or near that plus `shift`."""
    last, motion = hypothesis.placement.matrix / hypothesis.placement.matrix[2, 2], complex(*shift)
    radius = float(abs(decompose_pose(last)[0]))
    starts = last[:2, 2], last[:2, 2] + shift
    low = np.clip(np.min(starts, axis=0) - _WINDOW * radius, 0, frame.size).astype(int)
    high = np.clip(np.max(starts, axis=0) + _WINDOW * radius, 0, frame.size).astype(int)
    if (high <= low).any():
        return None
    step = max(int(radius / _WORKING_RADIUS), 1)
    window = Image.fromarray(frame.pixels[low[1] : high[1], low[0] : high[0]]).reduce(step)
    to_frame = np.diag([step, step, 1.0])
    to_frame[:2, 2] = low + (step - 1) / 2

    moves = np.concatenate([[motion, 0], motion + radius * _START_OFFSETS])
    shifts = np.tile(np.eye(3), (len(moves), 1, 1))
    shifts[:, 0, 2], shifts[:, 1, 2] = moves.real, moves.imag
    shapes, foci = np.full(len(moves), hypothesis.placement.shape), np.zeros(len(moves), np.complex64)
    poses, levels = (
        PoseHypotheses(shapes, np.linalg.inv(to_frame) @ shifts @ last, foci),
        edge_pyramid(np.asarray(window)),
    )
    poses = best_hypotheses(hypothesis.index, levels, poses, COARSE, _MAX_REFINED)
    placements = final_placements(hypothesis.index, levels, poses, to_frame)
    uniform = [each for each in placements if each.evidence.interior_variation < _MAX_INTERIOR_VARIATION]
    return max(uniform, key=lambda each: each.explained_length, default=None)

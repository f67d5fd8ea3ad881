"""Ranking pose hypotheses between the stages of alignment.

Edge agreement alone is not enough: every rotation of a round shape fits a wheel, and a thin shape fits all
along a kerb, better than any partly occluded object. So an edge counts only where it bounds the object's
colour, and it counts less for every better pose that has already claimed it.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.edges import Edgels
from whatwhere.image.filters.foreground import colour_distance
from whatwhere.outlines.coarse_to_fine import AlignedPoses, AlignmentStage, align_poses
from whatwhere.outlines.edge_alignment import decompose_pose
from whatwhere.outlines.model import COLOUR_OFFSET, POINTS
from whatwhere.outlines.voting import PoseHypotheses, ShapeIndex, pose_bins

_CHANCE_AGREEMENT = 0.15  # the share of an outline that lies on edges by chance
_MAX_ROTATIONS = 3  # of one shape, at one position and scale
_CELL, _CLAIMS = 4, 6  # An edge is worth half once so many points have claimed its square of pixels.
_CROWDING = 0.3  # the power by which each further pose of one shape counts for less


def best_hypotheses(
    index: ShapeIndex, levels: list[Edgels], hypotheses: PoseHypotheses, stage: AlignmentStage, max_count: int
) -> PoseHypotheses:
    """Align the hypotheses by one stage, and keep the best `max_count` distinct poses."""
    aligned = align_poses(index, levels, hypotheses, stage)
    shapes, matrices, _ = aligned.hypotheses
    factors, centres = decompose_pose(matrices)[0], matrices[:, 0, 2] + 1j * matrices[:, 1, 2]
    support, has_moved = aligned.matches.closeness(stage.tolerance), len(stage.steps) > 1
    if has_moved:
        sides = _sides(index, aligned, stage)
        is_main_colour = index.is_main_colour[shapes, aligned.sizes, :: POINTS // stage.points]
        support *= (
            _bounds_colour(levels, aligned.octaves, sides, (support > 0.3) & is_main_colour) | ~is_main_colour
        )
    lengths = index.lengths[shapes] * abs(factors) / 2**aligned.octaves
    significance = (support.mean(axis=1) - _CHANCE_AGREEMENT).clip(0) * np.sqrt(lengths)
    rows = np.argsort(-significance, kind="stable")
    rows = rows[aligned.are_plausible[rows]]
    if has_moved:  # Several poses may have converged to one.
        rows = rows[_ranks(pose_bins(shapes, factors, centres)[rows]) == 0]
        rows = rows[_ranks(pose_bins(shapes, abs(factors), centres)[rows]) < _MAX_ROTATIONS]
        significance[rows] *= _unclaimed(sides[:, rows].mean(axis=0), aligned.octaves[rows], support[rows])
    priority = significance[rows] / (1 + _ranks(shapes[rows])) ** _CROWDING
    return aligned.hypotheses.take(rows[np.argsort(-priority, kind="stable")[:max_count]])


def _sides(index: ShapeIndex, aligned: AlignedPoses, stage: AlignmentStage) -> NDArray[np.complex128]:
    """(2, poses, points) positions just inside and just outside each outline, in its octave's pixels."""
    shapes, matrices, _ = aligned.hypotheses
    x, y, across, down = np.moveaxis(
        index.outlines[shapes, aligned.sizes, :, :: POINTS // stage.points], 1, 0
    )
    zooms = 0.5 ** aligned.octaves[:, None]
    offsets = np.multiply.outer(
        (COLOUR_OFFSET, -COLOUR_OFFSET), 1 / (zooms * abs(decompose_pose(matrices)[0][:, None]))
    )
    x, y = x + offsets * across, y + offsets * down
    (a, b, c), (d, e, f), (g, h, i) = matrices.transpose(1, 2, 0)[..., None]
    points = ((a + 1j * d) * x + (b + 1j * e) * y + (c + 1j * f)) / np.maximum(g * x + h * y + i, 0.1)
    return points * zooms + (zooms - 1) / 2 * (1 + 1j)


def _bounds_colour(
    levels: list[Edgels], octaves: NDArray, sides: NDArray, counts: NDArray
) -> NDArray[np.bool_]:
    """Where the object's colour, the median over the points in `counts`, shows inside and not outside."""
    colours = np.empty((*sides.shape, 3), np.float32)
    for octave in np.unique(octaves):
        points = sides[:, octaves == octave]
        colours[:, octaves == octave] = levels[octave].colours_at(points.ravel()).reshape(*points.shape, 3)
    ordered = np.sort(np.where(counts[..., None], colours[0], 255), axis=1)
    inside, outside = colour_distance(colours, ordered[np.arange(len(counts)), counts.sum(axis=1) // 2, None])
    return 2 * inside < outside


def _unclaimed(points: NDArray, octaves: NDArray, support: NDArray) -> NDArray[np.float64]:
    """For each pose, best first, the share of its support that no better pose has claimed."""
    columns, rows = (np.floor(part / _CELL).astype(np.int64) for part in (points.real, points.imag))
    cells, left, claims = (columns << 24) + (rows << 4) + octaves[:, None], support.copy(), support > 0.3
    left[claims] /= 1 + _ranks(cells[claims]) / _CLAIMS
    return left.sum(axis=1) / (support.sum(axis=1) + 1e-6)


def _ranks(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    """For each key, how often it has occurred before."""
    order, ranks = np.argsort(keys, kind="stable"), np.empty(len(keys), np.intp)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks

"""Choosing the poses of shapes that deserve the next stage of alignment.

Agreement alone would not do: every turn of a round shape fits a wheel, and a thin one fits all along a kerb,
better than any object that is partly hidden. So an edge counts only where the object's colour ends, and for
less with every better pose that has claimed it.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.edges import Edgels
from whatwhere.image.filters.foreground import colour_distance
from whatwhere.outlines.edge_alignment import Fits, Stage, fitted, linear_parts
from whatwhere.outlines.model import BESIDE, POINTS
from whatwhere.outlines.voting import Guesses, ShapeIndex, pose_bins

_BY_CHANCE = 0.15
_TURNS_A_PLACE = 3
_CELL, _CLAIMS = 4, 6  # An edge is worth half once so many points have claimed its square of pixels.
_CROWDING = 0.3  # the power by which each further pose of one shape counts for less


def best_guesses(
    index: ShapeIndex, levels: list[Edgels], guesses: Guesses, stage: Stage, most: int
) -> Guesses:
    """The guesses that agree best after a stage, each pose once."""
    fits = fitted(index, levels, guesses, stage)
    shapes, matrices, _ = fits.guesses
    factors, middles = linear_parts(matrices)[0], matrices[:, 0, 2] + 1j * matrices[:, 1, 2]
    support, has_moved = fits.contacts.closeness(stage.tolerance), len(stage.steps) > 1
    if has_moved:
        sides = _sides(index, fits, stage)
        is_main_tone = index.is_main_tone[shapes, fits.sizes, :: POINTS // stage.points]
        support *= _ends_colour(levels, fits.heights, sides, (support > 0.3) & is_main_tone) | ~is_main_tone
    lengths = index.lengths[shapes] * abs(factors) / 2**fits.heights
    surprises = (support.mean(axis=1) - _BY_CHANCE).clip(0) * np.sqrt(lengths)
    rows = np.argsort(-surprises, kind="stable")
    rows = rows[fits.are_plausible[rows]]
    if has_moved:  # They may have met.
        rows = rows[_ranks(pose_bins(shapes, factors, middles)[rows]) == 0]
        rows = rows[_ranks(pose_bins(shapes, abs(factors), middles)[rows]) < _TURNS_A_PLACE]
        surprises[rows] *= _unclaimed(sides[:, rows].mean(axis=0), fits.heights[rows], support[rows])
    worth = surprises[rows] / (1 + _ranks(shapes[rows])) ** _CROWDING
    return fits.guesses.take(rows[np.argsort(-worth, kind="stable")[:most]])


def _sides(index: ShapeIndex, fits: Fits, stage: Stage) -> NDArray[np.complex128]:
    """(2, poses, points): just inside each outline and just outside it, in the pixels of its level."""
    shapes, matrices, _ = fits.guesses
    x, y, across, down = np.moveaxis(index.outlines[shapes, fits.sizes, :, :: POINTS // stage.points], 1, 0)
    zooms = 0.5 ** fits.heights[:, None]
    depths = np.multiply.outer((BESIDE, -BESIDE), 1 / (zooms * abs(linear_parts(matrices)[0][:, None])))
    x, y = x + depths * across, y + depths * down
    (a, b, c), (d, e, f), (g, h, i) = matrices.transpose(1, 2, 0)[..., None]
    points = ((a + 1j * d) * x + (b + 1j * e) * y + (c + 1j * f)) / np.maximum(g * x + h * y + i, 0.1)
    return points * zooms + (zooms - 1) / 2 * (1 + 1j)


def _ends_colour(
    levels: list[Edgels], heights: NDArray, sides: NDArray, counts: NDArray
) -> NDArray[np.bool_]:
    """Where the median colour inside the points that count shows inside, and not outside."""
    colours = np.empty((*sides.shape, 3), np.float32)
    for height in np.unique(heights):
        points = sides[:, heights == height]
        colours[:, heights == height] = levels[height].colours_at(points.ravel()).reshape(*points.shape, 3)
    ordered = np.sort(np.where(counts[..., None], colours[0], 255), axis=1)
    inside, outside = colour_distance(colours, ordered[np.arange(len(counts)), counts.sum(axis=1) // 2, None])
    return 2 * inside < outside


def _unclaimed(points: NDArray, heights: NDArray, support: NDArray) -> NDArray[np.float64]:
    """For each pose, best first, the share of its support that those before it leave."""
    columns, rows = (np.floor(part / _CELL).astype(np.int64) for part in (points.real, points.imag))
    cells, left, claims = (columns << 24) + (rows << 4) + heights[:, None], support.copy(), support > 0.3
    left[claims] /= 1 + _ranks(cells[claims]) / _CLAIMS
    return left.sum(axis=1) / (support.sum(axis=1) + 1e-6)


def _ranks(keys: NDArray[np.int64]) -> NDArray[np.intp]:
    """For each key, how often it has occurred before."""
    order, ranks = np.argsort(keys, kind="stable"), np.empty(len(keys), np.intp)
    ranks[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return ranks

"""Pose clustering for shapes: each fragment of the photo votes for the poses of similar model fragments.

This is a generalised Hough transform. All model fragments share one k-d tree, so time grows slowly with the
number of shapes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.outlines.fragments import REVERSAL, Fragments, concatenate_fragments
from whatwhere.outlines.model import POINTS, ShapeModel
from whatwhere.simd import thread_count

_NEIGHBOURS = 12
_BEND = 1  # The tree holds each fragment in the direction that makes this part of its descriptor positive.
_MAX_DISTANCE = 0.14  # between descriptors
_SEARCH_EPSILON = 2.0  # `eps` of the approximate k-d tree search
_VOTE_FALLOFF = 0.08  # the distance at which a vote has lost most of its weight
_ANGLE_BINS, _BINS_PER_OCTAVE, _POSITION_BIN = 16, 2.5, 0.4  # The last is in radii of the shape.


class PoseHypotheses(NamedTuple):
    """Poses of shapes. `foci` holds the centre of the fragment that proposed each, in the shape's frame."""

    shapes: NDArray[np.intp]
    matrices: NDArray[np.float64]
    foci: NDArray[np.complex64]

    def take(self, rows: NDArray) -> "PoseHypotheses":
        return PoseHypotheses(self.shapes[rows], self.matrices[rows], self.foci[rows])


class ShapeIndex:
    """A searchable index of at least one shape.

    Attributes
    ----------
    outlines : (shapes, templates, 4, POINTS) float32 ndarray
        The x and y of each template's points, and those of its normals.
    is_main_colour : (shapes, templates, POINTS) bool ndarray
        Whether a point's colour is the commonest along its template.
    """

    def __init__(self, shapes: Sequence[ShapeModel]) -> None:
        from scipy.spatial import KDTree  # It is slow to import, and tracking needs only this file's types.

        self.shapes = shapes
        rows = [(each.points, each.normals) for shape in shapes for each in shape.templates]
        parts = np.array(rows)
        self.outlines = np.stack([parts.real, parts.imag], axis=2).reshape(len(shapes), -1, 4, POINTS)
        colour_labels = [
            [each.colour_labels == np.bincount(each.colour_labels).argmax() for each in shape.templates]
            for shape in shapes
        ]
        self.is_main_colour = np.array(colour_labels)
        self.lengths = np.array([shape.templates[-1].length for shape in shapes])
        self._fragments = concatenate_fragments([shape.fragments for shape in shapes])
        self._owners = np.repeat(np.arange(len(shapes)), [len(each.fragments.lengths) for each in shapes])
        descriptors = self._fragments.descriptors()
        self._is_reversed = descriptors[:, _BEND] < 0
        np.multiply(descriptors, REVERSAL, out=descriptors, where=self._is_reversed[:, None])
        self._tree = KDTree(descriptors, leafsize=24, balanced_tree=False, compact_nodes=False)

    def vote(self, seen: Fragments, radii: tuple[float, float], max_count: int) -> PoseHypotheses:
        """The `max_count` poses with most votes, among those whose radius lies between the two `radii`."""
        descriptors = seen.descriptors()
        voters, known, shapes, distances = self._matches(descriptors)
        factors = (seen.coefficients[voters] * known.coefficients.conj()).sum(axis=1) / np.square(
            abs(known.coefficients)
        ).sum(axis=1)
        centres, sizes = seen.centres[voters] - factors * known.centres, abs(factors)
        bends = np.linalg.norm(descriptors, axis=1)[voters]
        weights = np.sqrt(known.lengths / self.lengths[shapes]) * np.minimum(bends, 0.4)
        weights *= np.exp(-distances / _VOTE_FALLOFF) * (radii[0] <= sizes) * (sizes <= radii[1])

        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        _, firsts, bins = np.unique(pose_bins(shapes[order], factors[order], centres[order]), True, True)
        best = order[firsts[np.argsort(-np.bincount(bins, weights[order]), kind="stable")[:max_count]]]
        a, b, zero = factors[best], centres[best], np.zeros(len(best))
        matrices = np.column_stack([a.real, -a.imag, b.real, a.imag, a.real, b.imag, zero, zero, zero + 1])
        return PoseHypotheses(shapes[best], matrices.reshape(-1, 3, 3), known.centres[best])

    def _matches(self, descriptors: NDArray[np.float32]) -> tuple[NDArray, Fragments, NDArray, NDArray]:
        """For each near pair: the descriptor's row, the fragment run its way, the shape, and the distance."""
        both_ways = self._tree.query(
            np.stack([descriptors, descriptors * REVERSAL], axis=1),
            _NEIGHBOURS,
            _SEARCH_EPSILON,
            distance_upper_bound=_MAX_DISTANCE,
            workers=thread_count(),
        )
        distances, rows = (each.reshape(-1, 2 * _NEIGHBOURS) for each in both_ways)
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :_NEIGHBOURS]
        voters, ranks = np.nonzero(np.isfinite(np.take_along_axis(distances, nearest, axis=1)))
        pairs = voters, nearest[voters, ranks]
        rows = rows[pairs]
        known = self._fragments.take(rows).reversed(self._is_reversed[rows] != (pairs[1] >= _NEIGHBOURS))
        return voters, known, self._owners[rows], distances[pairs]


def pose_bins(shapes: NDArray, factors: NDArray, centres: NDArray) -> NDArray[np.int64]:
    """The Hough bin of each pose, which maps a shape's point ``z`` to ``factor * z + centre``."""
    scales = np.rint(np.log2(abs(factors)) * _BINS_PER_OCTAVE)
    angles = np.rint(np.angle(factors) * (_ANGLE_BINS / (2 * np.pi))) % _ANGLE_BINS
    positions = centres / (_POSITION_BIN * np.exp2(scales / _BINS_PER_OCTAVE))
    keys = shapes.astype(np.int64)
    for part in scales, angles, np.floor(positions.real), np.floor(positions.imag):
        keys = keys << 10 | part.astype(np.int64) & 1023
    return keys

"""Where shapes may be: each stretch of a photo's curves looks up its like, and votes for a pose.

The stretches of all shapes share one k-d tree, so the time grows slowly with their number.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from whatwhere.outlines.fragments import Fragments, joined
from whatwhere.outlines.model import POINTS, Shape
from whatwhere.simd import thread_count

_NEIGHBOURS, _FARTHEST, _SLACK = 12, 0.14, 2.0
_LIKENESS = 0.08  # the distance at which a vote has lost most of its weight
_ANGLE_BINS, _BINS_AN_OCTAVE, _PLACE_BIN = 16, 2.5, 0.4  # The last is in radii of the shape.


class Guesses(NamedTuple):
    """Poses of shapes, each from a stretch that lies around its `focus` in the shape's frame."""

    shapes: NDArray[np.intp]
    matrices: NDArray[np.float64]
    foci: NDArray[np.complex64]

    def take(self, rows: NDArray) -> "Guesses":
        return Guesses(self.shapes[rows], self.matrices[rows], self.foci[rows])


class ShapeIndex:
    """At least one shape, ready to be sought.

    Attributes
    ----------
    outlines : (shapes, sketches, 4, POINTS) float32 ndarray
        The x and y of each sketch's points, and those of its normals.
    is_main_tone : (shapes, sketches, POINTS) bool ndarray
        Whether a point has the colour beside it that most of them have.
    """

    def __init__(self, shapes: Sequence[Shape]) -> None:
        self.shapes = shapes
        rows = [(each.points, each.normals) for shape in shapes for each in shape.sketches]
        parts = np.array(rows)
        self.outlines = np.stack([parts.real, parts.imag], axis=2).reshape(len(shapes), -1, 4, POINTS)
        tones = [
            [each.tones == np.bincount(each.tones).argmax() for each in shape.sketches] for shape in shapes
        ]
        self.is_main_tone = np.array(tones)
        self.lengths = np.array([shape.sketches[-1].length for shape in shapes])
        forwards = joined([shape.fragments for shape in shapes])
        self._fragments = joined([forwards, forwards.reversed()])
        self._owners = np.tile(
            np.repeat(np.arange(len(shapes)), [len(each.fragments.waves) for each in shapes]), 2
        )
        self._tree = KDTree(self._fragments.descriptors(), leafsize=24, balanced_tree=False)

    def guess(self, seen: Fragments, radii: tuple[float, float], most: int) -> Guesses:
        """The poses with most votes, of those that give a shape a radius between the two `radii`."""
        descriptors = seen.descriptors()
        distances, rows = self._tree.query(
            descriptors, _NEIGHBOURS, _SLACK, distance_upper_bound=_FARTHEST, workers=thread_count()
        )
        is_match = np.isfinite(distances)
        voters, rows, distances = np.nonzero(is_match)[0], rows[is_match], distances[is_match]
        known, shapes = self._fragments.take(rows), self._owners[rows]
        factors = (seen.waves[voters] * known.waves.conj()).sum(axis=1) / np.square(abs(known.waves)).sum(
            axis=1
        )
        middles, sizes = seen.middles[voters] - factors * known.middles, abs(factors)
        bends = np.linalg.norm(descriptors, axis=1)[voters]
        weights = np.sqrt(known.lengths / self.lengths[shapes]) * np.minimum(bends, 0.4)
        weights *= np.exp(-distances / _LIKENESS) * (radii[0] <= sizes) * (sizes <= radii[1])

        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        _, firsts, bins = np.unique(pose_bins(shapes[order], factors[order], middles[order]), True, True)
        best = order[firsts[np.argsort(-np.bincount(bins, weights[order]), kind="stable")[:most]]]
        a, b, zero = factors[best], middles[best], np.zeros(len(best))
        matrices = np.column_stack([a.real, -a.imag, b.real, a.imag, a.real, b.imag, zero, zero, zero + 1])
        return Guesses(shapes[best], matrices.reshape(-1, 3, 3), known.middles[best])


def pose_bins(shapes: NDArray, factors: NDArray, middles: NDArray) -> NDArray[np.int64]:
    """A number that like poses share. A pose takes a shape's point ``z`` to ``factor * z + middle``."""
    scales = np.rint(np.log2(abs(factors)) * _BINS_AN_OCTAVE)
    angles = np.rint(np.angle(factors) * (_ANGLE_BINS / (2 * np.pi))) % _ANGLE_BINS
    places = middles / (_PLACE_BIN * np.exp2(scales / _BINS_AN_OCTAVE))
    keys = shapes.astype(np.int64)
    for part in scales, angles, np.floor(places.real), np.floor(places.imag):
        keys = keys << 10 | part.astype(np.int64) & 1023
    return keys

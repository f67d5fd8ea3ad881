"""Contour fragments, with descriptors that are invariant to position, rotation and scale.

A fragment is sampled at equal steps of arc length, as complex numbers ``x + iy``, and stored as its mean and
its first DCT coefficients, much like Fourier descriptors. A similarity multiplies all coefficients by one
complex number. Dividing that out gives the descriptor, and two matching fragments give the similarity between
them. No corner detector is needed, because any fragment that is not straight will do.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.edges import SLOPE, Edgels
from whatwhere.outlines.edge_linking import Chains

_STEPS, _COEFFICIENTS = 12, 5
_FREQUENCIES = np.arange(1, _COEFFICIENTS + 1)
_COSINES = np.cos(np.pi * np.outer(np.arange(_STEPS) + 0.5, _FREQUENCIES) / _STEPS) / _STEPS
_STRAIGHT = np.arange(_STEPS) @ _COSINES
_MIN_BEND = 0.07  # the norm of a descriptor
#: What a descriptor is multiplied by when its fragment is reversed.
REVERSAL = np.repeat(np.where(_FREQUENCIES[1:] % 2, 1, -1), 2).astype(np.float32)


class Fragments(NamedTuple):
    """Parallel arrays, with a row for each fragment."""

    centres: NDArray[np.complex64]
    coefficients: NDArray[np.complex64]
    lengths: NDArray[np.float32]
    gradients: NDArray[np.float32]  # the mean gradient magnitude

    def take(self, rows: NDArray) -> "Fragments":
        return Fragments._make(column[rows] for column in self)

    def moved(self, factor: float, shift: complex) -> "Fragments":
        """The fragments after scaling and then shifting."""
        return Fragments(
            self.centres * factor + shift, self.coefficients * factor, self.lengths * factor, self.gradients
        )

    def reversed(self, which: NDArray[np.bool_]) -> "Fragments":
        """The same fragments, with some traversed from their other ends."""
        is_negated = which[:, None] & (_FREQUENCIES % 2 == 1)
        return self._replace(coefficients=np.where(is_negated, -self.coefficients, self.coefficients))

    def descriptors(self) -> NDArray[np.float32]:
        """Real rows, zero for a straight fragment. Distances are relative to the fragment's size."""
        first, parts = self.coefficients[:, :1], self.coefficients.view(np.float32)
        sizes = np.sqrt(np.einsum("nd,nd->n", parts, parts))[:, None]
        turned = self.coefficients[:, 1:] * (first.conj() / (abs(first) * sizes + np.float32(1e-12)))
        return (turned - (_STRAIGHT[1:] / _STRAIGHT[0]).astype(np.complex64)).view(np.float32)

    def bends(self) -> NDArray[np.float32]:
        return np.linalg.norm(self.descriptors(), axis=1)


NO_FRAGMENTS = Fragments(
    np.empty(0, np.complex64), np.empty((0, _COEFFICIENTS), np.complex64), *np.empty((2, 0), np.float32)
)


def concatenate_fragments(parts: list[Fragments]) -> Fragments:
    return Fragments._make(np.concatenate(columns) for columns in zip(*parts, strict=True))


def fragments_of(edgels: Edgels, chains: Chains, lengths: NDArray[np.float64], overlap: int) -> Fragments:
    """The curved fragments of these `lengths`. Each point is in about `overlap` of every length."""
    if not len(chains.members):
        return NO_FRAGMENTS
    points = edgels.points[chains.members].astype(np.complex128)
    steps = abs(np.diff(points, prepend=points[0]))
    steps[chains.starts] = 1
    arcs = np.cumsum(steps)
    firsts = arcs[chains.starts]
    spans = (arcs[chains.stops - 1] - firsts) / chains.laps

    chain, kind = np.nonzero(spans[:, None] >= lengths)
    rooms = spans[chain] - lengths[kind] * (chains.laps[chain] == 1)
    counts = np.rint(rooms * overlap / lengths[kind]).astype(np.intp) + 1
    group = np.repeat(np.arange(len(counts)), counts)
    positions = (np.arange(len(group)) - (np.cumsum(counts) - counts)[group] + 0.5) / counts[group]
    starts, length = firsts[chain][group] + positions * rooms[group], lengths[kind][group]

    # Differences of an integral give the mean of each step, which smooths as much as the length calls for.
    knots = starts[:, None] + length[:, None] * np.linspace(0, 1, _STEPS + 1)
    integral = np.cumsum((points + np.roll(points, 1)) / 2 * steps)
    means = np.diff(np.interp(knots, arcs, integral)) * (_STEPS / length[:, None])
    rises = np.interp(knots[:, ::_STEPS], arcs, np.cumsum(edgels.table[chains.members, SLOPE] * steps))
    fragments = Fragments(
        means.mean(axis=1).astype(np.complex64),
        (means @ _COSINES).astype(np.complex64),
        length.astype(np.float32),
        (np.diff(rises)[:, 0] / length).astype(np.float32),
    )
    return fragments.take(fragments.bends() > _MIN_BEND)

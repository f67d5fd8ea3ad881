"""Stretches of curves, described so that position, rotation and size make no difference.

A stretch is taken at even steps of its length, as numbers ``x + iy``, and kept as its mean and its first
cosine coefficients. A similarity multiplies all coefficients by one complex number. So dividing that out
describes the stretch, and two stretches that match give the similarity between them. No corner needs to be
detected: a corner, an inflection and a smooth bend are all just stretches that are not straight.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.image.filters.edges import SLOPE, Edgels
from whatwhere.outlines.edge_linking import Chains

_STEPS, _WAVES = 12, 5
_WAVE_NUMBERS = np.arange(1, _WAVES + 1)
_COSINES = np.cos(np.pi * np.outer(np.arange(_STEPS) + 0.5, _WAVE_NUMBERS) / _STEPS) / _STEPS
_STRAIGHT = np.arange(_STEPS) @ _COSINES
_LEAST_BEND = 0.07


class Fragments(NamedTuple):
    """Parallel arrays, a row for each stretch."""

    middles: NDArray[np.complex64]
    waves: NDArray[np.complex64]
    lengths: NDArray[np.float32]
    slopes: NDArray[np.float32]  # the mean steepness of the edge

    def take(self, rows: NDArray) -> "Fragments":
        return Fragments._make(column[rows] for column in self)

    def moved(self, factor: float, shift: complex) -> "Fragments":
        """Scaled, and then shifted."""
        return Fragments(
            self.middles * factor + shift, self.waves * factor, self.lengths * factor, self.slopes
        )

    def reversed(self) -> "Fragments":
        """Each walked from its other end."""
        return self._replace(waves=np.where(_WAVE_NUMBERS % 2, -self.waves, self.waves))

    def descriptors(self) -> NDArray[np.float32]:
        """Real rows, zero for a straight stretch. Their distance is about a share of the stretch's size."""
        size = np.linalg.norm(self.waves, axis=1, keepdims=True)
        turned = self.waves[:, 1:] * (np.exp(-1j * np.angle(self.waves[:, :1])) / (size + 1e-9))
        return (turned - _STRAIGHT[1:] / _STRAIGHT[0]).astype(np.complex64).view(np.float32)

    def bends(self) -> NDArray[np.float32]:
        return np.linalg.norm(self.descriptors(), axis=1)


def joined(parts: list[Fragments]) -> Fragments:
    return Fragments._make(np.concatenate(columns) for columns in zip(*parts, strict=True))


def fragments_of(edgels: Edgels, chains: Chains, lengths: NDArray[np.float64], overlap: int) -> Fragments:
    """The bent stretches of these `lengths`, so many that each point is in `overlap` of every length."""
    if not len(chains.members):
        nothing = np.empty(0, np.float32)
        return Fragments(nothing + 0j, np.empty((0, _WAVES), np.complex64), nothing, nothing)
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
    places = (np.arange(len(group)) - (np.cumsum(counts) - counts)[group] + 0.5) / counts[group]
    starts, length = firsts[chain][group] + places * rooms[group], lengths[kind][group]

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
    return fragments.take(fragments.bends() > _LEAST_BEND)

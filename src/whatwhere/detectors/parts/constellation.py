"""The constellation model: a few parts, each with its appearance, in a jointly Gaussian arrangement.

M. Weber, M. Welling and P. Perona, "Unsupervised learning of models for recognition", ECCV 2000;
R. Fergus, P. Perona and A. Zisserman, "Object class recognition by unsupervised scale-invariant learning",
CVPR 2003.

A part is a small block of words, and A(x) is the likelihood ratio of its appearance at x. The parts lie at
``t + mean + modes @ z + noise`` with z standard normal, so their covariance is full but of low rank beyond
its diagonal. Given z they are independent. The ratio of object to background, summed over every assignment
of the parts to places or to none, therefore needs no search among interest points:

    R(t) = sum_z p(z) prod_parts (1 - presence + presence * sum_x N(x; t + mean + modes @ z, spread) A(x))

Parts start where the instances agree most, and are then learned by EM with the likeliest assignment.

Each factor of z takes three values, at the nodes of the Gauss-Hermite rule. Places are rows and columns of
cells, counted from each part's anchor, which is its `homes` entry.
"""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from whatwhere.detectors.parts.codebook import CELL, RIM, Codebook
from whatwhere.detectors.parts.votes import (
    GROUPS,
    HoughVoter,
    WordGrids,
    expect_votes,
    likelihood_ratios,
    window_votes,
)
from whatwhere.detectors.protocols import Shape
from whatwhere.lazy import cached_property
from whatwhere.simd import kernel
from whatwhere.storage.models import MAX_WINDOW_CELLS, expect, expect_array, is_whole, storable

#: How many cells a part is sought from its anchor in training, and from where the factors put it in a search.
REACH = 3
_MODES = 2  # factors of the shape's covariance
_MAX_PARTS = 16  # in a stored model
_PARTS, _SIDE, _ROUNDS = 8, 4, 4  # parts that are learned, cells across each, and iterations of EM
_WORD_SIGMA = 0.5  # cells, of a word's place within its part
_INDEPENDENT = 5  # A part's patches overlap, so they hold the evidence of about this many independent ones.
_MAX_LOG_RATIO = 30.0  # of a part's appearance
_ZOOM = 6  # of a drawing
_NODES = np.array(list(product([0, -(3**0.5), 3**0.5], repeat=_MODES)))
_PRIORS = np.prod(list(product([2 / 3, 1 / 6, 1 / 6], repeat=_MODES)), axis=1)
_STEPS = np.arange(-REACH, REACH + 1)
_BOX_SHIFTS = np.array(list(product([0, -1, 1], repeat=2)))  # of the whole, as boxes are not exact
_SPREADS, _PRESENCES = (0.5, 1.5), (0.3, 0.95)


@storable("arrangement")
@dataclass(frozen=True, eq=False)
class Arrangement:
    """(parts, 2) `means` and `spreads`, (2, parts, 2) `modes` of joint motion, and (parts,) `presences`."""

    means: NDArray[np.float64]
    modes: NDArray[np.float64]
    spreads: NDArray[np.float64]
    presences: NDArray[np.float64]

    def __post_init__(self) -> None:
        expect_array(self.presences, np.float64, None)
        count = len(self.presences)
        expect_array(self.means, np.float64, count, 2)
        expect_array(self.modes, np.float64, _MODES, count, 2)
        expect_array(self.spreads, np.float64, count, 2)
        expect(0 < count <= _MAX_PARTS and self.spreads.min() >= _SPREADS[0], "a few parts may each stray")
        farthest = max(abs(each).max() for each in (self.means, self.modes, self.spreads))
        expect(farthest <= MAX_WINDOW_CELLS, "parts stay near their homes")
        expect(self.presences.min() > 0 and self.presences.max() < 1, "a part may be there, or missing")

    @classmethod
    def initial(cls, count: int) -> Self:
        return cls(
            np.zeros((count, 2)), np.zeros((_MODES, count, 2)), np.ones((count, 2)), np.full(count, 0.9)
        )

    @classmethod
    def fit(cls, shifts: NDArray, is_present: NDArray[np.bool_]) -> Self:
        """Fit the (N, parts, 2) `shifts` of the parts that are present, less each instance's mean shift."""
        weights = is_present[..., None].astype(float)

        def mean(values: NDArray, axis: int) -> NDArray:
            return (values * weights).sum(axis, keepdims=True) / weights.sum(axis, keepdims=True).clip(1)

        means = mean(shifts, 0)
        offsets = ((shifts - means - mean(shifts - means, 1)) * weights).reshape(len(shifts), -1)
        seen = weights.repeat(2, axis=2).reshape(len(shifts), -1)
        covariance = offsets.T @ offsets / np.maximum(seen.T @ seen, 1)
        variances, axes = np.linalg.eigh(covariance)
        noise = variances[:-_MODES].sum() / max(len(variances) - _MODES, 1)
        modes = (axes[:, -_MODES:] * np.sqrt((variances[-_MODES:] - noise).clip(0))).T
        spreads = np.sqrt((covariance.diagonal() - (modes**2).sum(axis=0)).clip(0)).clip(*_SPREADS)
        presences = is_present.mean(axis=0).clip(*_PRESENCES)
        return cls(means[0], modes.reshape(_MODES, -1, 2).copy(), spreads.reshape(-1, 2), presences)

    @cached_property
    def poses(self) -> NDArray[np.intp]:
        """(nodes, parts, 2): where the factors put the parts."""
        return np.rint(self.means + np.tensordot(_NODES, self.modes, 1)).clip(-REACH, REACH).astype(np.intp)

    def log_ratios(self, appearances: NDArray[np.float32]) -> NDArray[np.float32]:
        """log R at each place, from each part's A around its home there, with a rim of 2 * `REACH` cells."""
        taps = self._densities(np.zeros((len(self.means), 2))).astype(np.float32)
        parts, height, width = appearances.shape
        ratios = np.empty((height - 4 * REACH, width - 4 * REACH))
        blurred = np.empty((parts, height - 2 * REACH, width - 2 * REACH), np.float32)
        _blur_parts(np.ascontiguousarray(appearances), taps, np.empty(width, np.float32), blurred)
        _sum_over_poses(
            blurred, self.presences, self.poses + REACH, _PRIORS, np.empty(ratios.shape[1]), ratios
        )
        return np.log(ratios).astype(np.float32)

    def assign(self, appearances: NDArray[np.float32]) -> tuple[NDArray, NDArray[np.bool_], NDArray]:
        """Each part's likeliest place, whether it is there, and log R, from A at (N, parts, 7, 7) places."""
        count, parts = appearances.shape[:2]
        ratios = appearances.reshape(count, parts, -1).astype(float)
        axes = self._densities((_BOX_SHIFTS[:, None, None] + self.poses).reshape(-1, parts, 2))
        densities = (axes[..., 0, :, None] * axes[..., 1, None, :]).reshape(len(axes), parts, -1)
        there = (ratios.transpose(1, 0, 2) @ densities.transpose(1, 2, 0)).transpose(1, 2, 0) * self.presences
        joint = (there + 1 - self.presences).prod(axis=2).reshape(count, len(_BOX_SHIFTS), -1) * _PRIORS
        best = joint.reshape(count, -1).argmax(axis=1)
        places = np.stack(np.divmod((ratios * densities[best]).argmax(axis=2), len(_STEPS)), axis=-1) - REACH
        return (
            places,
            there[np.arange(count), best] > 1 - self.presences,
            np.log(joint.sum(axis=2).max(axis=1)),
        )

    def _densities(self, centres: NDArray) -> NDArray[np.float64]:
        """Of each step along each axis, for parts about these (..., parts, 2) centres."""
        densities = np.exp(-0.5 * ((_STEPS - centres[..., None]) / self.spreads[..., None]) ** 2)
        return densities / np.exp(-0.5 * (_STEPS / self.spreads[..., None]) ** 2).sum(axis=-1, keepdims=True)


@storable("constellation")
@dataclass(frozen=True, eq=False)
class Constellation:
    """Parts in a window of `shape`.

    Attributes
    ----------
    appearances : (parts, words, side, side) ndarray
        The log likelihood ratio of each word at each place in each part.
    homes : (parts, 2) ndarray
        The row and column of each part's top-left cell, from which the `arrangement` counts.
    """

    shape: Shape
    appearances: NDArray[np.float32]
    homes: NDArray[np.int64]
    arrangement: Arrangement
    rounds: ClassVar[int] = 0

    def __post_init__(self) -> None:
        expect_votes(self.appearances, 4)
        expect_array(self.homes, np.int64, len(self.appearances), 2)
        expect(len(self.arrangement.presences) == len(self.homes), "each part has its place")
        expect(
            [is_whole(side, 1, MAX_WINDOW_CELLS) for side in self.shape] == [True] * 2, "a window is small"
        )
        last = np.subtract(self.shape, self.appearances.shape[2:])
        expect((self.homes >= 0).all() and (self.homes <= last).all(), "the parts lie in their window")

    @classmethod
    def fit(cls, sample: WordGrids, false_alarms: NDArray[np.int16], seed: int) -> tuple[Self, NDArray]:
        count, rows, columns = sample.words.shape
        side = min(_SIDE, max(min(rows, columns) // 2, 2))
        homes = _choose_anchors(sample, side)
        padded = np.pad(sample.words, [(0, 0), (REACH, REACH), (REACH, REACH)])
        areas = sliding_window_view(padded, (side + 2 * REACH,) * 2, (1, 2))[:, homes[:, 0], homes[:, 1]]
        blocks = sliding_window_view(areas, (side, side), (2, 3))  # instance, part, two of shift, two of cell
        shifts, is_present = np.zeros((count, len(homes), 2), np.intp), np.ones((count, len(homes)), bool)
        arrangement = Arrangement.initial(len(homes))
        for iteration in range(_ROUNDS):
            arrangement = Arrangement.fit(shifts, is_present) if iteration else arrangement
            tables, ratios = [], np.zeros(blocks.shape[:4], np.float32)
            for part, own in enumerate(map(np.flatnonzero, is_present.T)):
                words = blocks[own, part, shifts[own, part, 0] + REACH, shifts[own, part, 1] + REACH]
                table = likelihood_ratios(
                    WordGrids(words, sample.groups[own], sample.background), _WORD_SIGMA
                )
                tables.append(table * np.float32(min(_INDEPENDENT / side**2, 1)))
                for y, x in product(range(side), repeat=2):
                    ratios[:, part] += tables[-1][
                        sample.groups[:, None, None], blocks[:, part, ..., y, x], y, x
                    ]
            shifts, is_present, scores = arrangement.assign(_exp(ratios))
        return cls((rows, columns), np.array(tables)[:, GROUPS].copy(), homes, arrangement), scores

    @property
    def word_count(self) -> int:
        return self.appearances.shape[1]

    @cached_property
    def _voters(self) -> list[HoughVoter]:
        return [HoughVoter(votes) for votes in self.appearances]

    def scores(self, words: NDArray[np.int16]) -> NDArray[np.float32]:
        rows, columns = (np.subtract(words.shape, self.shape) + 1).tolist()
        if min(rows, columns) < 1:
            return np.empty((0, 0), np.float32)
        padded = np.pad(words, 2 * REACH)
        height, width = np.add((rows, columns), self.appearances.shape[2:]) + 4 * REACH - 1
        ratios = [
            voter.cast(padded[y : y + height, x : x + width])
            for voter, (y, x) in zip(self._voters, self.homes.tolist(), strict=True)
        ]
        return self.arrangement.log_ratios(_exp(np.array(ratios)))

    def draw(self, codebook: Codebook) -> list[Image.Image]:
        """The parts in their places. Ellipses show how far each strays, and lines how they move together."""
        from whatwhere.image.drawing import PALETTE

        weights, block = np.zeros((self.word_count, *self.shape)), self.appearances.shape[2:]
        for (y, x), votes in zip(self.homes, self.appearances, strict=True):
            weights[:, y : y + block[0], x : x + block[1]] += np.maximum(votes, 0) ** 2
        picture = Image.fromarray(codebook.painted(weights)).convert("RGB")
        picture = picture.resize((picture.width * _ZOOM, picture.height * _ZOOM), Image.Resampling.BICUBIC)
        pen, shape, unit = ImageDraw.Draw(picture), self.arrangement, CELL * _ZOOM
        for part, place in enumerate(self.homes + np.divide(block, 2) + shape.means):
            centre, colour = place[::-1] * unit + RIM * _ZOOM, PALETTE[part % len(PALETTE)]
            radii = shape.spreads[part, ::-1] * unit
            pen.ellipse([*(centre - radii), *(centre + radii)], outline=colour, width=3)
            for stroke in 2 * unit * shape.modes[:, part, ::-1]:
                pen.line([*(centre - stroke), *(centre + stroke)], colour, 3)
        return [picture]


def _exp(log_ratios: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.exp(log_ratios.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO))


def _choose_anchors(sample: WordGrids, side: int) -> NDArray[np.int64]:
    """Greedily choose the blocks whose words best predict those of other instances. A cell counts once."""
    gains = window_votes(likelihood_ratios(sample, 1.0), sample.groups, sample.words).mean(axis=0)
    gains, homes = gains - gains.min(), list[tuple[int, int]]()
    while len(homes) < _PARTS and (gains.max() > 0 or not homes):
        sums = sliding_window_view(gains, (side, side)).sum(axis=(2, 3))
        y, x = divmod(int(sums.argmax()), sums.shape[1])
        gains[y : y + side, x : x + side] = 0
        homes.append((y, x))
    return np.array(homes, np.int64)


@kernel
def _blur_parts(planes: NDArray, taps: NDArray, line: NDArray, blurred: NDArray) -> None:
    """Filter each part's plane by its `taps` down and across, wherever they fit. `line` holds one row."""
    for part in range(len(planes)):
        for y in range(blurred.shape[1]):
            row = blurred[part, y]
            line[:], row[:] = 0, 0
            for step in range(taps.shape[2]):
                tap, source = taps[part, 0, step], planes[part, y + step]
                for x in range(len(line)):
                    line[x] += tap * source[x]
            for step in range(taps.shape[2]):
                tap, source = taps[part, 1, step], line[step:]
                for x in range(len(row)):
                    row[x] += tap * source[x]


@kernel
def _sum_over_poses(
    blurred: NDArray, presences: NDArray, poses: NDArray, priors: NDArray, joint: NDArray, ratios: NDArray
) -> None:
    """Fill `ratios` with R. `poses` are offsets into the `blurred` planes, and `joint` holds one row."""
    for y in range(len(ratios)):
        row = ratios[y]
        row[:] = 0
        for node in range(len(poses)):
            joint[:] = priors[node]
            for part in range(len(blurred)):
                presence, near = (
                    presences[part],
                    blurred[part, y + poses[node, part, 0], poses[node, part, 1] :],
                )
                for x in range(len(row)):
                    joint[x] *= 1 - presence + presence * near[x]
            for x in range(len(row)):
                row[x] += joint[x]

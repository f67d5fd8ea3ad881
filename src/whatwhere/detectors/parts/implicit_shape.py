"""The Implicit Shape Model: each word votes for where the object's centre lay when it was seen in training.

B. Leibe, A. Leonardis and B. Schiele, "Robust object detection with interleaved categorization and
segmentation", IJCV 77, 2008.

Words come from a grid on each level of a pyramid, and not from interest points, so a vote's scale is its
level's. Votes are log likelihood ratios, which may also speak against a place. Each word's votes get a
weight and an offset from an SVM on the false alarms, after S. Maji and J. Malik, "Object detection using a
max-margin Hough transform", CVPR 2009. The SVM sees each instance through votes learned from the others
only, as its weights would otherwise favour the words that overfit.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from whatwhere.detectors.parts.codebook import CELL, PATCH, RIM, VOID, Codebook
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
from whatwhere.learning.linear_svm import fit_svm
from whatwhere.storage.models import storable

_WORD_SIGMA = 0.5  # cells
_COST = 150.0  # of all instances together, and of all false alarms
_COMMON = 0.3  # the scale of the sum of all votes as a feature, which draws the weights towards each other
_DRAWN_WORDS, _ZOOM = 8, 3


@storable("implicit shape")
@dataclass(frozen=True, eq=False)
class ImplicitShape:
    """The (words, rows, columns) `votes` for a window, of each word at each place in that window."""

    votes: NDArray[np.float32]
    rounds: ClassVar[int] = 2

    def __post_init__(self) -> None:
        expect_votes(self.votes, 3)

    @classmethod
    def fit(cls, sample: WordGrids, false_alarms: NDArray[np.int16], seed: int) -> tuple[Self, NDArray]:
        tables = likelihood_ratios(sample, _WORD_SIGMA)
        if len(false_alarms):
            positives = _activations(tables, sample.groups, sample.words)
            negatives = _activations(tables, GROUPS, false_alarms)
            weights, _ = fit_svm(positives, negatives, (_COST / len(positives), _COST / len(negatives)), seed)
            gains, offsets = weights[1:].reshape(2, -1, 1, 1)
            tables = tables * (gains + _COMMON * weights[0]) + offsets
            tables[:, VOID] = 0
        return cls(tables[GROUPS].copy()), window_votes(tables, sample.groups, sample.words).sum(axis=(1, 2))

    @property
    def shape(self) -> Shape:
        return self.votes.shape[1], self.votes.shape[2]

    @property
    def word_count(self) -> int:
        return len(self.votes)

    @cached_property
    def _voter(self) -> HoughVoter:
        return HoughVoter(self.votes)

    def scores(self, words: NDArray[np.int16]) -> NDArray[np.float32]:
        return self._voter.cast(words)

    def draw(self, codebook: Codebook) -> list[Image.Image]:
        """The object reconstructed from its words, and the strongest words beside their vote maps."""
        support = np.maximum(self.votes, 0) ** 2
        rows, columns = self.shape
        tile = max(rows * CELL, PATCH) + RIM, PATCH + columns * CELL + 2 * RIM
        tiles = np.full((_DRAWN_WORDS, *tile), 40, np.uint8)
        for canvas, word in zip(tiles, np.argsort(-support[1:].sum(axis=(1, 2))), strict=False):
            places = 255 * support[word + 1] / max(support[word + 1].max(), 1e-9)
            canvas[:PATCH, :PATCH] = codebook.looks[word]
            canvas[: rows * CELL, PATCH + 2 :][:, : columns * CELL] = np.kron(places, np.ones((CELL, CELL)))
        pictures = codebook.painted(support), np.hstack(list(tiles.reshape(2, -1, tile[1])))
        return [Image.fromarray(each.repeat(_ZOOM, 0).repeat(_ZOOM, 1)) for each in pictures]


def _activations(tables: NDArray[np.float32], groups: NDArray | int, words: NDArray) -> NDArray[np.float32]:
    """For each window the sum of all votes, then that of each word's, then how often each word occurs."""
    votes, count = window_votes(tables, groups, words), tables.shape[1]
    slots = (np.arange(len(words))[:, None, None] * count + words).ravel()
    sums, seen = (
        np.bincount(slots, weights, len(words) * count).reshape(-1, count)
        for weights in (votes.ravel(), None)
    )
    seen[:, VOID] = 0
    features = np.hstack([_COMMON * sums.sum(axis=1, keepdims=True), sums, seen], dtype=np.float32)
    return features / np.float32(np.sqrt(words[0].size))

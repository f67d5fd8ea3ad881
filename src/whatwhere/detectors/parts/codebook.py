"""A picture as a grid of visual words: dense RootSIFT, quantised by k-means. All classes share the words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from whatwhere.image import load
from whatwhere.image.filters.gaussian import to_plane
from whatwhere.keypoints.describe.dense_sift import sift_on_grid
from whatwhere.keypoints.match.l2 import two_nearest
from whatwhere.learning.kmeans import MAX_WORDS, find_centres
from whatwhere.simd import in_parallel
from whatwhere.storage.models import expect, expect_array, storable

#: Each cell of the grid has the word of the patch that is centred on it, which reaches `RIM` pixels beyond.
CELL, PATCH, RIM = 4, 16, 6
#: The word beyond a picture's border. It casts no vote.
VOID = 0
_SAMPLES, _LENGTH = 60_000, 128
_MIN_SLOPE = 0.5


@storable("part codebook")
@dataclass(frozen=True, eq=False)
class Codebook:
    """The (K, 128) `centres` of words 1 to K. `looks` holds each word's mean patch, for drawing."""

    centres: NDArray[np.uint8]
    looks: NDArray[np.uint8]

    def __post_init__(self) -> None:
        expect_array(self.centres, np.uint8, None, _LENGTH)
        expect_array(self.looks, np.uint8, len(self.centres), PATCH, PATCH)
        expect(0 < len(self.centres) <= MAX_WORDS, f"a codebook has 1 to {MAX_WORDS} words")

    @classmethod
    def learn(cls, pictures: Sequence[NDArray[np.uint8]], count: int, random: np.random.Generator) -> Self:
        """Up to `count` words, from equally many patches of each grey picture, which has its rim."""

        def sample(job: tuple[NDArray[np.uint8], np.random.Generator]) -> tuple[NDArray, NDArray]:
            rows, patches = _described(job[0]), sliding_window_view(job[0], (PATCH, PATCH))[::CELL, ::CELL]
            chosen = job[1].permutation(len(rows))[: 1 + _SAMPLES // len(pictures)]
            return rows[chosen], patches[np.divmod(chosen, patches.shape[1])]

        samples = in_parallel(sample, list(zip(pictures, random.spawn(len(pictures)), strict=True)))
        rows, patches = map(np.concatenate, zip(*samples, strict=True))
        centres = find_centres(rows[random.permutation(len(rows))], count)
        nearest = two_nearest(rows, centres).index
        used = np.unique(nearest)
        means = np.array([patches[nearest == word].mean(axis=0) for word in used])
        means -= means.mean(axis=(1, 2), keepdims=True)
        return cls(centres[used], (128 + 2 * means).clip(0, 255).astype(np.uint8))

    def __len__(self) -> int:
        """The number of words, including `VOID`."""
        return len(self.centres) + 1

    def words(self, pixels: NDArray[np.uint8]) -> NDArray[np.int16]:
        """The word of each cell of a grey picture, within its rim."""
        nearest = two_nearest(_described(pixels), self.centres).index
        return (nearest + 1).astype(np.int16).reshape((len(pixels) - 2 * RIM) // CELL, -1)

    def words_around(self, pixels: NDArray[np.uint8], margin: int) -> NDArray[np.int16]:
        """The word of every cell of a grey picture, within `margin` cells of `VOID`."""
        return np.pad(self.words(np.pad(pixels, RIM, "edge")), margin)

    def painted(self, weights: NDArray) -> NDArray[np.uint8]:
        """A picture, with its rim, of the words that have these (words, rows, columns) `weights`."""
        taper = np.outer(*[np.hanning(PATCH + 2)[1:-1]] * 2)
        patches = np.tensordot(weights[1:], (self.looks - 128.0) * taper, (0, 0))
        canvas = np.zeros(np.multiply(weights.shape[1:], CELL) + 2 * RIM)
        for row, column in np.ndindex(weights.shape[1:]):
            canvas[row * CELL :, column * CELL :][:PATCH, :PATCH] += patches[row, column]
        return (128 + 127 * canvas / max(abs(canvas).max(), 1e-9)).astype(np.uint8)


def grey(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return load(pixels, share=True).pixels


def _described(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Unlike `dense_sift`, it never reduces a long picture."""
    return sift_on_grid(to_plane(pixels), CELL, PATCH, True, _MIN_SLOPE).descriptors

"""How unlike the training pictures a picture is: its distance to the nearest, in a network's features.

Y. Sun et al., "Out-of-distribution detection with deep nearest neighbors", ICML 2022. Margins cannot tell
this, since a picture of no class may still be far more like one class than the others. A stranger of
a similar kind is only a little far and only a little doubtful, so one test weighs both.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.features.inputs import prepared
from whatwhere.categories.looks import Look
from whatwhere.image import ImageLike
from whatwhere.lazy import cached_property
from whatwhere.metrics.distances import distances
from whatwhere.storage.models import expect, expect_array, is_number, storable

_MIN_DEVIATION = 0.05  # between unit vectors, so that a very uniform training set allows some change
_HALFWAY = 2.5  # deviations above the mean distance, where a picture is as likely a stranger as not
_STEEPNESS = 3.0
_DISTANCE_WEIGHT = 2.0  # A standard deviation of the distances counts as much as so many of the margins.
_MIN_SPREADS = 0.1, 0.01  # the least standard deviations of margins and of distances
_MAX_ROTATED = 30  # pictures
_MAX_LOG_ODDS = 7.0  # The classes of a stranger keep their order.


@storable("novelty detector")
@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """A `look`'s vectors of the training pictures, and distances from them to the nearest other one.

    In the test for strangers, a picture loses a margin of `weight` for each unit of its distance.
    """

    look: Look
    examples: NDArray[np.float16]
    held_out: NDArray[np.float32]
    weight: float = 0.0

    def __post_init__(self) -> None:
        expect_array(self.held_out, np.float32, None)
        expect_array(self.examples, np.float16, None, None)
        expect(isinstance(self.look, Look) and self.look.needs_weights, "novelty is judged by a network")
        expect(len(self.held_out) and len(self.examples), "there are examples")
        expect(is_number(self.weight, 0), "distance lowers familiarity")

    @classmethod
    def fit(cls, look: Look, vectors: NDArray[np.float32], groups: NDArray[np.intp]) -> Self:
        """Pictures of one of the `groups` are not each other's neighbours."""
        between = np.where(np.equal.outer(groups, groups), np.inf, distances(vectors, vectors))
        return cls(look, vectors.astype(np.float16), between.min(axis=1).astype(np.float32))

    def allowing_rotation(self, images: Sequence[ImageLike]) -> Self:
        """With the distances that a sample of the examples' `images` has after a quarter turn."""
        some = np.arange(0, len(images), -(-len(images) // _MAX_ROTATED))
        turned = self.look.matrix([np.rot90(prepared(images[at]).pixels) for at in some.tolist()])
        between = distances(turned, self._examples)
        between[np.arange(len(some)), some] = np.inf
        return replace(self, held_out=np.resize(between.min(axis=1), len(images)))

    def weighed_against(self, margins: NDArray) -> Self:
        """With the `weight` that suits the best `margins` of held-out pictures."""
        spreads = np.maximum([margins.std(), self.held_out.std()], _MIN_SPREADS)
        return replace(self, weight=_DISTANCE_WEIGHT * float(spreads[0] / spreads[1]))

    def __call__(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each row's distance to the nearest example."""
        return distances(vectors, self._examples).min(axis=1)

    def trust(self, nearest: NDArray[np.float32]) -> NDArray[np.float64]:
        """Near 1 at the distances that known pictures have, and falling to 0 beyond them."""
        deviations = (nearest - self.held_out.mean()) / max(self.held_out.std(), _MIN_DEVIATION)
        return 1 / (1 + np.exp(np.minimum(_STEEPNESS * (deviations - _HALFWAY), _MAX_LOG_ODDS), dtype=float))

    @cached_property
    def _examples(self) -> NDArray[np.float32]:
        return self.examples.astype(np.float32)

"""Box regression: from the gradients in and around a box to where the object's edges lie.

It is ridge regression to a shift and a change of log width and height (Girshick et al., CVPR 2014), learned
from true boxes that were disturbed on purpose. So it serves any method.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.gradient.hog import SIGNED
from whatwhere.detectors.boxes import boxes_around, centres_of, patch_gradients, sides_of
from whatwhere.detectors.training.dataset import Lesson, Scene, instances
from whatwhere.image.resample.resize import cut
from whatwhere.simd import in_parallel
from whatwhere.storage.models import expect_array, storable

_SIDE, _VIEW = 32, 1.45  # A patch's pixels, and how many times the box it shows.
_LENGTH = 13 * 8 * 8
_MOST_EXAMPLES, _MOST_A_BOX = 800, 12
_SPREADS = np.array([0.08, 0.08, 0.16, 0.16])
_RIDGE = 8.0


@storable("box regression")
@dataclass(frozen=True, eq=False)
class BoxRegression:
    """`weights` has a row a feature, and then the offsets."""

    weights: NDArray[np.float32]

    def __post_init__(self) -> None:
        expect_array(self.weights, np.float32, _LENGTH + 1, 4)

    def changes(self, pixels: NDArray[np.uint8], boxes: NDArray) -> NDArray[np.float64]:
        """What `moved` takes, for each box."""
        features = np.array([_features(pixels, box, False) for box in boxes], float).reshape(-1, _LENGTH)
        changes = np.einsum("ij,jk->ik", features, self.weights[:-1].astype(float)) + self.weights[-1]
        return changes.clip(-3 * _SPREADS, 3 * _SPREADS)


def moved(boxes: NDArray, changes: NDArray) -> NDArray[np.float64]:
    sides = sides_of(boxes)
    return boxes_around(centres_of(boxes) + sides * changes[..., :2], sides * np.exp(changes[..., 2:]))


class RegressionLearner:
    """The examples of one class, from which to fit with any scenes held out."""

    def __init__(self, lesson: Lesson, number: int) -> None:
        random, found = np.random.default_rng(lesson.seed), list(instances(lesson.scenes, number))
        count = min(_MOST_EXAMPLES, _MOST_A_BOX * len(found))
        self._scenes, drawn = zip(
            *(found[at % len(found)] for at in random.permutation(max(count, len(found)))[:count]),
            strict=True,
        )
        true = np.array(drawn)
        boxes = moved(true, random.normal(0, _SPREADS, (count, 4)))
        shifts, growth = centres_of(true) - centres_of(boxes), sides_of(true) / sides_of(boxes)
        self._changes = np.hstack([shifts / sides_of(boxes), np.log(growth)])
        mirrors = (random.random(count) < 0.5) & lesson.mirrored[number]
        self._changes[mirrors, 0] *= -1
        described = in_parallel(
            lambda at: _features(self._scenes[at].frames[0], boxes[at], mirrors[at]), range(count)
        )
        self._features = np.array(described, float)

    def fit(self, scenes: Collection[Scene]) -> BoxRegression:
        used = np.array([scene in scenes for scene in self._scenes])
        weights = np.zeros((_LENGTH + 1, 4))
        if used.any():
            centre = self._features[used].mean(axis=0)
            features = self._features[used] - centre
            duals = np.linalg.solve(
                features @ features.T + _RIDGE * np.eye(len(features)), self._changes[used]
            )
            weights[:-1] = features.T @ duals
            weights[-1] = -centre @ weights[:-1]
        return BoxRegression(weights.round(7).astype(np.float32))  # Rounding hides how BLAS split its sums.


def _features(pixels: NDArray[np.uint8], box: NDArray, mirror: bool) -> NDArray[np.float32]:
    patch = cut(pixels, boxes_around(centres_of(box), sides_of(box) * _VIEW), (_SIDE, _SIDE))
    return patch_gradients(patch[:, ::-1] if mirror else patch)[SIGNED:].ravel()

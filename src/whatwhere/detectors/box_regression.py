"""Bounding-box regression: from the gradients in and around a box to where the object's edges lie.

It is ridge regression to a shift and a change of log width and height (Girshick et al., CVPR 2014). It is
trained on jittered ground-truth boxes, so it serves any method.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.gradient.hog import SIGNED
from whatwhere.detectors.patches import patch_gradients
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.images import TrainingImage, instances
from whatwhere.geometry.boxes import boxes_around, centres_of, sides_of
from whatwhere.image.resample.resize import cut
from whatwhere.simd import in_parallel
from whatwhere.storage.models import expect_array, storable

_SIDE = 32  # pixels of a patch
_CONTEXT = 1.45  # a patch's side over the box's
_LENGTH = 13 * 8 * 8  # of a patch's HOG descriptor
_MAX_EXAMPLES = 800
_MAX_PER_BOX = 12  # examples
_JITTER = np.array([0.08, 0.08, 0.16, 0.16])  # the standard deviation of each delta
_RIDGE = 8.0


@storable("box regression")
@dataclass(frozen=True, eq=False)
class BoxRegression:
    """`weights` has a row for each feature, and a last one for the bias."""

    weights: NDArray[np.float32]

    def __post_init__(self) -> None:
        expect_array(self.weights, np.float32, _LENGTH + 1, 4)

    def deltas(self, pixels: NDArray[np.uint8], boxes: NDArray) -> NDArray[np.float64]:
        """For each box, the shift in units of its sides, and the change of its log width and height."""
        features = np.array([_features(pixels, box, False) for box in boxes], float).reshape(-1, _LENGTH)
        deltas = np.einsum("ij,jk->ik", features, self.weights[:-1].astype(float)) + self.weights[-1]
        return deltas.clip(-3 * _JITTER, 3 * _JITTER)


def apply_deltas(boxes: NDArray, deltas: NDArray) -> NDArray[np.float64]:
    sides = sides_of(boxes)
    return boxes_around(centres_of(boxes) + sides * deltas[..., :2], sides * np.exp(deltas[..., 2:]))


class BoxRegressionTrainer:
    """The examples of one class, described once, so that every fold can be fitted from them."""

    def __init__(self, dataset: DetectionDataset, number: int) -> None:
        random, found = np.random.default_rng(dataset.seed), list(instances(dataset.images, number))
        count = min(_MAX_EXAMPLES, _MAX_PER_BOX * len(found))
        self._images, drawn = zip(
            *(found[at % len(found)] for at in random.permutation(max(count, len(found)))[:count]),
            strict=True,
        )
        true = np.array(drawn)
        boxes = apply_deltas(true, random.normal(0, _JITTER, (count, 4)))
        shifts, growth = centres_of(true) - centres_of(boxes), sides_of(true) / sides_of(boxes)
        self._deltas = np.hstack([shifts / sides_of(boxes), np.log(growth)])
        mirrors = (random.random(count) < 0.5) & dataset.mirrored[number]
        self._deltas[mirrors, 0] *= -1
        described = in_parallel(
            lambda at: _features(self._images[at].frames[0], boxes[at], mirrors[at]), range(count)
        )
        self._features = np.array(described, float)

    def fit(self, images: Collection[TrainingImage]) -> BoxRegression:
        used = np.array([image in images for image in self._images])
        weights = np.zeros((_LENGTH + 1, 4))
        if used.any():
            centre = self._features[used].mean(axis=0)
            features = self._features[used] - centre
            duals = np.linalg.solve(
                features @ features.T + _RIDGE * np.eye(len(features)), self._deltas[used]
            )
            weights[:-1] = features.T @ duals
            weights[-1] = -centre @ weights[:-1]
        return BoxRegression(weights.round(7).astype(np.float32))  # Rounding hides how BLAS split its sums.


def _features(pixels: NDArray[np.uint8], box: NDArray, mirror: bool) -> NDArray[np.float32]:
    patch = cut(pixels, boxes_around(centres_of(box), sides_of(box) * _CONTEXT), (_SIDE, _SIDE))
    return patch_gradients(patch[:, ::-1] if mirror else patch)[SIGNED:].ravel()

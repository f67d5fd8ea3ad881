"""A small convolutional network on a grid of features, with its gradients and its training by Adam.

Each cell predicts a centre map for each class (Zhou et al., "Objects as points", 2019) and the distances to
its box's sides (Tian et al., "FCOS", ICCV 2019). All cells near a centre learn the sides, weighted by a
Gaussian (Liu et al., "Training-time-friendly network for real-time object detection", AAAI 2020).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, product
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.boxes import centres_of, sides_of
from whatwhere.progress import ProgressTracker
from whatwhere.storage.models import expect, expect_array, storable, weights_are_bounded

Floats: TypeAlias = NDArray[np.float32]

_WIDTH = 48  # channels
_DILATIONS = 1, 2, 4  # of the residual 3 x 3 layers
_SIDE_OFFSET = 1.0  # cells, added before the logarithm, so that a cell just outside a tiny box can learn it
_SPREAD, _MIN_SPREAD = 0.14, 0.45  # the Gaussian's deviation, as a share of a side and in cells
_PRIOR_LOGIT = -4.0
_BOX_WEIGHT = 2.0
_LEARNING_RATE, _WEIGHT_DECAY, _WARM_UP = 4e-3, 0.1, 30
_DROPOUT = 0.25  # of the input channels


class Example(NamedTuple):
    """(rows, columns, channels) features, and what each of their cells should predict.

    Attributes
    ----------
    centres, counted : (cells, classes) ndarray
        The centre map, and where its errors count.
    sides, side_weights : (cells, 4) and (cells, 1) ndarray
    """

    features: Floats
    centres: Floats
    counted: NDArray[np.bool_]
    sides: Floats
    side_weights: Floats

    @classmethod
    def of(cls, features: Floats, boxes: NDArray, classes: NDArray, ignored: NDArray, count: int) -> Self:
        """Boxes are in cells, from the grid's top left corner. There are `count` classes."""
        places = cell_centres(*features.shape[:2])
        centres, sides = np.zeros((len(places), count), np.float32), np.zeros((len(places), 4), np.float32)
        nearest, weights = np.zeros(len(places)), np.zeros((len(places), 1), np.float32)
        for box, number, centre, extent in zip(
            boxes, classes, centres_of(boxes), sides_of(boxes), strict=True
        ):
            distances = (((places - centre) / np.maximum(_SPREAD * extent, _MIN_SPREAD)) ** 2).sum(axis=1)
            bump = np.exp((distances.min() - distances) / 2)
            centres[:, number] = np.maximum(centres[:, number], bump)
            own = bump > np.maximum(nearest, 0.05)
            reach = np.hstack([places[own] - box[:2], box[2:] - places[own]])
            sides[own] = np.log(np.maximum(reach + _SIDE_OFFSET, 0.2))
            nearest[own], weights[own, 0] = bump[own], bump[own] / bump.sum()
        inside = (places[:, None] >= ignored[:, :2]) & (places[:, None] <= ignored[:, 2:])
        is_ignored = (inside[..., 0] & inside[..., 1]).any(axis=1, keepdims=True)
        return cls(features, centres, ~is_ignored | (centres > 0.05), sides, weights)


@storable("centre head")
@dataclass(frozen=True, eq=False)
class Head:
    """The matrix and bias of each layer in turn: 1 x 1, one 3 x 3 for each of `_DILATIONS`, and 1 x 1."""

    parameters: tuple[Floats, ...]

    def __post_init__(self) -> None:
        for array, shape in zip(self.parameters, _shapes(self.channels, self.classes), strict=True):
            expect_array(array, np.float32, *shape)
        expect(self.classes > 0 and weights_are_bounded(*self.parameters), "a head's weights are bounded")

    @property
    def channels(self) -> int:
        return len(self.parameters[0])

    @property
    def classes(self) -> int:
        return len(self.parameters[-1]) - 4

    def predict(self, features: Floats) -> tuple[Floats, NDArray[np.float64]]:
        """Each cell's logits by class, and its box in cells."""
        outputs, places = forward(self.parameters, features)[0], cell_centres(*features.shape[:2])
        reach = np.exp(outputs[:, :4].clip(-2, 6)) - _SIDE_OFFSET
        first = places - reach[:, :2]
        return outputs[:, 4:], np.hstack([first, np.maximum(places + reach[:, 2:], first + 0.25)])


def cell_centres(rows: int, columns: int) -> NDArray[np.float64]:
    """The x and y of each cell, row by row."""
    return np.indices((rows, columns))[::-1].reshape(2, -1).T.astype(float) + 0.5


def fit(examples: Sequence[Example], steps: int, seed: int, tracker: ProgressTracker) -> Head:
    """AdamW on one example a step, at a rate that falls along a cosine."""
    random, channels = np.random.default_rng(seed), examples[0].features.shape[2]
    shapes = _shapes(channels, examples[0].centres.shape[1])
    ends = list(accumulate(map(math.prod, shapes)))
    flat, mean, square = np.zeros((3, ends[-1]), np.float32)
    parameters = [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
    for matrix in parameters[:-2:2]:
        matrix[:] = random.normal(0, 0.7 / math.sqrt(len(matrix)), matrix.shape)
    parameters[-1][:4] = sum((each.sides * each.side_weights).sum(axis=0) for each in examples) / max(
        sum(each.side_weights.sum() for each in examples), 1
    )
    parameters[-1][4:] = _PRIOR_LOGIT
    order = np.concatenate([random.permutation(len(examples)) for _ in range(steps // len(examples) + 1)])
    for step, at in enumerate(order[:steps], 1):
        kept = ((random.random((channels, 1)) > _DROPOUT) / (1 - _DROPOUT)).astype(np.float32)
        parts = gradients([parameters[0] * kept, *parameters[1:]], examples[at])
        parts[0] *= kept
        gradient = np.concatenate([each.ravel() for each in parts])
        gradient /= max(float(np.linalg.norm(gradient)) / 5, 1)
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient + 1e-16 - square)
        rate = _LEARNING_RATE * min(step / _WARM_UP, 1) * (1 + math.cos(math.pi * step / steps)) / 2
        flat *= 1 - rate * _WEIGHT_DECAY
        flat -= rate * math.sqrt(1 - 0.99**step) / (1 - 0.9**step) * mean / np.sqrt(square)
        tracker.update(step / steps)
    return Head(tuple(each.copy() for each in parameters))


def forward(parameters: Sequence[Floats], features: Floats) -> tuple[Floats, list[Floats], list[Floats]]:
    """The outputs by cell, and for `gradients` each layer's input and each hidden layer's activation."""
    inputs = [features.reshape(-1, features.shape[2])]
    activations = [hidden := np.maximum(inputs[0] @ parameters[0] + parameters[1], 0)]
    for layer, dilation in enumerate(_DILATIONS, 1):
        inputs.append(_neighbourhoods(hidden, features.shape[:2], dilation))
        activations.append(np.maximum(inputs[-1] @ parameters[2 * layer] + parameters[2 * layer + 1], 0))
        hidden = hidden + activations[-1]
    return hidden @ parameters[-2] + parameters[-1], [*inputs, hidden], activations


def gradients(parameters: Sequence[Floats], example: Example) -> list[Floats]:
    """Of the centre map's cross-entropy and the sides' Huber loss, both over the number of objects."""
    outputs, inputs, activations = forward(parameters, example.features)
    chances = 0.5 + 0.5 * np.tanh(outputs[:, 4:] / 2)
    of_sides = _BOX_WEIGHT * example.side_weights * (10 * (outputs[:, :4] - example.sides)).clip(-1, 1)
    errors = np.hstack([of_sides, (chances - example.centres) * example.counted])
    errors /= max(float(example.side_weights.sum()), 1)
    found, of_hidden = [inputs[-1].T @ errors, errors.sum(axis=0)], errors @ parameters[-2].T
    for layer in reversed(range(len(activations))):
        own = of_hidden * (activations[layer] > 0)
        found[:0] = inputs[layer].T @ own, own.sum(axis=0)
        if layer:
            turned = parameters[2 * layer].reshape(9, _WIDTH, _WIDTH)[::-1].swapaxes(1, 2).reshape(-1, _WIDTH)
            of_hidden += _neighbourhoods(own, example.features.shape[:2], _DILATIONS[layer - 1]) @ turned
    return found


def _neighbourhoods(cells: Floats, shape: tuple[int, ...], dilation: int) -> Floats:
    """Each cell's 3 x 3 neighbours side by side, with zeros beyond the grid."""
    rows, columns = shape
    padded = np.zeros((rows + 2 * dilation, columns + 2 * dilation, _WIDTH), cells.dtype)
    padded[dilation:-dilation, dilation:-dilation] = cells.reshape(rows, columns, _WIDTH)
    offsets = product(range(0, 3 * dilation, dilation), repeat=2)
    return np.concatenate([padded[y : y + rows, x : x + columns] for y, x in offsets], axis=2).reshape(
        len(cells), -1
    )


def _shapes(channels: int, classes: int) -> list[tuple[int, ...]]:
    matrices = [(channels, _WIDTH), *[(9 * _WIDTH, _WIDTH)] * len(_DILATIONS), (_WIDTH, 4 + classes)]
    return [shape for matrix in matrices for shape in (matrix, matrix[1:])]

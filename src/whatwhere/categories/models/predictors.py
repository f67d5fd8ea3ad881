"""Trained classifiers as arrays. Each maps (N, D) rows to (N, classes) margins, of which the largest wins.

None uses BLAS, so a margin depends neither on the number of threads nor on the other rows.
"""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.lazy import cached_property
from whatwhere.metrics.distances import METRICS, distances, similarities
from whatwhere.storage.models import expect, expect_array, storable

_EXPONENTIAL = {"rbf": "l2", "laplacian": "l1", "chi2": "chi2"}  # and the distance of each
KERNELS = ("linear", "polynomial", "sigmoid", "intersection", *_EXPONENTIAL)
_MAX_WIDTH_ROWS = 200  # from which a kernel's width is estimated
_MAX_WEIGHT = 1e15  # so that no sum overflows


@storable("kernel")
@dataclass(frozen=True)
class Kernel:
    """One of `KERNELS`. With ``s = gamma * x . y``: ``s``, ``(s + 1)^3``, ``tanh(s)``,
    ``gamma * sum(min(x, y))``, or ``exp(-gamma * distance)``, where the Euclidean one is squared.
    """

    name: str
    gamma: float

    def __post_init__(self) -> None:
        expect(self.name in KERNELS and 0 < self.gamma < np.inf, "a kernel is known")

    @classmethod
    def fit(cls, name: str, rows: NDArray) -> Self:
        """With a width to suit `rows`, whose mean squared length is 1."""
        some = rows[:: len(rows) // _MAX_WIDTH_ROWS + 1]
        if name in _EXPONENTIAL:
            return cls(name, 0.5 / max(float(_kernel_distances(name, some, some).mean()), 1e-6))
        if name == "intersection":
            return cls(name, 1 / (float(some.sum(axis=1).mean()) or 1))
        return cls(name, 1.0 if name == "linear" else 0.5)

    def __call__(self, a: NDArray, b: NDArray) -> NDArray[np.float32]:
        if self.name in _EXPONENTIAL:
            return np.exp(-self.gamma * _kernel_distances(self.name, a, b))
        products = self.gamma * similarities(
            a, b, "intersection" if self.name == "intersection" else "linear"
        )
        if self.name == "polynomial":
            return (products + 1) ** 3
        return np.tanh(products) if self.name == "sigmoid" else products


@storable("linear machine")
@dataclass(frozen=True, eq=False)
class Linear:
    """``rows @ weights.T + bias``."""

    weights: NDArray[np.float32]
    bias: NDArray[np.float32]

    def __post_init__(self) -> None:
        expect_array(self.bias, np.float32, None)
        expect_array(self.weights, np.float32, len(self.bias), None)
        expect(abs(self.weights).max(initial=0) < _MAX_WEIGHT, "weights are moderate")

    @classmethod
    def of(cls, weights: NDArray, bias: NDArray) -> Self:
        return cls(np.ascontiguousarray(weights, np.float32), bias.astype(np.float32))

    def __call__(self, rows: NDArray) -> NDArray[np.float32]:
        return similarities(rows, self.weights) + self.bias


@storable("kernel machine")
@dataclass(frozen=True, eq=False)
class KernelMachine:
    """A linear `mix` of the kernel's values against each row of a `basis`."""

    kernel: Kernel
    basis: NDArray[np.float16]
    mix: Linear

    def __post_init__(self) -> None:
        expect_array(self.basis, np.float16, self.mix.weights.shape[1], None)

    def __call__(self, rows: NDArray) -> NDArray[np.float32]:
        return self.mix(self.kernel(rows, self._basis))

    @cached_property
    def _basis(self) -> NDArray[np.float32]:
        return self.basis.astype(np.float32)


def kernel_machine(kernel: Kernel, basis: NDArray, weights: NDArray, bias: NDArray) -> "Predictor":
    """The smallest predictor with these (classes, basis) `weights`. A linear one needs no basis."""
    if kernel.name == "linear":
        return Linear.of(kernel.gamma * weights.astype(np.float32) @ basis, bias)
    used = weights.any(axis=0)
    return KernelMachine(kernel, basis[used].astype(np.float16), Linear.of(weights[:, used], bias))


@storable("neighbours")
@dataclass(frozen=True, eq=False)
class NeighboursPredictor:
    """k nearest neighbours: the `count` nearest `examples` vote, and a tie goes to the nearer class."""

    metric: str
    count: int
    examples: NDArray[np.float16]
    labels: NDArray[np.int32]

    def __post_init__(self) -> None:
        expect(self.metric in METRICS and self.count >= 1, "neighbours have a metric and a count")
        expect_array(self.labels, np.int32, None)
        expect_array(self.examples, np.float16, len(self.labels), None)
        expect(np.isin(np.diff(self.labels, prepend=0), (0, 1)).all(), "every class has examples, in order")

    def __call__(self, rows: NDArray) -> NDArray[np.float32]:
        separations = distances(rows, self._examples, self.metric)
        starts = np.flatnonzero(np.diff(self.labels, prepend=-1))
        nearest = np.minimum.reduceat(separations, starts, axis=1)
        if self.count == 1:
            return -np.log(nearest + 1e-6)  # A ratio of distances says more than their difference.
        voters = self.labels[np.argsort(separations, axis=1, kind="stable")[:, : self.count]]
        votes = np.array([np.bincount(each, minlength=len(starts)) for each in voters], np.float32)
        return votes - nearest / (1 + nearest)

    @cached_property
    def _examples(self) -> NDArray[np.float32]:
        return self.examples.astype(np.float32)


@storable("gaussians")
@dataclass(frozen=True, eq=False)
class Gaussians:
    """Log-likelihoods ``offset - |whitening @ (x - mean)|^2 / 2``, with one whitening, or one a class."""

    means: NDArray[np.float32]
    whitenings: NDArray[np.float32]
    offsets: NDArray[np.float32]

    def __post_init__(self) -> None:
        expect_array(self.offsets, np.float32, None)
        expect_array(self.means, np.float32, len(self.offsets), None)
        expect_array(self.whitenings, np.float32, None, None, self.means.shape[1])
        expect(len(self.whitenings) in (1, len(self.means)), "there is one whitening, or one a class")

    def __call__(self, rows: NDArray) -> NDArray[np.float32]:
        groups = np.split(self.means, len(self.whitenings))
        separations = [
            distances(similarities(rows, whitening), similarities(means, whitening))
            for whitening, means in zip(self.whitenings, groups, strict=True)
        ]
        return np.subtract(self.offsets, np.square(np.hstack(separations)) / 2, dtype=np.float32)


@storable("perceptron")
@dataclass(frozen=True, eq=False)
class Perceptron:
    """A multilayer perceptron with one hidden layer of rectified linear units."""

    hidden: Linear
    output: Linear

    def __call__(self, rows: NDArray) -> NDArray[np.float32]:
        return self.output(np.maximum(self.hidden(rows), 0))


Predictor: TypeAlias = Linear | KernelMachine | NeighboursPredictor | Gaussians | Perceptron


def _kernel_distances(kernel: str, a: NDArray, b: NDArray) -> NDArray[np.float32]:
    found = distances(a, b, _EXPONENTIAL[kernel])
    return found * found if kernel == "rbf" else found

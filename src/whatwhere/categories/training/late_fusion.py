"""Fusion: a weighted sum of the margins that each look's classifier gives, turned into scores by a softmax.

The weights are not negative, and make the held-out margins' labels likeliest, so they also calibrate the
scores. This is the late fusion of Gehler and Nowozin, "On feature combination for multiclass object
classification", ICCV 2009, with a logistic loss. There is one weight a look, under a Gaussian prior, which
leaves little to overfit. Every class counts alike, and one more weight offsets the pull of the large ones.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_PRIOR_PRECISION = 0.15
_LEAST_WEIGHT = 1e-3
_LEAST_SHARE = 0.04  # A look with less of the weight is not worth its time.
_LEAST_INVARIANT_SHARE = 0.4
_TIE = 0.04  # in mean log-likelihood


class Fusion(NamedTuple):
    """The weight of each look, which is 0 if it is left out, and each class's bias."""

    weights: NDArray[np.float64]
    bias: NDArray[np.float64]

    def __call__(self, margins: NDArray) -> NDArray[np.float64]:
        """(N, classes) logits from (looks, N, classes) margins."""
        return np.einsum("l,lnc->nc", self.weights, margins) + self.bias


@dataclass(frozen=True)
class Evidence:
    """The (looks, N, classes) held-out `margins` of pictures with `labels`, and the classes' sizes."""

    margins: NDArray[np.float32]
    labels: NDArray[np.intp]
    counts: NDArray[np.intp]

    def of(self, pictures: NDArray[np.bool_]) -> "Evidence":
        return Evidence(self.margins[:, pictures], self.labels[pictures], self.counts)

    def accuracy(self, logits: NDArray) -> float:
        """The mean over the classes."""
        return float(np.average(logits.argmax(axis=1) == self.labels, weights=self._importance()))

    def fuse(self, looks: NDArray[np.bool_]) -> Fusion:
        """The best weights for these looks."""
        from scipy.optimize import minimize

        sizes = np.log(self.counts)
        margins, rarity = self.margins[looks].astype(np.float64), sizes.mean() - sizes
        importance, rows = self._importance(), np.arange(len(self.labels))

        def cost(values: NDArray) -> tuple[float, NDArray]:
            logs = log_softmax(np.tensordot(values[1:], margins, 1) + values[0] * rarity)
            errors = np.exp(logs)
            errors[rows, self.labels] -= 1
            errors *= importance[:, None]
            slopes = np.r_[errors.sum(axis=0) @ rarity, np.tensordot(margins, errors, 2)]
            loss = _PRIOR_PRECISION * values @ values / 2 - importance @ logs[rows, self.labels]
            return loss, slopes + _PRIOR_PRECISION * values

        values = np.r_[0, np.ones(len(margins))]
        if len(rows):
            bounds = [(0, None)] + [(_LEAST_WEIGHT, None)] * len(margins)
            values = minimize(cost, values, jac=True, bounds=bounds, tol=1e-6).x
        weights = np.zeros(len(looks))
        weights[looks] = values[1:]
        return Fusion(weights, values[0] * rarity)

    def choose(self, rotation_invariant: NDArray[np.bool_]) -> Fusion:
        """Fuse the looks that help. If those that work at `rotation_invariant` do as well, take only them.

        Validation cannot see the rotations that training never shows, so a tie is all that speaks for them.
        """
        everything = self._fuse_helpful(np.ones_like(rotation_invariant))
        if not (rotation_invariant.any() and len(self.labels)):
            return everything
        invariant = self._fuse_helpful(rotation_invariant)
        attempts = invariant(self.margins), *self.margins[rotation_invariant]
        is_flawless = any((each.argmax(axis=1) == self.labels).all() for each in attempts)
        is_close = self._loss(invariant) < self._loss(everything) + _TIE
        # Aligned pictures, such as faces, give themselves away by the weight of the upright looks.
        is_aligned = (
            everything.weights[rotation_invariant].sum() < _LEAST_INVARIANT_SHARE * everything.weights.sum()
        )
        return invariant if is_flawless or (is_close and not is_aligned) else everything

    def _fuse_helpful(self, looks: NDArray[np.bool_]) -> Fusion:
        weights = self.fuse(looks).weights
        return self.fuse(weights >= min(_LEAST_SHARE * weights.sum(), weights.max()))

    def _loss(self, fusion: Fusion) -> float:
        logs = log_softmax(fusion(self.margins))[np.arange(len(self.labels)), self.labels]
        return -float(np.average(logs, weights=self._importance()))

    def _importance(self) -> NDArray[np.float64]:
        """Weights that make the classes count alike, and sum to the effective number of pictures."""
        weights = 1 / np.bincount(self.labels)[self.labels]
        return weights * weights.sum() / (np.square(weights).sum() or 1)


def log_softmax(logits: NDArray) -> NDArray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))

"""Late fusion: a weighted sum of the margins of each feature's classifier, turned into scores by a softmax.

The non-negative weights maximise the likelihood of the held-out labels, so they also calibrate the scores
(Gehler and Nowozin, "On feature combination for multiclass object classification", ICCV 2009, here with a
logistic loss). There is one weight for each feature, under a Gaussian prior, which leaves little to overfit.
Classes are weighted equally, and one more weight corrects the bias towards large ones.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_PRIOR_PRECISION = 0.15
_MIN_WEIGHT = 1e-3
_MIN_WEIGHT_SHARE = 0.04  # A feature with less of the weight is not worth its time.
_MIN_INVARIANT_SHARE = 0.4
_LOSS_TOLERANCE = 0.04  # in mean log-likelihood


class Fusion(NamedTuple):
    """The weight of each feature, which is 0 if it is left out, and each class's bias.

    It `expects_rotation` if its features were chosen for their invariance.
    """

    weights: NDArray[np.float64]
    bias: NDArray[np.float64]
    expects_rotation: bool = False

    def __call__(self, margins: NDArray) -> NDArray[np.float64]:
        """(N, classes) logits from (looks, N, classes) margins."""
        return np.einsum("l,lnc->nc", self.weights, margins) + self.bias


@dataclass(frozen=True)
class HeldOutMargins:
    """The (features, N, classes) held-out `margins` of pictures with `labels`, and the classes' sizes."""

    margins: NDArray[np.float32]
    labels: NDArray[np.intp]
    counts: NDArray[np.intp]

    def of(self, pictures: NDArray[np.bool_]) -> "HeldOutMargins":
        return HeldOutMargins(self.margins[:, pictures], self.labels[pictures], self.counts)

    def accuracy(self, logits: NDArray) -> float:
        """The mean over the classes."""
        return float(np.average(logits.argmax(axis=1) == self.labels, weights=self._sample_weights()))

    def fuse(self, looks: NDArray[np.bool_]) -> Fusion:
        """The maximum a posteriori weights of the features that the mask `looks` selects."""
        from scipy.optimize import minimize

        sizes = np.log(self.counts)
        margins, rarity = self.margins[looks].astype(np.float64), sizes.mean() - sizes
        sample_weights, rows = self._sample_weights(), np.arange(len(self.labels))

        def cost(values: NDArray) -> tuple[float, NDArray]:
            logs = log_softmax(np.tensordot(values[1:], margins, 1) + values[0] * rarity)
            errors = np.exp(logs)
            errors[rows, self.labels] -= 1
            errors *= sample_weights[:, None]
            gradient = np.r_[errors.sum(axis=0) @ rarity, np.tensordot(margins, errors, 2)]
            loss = _PRIOR_PRECISION * values @ values / 2 - sample_weights @ logs[rows, self.labels]
            return loss, gradient + _PRIOR_PRECISION * values

        values = np.r_[0, np.ones(len(margins))]
        if len(rows):
            bounds = [(0, None)] + [(_MIN_WEIGHT, None)] * len(margins)
            values = minimize(cost, values, jac=True, bounds=bounds, tol=1e-6).x
        weights = np.zeros(len(looks))
        weights[looks] = values[1:]
        return Fusion(weights, values[0] * rarity)

    def choose(self, rotation_invariant: NDArray[np.bool_], pretrained: NDArray[np.bool_]) -> Fusion:
        """Fuse the features that help, or only the `rotation_invariant` ones if they do as well.

        Validation cannot show their advantage on rotations that the training set lacks, so they win a tie.
        The `pretrained` ones then join them, since on a few photos such a tie is often luck.
        """
        everything = self._fuse_helpful(np.ones_like(rotation_invariant))
        if not (rotation_invariant.any() and len(self.labels)):
            return everything
        invariant = self._fuse_helpful(rotation_invariant)
        attempts = invariant(self.margins), *self.margins[rotation_invariant]
        is_perfect = any((each.argmax(axis=1) == self.labels).all() for each in attempts)
        is_close = self._loss(invariant) < self._loss(everything) + _LOSS_TOLERANCE
        # With aligned pictures, such as faces, most weight goes to features that are not invariant.
        is_aligned = (
            everything.weights[rotation_invariant].sum() < _MIN_INVARIANT_SHARE * everything.weights.sum()
        )
        if not (is_perfect or (is_close and not is_aligned)):
            return everything
        if pretrained.any():
            invariant = self._fuse_helpful(rotation_invariant | pretrained)
        return invariant._replace(expects_rotation=True)

    def _fuse_helpful(self, looks: NDArray[np.bool_]) -> Fusion:
        weights = self.fuse(looks).weights
        return self.fuse(weights >= min(_MIN_WEIGHT_SHARE * weights.sum(), weights.max()))

    def _loss(self, fusion: Fusion) -> float:
        logs = log_softmax(fusion(self.margins))[np.arange(len(self.labels)), self.labels]
        return -float(np.average(logs, weights=self._sample_weights()))

    def _sample_weights(self) -> NDArray[np.float64]:
        """Weights that make the classes count alike, and sum to the effective number of pictures."""
        weights = 1 / np.bincount(self.labels)[self.labels]
        return weights * weights.sum() / (np.square(weights).sum() or 1)


def log_softmax(logits: NDArray) -> NDArray:
    """As SciPy's, which classifying would otherwise have to import."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))

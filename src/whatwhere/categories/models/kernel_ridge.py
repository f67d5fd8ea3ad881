"""Kernel ridge regression onto each class's indicator, whose leave-one-out margins have a closed form.

With ``A = inverse(K + ridge I)`` the weights are ``A Y``, and picture ``i``, had it been left out, would get
``Y[i] - (A Y)[i] / A[i, i]`` (Rifkin and Lippert, "Notes on regularized least squares", 2007). A large
constant added to the kernel stands for a bias. Centring the kernel instead would leak the labels.

A large set is regressed on its kernel values against a fixed basis (the Nyström, or subset-of-regressors,
approximation), which needs only running sums.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.models.predictors import Kernel, Predictor, kernel_machine

_RIDGE = 0.05
_BIAS_CONSTANT = 100.0
_JITTER = 1e-4  # covers the rounding of a kernel in float32


def fit_ridge(kernel: Kernel, rows: NDArray, labels: NDArray) -> tuple[Predictor, NDArray[np.float32]]:
    """The predictor, and each row's leave-one-out margins."""
    from scipy.linalg import inv

    targets = _indicators(labels, labels.max() + 1)
    gram = kernel(rows, rows).astype(np.float64) + _BIAS_CONSTANT
    gram.flat[:: len(gram) + 1] += _RIDGE
    inverse = inv(gram, overwrite_a=True)
    weights = inverse @ targets
    held_out = targets - weights / inverse.diagonal()[:, None]
    predictor = kernel_machine(kernel, rows, weights.T, _BIAS_CONSTANT * weights.sum(axis=0))
    return predictor, held_out.astype(np.float32)


class StreamedRidge:
    """Kernel ridge regression for any number of rows, in memory that grows only with the `basis`.

    `counts` are the sizes of the classes, which are weighted to count alike.
    """

    def __init__(self, kernel: Kernel, basis: NDArray, labels: NDArray, counts: NDArray) -> None:
        self._kernel, self._basis, self._labels = kernel, basis, labels
        self._class_weights = counts.mean() / counts
        self._normal = np.zeros((len(basis) + 1,) * 2)
        self._right = np.zeros((len(basis) + 1, len(counts)))

    def add(self, rows: NDArray, labels: NDArray) -> None:
        """Take in rows that are not in the basis."""
        self._add_terms(self._terms(rows), labels)

    def finish(self) -> tuple[Predictor, NDArray[np.float32]]:
        """As `fit_ridge`, with the margins of the basis's rows."""
        terms = self._terms(self._basis)
        self._add_terms(terms, self._labels)
        self._normal[:-1, :-1] += _RIDGE * (terms[:, :-1] + _JITTER * np.eye(len(terms)))
        solved = np.linalg.solve(self._normal, np.hstack([self._right, terms.T]))
        weights, influences = np.hsplit(solved, [self._right.shape[1]])
        leverages = self._class_weights[self._labels] * np.einsum("ij,ji->i", terms, influences)
        targets = _indicators(self._labels, len(self._class_weights))
        held_out = targets - (targets - terms @ weights) / np.maximum(1 - leverages, 1e-9)[:, None]
        predictor = kernel_machine(self._kernel, self._basis, weights[:-1].T, weights[-1])
        return predictor, held_out.astype(np.float32)

    def _terms(self, rows: NDArray) -> NDArray[np.float64]:
        return np.hstack([self._kernel(rows, self._basis), np.ones((len(rows), 1))])

    def _add_terms(self, terms: NDArray, labels: NDArray) -> None:
        roots = np.sqrt(self._class_weights[labels])[:, None]
        weighted = roots * terms
        self._normal += weighted.T @ weighted
        self._right += weighted.T @ (roots * _indicators(labels, len(self._class_weights)))


def _indicators(labels: NDArray, classes: int) -> NDArray[np.float64]:
    return np.equal.outer(labels, np.arange(classes)).astype(np.float64)

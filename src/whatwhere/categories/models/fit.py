"""The classifiers by name. Each is fitted to one feature's scaled rows, and gives a `Predictor`.

Labels count from 0 in rising order, with none missing.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.features.scaling import Scaling
from whatwhere.categories.features.subspaces import discriminant_axes, means_and_covariance
from whatwhere.categories.models.kernel_ridge import fit_ridge
from whatwhere.categories.models.predictors import (
    KERNELS,
    Gaussians,
    Kernel,
    Linear,
    NeighboursPredictor,
    Perceptron,
    Predictor,
    kernel_machine,
)
from whatwhere.errors import ArgumentError
from whatwhere.metrics.distances import FOR_HISTOGRAMS, METRICS

SVM_PENALTY = 10.0
_DIMENSIONS = 100  # principal axes
_SEPARATE_DIMENSIONS = 40  # where each class has its own covariance
_HIDDEN_UNITS = 128
_MAX_EPOCHS = 5000
_NAMES = (
    f"ridge, nearest[:{'|'.join(METRICS)}][:COUNT], gaussian, gaussian:separate, discriminant, "
    f"svm[:{'|'.join(KERNELS)}], network"
)


class ModelSpec(NamedTuple):
    """How a classifier is fitted to one feature, and how it needs the vectors scaled."""

    fit: Callable[[NDArray, NDArray], Predictor]
    scale: Callable[[NDArray], Scaling]
    needs_histograms: bool = False
    ridge_kernel: str | None = None  # Kernel ridge regression sets it, as it has closed forms.


def model_spec(name: str, metric: str, seed: int) -> ModelSpec:
    """The classifier of this name, for a feature that is compared by `metric`."""
    is_histogram = metric in FOR_HISTOGRAMS
    suited = "chi2" if is_histogram else {"cosine": "linear", "l1": "laplacian", "l2": "rbf"}[metric]

    def scale(comparison: str = "l2", dimensions: int | None = None) -> Callable[[NDArray], Scaling]:
        """Histograms are compared as they are, or else by their square roots: Hellinger's distance."""
        is_raw = comparison in FOR_HISTOGRAMS or comparison in ("l1", "laplacian", "cosine")
        roots, centred = is_histogram and not is_raw, not is_raw
        return partial(Scaling.fit, roots=roots, centred=centred, dimensions=dimensions)

    def svm(kernel: str) -> ModelSpec:
        return ModelSpec(partial(fit_svm, kernel), scale(kernel), kernel in FOR_HISTOGRAMS)

    def nearest(by: str, count: str = "1") -> ModelSpec:
        return ModelSpec(partial(fit_neighbours, by, int(count)), scale(by), by in FOR_HISTOGRAMS)

    match str(name).split(":"):
        case ["ridge"]:
            return ModelSpec(partial(_fit_ridge, suited), scale(suited), ridge_kernel=suited)
        case ["svm"]:
            return svm(suited)
        case ["svm", kernel] if kernel in KERNELS:
            return svm(kernel)
        case ["nearest", *count] if _is_count(count):
            return nearest(metric, *count)
        case ["nearest", by, *count] if by in METRICS and _is_count(count):
            return nearest(by, *count)
        case ["gaussian"] | ["gaussian", "shared"]:
            return ModelSpec(fit_shared_gaussians, scale(dimensions=_DIMENSIONS))
        case ["gaussian", "separate"]:
            return ModelSpec(fit_separate_gaussians, scale(dimensions=_SEPARATE_DIMENSIONS))
        case ["discriminant"]:
            return ModelSpec(fit_discriminant, scale(dimensions=_DIMENSIONS))
        case ["network"]:
            return ModelSpec(partial(fit_network, seed), scale(dimensions=_DIMENSIONS))
    raise ArgumentError(f"{name!r} is not a classifier: choose from {_NAMES}")


def fit_svm(kernel_name: str, rows: NDArray, labels: NDArray) -> Predictor:
    """One support vector machine for each class, against the rest."""
    from sklearn.svm import SVC

    kernel = Kernel.fit(kernel_name, rows)
    gram = kernel(rows, rows).astype(np.float64)
    weights, bias = np.zeros((labels.max() + 1, len(rows))), np.zeros(labels.max() + 1)
    for label in range(len(bias)):
        svm = SVC(C=SVM_PENALTY, kernel="precomputed", random_state=0).fit(gram, labels == label)
        weights[label, svm.support_], bias[label] = svm.dual_coef_[0], svm.intercept_[0]
    return kernel_machine(kernel, rows, weights, bias)


def fit_neighbours(metric: str, count: int, rows: NDArray, labels: NDArray) -> Predictor:
    return NeighboursPredictor(metric, count, rows.astype(np.float16), labels.astype(np.int32))


def fit_shared_gaussians(rows: NDArray, labels: NDArray) -> Predictor:
    """Linear discriminant analysis: plug-in Bayes with one covariance for all classes."""
    means, covariance = means_and_covariance(rows, labels)
    return _gaussians(means, covariance[None])


def fit_separate_gaussians(rows: NDArray, labels: NDArray) -> Predictor:
    """Quadratic discriminant analysis. Each class's covariance is shrunk towards the shared one, which counts
    as one example for each dimension.
    """
    means, shared = means_and_covariance(rows, labels)
    offsets = [rows[labels == label] - mean for label, mean in enumerate(means)]
    own = [(each.T @ each + len(shared) * shared) / (len(each) + len(shared)) for each in offsets]
    return _gaussians(means, np.array(own))


def fit_discriminant(rows: NDArray, labels: NDArray) -> Predictor:
    """The nearest mean along Fisher's axes."""
    means, axes = means_and_covariance(rows, labels)[0], discriminant_axes(rows, labels)
    return Gaussians(
        means.astype(np.float32), axes[None].astype(np.float32), np.zeros(len(means), np.float32)
    )


def fit_network(seed: int, rows: NDArray, labels: NDArray) -> Predictor:
    network = trained_network(seed, rows, labels)
    (first, second), (first_bias, second_bias) = network.coefs_, network.intercepts_
    if len(second_bias) == 1:  # Two classes share one output.
        second, second_bias = second * [-0.5, 0.5], second_bias * [-0.5, 0.5]
    return Perceptron(Linear.of(first.T, first_bias), Linear.of(second.T, second_bias))


def trained_network(seed: int, rows: NDArray, labels: NDArray) -> Any:
    from sklearn.neural_network import MLPClassifier

    options = {"alpha": 0.02, "learning_rate_init": 0.01, "tol": 1e-3, "max_iter": _MAX_EPOCHS}
    network = MLPClassifier(_HIDDEN_UNITS, random_state=seed, **options)
    # On the main thread, scikit-learn would swallow an interrupt and return a half-trained network.
    worker = ThreadPoolExecutor(1)
    fitting = worker.submit(network.fit, rows, labels)
    worker.shutdown(wait=False)
    return fitting.result()


def _fit_ridge(kernel_name: str, rows: NDArray, labels: NDArray) -> Predictor:
    return fit_ridge(Kernel.fit(kernel_name, rows), rows, labels)[0]


def _gaussians(means: NDArray, covariances: NDArray) -> Gaussians:
    whitenings = np.linalg.inv(np.linalg.cholesky(covariances))
    offsets = np.broadcast_to(np.linalg.slogdet(whitenings)[1], len(means))
    return Gaussians(*(each.astype(np.float32) for each in (means, whitenings, offsets)))


def _is_count(words: list[str]) -> bool:
    return not words or (len(words) == 1 and words[0].isdecimal() and int(words[0]) > 0)

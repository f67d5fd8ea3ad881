import numpy as np
import pytest
from sklearn.covariance import ledoit_wolf_shrinkage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import additive_chi2_kernel, chi2_kernel, laplacian_kernel, rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from whatwhere.categories.features.scaling import Scaling
from whatwhere.categories.models import fit as fitting
from whatwhere.categories.models.kernel_ridge import StreamedRidge, fit_ridge
from whatwhere.categories.models.predictors import KERNELS, Kernel


def clouds(count, classes=3, seed=0):
    """Overlapping classes of different spreads, with no negative value."""
    labels = np.repeat(np.arange(classes), count)
    rows = np.random.default_rng(seed).gamma(
        2 + 2 * np.eye(classes, 6)[labels], 0.15 + 0.02 * labels[:, None]
    )
    return rows.astype(np.float16).astype(np.float32), labels


ROWS, LABELS = clouds(30)
UNSEEN = clouds(70, seed=1)[0]


def agreement(machine, peer):
    return np.mean(machine(UNSEEN).argmax(axis=1) == peer.predict(UNSEEN))


@pytest.mark.parametrize("name", KERNELS)
def test_svms_give_scikit_learns_margins(name):
    gamma = Kernel.fit(name, ROWS).gamma
    options = {
        "polynomial": {"kernel": "poly", "coef0": 1},
        "chi2": {"kernel": lambda a, b: chi2_kernel(a.copy(), b.copy(), gamma=gamma / 2)},
        "laplacian": {"kernel": lambda a, b: laplacian_kernel(a, b, gamma)},
        "intersection": {"kernel": lambda a, b: gamma * np.minimum(a[:, None], b).sum(axis=2)},
    }.get(name, {"kernel": name})
    peer = OneVsRestClassifier(SVC(C=fitting.SVM_PENALTY, gamma=gamma, **options)).fit(ROWS, LABELS)
    margins = fitting.fit_svm(name, ROWS, LABELS)(UNSEEN)
    np.testing.assert_allclose(margins, peer.decision_function(UNSEEN), atol=0.05)


@pytest.mark.parametrize("count", [1, 5])
@pytest.mark.parametrize("metric", ["l1", "l2", "cosine", "chi2"])
def test_neighbours_agree_with_scikit_learn(metric, count):
    rows, labels = ROWS[:60], LABELS[:60]  # Two classes cannot tie.
    apart = -additive_chi2_kernel(UNSEEN, rows), -additive_chi2_kernel(rows)
    unseen, known = apart if metric == "chi2" else (UNSEEN, rows)
    peer = KNeighborsClassifier(count, metric="precomputed" if metric == "chi2" else metric).fit(
        known, labels
    )
    ours = fitting.fit_neighbours(metric, count, rows, labels)(UNSEEN).argmax(axis=1)
    assert np.mean(ours == peer.predict(unseen)) > 0.99


@pytest.mark.parametrize("fit", [fitting.fit_shared_gaussians, fitting.fit_discriminant])
def test_one_covariance_agrees_with_scikit_learn(fit):
    offsets = ROWS - ROWS.reshape(3, 30, 6).mean(axis=1)[LABELS]
    peer = LinearDiscriminantAnalysis("lsqr", ledoit_wolf_shrinkage(offsets)).fit(ROWS, LABELS)
    assert agreement(fit(ROWS, LABELS), peer) > 0.99


def test_separate_covariances_agree_with_scikit_learn_given_many_rows():
    rows, labels = clouds(1000)
    peer = QuadraticDiscriminantAnalysis().fit(rows, labels)
    assert agreement(fitting.fit_separate_gaussians(rows, labels), peer) > 0.99
    assert agreement(fitting.fit_shared_gaussians(rows, labels), peer) < 0.99


@pytest.mark.parametrize("classes", [2, 3])
def test_the_network_gives_scikit_learns_probabilities(classes):
    rows, labels = clouds(30, classes)
    odds = np.exp(fitting.fit_network(0, rows, labels)(UNSEEN))
    expected = fitting.trained_network(0, rows, labels).predict_proba(UNSEEN)
    np.testing.assert_allclose(odds / odds.sum(axis=1, keepdims=True), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["linear", "rbf"])
def test_ridge_margins_are_those_of_really_leaving_a_row_out(name):
    kernel = Kernel.fit(name, ROWS)
    machine, held_out = fit_ridge(kernel, ROWS, LABELS)

    def gram(a, b):
        return 100 + (
            a.astype(float) @ b.T if name == "linear" else rbf_kernel(a.astype(float), b, kernel.gamma)
        )

    def peer(kept, rows):
        fitted = KernelRidge(0.05, kernel="precomputed").fit(
            gram(ROWS[kept], ROWS[kept]), np.eye(3)[LABELS[kept]]
        )
        return fitted.predict(gram(rows, ROWS[kept]))

    np.testing.assert_allclose(machine(UNSEEN), peer(slice(None), UNSEEN), atol=1e-3)
    for row in 0, 40, 89:
        np.testing.assert_allclose(held_out[row], peer(np.arange(90) != row, ROWS[[row]])[0], atol=1e-3)


def test_streamed_ridge_is_ridge_on_all_rows_with_classes_counting_alike():
    more, more_labels = (each[:250] for each in clouds(100, seed=2))
    rows, labels = np.vstack([ROWS, more]), np.r_[LABELS, more_labels]
    counts = np.bincount(labels)
    sums = StreamedRidge(Kernel("linear", 1), ROWS, LABELS, counts)
    sums.add(more[:99], more_labels[:99])
    sums.add(more[99:], more_labels[99:])
    machine, held_out = sums.finish()

    def peer(kept):
        return Ridge(0.05).fit(rows[kept], np.eye(3)[labels[kept]], (counts.mean() / counts)[labels[kept]])

    np.testing.assert_allclose(machine(UNSEEN), peer(slice(None)).predict(UNSEEN), atol=2e-3)
    np.testing.assert_allclose(
        held_out[80], peer(np.arange(len(rows)) != 80).predict(rows[[80]])[0], atol=2e-3
    )


@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_scaling_forgets_the_unit(size):
    vectors = ROWS * np.float32(size)
    rows = Scaling.fit(vectors, roots=False, centred=True)(vectors)
    assert np.square(rows).sum(axis=1).mean() == pytest.approx(1, rel=1e-4)

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from whatwhere.learning.logistic import Sigmoid, fit_logistic
from whatwhere.metrics.roc import roc_area


@pytest.mark.parametrize("noise", [0, 3])
def test_the_fit_and_its_area_are_scikit_learns(noise):
    random = np.random.default_rng(0)
    terms, weights = random.normal(1, (1, 5, 0), (400, 3)), random.uniform(0, 1, 400)
    truth = terms[:, 0] - terms[:, 1] + random.normal(0, noise, 400) > 2
    peer = LogisticRegression(solver="newton-cholesky", tol=1e-9).fit(terms, truth, weights)
    np.testing.assert_allclose(
        fit_logistic(terms, truth, weights), [*peer.coef_[0], *peer.intercept_], atol=0.01
    )
    tied = terms[:, 0].round()
    assert roc_area(truth, tied, weights) == pytest.approx(roc_auc_score(truth, tied, sample_weight=weights))


def test_it_recovers_the_sigmoid_that_made_the_labels():
    random = np.random.default_rng(0)
    margins = random.normal(40, 10, 20_000)
    fitted = Sigmoid.fit(margins, random.random(len(margins)) < 1 / (1 + np.exp(-0.3 * (margins - 45))))
    assert (fitted.slope, fitted.middle) == pytest.approx((0.3, 45), rel=0.03)
    assert fitted(fitted.margin(0.01)) == pytest.approx(0.01)


def test_a_few_clear_examples_give_no_certainty():
    assert Sigmoid.fit([-1, -1, 1, 1], [0, 0, 1, 1])([-1, 1]) == pytest.approx([0.25, 0.75], abs=1e-3)


@pytest.mark.parametrize("labels", [[1, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 0]])
def test_useless_margins_keep_their_order(labels):
    assert (np.diff(Sigmoid.fit([0, 1, 2, 3], labels)([0, 1, 2, 3])) > 0).all()

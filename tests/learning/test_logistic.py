import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from whatwhere.learning.logistic import fit_logistic, roc_area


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

import numpy as np
import pytest

from whatwhere.learning.platt import Sigmoid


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

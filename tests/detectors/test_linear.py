import numpy as np
import pytest
from pictures import textured
from scipy.signal import correlate
from sklearn.svm import SVC

import whatwhere as ww
from whatwhere.detectors.linear import LinearWindow, linear_windows
from whatwhere.detectors.svm import fit_svm
from whatwhere.detectors.wavelet_windows import WaveletModel


@pytest.mark.parametrize(("rows", "columns"), [(3, 4), (4, 5), (9, 13), (30, 41)])
def test_scanning_is_correlation(rows, columns):
    random = np.random.default_rng(0)
    planes, weights = random.random((7, rows, columns), "f4"), random.normal(size=(7, 3, 4)).astype("f4")
    expected = correlate(planes, weights, "valid")[0] + 0.5
    least = expected.mean() - 0.01
    window, parts = LinearWindow(weights, 0.5), (planes[:5], planes[5:])
    y, x, margins = window.scan(parts, least)
    np.testing.assert_array_equal([y, x], np.nonzero(expected > least))
    np.testing.assert_allclose(margins, expected[y, x], atol=1e-4)
    np.testing.assert_allclose(window.margins(linear_windows(parts, y, x, (3, 4))), margins, atol=1e-4)


def test_planes_that_do_not_fit_the_weights_are_not_read():
    window = LinearWindow(np.ones((2, 3, 4), "f4"), 0.0)
    assert len(window.scan([np.ones((2, 50, 3), "f4")], -np.inf)[0]) == 0
    with pytest.raises(ww.ModelError, match="damaged"):
        window.scan([np.ones((1, 9, 9), "f4")], 0)


def test_the_svm_is_as_good_as_libsvms():
    random = np.random.default_rng(0)
    positives, negatives = (
        random.normal(3.2, 1, (80, 70)).astype("f4"),
        random.normal(3, 1, (300, 70)).astype("f4"),
    )
    examples, signs = np.vstack([positives, negatives]), np.repeat([1, -1], [80, 300])
    costs = np.where(signs > 0, 0.06, 0.02)
    exact = SVC(kernel="linear", C=1).fit(examples, signs, sample_weight=costs)

    def objective(weights, bias):
        return weights @ weights / 2 + costs @ np.maximum(1 - signs * (examples @ weights + bias), 0)

    assert objective(*fit_svm(positives, negatives, (0.06, 0.02))) < 1.02 * objective(
        exact.coef_[0], exact.intercept_[0]
    )


def test_wavelet_planes_are_differences_of_boxes():
    pixels = textured(0, 67, 43)
    (planes,) = WaveletModel(3).planes((pixels,), 2)
    assert planes.shape == (6, 14 + 4, 22 + 4)
    assert not planes[:, :, -2:].any()
    for row, column in (2, 2), (7, 20), (12, 9):
        y, x, expected = 3 * row, 3 * column, []
        for side in 3, 6:
            a, b, c, d = (
                pixels[y + v : y + v + side, x + u : x + u + side].mean((0, 1))
                for v in (-side, 0)
                for u in (-side, 0)
            )
            expected += [abs(each).max() for each in (a + c - b - d, a + b - c - d, a + d - b - c)]
        np.testing.assert_allclose(
            planes[:, row + 2, column + 2], expected / (np.linalg.norm(expected) + 12), atol=1e-4
        )

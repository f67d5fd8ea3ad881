from dataclasses import astuple

import numpy as np
import pytest
from boxed import scene
from pictures import textured
from scipy.signal import correlate
from sklearn.svm import SVC

import whatwhere as ww
from whatwhere.detectors.sliding_window.hog import HogModel
from whatwhere.detectors.sliding_window.linear import LinearWindow, cell_means, linear_windows
from whatwhere.detectors.sliding_window.prefilter import LowRankPrefilter
from whatwhere.detectors.sliding_window.wavelets import WaveletModel
from whatwhere.learning.linear_svm import fit_svm
from whatwhere.progress import ProgressTracker


@pytest.mark.parametrize(("rows", "spare_columns"), [(3, 0), (4, 1), (9, 9), (30, 37)])
@pytest.mark.parametrize("width", [4, 11, 16, 25, 35])
def test_scanning_is_correlation(rows, spare_columns, width):
    random = np.random.default_rng(0)
    planes = random.random((7, rows, width + spare_columns), "f4")
    weights = random.normal(size=(7, 3, width)).astype("f4")
    expected = correlate(planes, weights, "valid")[0] + 0.5
    least = expected.mean() - 0.01
    window, parts = LinearWindow(weights, 0.5), (planes[:5], planes[5:])
    y, x, margins = window.scan(parts, least)
    np.testing.assert_array_equal([y, x], np.nonzero(expected > least))
    np.testing.assert_allclose(margins, expected[y, x], atol=1e-4)
    np.testing.assert_allclose(window.margins(linear_windows(parts, y, x, (3, width))), margins, atol=1e-4)


@pytest.mark.parametrize(("rows", "columns"), [(3, 4), (13, 17), (30, 41)])
@pytest.mark.parametrize("split", [9, 12])
def test_only_windows_that_pass_the_prefilter_get_their_true_margin(rows, columns, split):
    random = np.random.default_rng(1)
    planes, weights = random.random((12, rows, columns), "f4"), random.normal(size=(12, 3, 4)).astype("f4")
    shares, rough = random.normal(size=(12, 8)).astype("f4"), random.normal(size=(8, 3, 4)).astype("f4")
    exact = correlate(planes, weights, "valid")[0] + 0.5
    sketched = correlate(np.einsum("cyx,ck->kyx", planes, shares), rough, "valid")[0] + 0.5
    least = exact.mean() - 0.01
    window = LinearWindow(
        weights, 0.5, LowRankPrefilter(shares, rough, float(least - sketched.mean() + 0.01))
    )
    y, x, margins = window.scan([part for part in np.split(planes, [split]) if len(part)], least)
    np.testing.assert_array_equal([y, x], np.nonzero((exact > least) & (sketched > sketched.mean() - 0.01)))
    np.testing.assert_allclose(margins, exact[y, x], atol=1e-4)


def test_a_learned_prefilter_loses_no_object_and_rules_out_most_windows():
    model, random = HogModel(4), np.random.default_rng(0)
    positives, negatives = [], []
    for seed in range(12):
        planes = model.planes((scene(seed, [("face", 39 + seed % 3, 40, 32)]),), 0)
        positives.append(model.windows(planes, np.array([9]), np.array([9]), (10, 10)))
        negatives.append(model.windows(planes, *random.integers([0, 15], [20, 30], (40, 2)).T, (10, 10)))
    window = model.fit(np.vstack(positives), np.vstack(negatives), (10, 10), 0, 0, ProgressTracker())
    planes = model.planes((scene(99, [("face", 20, 30, 33), ("face", 201, 100, 31)], (320, 240)),), 2)
    expected = LinearWindow(window.weights, window.bias).scan(planes, -0.5)
    assert len(expected[0]) >= 2
    np.testing.assert_allclose(window.scan(planes, -0.5), expected, atol=1e-4)
    shares, rough, slack = astuple(window.sketch)
    blends = np.einsum("cyx,ck->kyx", np.concatenate(planes), shares)
    assert (correlate(blends, rough, "valid") + window.bias > -0.5 - slack).mean() < 0.2


def test_a_prefilter_of_another_window_is_refused():
    with pytest.raises(ValueError, match="shape"):
        LinearWindow(
            np.ones((9, 3, 4), "f4"),
            0.0,
            LowRankPrefilter(np.ones((9, 8), "f4"), np.ones((8, 3, 5), "f4"), 0.1),
        )


@pytest.mark.parametrize(("cell", "channels"), [(1, 3), (3, 1), (8, 3), (32, 1)])
def test_cell_means_are_means(cell, channels):
    pixels = np.random.default_rng(0).integers(200, 256, (67, 75, channels), np.uint8)
    rows, columns = 67 // cell, 75 // cell
    expected = pixels[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell, -1).mean((1, 3))
    np.testing.assert_allclose(cell_means(pixels.squeeze(), cell), np.moveaxis(expected, 2, 0), rtol=1e-6)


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

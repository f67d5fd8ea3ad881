import numpy as np
import pytest

import whatwhere as ww
from whatwhere.errors import ArgumentError
from whatwhere.metrics.distances import KERNELS, METRICS, distances, similarities


def ratio(above, below):
    return np.divide(above, below, out=np.zeros_like(above), where=below != 0)


def cosine(x, y):
    return ratio((x * y).sum(-1), np.sqrt((x * x).sum(-1) * (y * y).sum(-1)))


def intersection_distance(x, y):
    larger = np.maximum(x.sum(-1), y.sum(-1))
    return ratio(larger - np.minimum(x, y).sum(-1), larger)


NAIVE = {
    (distances, "l1"): lambda x, y: abs(x - y).sum(-1),
    (distances, "l2"): lambda x, y: np.linalg.norm(x - y, axis=-1),
    (distances, "cosine"): lambda x, y: 1 - cosine(x, y),
    (distances, "chi2"): lambda x, y: ratio((x - y) ** 2, x + y).sum(-1) / 2,
    (distances, "intersection"): intersection_distance,
    (distances, "hellinger"): lambda x, y: np.linalg.norm(x**0.5 - y**0.5, axis=-1) / 2**0.5,
    (similarities, "linear"): lambda x, y: (x * y).sum(-1),
    (similarities, "cosine"): cosine,
    (similarities, "chi2"): lambda x, y: ratio(2 * x * y, x + y).sum(-1),
    (similarities, "intersection"): lambda x, y: np.minimum(x, y).sum(-1),
    (similarities, "hellinger"): lambda x, y: np.sqrt(x * y).sum(-1),
}
CASES = [(distances, name) for name in METRICS] + [(similarities, name) for name in KERNELS]


def histograms(seed, count, width):
    rows = np.random.default_rng(seed).uniform(-0.5, 1, (count, 2 * width)).clip(0)[:, ::2]
    rows[1::5] = 0
    return rows


@pytest.mark.parametrize(("function", "name"), CASES)
@pytest.mark.parametrize(("n", "m", "width"), [(0, 3, 4), (1, 1, 1), (70, 3, 37), (35, 41, 16), (3, 6, 2053)])
def test_matches_the_definition(function, name, n, m, width):
    a, b = histograms(0, n, width), histograms(1, m, width)
    for other, rows in (b, b), (None, a):
        expected = NAIVE[function, name](a[:, None], rows[None])
        np.testing.assert_allclose(function(a, other, name), expected, rtol=1e-4, atol=2e-4)


def test_a_pair_is_the_same_whatever_the_threads_and_other_rows():
    a = histograms(0, 101, 77)
    try:
        ww.set_threads(3)
        whole = distances(a, metric="chi2")
    finally:
        ww.set_threads(None)
    np.testing.assert_array_equal(whole[40:41], distances(a[40:41], a, "chi2"))
    np.testing.assert_array_equal(whole, whole.T)


@pytest.mark.parametrize(
    ("a", "b", "metric"),
    [
        ([[1, 2]], [[1]], "l2"),
        ([1, 2], None, "l2"),
        ([[1]], None, "l3"),
        ([[-1]], None, "chi2"),
        ([[np.nan]], [[1]], "intersection"),
        ([[np.inf]], [[1]], "l1"),
    ],
)
def test_bad_input_is_refused(a, b, metric):
    with pytest.raises(ArgumentError):
        distances(a, b, metric)

"""The arithmetic behind recognition by appearance, beside naive NumPy. It needs no weights."""

import itertools

import numpy as np
import pytest
from scipy.ndimage import maximum_filter

from whatwhere.neural.cells import LIGHT_STRIDE
from whatwhere.recognition import cell_grids
from whatwhere.recognition.cell_grids import CellGrid, GridMatcher, LightTemplate
from whatwhere.recognition.template_correlation import _SHIFT_COST, _best_peaks, _sum_best_shifts


@pytest.mark.parametrize("seed", range(12))
def test_each_cell_of_a_template_takes_its_best_shift(seed):
    random = np.random.default_rng(seed)
    (rows, columns), (down, across) = random.integers(1, 7, 2), random.integers(1, (9, 40))
    maps = random.uniform(-1, 1, (rows, columns, down + rows + 1, across + columns + 1)).astype(np.float32)
    weights = random.random((rows, columns), np.float32)
    scores = np.zeros((down, across), np.float32)
    _sum_best_shifts(maps.reshape(rows * columns, -1), weights, maps.shape[3], scores)

    costs = _SHIFT_COST * np.add.outer([1, 0, 1], [1, 0, 1])
    for y, x in np.ndindex(down, across):
        best = [(maps[r, c, y + r :, x + c :][:3, :3] - costs).max() for r, c in np.ndindex(rows, columns)]
        assert scores[y, x] == pytest.approx(weights.ravel() @ best, abs=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_the_highest_local_maxima_become_boxes(seed):
    random = np.random.default_rng(seed)
    scores, peaks = random.integers(0, 30, random.integers(1, (9, 40))).astype(np.float32), np.empty((7, 6))
    count = _best_peaks(scores, 2.0, 5, 3, 4, np.array([[2.0, 0, 10], [0, 0.5, 20], [0, 0, 1]]), peaks)

    places = np.argwhere(scores == maximum_filter(scores, 3, mode="nearest"))
    expected = []
    for y, x in sorted(places.tolist(), key=lambda place: -scores[tuple(place)])[:6]:
        left, top = (x - 1.5) * LIGHT_STRIDE * 2 + 10, (y - 1.5) * LIGHT_STRIDE / 2 + 20
        box = left, top, left + 4 * LIGHT_STRIDE * 2, top + 3 * LIGHT_STRIDE / 2
        expected.append((2 * scores[y, x] - scores.mean(), 5, *box))
    np.testing.assert_allclose(peaks[:count], expected, atol=1e-4)


def random_grid(random):
    shape = random.integers(2, 7, 2)
    dino, light, hues = (random.normal(size=(*shape, size)).astype(np.float32) for size in (128, 64, 2))
    dino, light = (cells / np.linalg.norm(cells, axis=2, keepdims=True) for cells in (dino, light))
    return CellGrid(dino, LightTemplate(light, random.uniform(0.1, 1, shape).astype(np.float32)), hues / 2)


def chamfer_similarity(reference, crop):
    shapes = reference.hues.shape[:2], crop.hues.shape[:2]
    best = np.full(shapes[0], -np.inf)
    for a, b in itertools.product(*map(np.ndindex, shapes)):
        match = (
            (1 - cell_grids._LIGHT_WEIGHT) * reference.dino[a] @ crop.dino[b]
            + cell_grids._LIGHT_WEIGHT * reference.light.cells[a] @ crop.light.cells[b]
            - cell_grids._HUE_WEIGHT * np.square(reference.hues[a] - crop.hues[b]).sum()
            - cell_grids._PLACE_WEIGHT
            * np.square(np.add(a, 0.5) / shapes[0] - np.add(b, 0.5) / shapes[1]).sum()
        )
        best[a] = max(best[a], match)
    return np.average(best, weights=reference.light.weights)


@pytest.mark.parametrize("seed", range(4))
def test_grids_are_compared_by_the_chamfer_similarity(seed):
    random = np.random.default_rng(seed)
    references = [random_grid(random) for _ in range(1 + seed)]
    for crop in random_grid(random), references[-1]:
        similarities = GridMatcher(references).similarities(crop)
        np.testing.assert_allclose(
            similarities, [chamfer_similarity(each, crop) for each in references], atol=1e-4
        )
    assert similarities[-1] == pytest.approx(1, abs=1e-4)

import naive_gradients as naive
import numpy as np
import pytest
from pictures import textured

import whatwhere as ww
from whatwhere.image.filters.gaussian import to_plane
from whatwhere.image.filters.orientation_histograms import Orientations, pool_gradients


@pytest.mark.parametrize("seed", range(40))
def test_any_grid_matches_the_definition(seed):
    random = np.random.default_rng(seed)
    cell = int(random.choice([1, 2, 3, 4, 5, 6, 7, 8, 11, 16, 40]))
    pixels = textured(seed, *(random.integers(0, 70, 2) + cell).tolist())
    pixels = pixels if seed % 2 else pixels[..., 1]
    bins = Orientations(int(random.integers(2, 20)), seed % 3 == 0, True, random.choice([0, 0.5]))
    expected = naive.pooled(pixels, cell, *bins)
    errors = abs(pool_gradients(pixels, cell, bins) - expected)
    assert (errors < 0.03 + 0.002 * expected.sum(axis=0)).all()


@pytest.mark.parametrize("first_centre", [(-3.5, -7.5), (0.0, 2.5), (4.0, 31.0), (1.5, 100.0)])
def test_a_grid_can_start_anywhere_and_leave_the_picture(first_centre):
    pixels, (x, y) = textured(1, 45, 50)[..., 0], first_centre
    expected = naive.pooled(pixels, 4, 8, True, centres=[y + 4 * np.arange(9), x + 4 * np.arange(17)])
    for source in pixels, to_plane(pixels):
        found = pool_gradients(source, 4, Orientations(8, signed=True), (9, 17), first_centre)
        np.testing.assert_allclose(found, expected, atol=0.04)


@pytest.mark.parametrize("cell", [1, 2, 3, 4, 7, 8, 9, 16, 33, 64, 127, 128])
def test_the_strongest_possible_gradients_do_not_overflow(cell):
    stripes = (np.indices((3 * cell + 4, 3 * cell + 4)).sum(axis=0) // 2 % 2 * 255).astype(np.uint8)
    found = pool_gradients(stripes, cell, Orientations(4, shared=False))
    assert found[1, 1, 1] == pytest.approx(255 / 2**0.5, rel=0.005)


@pytest.mark.parametrize("contrast", [2, 256])
def test_snapping_to_18_directions_matches_the_definition(contrast):
    pixels = np.random.default_rng(0).integers(0, contrast, (37, 45), np.uint8)
    found = pool_gradients(pixels, 3, Orientations(18, signed=True, shared=False))
    expected = naive.pooled(pixels, 3, 18, signed=True, shared=False)
    for each in found, expected:  # Upright gradients lie on a border.
        each[[4, 13]] += each[[5, 14]]
        each[[5, 14]] = 0
    assert (abs(found - expected) < 0.03).mean() > 0.99
    np.testing.assert_allclose(found.sum(axis=0), expected.sum(axis=0), atol=0.05)


def test_threads_do_not_change_the_result():
    pixels = np.random.default_rng(0).integers(0, 256, (601, 703), np.uint8)
    results = []
    try:
        for threads in 1, 3:
            ww.set_threads(threads)
            results.append(pool_gradients(pixels, 12, Orientations(9)))
    finally:
        ww.set_threads(None)
    np.testing.assert_array_equal(*results)

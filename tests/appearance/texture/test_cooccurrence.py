import numpy as np
import pytest
from pictures import textured

from whatwhere.appearance.texture.cooccurrence import cooccurrence
from whatwhere.appearance.texture.haralick import haralick


@pytest.mark.parametrize(("shape", "levels"), [((9, 13), 16), ((4, 1100), 5), ((3, 2), 256)])
def test_matrices_match_naive(shape, levels):
    random = np.random.default_rng(0)
    grey, mask = random.integers(0, 256, shape, dtype=np.uint8), random.random(shape) < 0.8
    level = grey.astype(int) * levels // 256
    expected = np.zeros((2, 4, levels, levels))
    for matrices, distance in zip(expected, (1, 3), strict=True):
        for matrix, (dx, dy) in zip(matrices, [(1, 0), (1, 1), (0, 1), (-1, 1)], strict=True):
            for y, x in np.argwhere(mask).tolist():
                for v, u in (y + dy * distance, x + dx * distance), (y - dy * distance, x - dx * distance):
                    if 0 <= v < shape[0] and 0 <= u < shape[1] and mask[v, u]:
                        matrix[level[y, x], level[v, u]] += 1
            matrix /= max(matrix.sum(), 1)
    np.testing.assert_allclose(cooccurrence(grey, (1, 3), levels=levels, mask=mask), expected, rtol=1e-5)


def test_the_example_in_haralicks_paper():
    grey = np.array([[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]], np.uint8) * 64
    across = [[4, 2, 1, 0], [2, 4, 0, 0], [1, 0, 6, 1], [0, 0, 1, 2]]
    np.testing.assert_allclose(24 * cooccurrence(grey, 1, [0, -np.pi], 4)[0], [across, across], rtol=1e-6)


@pytest.mark.parametrize(("distance", "levels"), [(1, 256), (3, 32), (1, 2)])
def test_haralick_agrees_with_mahotas(distance, levels):
    mahotas = pytest.importorskip("mahotas")
    grey = textured(0, 97, 75)[..., 0]
    expected = mahotas.features.haralick(
        grey // (256 // levels), distance=distance, use_x_minus_y_variance=True
    )
    np.testing.assert_allclose(
        haralick(grey, distance, levels, by_direction=True), expected.ravel(), rtol=1e-5
    )
    summary = np.concatenate([expected.mean(axis=0), np.ptp(expected, axis=0)])
    np.testing.assert_allclose(haralick(np.rot90(grey), distance, levels), summary, rtol=1e-5)

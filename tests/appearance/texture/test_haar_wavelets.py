import numpy as np
import pytest

from whatwhere.appearance.texture.haar_wavelets import haar_transform, haar_wavelets


@pytest.mark.parametrize("shape", [(64, 96), (37, 75), (1, 33), (5, 1)])
def test_transform_matches_naive(shape):
    grey = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    transform, values, energies = haar_transform(grey, 3), grey.astype(float), []
    assert len(transform.details) == 3
    for details in transform.details:
        values = np.pad(values, [(0, side % 2) for side in values.shape], mode="edge") / 2
        a, b, c, d = values[::2, ::2], values[::2, 1::2], values[1::2, ::2], values[1::2, 1::2]
        values, expected = a + b + c + d, [a + b - c - d, a - b + c - d, a - b - c + d]
        np.testing.assert_array_equal(details, expected)
        energies += [np.sqrt(np.mean(band**2)) for band in expected]
    np.testing.assert_array_equal(transform.approximation, values)
    np.testing.assert_allclose(haar_wavelets(grey, 3), energies, rtol=1e-5)


def test_a_mask_equals_a_crop_to_its_whole_blocks():
    grey = np.random.default_rng(0).integers(0, 256, (70, 90), dtype=np.uint8)
    mask = np.zeros(grey.shape, bool)
    mask[15:49, 16:64] = True
    np.testing.assert_allclose(haar_wavelets(grey, mask=mask), haar_wavelets(grey[16:48, 16:64]), rtol=1e-5)

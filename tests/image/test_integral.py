import numpy as np
import pytest

from whatwhere.image.filters.integral import integral


@pytest.mark.parametrize("shape", [(1, 1), (5, 3), (17, 64), (400, 333)])
@pytest.mark.parametrize("power", [1, 2])
def test_it_is_the_cumulative_sum_modulo_32_bits(shape, power):
    pixels = np.random.default_rng(0).integers(100, 256, shape, np.uint8)[:, ::-1]
    expected = np.pad((pixels.astype(np.int64) ** power).cumsum(0).cumsum(1), (1, 0))
    np.testing.assert_array_equal(integral(pixels, squared=power == 2), expected.astype(np.int32))

import numpy as np
import pytest
from scipy import ndimage

from whatwhere.image.filters.gaussian import GREY_STEP, blurred, doubled, to_pixels, to_plane
from whatwhere.image.resample.warp import warp

SHAPES = [(1, 1), (1, 64), (70, 3), (33, 65), (47, 131)]


def noise(shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


def greys(plane):
    return plane / GREY_STEP + 128


def test_every_grey_survives_the_round_trip():
    pixels = np.arange(256, dtype=np.uint8).reshape(16, 16).T
    np.testing.assert_array_equal(to_pixels(to_plane(pixels)), pixels)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("sigma", [0.7, 1.6, 5])
def test_blur_matches_scipy(shape, sigma):
    pixels = noise(shape)
    expected = ndimage.gaussian_filter(pixels.astype(float), sigma, mode="nearest", radius=round(3 * sigma))
    np.testing.assert_allclose(greys(blurred(to_plane(pixels), sigma)), expected, atol=0.08)


@pytest.mark.parametrize("grey", [0, 255])
def test_blur_does_not_overflow(grey):
    np.testing.assert_array_equal(to_pixels(blurred(to_plane(np.full((40, 40), grey, np.uint8)), 3)), grey)


@pytest.mark.parametrize("shape", SHAPES)
def test_doubling_interpolates(shape):
    pixels = noise(shape)
    halves = np.mgrid[: 2 * shape[0] - 1, : 2 * shape[1] - 1] / 2
    expected = ndimage.map_coordinates(pixels.astype(float), halves, order=1, mode="nearest")
    np.testing.assert_allclose(greys(doubled(to_plane(pixels))), expected, atol=0.02)


@pytest.mark.parametrize("shape", SHAPES)
def test_warp_matches_scipy(shape):
    pixels, matrix = noise(shape), np.array([[0.9, 0.31, -4.13], [-0.23, 1.1, 0.17], [0.002, -0.001, 1]])
    rows, columns = np.mgrid[:29, :37]
    x, y, depth = np.tensordot(matrix, [columns, rows, np.ones_like(rows)], 1)
    x, y = x / depth, y / depth
    warped, inside = warp(to_plane(pixels), matrix, (37, 29))
    expected = ndimage.map_coordinates(pixels.astype(float), [y, x], order=1, mode="nearest")
    np.testing.assert_allclose(greys(warped), expected, atol=0.02)
    np.testing.assert_array_equal(
        inside, (x > -0.5) & (x < shape[1] - 0.5) & (y > -0.5) & (y < shape[0] - 0.5)
    )


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_a_senseless_matrix_shows_nothing(value):
    assert not warp(to_plane(noise((9, 9))), np.full((3, 3), value), (20, 20))[1].any()

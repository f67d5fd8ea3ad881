import numpy as np
import pytest
from pictures import project, textured
from PIL import Image

from whatwhere.errors import ArgumentError
from whatwhere.image import load
from whatwhere.image.resizing import pyramid, resize, resized, rotated


@pytest.mark.parametrize("channels", [(), (3,)])
def test_resize_agrees_with_pillow(channels):
    random = np.random.default_rng(0)
    for _ in range(60):
        old = random.choice([1, 2, 7, 16, 33, 90], 2)
        size = tuple(np.ceil(old * 2 ** random.uniform(-3.9, 2, 2)).astype(int).tolist())
        pixels = random.integers(0, 256, (*old[::-1], *channels), np.uint8)[::-1]
        expected = np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.BILINEAR))
        np.testing.assert_allclose(resize(pixels, size).astype(int), expected, atol=1)


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (37, 90), (301, 17)])
def test_shrinking_keeps_flat_tones_and_does_not_alias(size):
    for tone in 0, 1, 77, 255:
        assert (resize(np.full((200, 3000), tone, np.uint8), size) == tone).all()
    stripes = np.tile(np.uint8([0, 255]), (200, 1500))
    assert abs(resize(stripes, size) - 127.5).max() < 4


def spot_in_original(picture):
    weights = picture.pixels.astype(float)
    rows, columns = np.indices(weights.shape)
    centre = [np.average(columns, weights=weights), np.average(rows, weights=weights)]
    return project(picture.to_original, [centre])[0]


def test_every_copy_knows_its_way_back():
    rows, columns = np.indices((151, 203))
    picture = load(np.exp(-((columns - 120.3) ** 2 + (rows - 60.6) ** 2) / 200))
    levels = list(pyramid(picture, 1.2, first_scale=2, smallest=(40, 20)))
    assert [level.pixels.shape[1] for level in levels] == [round(406 / 1.2**n) for n in range(13)]
    for copy in *levels, rotated(picture, 0.7), rotated(resized(picture, 0.6), -2):
        np.testing.assert_allclose(spot_in_original(copy), (120.3, 60.6), atol=0.1)


def test_a_quarter_turn_is_exact_and_clockwise():
    pixels = textured(0, 31, 20)
    turned = rotated(load(pixels, colour=True), np.pi / 2)
    assert turned.mask is None
    np.testing.assert_array_equal(turned.pixels, np.rot90(pixels, -1))


def test_masks_follow():
    pixels = np.full((40, 60, 4), 255, np.uint8)
    pixels[:, 30:, 3] = 0
    assert rotated(resized(load(pixels), 2), 0.5).mask.sum() == pytest.approx(4800, rel=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (5000, 3)])
def test_pyramids_end(shape):
    picture = load(np.zeros(shape))
    assert list(pyramid(picture))[-1].pixels.shape == (1, 1)
    assert not list(pyramid(picture, smallest=(24, 24)))


@pytest.mark.parametrize("scale", [0, -1, np.nan, 1e6])
def test_absurd_scales_are_refused(scale):
    with pytest.raises(ArgumentError):
        resized(load(np.zeros((9, 9))), scale)

from dataclasses import replace

import numpy as np
import pytest
from pictures import project, textured
from PIL import Image

from whatwhere.errors import ArgumentError
from whatwhere.image import load
from whatwhere.image.resample.resize import cut, pyramid, resize, resized, rotated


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


@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_cut_agrees_with_pillow_on_a_picture_whose_border_continues(channels):
    random = np.random.default_rng(1)
    pixels = random.integers(0, 256, (41, 57, *channels), np.uint8)
    wide = Image.fromarray(np.pad(pixels, [(200, 200)] * 2 + [(0, 0)] * len(channels), "edge"))
    for _ in range(60):
        corner, sides = random.uniform(-60, 70, 2), 2 ** random.uniform(-1, 6, 2)
        box, size = np.append(corner, corner + sides), tuple(random.integers(4, 40, 2).tolist())
        expected = wide.resize(size, Image.Resampling.BILINEAR, tuple(box + 200.5))
        np.testing.assert_allclose(cut(pixels, box, size).astype(int), expected, atol=1)


def test_a_long_box_without_width_is_cut_along_its_line():
    columns = np.tile(np.arange(0, 200, 10, dtype=np.uint8), (160, 1))
    assert (cut(columns, np.array([5, 5, 5, 150.0]), (4, 4)) == 50).all()


def spot_in_original(picture):
    weights = picture.pixels.astype(float)
    rows, columns = np.indices(weights.shape)
    centre = [np.average(columns, weights=weights), np.average(rows, weights=weights)]
    return project(picture.to_original, [centre])[0]


def test_every_copy_knows_its_way_back():
    rows, columns = np.indices((151, 203))
    picture = load(np.exp(-((columns - 120.3) ** 2 + (rows - 60.6) ** 2) / 200))
    levels = list(pyramid(picture.pixels, 1.2, 2, (40, 20)))
    assert [level.shape[1] for level in levels] == [round(406 / 1.2**n) for n in range(13)]
    copies = [replace(resized(picture, 2 / 1.2**n), pixels=level) for n, level in enumerate(levels)]
    for copy in *copies, rotated(picture, 0.7), rotated(resized(picture, 0.6), -2):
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
    pixels = np.zeros(shape, np.uint8)
    assert list(pyramid(pixels, 1.2, 1, (1, 1)))[-1].shape == (1, 1)
    assert not list(pyramid(pixels, 1.2, 1, (24, 24)))


@pytest.mark.parametrize("scale", [0, -1, np.nan, 1e6])
def test_absurd_scales_are_refused(scale):
    with pytest.raises(ArgumentError):
        resized(load(np.zeros((9, 9))), scale)

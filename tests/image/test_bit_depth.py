"""Modes, number types and transparency."""

import numpy as np
import pytest
from pictures import encoded, textured
from PIL import Image

from whatwhere.image import load

RGB = textured(2, 120, 90)
GREY = np.rint(RGB @ [0.299, 0.587, 0.114]).astype(np.uint8)
GREY[0, :2] = 0, 255
DISC = np.hypot(*(np.indices(GREY.shape) - 45.0)) < 30


def with_alpha(pixels, opaque):
    return np.dstack([pixels, opaque * np.uint8(255)])


@pytest.mark.parametrize(
    "stored",
    [
        GREY.astype("<u2") * 257,
        (GREY.astype(np.uint16) * 257).astype(">u2"),
        GREY.astype(np.uint16) * 16,
        GREY.astype(np.int32),
        GREY.astype(np.int32) * 20 - 1000,
        GREY / np.float32(255),
        GREY.astype(np.float32),
        GREY * np.float32(17) - 500,
        GREY / np.float32(100),
    ],
    ids=lambda stored: f"{stored.dtype} to {stored.max()}",
)
def test_deep_values_are_scaled(stored):
    for image in stored, encoded(stored, "TIFF"):
        np.testing.assert_allclose(load(image).pixels, GREY, atol=1)


def test_sixteen_bit_png():
    np.testing.assert_array_equal(load(encoded(GREY.astype(np.uint16) * 257)).pixels, GREY)


@pytest.mark.filterwarnings("error")
def test_nan_and_infinity_stay_where_they_are():
    values, expected = GREY / 255, GREY.copy()
    values[5, 5:8], expected[5, 5:8] = (np.nan, np.inf, -np.inf), (128, 255, 0)
    np.testing.assert_array_equal(load(values).pixels, expected)
    np.testing.assert_array_equal(load(values, max_side=50).pixels, load(expected, max_side=50).pixels)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0.0, 0.5, 7.0, -3.0, 1e30, np.nan, -5, 10**9])
def test_a_constant_stays_constant(value):
    assert np.ptp(load(np.full((9, 9), value)).pixels) == 0


def test_a_faint_picture_is_not_stretched():
    faint = 126 + GREY // 64
    for image in faint / 255, faint.astype(np.uint16) * 257:
        np.testing.assert_array_equal(load(image).pixels, faint)


def test_a_palette_is_looked_up():
    greys = np.random.default_rng(0).permutation(256).astype(np.uint8)
    indices = np.argsort(greys).astype(np.uint8)[GREY]
    image = Image.fromarray(indices)
    image.putpalette(greys.repeat(3).tobytes())
    np.testing.assert_array_equal(load(encoded(image)).pixels, GREY)

    picture = load(encoded(image, transparency=int(indices[9, 9])))
    np.testing.assert_array_equal(picture.mask, indices != indices[9, 9])
    np.testing.assert_array_equal(picture.pixels[picture.mask], GREY[picture.mask])


def test_one_bit_spans_black_to_white():
    for image in DISC, encoded(DISC):
        np.testing.assert_array_equal(load(image).pixels, DISC * 255)


@pytest.mark.parametrize("colour", [False, True])
def test_cmyk_is_not_inverted_and_black_ink_is_not_alpha(colour):
    inks = Image.merge("CMYK", [Image.new("L", (120, 90))] * 3 + [Image.fromarray(~GREY)])
    for image in inks, encoded(inks, "TIFF"), encoded(inks, "JPEG", quality=100):
        picture = load(image, colour=colour)
        assert picture.mask is None
        assert np.abs(np.atleast_3d(picture.pixels).astype(int) - GREY[..., None]).max() <= 2


@pytest.mark.parametrize("mode", ["YCbCr", "HSV", "LAB", "RGBX", "RGBA", "LA", "La", "RGBa"])
def test_other_pillow_modes(mode):
    image = Image.fromarray(RGB)
    image = image.convert(mode.upper()).convert(mode) if mode.endswith("a") else image.convert(mode)
    assert np.abs(load(image).pixels.astype(int) - GREY).mean() < 2
    assert load(image, colour=True).pixels.shape == RGB.shape


@pytest.mark.parametrize("max_side", [None, 60, 47])
@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("form", [np.asarray, encoded, lambda rgba: rgba / 255])
def test_hidden_colours_have_no_effect(form, colour, max_side):
    def loaded(pixels):
        return load(form(pixels), colour=colour, max_side=max_side)

    plain = loaded(with_alpha(RGB * DISC[..., None], DISC))
    hiding = loaded(with_alpha(np.where(DISC[..., None], RGB, textured(3, 120, 90)), DISC))
    np.testing.assert_array_equal(plain.pixels, hiding.pixels)
    assert hiding.mask.mean() == pytest.approx(DISC.mean(), abs=0.01)

    opaque = loaded(with_alpha(RGB, np.ones_like(DISC)))
    np.testing.assert_array_equal(opaque.pixels, loaded(RGB).pixels)
    assert opaque.mask is None


@pytest.mark.parametrize("ink", [0, 128, 255])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_logo_drawn_only_in_alpha_shows(ink, channels):
    picture = load(encoded(with_alpha(np.full((90, 120, channels), ink, np.uint8), DISC)))
    np.testing.assert_array_equal(picture.pixels, np.where(DISC, ink, 0 if ink == 255 else 255))
    np.testing.assert_array_equal(picture.mask, DISC)


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (with_alpha(RGB, DISC)[..., :3], RGB),
        (RGB[::-1, ::-1].copy()[::-1, ::-1], RGB),
        (RGB[..., ::-1].copy()[..., ::-1], RGB),
        (np.asfortranarray(RGB), RGB),
        (np.asarray(Image.fromarray(RGB)), RGB),
        (RGB / 255, RGB),
        (RGB.astype(np.uint16) * 257, RGB),
        (GREY[..., None], GREY),
        (GREY, GREY),
    ],
)
def test_any_layout_of_an_array(array, expected):
    before, was_writeable = array.copy(), array.flags.writeable
    pixels = load(array, colour=expected.ndim == 3).pixels
    np.testing.assert_array_equal(pixels, expected, strict=True)
    assert pixels.flags.c_contiguous
    assert not np.shares_memory(pixels, array)
    np.testing.assert_array_equal(array, before)
    assert array.flags.writeable == was_writeable

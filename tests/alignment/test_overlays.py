"""A scene that moves behind what is fixed to the frame, and a fixed camera past which something moves."""

import numpy as np
import pytest
from pictures import corners_of, textured
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

import whatwhere as ww

SCENE = np.array(Image.fromarray(data.coffee()).convert("L").resize((750, 500)))
FAINT = 40 + 0.25 * ndimage.gaussian_filter(SCENE.astype(float), 1.5)
SHAPE = 400, 600


def with_bars(view):
    bars = textured(1, 600, 400)[..., 1]
    return np.vstack([bars[:90], view[90:-70], bars[-70:]])


def with_lettering(view):
    image, random = Image.fromarray(view.astype(np.uint8)), np.random.default_rng(0)
    for y in 5, 35, 65, 190, 330, 360:
        line = "".join(random.choice(list("0123456789 ABCDEFGH:"), 40))
        ImageDraw.Draw(image).text((8, y), line, 255, ImageFont.load_default(24))
    return np.array(image)


def with_hot_pixels(view):
    return np.where(np.random.default_rng(0).random(SHAPE) < 0.003, 255, view)


def with_dust(view):
    specks = ndimage.gaussian_filter(1.0 * (np.random.default_rng(0).random(SHAPE) < 0.0003), 4)
    return (view + 100) * (1 - (60 * specks).clip(0, 0.8))


def with_pattern_noise(view):
    return view + np.random.default_rng(0).normal(0, 6, SHAPE)


def with_columns(view):
    return view + np.random.default_rng(0).normal(0, 12, SHAPE[1])


def with_rows(view):
    return view + np.random.default_rng(0).normal(0, 12, (SHAPE[0], 1))


@pytest.mark.parametrize("shift", [(80, 30), (10, 5)])
@pytest.mark.parametrize(
    "fixed",
    [with_bars, with_lettering, with_hot_pixels, with_dust, with_pattern_noise, with_columns, with_rows],
)
def test_the_scene_is_aligned_and_not_the_overlay(fixed, shift):
    random = np.random.default_rng(1)
    views = [fixed(FAINT[y : y + 400, x : x + 600]) for x, y in [(0, 0), shift]]
    a, b = random.normal(views, 1).clip(0, 255).astype(np.uint8)
    middle = corners_of(a) / 2 + (150, 100)
    tolerance = 1.5 if fixed is with_pattern_noise else 1  # Only coarse detail is left under it.
    np.testing.assert_allclose(
        ww.geometry.transform_points(ww.align(a, b).matrix, middle), middle - shift, atol=tolerance
    )


@pytest.mark.parametrize("ground", ["full", "mostly plain"])
def test_what_passes_a_fixed_camera_is_not_followed(ground):
    a = SCENE.copy()
    if ground == "mostly plain":
        a[230:] = 128
    b, car = a.copy(), textured(2, 140, 90)[..., 1]
    a[300:390, 100:240], b[300:390, 400:540] = car, car
    np.testing.assert_allclose(ww.align(a, b).outline, corners_of(a), atol=0.5)

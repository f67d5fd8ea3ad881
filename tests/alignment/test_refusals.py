"""Pairs that must give None rather than a wrong answer, and the nearest cases that must still align."""

import numpy as np
import pytest
from pictures import corners_of, place, textured
from PIL import Image, ImageDraw, ImageFont
from skimage import data

import whatwhere as ww

A, B = textured(1, 400, 300), textured(2, 400, 300)


def written_on(picture, text, places, size):
    image = Image.fromarray(picture)
    for at in places:
        ImageDraw.Draw(image).text(
            at, text, "white", ImageFont.load_default(size), stroke_width=1, stroke_fill=0
        )
    return np.array(image)


def with_logo(picture, x=280, y=200):
    picture = picture.copy()
    picture[y : y + 100, x : x + 120] = textured(9, 120, 100)
    return picture


def with_caption(picture):
    picture = picture.copy()
    picture[240:] = 20
    return written_on(picture, "The quick brown fox jumps\nover the lazy dog, 2019", [(8, 242)], 24)


def with_watermarks(picture):
    return written_on(picture, "(c) stock", [(x, y) for x in (20, 220) for y in (20, 130, 240)], 36)


def test_unrelated_pictures():
    assert ww.align(A, B) is None


@pytest.mark.parametrize("stamped", [with_logo, with_caption, with_watermarks])
def test_a_shared_stamp_neither_relates_pictures_nor_hides_their_shift(stamped):
    assert ww.align(stamped(A), stamped(B)) is None
    wide = textured(3, 470, 300)
    found = ww.align(stamped(wide[:, :400]), stamped(wide[:, 70:]))
    np.testing.assert_allclose(found.outline, corners_of(A) - (70, 0), atol=1)


def test_a_logo_in_opposite_corners_is_no_overlap():
    assert (
        ww.align(with_logo(textured(1, 480, 360), 360, 260), with_logo(textured(2, 480, 360), 0, 0)) is None
    )


@pytest.mark.parametrize(
    "tile",
    [
        pytest.param(np.kron(np.eye(2), np.full((25, 25), 200)).astype(np.uint8), id="checkerboard"),
        pytest.param(textured(4, 17, 17)[..., 0], id="fine motif"),
        pytest.param(textured(4, 130, 90)[..., 0], id="large motif"),
    ],
)
def test_tiles_leave_the_position_open(tile):
    wall = np.tile(tile, (30, 40))
    assert ww.align(wall[:300, :400], wall[41:341, 73:473]) is None


def test_tiles_in_perspective_leave_the_position_open():
    wall = np.tile(textured(4, 70, 70), (12, 16, 1))
    a, b = np.zeros((2, 300, 400, 3), np.uint8)
    place(a, wall, np.array([(-100, -60), (520, -100), (700, 450), (-300, 400)]))
    place(b, wall, np.array([(-260, -130), (480, -40), (560, 380), (-330, 520)]))
    assert ww.align(a, b) is None


def photo(name):
    return np.array(Image.fromarray(getattr(data, name)()).convert("RGB").resize((480, 360)))


def with_tiled_watermark(picture, size, opacity, shift=0):
    places = [
        (x + row % 2 * 3 * size + shift, 2 * size * row)
        for row in range(20)
        for x in range(-200, 480, 6 * size)
    ]
    layer = written_on(np.zeros(picture.shape[:2], np.uint8), "stock.com", places, size)[..., None] / 255
    return (picture + (255 - picture) * layer * opacity).astype(np.uint8)


@pytest.mark.parametrize(("size", "opacity", "shift"), [(18, 0.35, 25), (28, 0.6, 0)])
def test_a_tiled_translucent_watermark_relates_nothing(size, opacity, shift):
    rocket = with_tiled_watermark(photo("rocket"), size, opacity)
    assert ww.align(rocket, with_tiled_watermark(photo("camera"), size, opacity, shift)) is None


def floor_views(seed):
    random = np.random.default_rng(seed)
    side = int(random.integers(50, 130))
    wall, views = (
        np.tile(textured(seed, side, side), (900 // side, 1200 // side, 1)),
        np.zeros((2, 300, 400, 3), np.uint8),
    )
    for view in views:
        place(
            view,
            wall,
            np.array([(-170, -130), (570, -130), (700, 430), (-300, 430)]) + random.uniform(-90, 90, (4, 2)),
        )
    return views


@pytest.mark.parametrize("seed", [0, 2, 18])
def test_many_matches_or_a_distant_overlap_do_not_settle_a_floor(seed):
    assert ww.align(*floor_views(seed)) is None


@pytest.mark.parametrize("seed", range(8))
def test_something_on_the_tiles_of_one_picture_only_settles_nothing(seed):
    views = floor_views(seed)
    x, y = np.random.default_rng(seed).integers(0, (280, 200))
    views[seed % 2] = with_logo(views[seed % 2], x, y)
    assert ww.align(*views) is None


@pytest.mark.parametrize("seed", [4, 41, 54])
def test_a_different_object_on_the_tiles_of_each_picture_settles_nothing(seed):
    views, random = floor_views(seed), np.random.default_rng(seed)
    for at, view in enumerate(views):
        x, y = random.integers(0, (280, 200))
        view[y : y + 100, x : x + 120] = textured(100 + 2 * seed + at, 120, 100)
    assert ww.explain_alignment(*views).reason == "repeats"


def bubble_sheet(random=None):
    sheet = Image.new("L", (1240, 1754), 255)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(20)
    for number, (column, row) in enumerate(np.ndindex(4, 25), 1):
        x, y = 160 + 270 * column, 330 + 54 * row
        pen.text((x - 30, y), str(number), 0, font, "rm")
        for at, letter in enumerate("ABCD"):
            pen.circle((x + 46 * at, y), 16, outline=0, width=2)
            pen.text((x + 46 * at, y), letter, 70, font, "mm")
        if random:
            pen.circle((x + 46 * random.integers(4), y), 16, 50)
    return sheet


@pytest.mark.parametrize("seed", range(2))
def test_a_form_of_like_rows_is_fixed_by_where_they_end(seed):
    scan = bubble_sheet(np.random.default_rng(seed)).rotate(0, translate=(21, 33), fillcolor=255)
    blank = np.array(bubble_sheet())
    np.testing.assert_allclose(ww.align(blank, scan).outline, np.add(corners_of(blank), (21, 33)), atol=1)


@pytest.mark.parametrize("size", [14, 18, 24])
def test_different_pages_of_text_share_only_their_lines(size):
    random, pages = np.random.default_rng(size), np.full((2, 640, 480), 255, np.uint8)
    for page in pages:
        image, font = Image.fromarray(page), ImageFont.load_default(size)
        for y in range(30, 600, round(1.45 * size)):
            line = "".join(random.choice(list("etaoinshrdlucmfwyp    "), 800 // size))
            ImageDraw.Draw(image).text((30, y), line, 0, font)
        page[:] = image
    assert ww.align(*pages) is None


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("seed", range(1, 9))
def test_something_on_the_tiles_settles_the_position(seed, noise):
    wall, random = np.tile(textured(seed, 60, 60), (8, 10, 1)), np.random.default_rng(seed)
    wall[120:220, 180:300] = textured(9, 120, 100)
    views = np.array([wall[:300, :400], wall[41:341, 73:473]])
    found = ww.align(*random.normal(views, noise).round().clip(0, 255).astype(np.uint8))
    np.testing.assert_allclose(found.outline, corners_of(A) - (73, 41), atol=0.2)


def test_a_mirrored_copy_even_with_a_symmetric_part():
    picture = textured(1, 480, 360)
    picture[:, 70:140] = picture[:, 69::-1]
    assert ww.align(picture, picture[:, ::-1]) is None


def test_detail_along_one_line_only():
    blank = np.full((400, 640, 3), 128, np.uint8)
    a, b = (
        written_on(blank, "The quick brown fox jumps over the lazy dog " * 2, [(9, y)], 16) for y in (99, 150)
    )
    assert ww.align(a, b) is None


def test_a_model_too_simple_for_the_pair():
    assert ww.align(A, np.rot90(A), model="translation") is None


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (5000, 3), (32, 32)])
def test_tiny_and_thin_pictures(shape):
    noise = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    assert ww.align(noise, A) is None
    assert ww.align(noise, noise) is None


def test_blank_or_wholly_masked_pictures():
    blank = np.zeros((300, 400), np.uint8)
    assert ww.align(blank, blank) is None
    assert ww.align(A, A, mask_b=blank) is None


def test_each_refusal_is_explained():
    symmetric = textured(1, 480, 360)
    symmetric[:, 70:140] = symmetric[:, 69::-1]
    for reason, (a, b), model in [
        ("unrelated", (A, B), "projective"),
        ("blank", (A, np.zeros_like(A)), "projective"),
        ("stamp", (np.vstack([A[:150], B[150:]]), A), "projective"),
        ("mirrored", (symmetric, symmetric[:, ::-1]), "projective"),
        ("model", (A, np.rot90(A)), "translation"),
    ]:
        explanation = ww.explain_alignment(a, b, model=model)
        assert (explanation.alignment, explanation.reason) == (None, reason)
        assert explanation.lines[-1].startswith("Not aligned.")


def test_an_explanation_holds_the_answer_of_align():
    explanation = ww.explain_alignment(A, A[40:, 30:])
    assert explanation.reason is None
    np.testing.assert_array_equal(explanation.alignment.matrix, ww.align(A, A[40:, 30:]).matrix)


def test_mistakes_are_named():
    with pytest.raises(ww.ArgumentError, match="model must be one of"):
        ww.align(A, A, model="rigid")
    with pytest.raises(ww.ImageError, match="the mask is 10 x 10"):
        ww.align(A, A, mask_a=np.ones((10, 10), bool))

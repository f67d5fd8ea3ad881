"""Sizes, orientation, coordinates and masks."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pictures import encoded, project, textured
from PIL import Image, ImageOps

from whatwhere.errors import ArgumentError, ImageError
from whatwhere.image import load, load_mask, name_of

RGB = textured(0, 203, 131)
STORED_FOR_ORIENTATION = {
    1: lambda upright: upright,
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: lambda upright: upright.swapaxes(0, 1),
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).swapaxes(0, 1),
    8: lambda upright: np.rot90(upright, -1),
}


def oriented(upright, orientation, file_format, **options):
    exif = Image.Exif()
    exif[274] = orientation
    return encoded(STORED_FOR_ORIENTATION[orientation](upright), file_format, exif=exif, **options)


def blob(width, height, x, y):
    rows, columns = np.indices((height, width))
    return np.rint(250 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 800)).astype(np.uint8)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", STORED_FOR_ORIENTATION)
def test_pictures_are_set_upright(orientation, file_format, tmp_path):
    path = tmp_path / "turned"
    options = {} if file_format == "TIFF" else {"quality": 98}
    path.write_bytes(oriented(RGB, orientation, file_format, **options))
    with Image.open(path) as opened:
        for picture in load(path), load(opened):
            assert picture.size == (203, 131)
            assert np.abs(picture.pixels - RGB @ [0.299, 0.587, 0.114]).mean() < 2
            np.testing.assert_array_equal(picture.to_original, np.eye(3))


@pytest.mark.parametrize("sides", [(None, None), (150, 90), (80, 65), (60, 45), (40, 30), (97, None)])
@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", STORED_FOR_ORIENTATION)
def test_a_blob_maps_back_to_where_it_was_drawn(orientation, file_format, sides):
    file = oriented(blob(401, 299, 150.3, 170.6), orientation, file_format, quality=100)
    picture = load(file, max_side=sides[0], min_side=sides[1])
    rows, columns = np.indices(picture.pixels.shape)
    centre = [np.average(axis, weights=picture.pixels) for axis in (columns, rows)]
    np.testing.assert_allclose(project(picture.to_original, [centre]), [[150.3, 170.6]], atol=0.1)


@pytest.mark.parametrize(
    ("side", "max_side", "min_side", "expected"),
    [
        (500, 1024, 640, 500),
        (1024, 1024, 640, 1024),
        (1100, 1024, 640, 1024),
        (1280, 2000, 640, 640),
        (2000, 1024, 640, 667),
        (2592, 1024, 640, 648),
        (3648, 1024, 640, 912),  # a fifth would fit too, but needs the whole JPEG decoded
        (8000, 1024, 640, 667),
        (1601, 800, None, 800),
        (1599, 800, None, 800),
        (50, 1, None, 1),
    ],
)
@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
def test_the_long_side_does_not_depend_on_the_format(file_format, side, max_side, min_side, expected):
    file = encoded(np.zeros((side, 16), np.uint8), file_format)
    assert len(load(file, max_side=max_side, min_side=min_side).pixels) == expected


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (5000, 3), (32, 32)])
@pytest.mark.parametrize("file_format", ["JPEG", "PNG"])
@pytest.mark.parametrize("min_side", [None, 10])
def test_no_side_shrinks_to_nothing(shape, file_format, min_side):
    picture = load(encoded(np.full(shape, 90, np.uint8), file_format), max_side=40, min_side=min_side)
    assert picture.size == shape[::-1]
    assert 1 <= min(picture.pixels.shape) <= max(picture.pixels.shape) <= 40
    assert (picture.pixels == 90).all()


def test_bands_join_into_block_means():
    grey = np.random.default_rng(0).integers(0, 256, (2400, 1800), dtype=np.uint8)
    expected = grey.reshape(400, 6, 300, 6).mean(axis=(1, 3))
    for image in grey, grey.astype(np.uint16) * 257, Image.fromarray(grey).convert("RGBA"):
        np.testing.assert_allclose(load(image, max_side=400).pixels, expected, atol=1)


def test_a_huge_array_is_never_copied_whole():
    panorama = np.broadcast_to(np.uint8(77), (10_500, 21_000))
    tracemalloc.start()
    picture = load(panorama, max_side=1024, min_side=640)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert picture.size == (21_000, 10_500)
    assert peak < 20e6


def test_a_picture_loads_again_with_its_coordinates_and_mask():
    alpha = np.zeros((299, 401), np.uint8)
    alpha[:, :200] = 255
    first = load(np.dstack([alpha // 2, alpha]), max_side=250, min_side=150)
    assert load(first, max_side=250) is first
    second = load(first, colour=True, max_side=120, min_side=90)
    assert second.size == (401, 299)
    assert second.pixels.shape == (75, 101, 3)
    np.testing.assert_array_equal(second.to_original, [[4, 0, 1.5], [0, 4, 1.5], [0, 0, 1]])
    assert second.mask[:, :50].all()
    assert not second.mask[:, 50:].any()


def test_the_callers_pillow_image_is_unchanged(tmp_path):
    path = tmp_path / "photo.jpg"
    path.write_bytes(oriented(RGB, 6, "JPEG"))
    with Image.open(path) as opened:
        load(opened, max_side=30)
        assert (opened.size, opened.mode) == ((131, 203), "RGB")
        assert ImageOps.exif_transpose(opened).size == (203, 131)
        assert name_of(opened) == name_of(path) == str(path)


def test_threads_agree():
    files = [encoded(RGB, file_format) for file_format in ("JPEG", "PNG", "TIFF", "WEBP")] * 4
    with ThreadPoolExecutor(4) as pool:
        for file, picture in zip(files, pool.map(load, files), strict=True):
            np.testing.assert_array_equal(picture.pixels, load(file).pixels)


@pytest.mark.parametrize("sides", [{"max_side": 0}, {"max_side": 2.5}, {"max_side": 10, "min_side": 20}])
def test_senseless_sides_are_refused(sides):
    with pytest.raises(ArgumentError, match="_side"):
        load(RGB, **sides)


@pytest.mark.parametrize(
    "form",
    [
        lambda used: used,
        lambda used: used.astype(np.uint8),
        lambda used: np.where(used, 1e-4, np.nan),
        lambda used: encoded(used * np.where(np.arange(120) < 50, 1, 60_000).astype(np.uint16)),
        lambda used: (used[..., None] * [0, 0, 1]).astype(np.uint8),
        lambda used: Image.fromarray(np.dstack([np.ones_like(used), used]) * np.uint8(255)),
        lambda used: oriented(used, 6, "PNG"),
        lambda used: load(used, max_side=60),
    ],
)
def test_a_mask_is_reduced_and_combined_with_alpha(form):
    used, alpha = np.zeros((80, 120), bool), np.full((80, 120), 255, np.uint8)
    used[8:48, 20:100] = True
    alpha[:, 80:] = 0
    expected = np.zeros((20, 30), bool)
    expected[2:12, 5:20] = True
    picture = load(np.dstack([RGB[:80, :120], alpha]), max_side=30)
    np.testing.assert_array_equal(load_mask(form(used), picture), expected)


def test_a_mask_of_another_size_is_refused():
    with pytest.raises(ImageError, match="mask is 20 x 10, but its picture is 203 x 131"):
        load_mask(np.ones((10, 20)), load(RGB))


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize(
    "part", [np.s_[:], np.s_[..., ::-1], np.s_[5:40:2, 3:], np.s_[..., 0], np.s_[:1, :2]]
)
def test_an_array_of_bytes_loads_as_its_file_does(part, colour):
    array = textured(0)[part]
    expected = load(encoded(array), colour=colour).pixels
    np.testing.assert_allclose(load(array, colour=colour).pixels, expected, atol=0 if colour else 1)


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("factor", [2, 3, 4, 6, 8, 12, 40])
@pytest.mark.parametrize("part", [np.s_[:], np.s_[:, :720, ::-1], np.s_[..., 0], np.s_[:, :1], np.s_[:1]])
def test_an_array_of_bytes_is_reduced_to_the_means_of_its_blocks(part, factor, colour):
    array = np.random.default_rng(0).integers(0, 256, (733, 811, 3), dtype=np.uint8)[part]
    means = load(array, colour=colour).pixels.astype(float)
    for _ in "yx":
        starts = np.arange(0, len(means), factor)
        means = (np.add.reduceat(means, starts).T / np.diff(starts, append=len(means))).T.swapaxes(0, 1)
    side = max(means.shape[:2])
    reduced = load(array, colour=colour, max_side=side, min_side=side).pixels
    np.testing.assert_allclose(
        reduced, means, rtol=0, atol=0.7
    )  # Rounding takes a half, and fixed point the rest.


def test_an_array_is_shared_only_on_request():
    array = np.zeros((4, 5), np.uint8)
    own, shared = load(array), load(array, share=True)
    array[0, 0] = 9
    assert (own.pixels[0, 0], shared.pixels[0, 0]) == (0, 9)

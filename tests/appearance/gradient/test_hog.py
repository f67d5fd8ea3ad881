import cv2
import naive_gradients as naive
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from pictures import textured
from skimage.data import chelsea

import whatwhere as ww
from whatwhere.appearance.gradient.hog import felzenszwalb_hog, felzenszwalb_planes, hog
from whatwhere.appearance.gradient.hog_drawing import draw_hog
from whatwhere.errors import ArgumentError

PICTURE = textured(0, 152, 104)


def naive_hog(pixels, cell, orientations, block, signed):
    planes = naive.pooled(pixels, cell, orientations, signed, offset=0.5)
    blocks = sliding_window_view(planes, (block, block), (1, 2)).transpose(1, 2, 3, 4, 0)
    blocks = blocks.reshape(*blocks.shape[:2], -1)
    capped = np.minimum(blocks / (np.linalg.norm(blocks, axis=2, keepdims=True) + 0.02), 0.2)
    return capped / (np.linalg.norm(capped, axis=2, keepdims=True) + 1e-3)


def naive_felzenszwalb(pixels, cell):
    signed = naive.pooled(pixels, cell, 18, signed=True, shared=False)
    both = np.concatenate([signed, signed[:9] + signed[9:]])
    energies = np.pad((both[18:] ** 2).sum(axis=0), 1, mode="edge")
    contrasts = np.sqrt(sliding_window_view(energies, (2, 2)).sum(axis=(2, 3)) + 0.02**2)
    around = contrasts[:-1, :-1], contrasts[:-1, 1:], contrasts[1:, :-1], contrasts[1:, 1:]
    capped = np.minimum([both / contrast for contrast in around], 0.2)
    return np.concatenate([capped.sum(axis=0) / 2, capped[:, :18].sum(axis=1) / 18**0.5]).transpose(1, 2, 0)


@pytest.mark.parametrize(
    "settings", [(8, 9, 2, False), (6, 12, 3, True), (16, 4, 1, False), (52, 9, 2, False)]
)
def test_hog_matches_the_definition(settings):
    found, expected = hog(PICTURE, *settings[:3], signed=settings[3]), naive_hog(PICTURE, *settings)
    np.testing.assert_allclose(found, expected, atol=0.02)
    assert abs(found - expected).mean() < 0.001


def test_hog_agrees_with_opencv():
    photo = np.ascontiguousarray(chelsea()[:208:2, :304:2])
    peer = cv2.HOGDescriptor((152, 104), (16, 16), (8, 8), (8, 8), 9, 1, 100)  # no Gaussian window
    expected = peer.compute(photo).reshape(18, 12, 2, 2, 9).transpose(1, 0, 3, 2, 4)  # column by column
    assert np.corrcoef(hog(photo).ravel(), expected.ravel())[0, 1] > 0.9  # Its cells end at their block.


@pytest.mark.parametrize(("cell", "width"), [(4, 152), (5, 152), (6, 20), (7, 7), (8, 152)])
def test_felzenszwalb_matches_the_definition(cell, width):
    pixels = PICTURE[:, :width]
    errors = abs(felzenszwalb_hog(pixels, cell) - naive_felzenszwalb(pixels, cell))
    assert errors.mean() < 0.001
    assert np.quantile(errors, 0.99) < 0.01  # A gradient on the border of two bins may go to either.


@pytest.mark.parametrize("width", [3, 20, 152])
def test_planes_have_a_margin_of_zeros(width):
    pixels = PICTURE[:, :width]
    expected = np.pad(felzenszwalb_planes(pixels, 4), ((0, 0), (2, 2), (2, 2)))
    found = felzenszwalb_planes(pixels, 4, margin=2)
    np.testing.assert_array_equal(found, expected)
    assert found.flags.c_contiguous


@pytest.mark.parametrize("feature", [hog, felzenszwalb_hog])
def test_brightness_contrast_and_storage_do_not_matter(feature):
    dim = PICTURE[..., 0] // 2
    assert abs(feature(dim * 2) - feature(dim + 100)).mean() < 0.002
    np.testing.assert_array_equal(feature(np.dstack([dim] * 3)), feature(np.asfortranarray(dim)))


@pytest.mark.parametrize("feature", [hog, felzenszwalb_hog])
def test_threads_do_not_matter(feature):
    pixels, results = np.tile(PICTURE, (4, 4, 1)), []
    try:
        for threads in 1, 3:
            ww.set_threads(threads)
            results.append(feature(pixels, 4))
    finally:
        ww.set_threads(None)
    np.testing.assert_array_equal(*results)


def test_an_edge_between_equally_bright_colours_counts_only_in_colour():
    pixels = np.zeros((32, 32, 3), np.uint8)
    pixels[:, :16, 0], pixels[:, 16:, 1] = 255, 130
    assert hog(pixels).max() > 0.3
    assert not hog(pixels, colour=False).any()


@pytest.mark.parametrize(("height", "width"), [(1, 1), (1, 64), (5000, 3), (8, 8), (32, 32), (17, 900)])
def test_flat_pictures_of_any_size_give_zeros(height, width):
    flat = np.full((height, width), 77, np.uint8)
    blocks, cells = hog(flat), felzenszwalb_hog(flat)
    assert blocks.shape == (max(height // 8 - 1, 0), max(width // 8 - 1, 0), 36)
    assert cells.shape == (height // 8, width // 8, 31)
    assert not blocks.any()
    assert not cells.any()


@pytest.mark.parametrize(
    "bad",
    [
        {"cell": 0},
        {"cell": 2.5},
        {"orientations": 1},
        {"block": 0},
        {"cell": 1, "orientations": 180, "block": 16},
    ],
)
def test_bad_arguments_are_refused(bad):
    with pytest.raises(ArgumentError):
        hog(np.zeros((400, 400), np.uint8), **bad)


@pytest.mark.parametrize("feature", [hog, felzenszwalb_hog])
def test_glyphs_run_along_the_edges_and_show_the_sign(feature):
    y, x = np.indices((32, 48))
    values = feature(0.5 + 0.5 * np.sin((x + y) / 3))  # The stripes rise to the right.
    drawing, negative = np.asarray(draw_hog(values)), np.asarray(draw_hog(-values))
    assert drawing.shape == (64, 96, 3)
    glyph = drawing[16:32, 16:32, 1]
    assert np.fliplr(glyph).trace() > 2 * glyph.trace()
    assert negative[..., 0].sum() > 3 * negative[..., 1].sum() > 0


@pytest.mark.parametrize(
    "values", [np.zeros(36), np.zeros((0, 3, 36)), np.ones((2, 2, 9)), np.full((1, 1, 31), np.nan)]
)
def test_what_is_not_hog_is_not_drawn(values):
    with pytest.raises(ArgumentError):
        draw_hog(values)

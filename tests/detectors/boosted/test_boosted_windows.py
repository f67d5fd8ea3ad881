from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from boxed import scene
from pictures import textured
from scipy import ndimage
from skimage.color import rgb2luv

from whatwhere.detectors.boosted.acf import ChannelModel
from whatwhere.detectors.boosted.channels import channel_planes
from whatwhere.detectors.boosted.haar_features import HaarEvaluator, motion_layers, random_rectangles
from whatwhere.detectors.boosted.viola_jones import HaarModel, SpaceTimeModel
from whatwhere.detectors.protocols import MIN_MARGIN
from whatwhere.errors import WhatwhereError
from whatwhere.image.filters.orientation_histograms import Orientations, pool_gradients
from whatwhere.image.resample.resize import resize
from whatwhere.progress import ProgressTracker

MODELS = [ChannelModel(2), HaarModel(), SpaceTimeModel()]
SHAPE = 5, 6
FRAMES = scene(0, [("face", 20, 12, 30)], (75, 53)), scene(0, [("face", 22, 12, 30)], (75, 53))


def every_window(model, frames):
    planes, cells = model.planes(frames, 0), np.array(frames[0].shape[:2]) // model.cell
    rows, columns = np.indices(cells - SHAPE + 1).reshape(2, -1)
    return planes, rows, columns, model.windows(planes, rows, columns, SHAPE)


@cache
def fitted(model):
    """To tell the windows on the figure from the others, which it cannot do perfectly."""
    _, rows, columns, windows = every_window(model, FRAMES)
    is_on = (abs(rows - 11) < 6) & (abs(columns - 14) < 6)
    return model.fit(windows[is_on], windows[~is_on], SHAPE, 0, 0, ProgressTracker())


@pytest.mark.parametrize("size", [(3, 3), (64, 3), (4, 40), (53, 38)])
@pytest.mark.parametrize("colour", [False, True])
def test_channels_are_as_defined(size, colour):
    pixels = textured(0, 64, 40)[: size[1], : size[0], slice(None) if colour else 1]
    slopes = pool_gradients(pixels, 3, Orientations(6, offset=0.5))
    _, rows, columns = slopes.shape
    means = resize(pixels[: 3 * rows, : 3 * columns], (columns, rows))
    light, *chromas = np.moveaxis(rgb2luv(means), 2, 0) if colour else [means / 2.55]

    def smoothed(plane):
        return ndimage.convolve(plane, np.outer([1, 2, 1], [1, 2, 1]) / 16, mode="nearest")

    fine = [0.63 * light, *(32 + 2.3 * each / np.sqrt(abs(each) + 4) for each in chromas)]
    fine += [9 * np.sqrt(slopes.sum(axis=0)), *(60 * np.sqrt(slopes / (smoothed(slopes.sum(axis=0)) + 2)))]
    expected = np.minimum([*fine, *map(smoothed, fine)], 63)
    for margin in 0, 2:
        framed = np.pad(expected - 0.5, [(0, 0), (margin, margin), (margin, margin)])
        np.testing.assert_allclose(channel_planes(pixels, 3, margin), framed, atol=0.55)


def test_no_colour_leaves_the_levels():
    corners = (np.indices((2, 2, 2)).reshape(3, 2, 4).T * 255).astype(np.uint8)
    chromas = channel_planes(corners.repeat(2, axis=0).repeat(2, axis=1), 2, 0)[1:3]
    assert 0 < chromas.min() < 10 < 55 < chromas.max() < 63


@pytest.mark.parametrize(
    ("layer", "down", "right"), [(1, 0, 0), (2, -1, 0), (3, 1, 0), (4, 0, -1), (5, 0, 1)]
)
def test_only_the_layer_of_the_true_shift_is_dark(layer, down, right):
    previous = textured(0, 40, 30)[..., 0]
    layers = motion_layers(np.roll(previous, (down, right), (0, 1)), previous)
    assert np.flatnonzero(~layers[:, 1:-1, 1:-1].any(axis=(1, 2))).tolist() == [layer]


@pytest.mark.parametrize("extent", [(1, 4, 4), (1, 24, 10), (6, 8, 14)])
def test_rectangle_features_are_sums_of_pixels_over_the_contrast(extent):
    random = np.random.default_rng(0)
    features, windows = (
        random_rectangles(extent, 80, random),
        random.integers(0, 256, (19, *extent), np.uint8),
    )
    assert (features.boxes[..., :2] + features.boxes[..., 2:] <= extent[:0:-1]).all()
    expected = np.zeros((80, 19))
    for row, *parts in zip(expected, *features, strict=True):
        for (x, y, width, height), weight, layer in zip(*parts, strict=True):
            row += weight * windows[:, layer, y : y + height, x : x + width].sum(axis=(1, 2), dtype=int)
    inner = windows[:, 0, 1:-1, 1:-1].reshape(19, -1)
    expected /= inner.shape[1] * inner.std(axis=1)
    np.testing.assert_allclose(HaarEvaluator(features, extent).values(windows), expected, atol=1e-4)


def test_haar_margins_ignore_brightness_and_contrast():
    windows, classifier = every_window(HaarModel(), FRAMES)[3] // 4, fitted(HaarModel())
    windows = windows[windows[:, 0, 1:-1, 1:-1].std(axis=(1, 2)) > 1]
    assert np.isclose(classifier.margins(3 * windows + 40), classifier.margins(windows)).mean() > 0.99


@pytest.mark.parametrize("size", [(12, 10), (13, 53), (75, 11), (75, 53)])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_scan_gives_the_margins_of_the_windows(model, size):
    frames = tuple(each[-size[1] :, -size[0] :].copy() for each in FRAMES)
    planes, rows, columns, windows = every_window(model, frames)
    margins = fitted(model).margins(windows)
    for least in MIN_MARGIN, 0.3:
        kept = margins > least
        expected = np.column_stack([rows[kept], columns[kept], margins[kept]])
        np.testing.assert_allclose(np.column_stack(fitted(model).scan(planes, least)), expected, atol=1e-4)
    assert size != (75, 53) or 0 < (margins > 0.3).sum() < (margins > MIN_MARGIN).sum() < len(margins)


def test_channel_margins_are_the_sums_of_the_trees():
    windows, classifier = every_window(MODELS[0], FRAMES)[3], fitted(MODELS[0])
    goes_right = windows[(slice(None), *classifier.cells)] >= classifier.numbers[:, :3]
    leaves = np.where(goes_right[..., 0], 2 + goes_right[..., 2], goes_right[..., 1])
    sums = classifier.numbers[np.arange(leaves.shape[1]), 3 + leaves].cumsum(axis=1)
    has_passed, margins = (sums > classifier.numbers[:, 7])[:, 3::4].all(axis=1), classifier.margins(windows)
    np.testing.assert_array_equal(margins > MIN_MARGIN, has_passed)
    np.testing.assert_allclose(margins[has_passed], sums[has_passed, -1] / 4096)


@pytest.mark.parametrize("size", [(2, 2), (64, 2), (3, 500), (11, 9)])
@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_planes_smaller_than_a_window_hold_none(model, size):
    frame = np.full((size[1], size[0], 3), 90, np.uint8)
    assert not len(fitted(model).scan(model.planes((frame, frame), 0), -np.inf)[0])


def test_damaged_windows_are_refused():
    trees, chain = fitted(MODELS[0]), fitted(MODELS[2])
    tests = chain.cascade.tests
    for damage in (
        lambda: replace(trees, cells=trees.cells + 1),
        lambda: replace(trees, cells=-trees.cells),
        lambda: replace(trees, numbers=trees.numbers[1:]),
        lambda: replace(trees, extent=(20, 5)),
        lambda: replace(tests, layers=-tests.layers),
        lambda: replace(tests, tilted=~tests.tilted),
        lambda: replace(chain, cascade=replace(chain.cascade, is_chained=False)),
    ):
        with pytest.raises(ValueError, match="expected that"):
            damage()
    grey = FRAMES[0][..., 0].copy()
    for classifier, model in (trees, MODELS[0]), (chain, HaarModel()):
        with pytest.raises(WhatwhereError):
            classifier.scan(model.planes((grey,), 0), MIN_MARGIN)

from functools import partial

import cv2
import numpy as np
import pytest
from pictures import encoded, textured
from scipy import fft, stats
from skimage import color

import whatwhere as ww
from whatwhere.appearance.colour.dominant import dominant_colours
from whatwhere.appearance.colour.histogram import colour_histogram
from whatwhere.appearance.colour.indexing import backproject, histogram_intersection, locate_by_colour
from whatwhere.appearance.colour.layout import colour_layout
from whatwhere.appearance.colour.moments import colour_moments
from whatwhere.appearance.colour.scalable import scalable_colour
from whatwhere.errors import ArgumentError

PICTURE = textured(0, 104, 72)
EACH_CHANNEL = partial(colour_histogram, space="rgb", joint=False)
VECTORS = [colour_histogram, EACH_CHANNEL, colour_moments, colour_layout, scalable_colour, dominant_colours]
RED, BLUE, YELLOW = (200, 20, 30), (20, 40, 190), (240, 220, 30)


def flag(width, height, colours=(RED, BLUE, BLUE, YELLOW)):
    return np.tile(np.uint8(colours)[np.arange(width) * len(colours) // width], (height, 1, 1))


@pytest.mark.parametrize("bins", [(8, 8, 8), (3, 5, 7), (256, 1, 2)])
def test_histograms_count_as_numpy_does(bins):
    picture = PICTURE[:71, :103]
    joint = np.histogramdd(picture.reshape(-1, 3), bins, [(0, 256)] * 3)[0] / (71 * 103)
    np.testing.assert_allclose(colour_histogram(picture, "rgb", bins), joint.ravel(), atol=1e-7)
    each = np.concatenate([joint.sum(axis=others) for others in [(1, 2), (0, 2), (0, 1)]]) / 3
    np.testing.assert_allclose(EACH_CHANNEL(picture, bins=bins), each, atol=1e-7)


def test_histograms_in_another_space():
    hsv = color.rgb2hsv(PICTURE).reshape(-1, 3) + 1e-6
    each = np.concatenate(
        [np.bincount(np.minimum(plane * 32, 31).astype(int), minlength=32) for plane in hsv.T]
    )
    np.testing.assert_allclose(colour_histogram(PICTURE, joint=False), each / hsv.size, atol=1e-4)


def test_moments_agree_with_scipy():
    lab = (color.rgb2lab(PICTURE[:71, :103]).reshape(-1, 3) + np.array([0, 128, 128])) / (100, 255, 255)
    expected = np.column_stack([lab.mean(axis=0), lab.std(axis=0), np.cbrt(stats.moment(lab, 3))])
    np.testing.assert_allclose(colour_moments(PICTURE[:71, :103]), expected.ravel(), atol=2e-4)


def test_layout_is_the_zigzag_of_a_thumbnails_cosine_transform():
    thumbnail = cv2.resize(np.float32(PICTURE / 255), (8, 8), interpolation=cv2.INTER_AREA)
    ycrcb = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2YCrCb) - (0, 0.5, 0.5)
    scanned = fft.dctn(ycrcb, axes=(0, 1), norm="ortho")[[0, 0, 1, 2, 1, 0], [0, 1, 0, 0, 1, 2]] / 8
    np.testing.assert_allclose(
        colour_layout(PICTURE), [*scanned[:, 0], *scanned[:3, 2], *scanned[:3, 1]], atol=1e-4
    )


def test_scalable_colour_keeps_distances_and_can_be_cut_short():
    a, b = (np.sqrt(colour_histogram(each, "hsv", (16, 4, 4))) for each in (PICTURE, flag(9, 9)))
    full = scalable_colour(PICTURE, 256)
    assert np.linalg.norm(full - scalable_colour(flag(9, 9), 256)) == pytest.approx(
        np.linalg.norm(a - b), 1e-5
    )
    np.testing.assert_allclose(scalable_colour(PICTURE, 16), full[:16], atol=1e-6)
    coarse = a.reshape(4, 4, 2, 2, 2, 2).sum(axis=(1, 3, 5)) / 4
    assert np.linalg.norm(full[:16]) == pytest.approx(np.linalg.norm(coarse), 1e-5)


def test_dominant_colours_of_a_noisy_flag():
    noise = np.random.default_rng(0).integers(-5, 6, (90, 120, 3))
    found = dominant_colours(np.uint8(flag(120, 90, [RED] * 3 + [BLUE] * 2 + [YELLOW]) + noise))
    np.testing.assert_allclose(found.colours, [RED, BLUE, YELLOW], atol=1)
    np.testing.assert_allclose(found.shares, [1 / 2, 1 / 3, 1 / 6], atol=0.02)
    red, blue = (dominant_colours(flag(5, 5, [each])) for each in (RED, BLUE))
    assert found.distance(found) == pytest.approx(0, abs=1e-6)
    assert found.distance(red) < found.distance(blue) < red.distance(blue) == pytest.approx(2**0.5)


@pytest.mark.parametrize("feature", VECTORS)
def test_hidden_pixels_have_no_effect(feature):
    mask = np.zeros((72, 104), bool)
    mask[10:51, 20:77] = True
    expected = np.asarray(feature(PICTURE[10:51, 20:77]))
    np.testing.assert_allclose(feature(PICTURE, mask=mask), expected, atol=1e-6)
    np.testing.assert_allclose(
        feature(encoded(np.dstack([PICTURE, mask * np.uint8(255)]))), expected, atol=1e-6
    )
    mask[10:30, 20:50] = False
    other = np.where(mask[..., None], PICTURE, 255 - PICTURE)
    np.testing.assert_array_equal(feature(other, mask=mask), feature(PICTURE, mask=mask))
    assert not np.asarray(feature(PICTURE, mask=np.zeros_like(mask))).any()


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 64), (5000, 3, 3), (32, 32, 3)])
def test_odd_pictures_give_valid_results(shape):
    picture = np.full(shape, 255, np.uint8)[::-1]
    for feature in VECTORS:
        vector = np.asarray(feature(picture))
        assert (vector.dtype, vector.shape) == (np.float32, np.asarray(feature(PICTURE)).shape)
        assert np.isfinite(vector).all()
    assert (backproject(picture, picture) == 1).all()
    assert locate_by_colour(picture, flag(8, 8)) == []


def test_threads_change_nothing():
    picture, answers = np.tile(PICTURE, (7, 9, 1))[1:, 1:], []
    try:
        for count in 1, 3:
            ww.set_threads(count)
            answers.append(
                [np.asarray(feature(picture)) for feature in VECTORS] + [backproject(picture, PICTURE[:9])]
            )
    finally:
        ww.set_threads(None)
    for one, three in zip(*answers, strict=True):
        np.testing.assert_array_equal(one, three)


def test_intersection_is_the_share_of_the_model():
    np.testing.assert_allclose(
        histogram_intersection([[4, 0, 9], [1, 2, 1], [0, 0, 0]], [1, 2, 1]), [0.5, 1, 0]
    )
    assert histogram_intersection([1, 2], [0, 0]) == 0


def test_backprojection_is_the_ratio_of_shares():
    picture, model = flag(4, 1), flag(4, 1, [RED, RED, RED, BLUE])
    np.testing.assert_allclose(backproject(picture, model), [[1, 0.5, 0.5, 0]])
    np.testing.assert_allclose(backproject(picture, model, mask=np.array([[0, 1, 0, 1]])), [[0, 0.5, 0, 0]])


@pytest.mark.parametrize("colours", [(RED, BLUE, BLUE, YELLOW), (RED,)])
def test_objects_are_located_at_any_size_and_turn(colours):
    scene = textured(3, 640, 480)
    assert locate_by_colour(scene, flag(60, 40, colours)) == []
    scene[50:170, 100:280], scene[300:390, 500:560] = flag(180, 120, colours), np.rot90(flag(90, 60, colours))
    found = locate_by_colour(scene, flag(60, 40, colours))
    np.testing.assert_allclose(
        sorted(each.box for each in found), [(100, 50, 280, 170), (500, 300, 560, 390)], atol=6
    )
    assert len(locate_by_colour(scene, flag(60, 40, colours), mask=np.indices((480, 640))[1] > 320)) == 1


@pytest.mark.parametrize(
    "call",
    [
        partial(colour_histogram, bins=0),
        partial(colour_histogram, bins=256),
        partial(colour_histogram, bins=(2, 2)),
        partial(colour_histogram, bins=2.5),
        partial(colour_histogram, space="xyz"),
        partial(colour_layout, luma=65),
        partial(scalable_colour, length=20),
        partial(dominant_colours, max_colours=0),
        partial(locate_by_colour, model=PICTURE, min_score=2),
        partial(histogram_intersection, model=[1, 2]),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(ArgumentError):
        call(PICTURE)

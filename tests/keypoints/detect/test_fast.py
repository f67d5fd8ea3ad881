import cv2
import numpy as np
import pytest
from pictures import textured

import whatwhere as ww

GREY = textured(2, 203, 151)[..., 1].copy()


def opencv_scores(grey, threshold):
    return {each.pt: each.response for each in cv2.FastFeatureDetector_create(threshold).detect(grey)}


def places(features):
    return [*map(tuple, features.points.tolist())]


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (500, 3), (7, 7), (90, 9), (8, 70), (37, 38), (41, 135)])
@pytest.mark.parametrize("threshold", [1, 20, 90, 255])
def test_the_corners_are_opencvs(shape, threshold):
    noise = np.random.default_rng(shape).integers(0, 256, shape, dtype=np.uint8)
    found = ww.features.fast(noise, None, threshold=threshold)
    assert sorted(places(found)) == sorted(opencv_scores(noise, threshold))
    assert found.descriptors.shape == (len(found), 0)


@pytest.mark.parametrize("count", [0, 1, 37, 10**12])
@pytest.mark.parametrize("masked", [False, True])
def test_the_budget_takes_the_best(count, masked):
    mask = np.random.default_rng(0).random(GREY.shape) < (0.5 if masked else 2)
    scores = opencv_scores(GREY, 10)
    allowed = [(x, y) for x, y in scores if mask[int(y), int(x)]]
    expected = sorted(allowed, key=lambda place: (-scores[place], place[::-1]))[:count]
    assert places(ww.features.fast(GREY, count, threshold=10, mask=mask if masked else None)) == expected


@pytest.mark.parametrize("name", ["fast", "orb"])
def test_a_dim_photo_keeps_its_corners(name):
    detect = getattr(ww.features, name)
    assert len(detect(GREY // 8, None)) > 0.4 * len(detect(GREY, None))
    assert len(detect(GREY // 8, 150)) == 150


@pytest.mark.parametrize("name", ["fast", "orb"])
def test_threads_change_nothing(name):
    picture, results = np.tile(GREY, (5, 4)), []
    for threads in 1, 3:
        ww.set_threads(threads)
        results.append(vars(getattr(ww.features, name)(picture, 1501)))
    ww.set_threads(None)
    np.testing.assert_equal(*results)


@pytest.mark.parametrize(
    "options", [{"threshold": 0}, {"threshold": 256}, {"threshold": 0.1}, {"max_features": -1}]
)
def test_bad_arguments(options):
    with pytest.raises(ww.ArgumentError, match=next(iter(options))):
        ww.features.fast(GREY, **options)

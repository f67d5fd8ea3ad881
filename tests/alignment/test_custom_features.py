"""Aligning with other features than SIFT."""

import numpy as np
import pytest
from pictures import corners_of, place, project, textured

import whatwhere as ww
from whatwhere.alignment.inputs import extractor_of
from whatwhere.keypoints.view_synthesis import QueryImage

PICTURE = textured(1, 320, 240)
SLANTED = np.array([(60, 30), (370, 60), (350, 290), (35, 255)], float)
SCENE = textured(2, 420, 320)
place(SCENE, PICTURE, SLANTED)


def freak_on_sift(grey):
    return ww.features.freak(grey, keypoints=ww.features.sift(grey))


@pytest.mark.parametrize(
    "features", ["orb", "brisk", "freak", "brief", "surf", "gloh", "patches", freak_on_sift]
)
def test_any_features_align(features):
    found = ww.align(PICTURE, SCENE, features=features)
    np.testing.assert_allclose(found.outline, SLANTED, atol=0.5)
    assert found.inliers > 30


@pytest.mark.parametrize("features", ["orb", ww.features.orb])
def test_a_mask_holds(features):
    mask = np.indices((240, 320))[1] < 200
    assert 150 < ww.align(PICTURE, SCENE, features=features, mask_a=mask).points_a[:, 0].max() < 200


def test_a_steep_slant_is_undone():
    scene, corners = np.zeros((400, 300, 3), np.uint8), [(100, 20), (190, 30), (195, 370), (105, 380)]
    truth = place(scene, PICTURE, corners)
    found = ww.align(PICTURE, scene, features="orb")
    np.testing.assert_allclose(found.outline, project(truth, corners_of(PICTURE)), atol=1.5)


@pytest.mark.parametrize("other", [textured(5, 160, 120), PICTURE[:, ::-1], PICTURE[:1, :1], PICTURE[:3]])
def test_what_does_not_match(other):
    assert ww.align(PICTURE, other, features="orb") is None


def test_tiles_cover_a_large_photo_in_its_own_coordinates():
    picture = np.zeros((600, 2400), np.uint8)
    picture[-120:, -160:] = PICTURE[:120, :160, 1]
    views = [take() for take in QueryImage(picture, extractor=extractor_of("orb")).tiles()]
    points = np.concatenate([project(each.to_photo, each.features.points) for each in views])
    np.testing.assert_allclose([points.min(axis=0), points.max(axis=0)], [(2240, 480), (2392, 592)], atol=12)


@pytest.mark.parametrize("features", ["hog", None, ww.features.fast, np.negative])
def test_what_cannot_be_matched(features):
    with pytest.raises(ww.ArgumentError, match="features must"):
        ww.align(PICTURE, SCENE, features=features)

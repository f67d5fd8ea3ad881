"""Pictures that share their edges, but not their grey values."""

import numpy as np
import pytest
from pictures import project
from PIL import Image
from scipy import ndimage
from skimage import data, transform

import whatwhere as ww
from whatwhere.verification.orientation_blocks import MIDDLE_BLOCKS, BlockComparison
from whatwhere.verification.overlap import GreyImage, overlap_of

SCENE = np.array(Image.fromarray(data.astronaut()).convert("L"))


def other_sensor(picture):
    """Its response rises and falls with brightness, so edges keep their place and lose their sign."""
    response = 128 + 90 * np.sin(ndimage.gaussian_filter(picture.astype(float), 1.5) / 22)
    return np.random.default_rng(0).normal(response, 8).clip(0, 255).astype(np.uint8)


def seen(picture, degrees, scale, shift=(12, -9)):
    about = transform.SimilarityTransform(translation=(-256, -256))
    pose = about + transform.SimilarityTransform(
        rotation=np.radians(degrees), scale=scale, translation=np.add(shift, 200)
    )
    view = transform.warp(picture, pose.inverse, output_shape=(400, 400), preserve_range=True)
    return view.astype(np.uint8), pose.params


def error_of(found, truth):
    points = np.mgrid[140:380:40, 140:380:40].reshape(2, -1).T
    return np.hypot(*(project(found.matrix, points) - project(truth, points)).T).max()


@pytest.mark.parametrize(("degrees", "scale"), [(0, 1), (-9, 1.4), (100, 0.9), (217, 1.2)])
def test_another_sensor_at_any_angle(degrees, scale):
    view, truth = seen(other_sensor(SCENE), degrees, scale)
    found = ww.align(SCENE, view)
    assert error_of(found, truth) < 2
    assert found.inliers > 20
    assert error_of(ww.register(view, SCENE), np.linalg.inv(truth)) < 3


def test_the_model_is_kept_or_the_pair_refused():
    view, truth = seen(other_sensor(SCENE), 8, 1)
    found = ww.align(SCENE, view, model="euclidean")
    np.testing.assert_allclose(found.matrix[:2, :2] @ found.matrix[:2, :2].T, np.eye(2), atol=1e-4)
    assert error_of(found, truth) < 2
    assert ww.align(SCENE, view, model="translation") is None


@pytest.mark.parametrize(("degrees", "scale"), [(3, 1), (140, 0.35)])
def test_a_negative_is_as_exact_as_a_copy(degrees, scale):
    view, truth = seen(255 - SCENE, degrees, scale)
    assert error_of(ww.register(SCENE, view), truth) < 0.2


def test_another_scene_a_mirror_image_and_tiles_are_refused():
    assert ww.align(SCENE, other_sensor(data.camera())) is None
    assert ww.align(SCENE, other_sensor(SCENE[:, ::-1])) is None
    wall = np.tile(SCENE[100:170, 180:250], (8, 8))
    assert ww.align(wall[:400, :400], other_sensor(wall[30:430, 20:420])) is None


def test_blocks_find_a_known_shift_whatever_the_sign():
    a, b = (GreyImage(ww.image.load(each)) for each in (SCENE[:224, :224], 255 - SCENE[2:226, 3:227]))
    comparison = BlockComparison(overlap_of(a, b, np.eye(3)), MIDDLE_BLOCKS)
    moves = project(comparison.to_a, comparison.centres + comparison.shifts) - project(
        comparison.to_a, comparison.centres
    )
    np.testing.assert_allclose(np.median(moves, axis=0), (-3, -2), atol=0.1)
    assert comparison.significance(np.eye(3)) == 0

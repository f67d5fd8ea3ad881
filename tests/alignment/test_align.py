"""Pairs that must align, and how well."""

import json

import numpy as np
import pytest
from pictures import corners_of, encoded, homography, place, project, textured
from PIL import Image, ImageFilter

import whatwhere as ww

PICTURE = textured(1, 480, 360)
SLANTED = [(90, 40), (560, 90), (530, 430), (50, 380)]


def scene_with(corners, picture=PICTURE, seed=2):
    scene = textured(seed, 640, 480)
    return scene, place(scene, picture, np.array(corners, float))


def error(alignment, truth, points):
    return np.hypot(*(project(alignment.matrix, points) - project(truth, points)).T).mean()


def shift(x, y):
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def test_an_alignment_holds_the_matrix_and_its_matches():
    scene, truth = scene_with(SLANTED)
    found = ww.align(PICTURE, scene)
    assert error(found, truth, corners_of(PICTURE)) < 0.15
    assert found.matrix[2, 2] == 1
    np.testing.assert_allclose(found.outline, SLANTED, atol=0.3)
    assert found.points_a.shape == found.points_b.shape == (found.inliers, 2)
    assert found.inliers > 100
    assert np.median(np.abs(project(truth, found.points_a) - found.points_b)) < 1
    assert json.loads(json.dumps(found.to_json())) == {
        "matrix": found.matrix.tolist(),
        "inliers": found.inliers,
    }


def test_a_picture_lies_on_itself():
    np.testing.assert_allclose(ww.align(PICTURE, PICTURE).outline, corners_of(PICTURE), atol=0.01)


@pytest.mark.parametrize(
    "corners",
    [
        pytest.param([(400, 300), (510, 320), (495, 400), (385, 385)], id="small"),
        pytest.param([(260, 30), (360, 70), (350, 420), (250, 450)], id="steep"),
    ],
)
def test_an_object_aligns_with_its_scene_in_either_order(corners):
    scene, truth = scene_with(corners)
    assert error(ww.align(PICTURE, scene), truth, corners_of(PICTURE)) < 0.5
    assert error(ww.align(scene, PICTURE), np.linalg.inv(truth), corners) < 2


def test_two_views_slanted_across_each_other():
    tall, wide = (
        [(240, 20), (400, 40), (390, 450), (235, 460)],
        [(30, 170), (610, 160), (590, 300), (50, 310)],
    )
    a, b = np.full((2, 480, 640, 3), 128, np.uint8)
    place(a, PICTURE, tall), place(b, PICTURE, wide)
    found = ww.align(a, b)
    assert error(found, homography(tall, wide), tall) < 1.5 and found.inliers >= 20


def test_blur_and_dim_light_cost_little_accuracy():
    scene, truth = scene_with(SLANTED)
    murky = np.asarray(Image.fromarray(scene).filter(ImageFilter.GaussianBlur(3))) // 3
    assert error(ww.align(PICTURE, murky), truth, corners_of(PICTURE)) < 0.5


def test_a_narrow_overlap_is_enough():
    wide = textured(3, 1110, 400)
    found = ww.align(wide[:, :600], wide[:, 510:])
    assert error(found, shift(-510, 0), [(510, 0), (599, 399)]) < 0.1


def test_the_dominant_plane_of_a_deep_scene():
    far, near, nearer = textured(4, 700, 400), textured(5, 130, 400), textured(6, 130, 400)
    a, b = far[:, :640].copy(), far[:, 10:650].copy()
    a[:, 40:170], b[:, 5:135] = near, near
    a[:, 500:630], b[:, 450:580] = nearer, nearer
    assert error(ww.align(a, b), shift(-10, 0), [(200, 50), (430, 350)]) < 0.3


def test_one_of_two_copies_side_by_side():
    scene, left = scene_with([(20, 100), (316, 100), (316, 322), (20, 322)])
    right = place(scene, PICTURE, np.array([(320, 100), (616, 100), (616, 322), (320, 322)]))
    found = ww.align(PICTURE, scene)
    assert min(error(found, truth, corners_of(PICTURE)) for truth in (left, right)) < 0.3


@pytest.mark.parametrize(
    ("model", "linear"),
    [
        ("translation", [[1, 0], [0, 1]]),
        ("euclidean", [[0.96, -0.28], [0.28, 0.96]]),
        ("similarity", [[0.8, -0.2], [0.2, 0.8]]),
        ("affine", [[1.1, -0.2], [0.1, 0.8]]),
    ],
)
def test_a_simpler_model_keeps_its_form(model, linear):
    scene, truth = scene_with(corners_of(PICTURE) @ np.transpose(linear) + (110.3, 12.6))
    found = ww.align(PICTURE, scene, model=model)
    assert error(found, truth, corners_of(PICTURE)) < 0.15
    (a, b, _), (c, d, _), last = found.matrix
    np.testing.assert_allclose(last, [0, 0, 1], atol=1e-12)
    if model != "affine":
        assert (a, b) == pytest.approx((d, -c))
    if model in ("translation", "euclidean"):
        assert np.hypot(a, b) == pytest.approx(1)


def test_masks_choose_between_two_motions():
    a = textured(7, 640, 400)
    b = np.hstack([a[:, 400:], a[:, :400]])
    left = np.broadcast_to(np.arange(640) < 400, (400, 640))
    assert error(ww.align(a, b, mask_a=left), shift(240, 0), [(200, 200)]) < 0.1
    assert error(ww.align(a, b, mask_a=~left), shift(-400, 0), [(500, 200)]) < 0.1
    assert error(ww.align(b, a, mask_b=~left), shift(400, 0), [(100, 200)]) < 0.1


def test_large_files_align_to_a_fraction_of_an_original_pixel():
    large = (
        Image.fromarray(textured(8, 1200, 800)).convert("L").resize((4800, 3200), Image.Resampling.BICUBIC)
    )
    a, b = (encoded(large.crop(box), "JPEG") for box in [(0, 0, 4400, 3000), (333, 101, 4800, 3200)])
    assert error(ww.align(a, b), shift(-333, -101), [(400, 200), (4300, 2900)]) < 0.25


def test_threads_do_not_change_the_answer():
    scene, _ = scene_with([(260, 30), (360, 70), (350, 420), (250, 450)])
    try:
        answers = [ww.set_threads(count) or ww.align(PICTURE, scene).to_json() for count in (1, 3)]
    finally:
        ww.set_threads(None)
    assert answers[0] == answers[1]

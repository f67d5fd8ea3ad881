import numpy as np
import pytest
from pictures import project, textured
from scipy.spatial.transform import Rotation
from stereo_scenes import CAMERAS, FOCAL, PRINCIPAL_SHIFT, motorcycle, turned_pair, warped

import whatwhere as ww

pytest.importorskip("poselib")


@pytest.mark.parametrize("cameras", [(), CAMERAS])
def test_the_motorcycle_is_rectified(cameras):
    pair = turned_pair(1)
    found = ww.stereo(pair.left, pair.right, *cameras)
    assert pair.vertical_error(*found.rectification[:2]) < 0.2
    if cameras:
        assert pair.pose_errors(found.rotation, found.translation).max() < 1
    x, y = project(found.rectification.right, pair.in_right).round().astype(int).T
    u, v = pair.in_right.astype(int).T
    assert np.median(abs(np.array(found.rectified()[1], int)[y, x, :3] - pair.right[v, u])) < 5


def test_depths_agree_with_the_true_disparity():
    left, right, disparity = motorcycle()
    found = ww.stereo(left, right, *CAMERAS)
    x, y = found.points_left.round().astype(int).T
    assert np.median(abs(found.points[:, 2] * (disparity[y, x] + PRINCIPAL_SHIFT) / FOCAL - 1)) < 0.03


def test_a_turned_camera_is_named():
    turn, photo = Rotation.from_rotvec([0.02, 0.06, 0.1]).as_matrix(), textured(1)
    camera = np.array([[400, 0, 159.5], [0, 400, 119.5], [0, 0, 1]])
    found = ww.stereo(photo, warped(photo, camera @ turn @ np.linalg.inv(camera)), 400)
    assert found.kind == "rotation"
    np.testing.assert_allclose(found.rotation, turn, atol=0.002)
    with pytest.raises(ww.WhatwhereError, match="no depth"):
        found.rectified()


def test_unrelated_and_empty_pictures_give_none():
    a, b = textured(1), textured(2)
    b[-70:, :130] = a[-70:, :130]  # a shared stamp
    for other in b, np.zeros((1, 1)), np.zeros((3, 5000)):
        assert ww.stereo(a, other) is None

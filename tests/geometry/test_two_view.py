import numpy as np
import pytest
from pictures import project
from scipy.spatial.transform import Rotation

import whatwhere as ww
from whatwhere.geometry import fit_two_views, rectify, triangulate

pytest.importorskip("poselib")

SIZE = 640, 480
CAMERAS = np.array([[[600, 0, 320], [0, 600, 240], [0, 0, 1]], [[700, 0, 300], [0, 690, 250], [0, 0, 1.0]]])
TURN = Rotation.from_rotvec([0.05, 0.12, -0.08]).as_matrix()
SIDEWAYS = np.array([-0.96, 0.28, 0])


def scene(shift=SIDEWAYS, flat=0, noise=0.2, wrong=60):
    """200 points, of which the first lie on a plane, and their matches, of which the last are wrong."""
    random = np.random.default_rng(0)
    points = random.uniform((-3, -2, 6), (3, 2, 14), (200, 3))
    points[:flat, 2] = 9 + 0.3 * points[:flat, 0]
    seen = points @ CAMERAS[0].T, (points @ TURN.T + shift) @ CAMERAS[1].T
    left, right = (each[:, :2] / each[:, 2:] + random.normal(0, noise, (200, 2)) for each in seen)
    right[200 - wrong :] = random.uniform(0, SIZE, (wrong, 2))
    return points, left, right


@pytest.mark.parametrize("flat", [0, 110])
def test_pose_and_points_are_recovered(flat):
    points, left, right = scene(flat=flat)
    views = fit_two_views(left, right, *CAMERAS)
    assert views.kind == "depth" and views.inliers[:140].all() and views.inliers[140:].sum() < 3
    np.testing.assert_allclose(views.rotation, TURN, atol=0.003)
    np.testing.assert_allclose(views.translation, SIDEWAYS, atol=0.02)
    np.testing.assert_allclose(views.points[:140], points[:140], rtol=0.04, atol=0.03)
    assert abs(np.einsum("ni,ij,nj->n", points @ TURN.T + SIDEWAYS, views.essential, points)).max() < 0.3


def test_exact_matches_triangulate_exactly():
    points, left, right = scene(3 * SIDEWAYS, noise=0, wrong=0)
    np.testing.assert_allclose(triangulate(left, right, TURN, 3 * SIDEWAYS, *CAMERAS), points, atol=1e-8)


@pytest.mark.parametrize("cameras", [(), CAMERAS])
@pytest.mark.parametrize("shift", [SIDEWAYS, -SIDEWAYS, (0.1, 1, 0), (-1, 0, 0.3)])
def test_rectified_matches_share_their_rows_in_unbent_pictures(cameras, shift):
    found = rectify(fit_two_views(*scene(shift)[1:], *cameras), SIZE)
    _, left, right = scene(shift, noise=0, wrong=0)
    assert abs(project(found.left, left) - project(found.right, right))[:, 1].mean() < 0.15
    for matrix in found[:2]:
        corners = project(matrix, [(0, 0), (639, 0), (639, 479), (0, 479)])
        assert (corners > -0.5).all() and (corners < found.size).all()
        middle, *beside = project(matrix, [(320, 240), (321, 240), (320, 241)]) @ (1, 1j)
        across, down = np.subtract(beside, middle)
        assert abs(down / across - 1j) < 0.15 and 0.7 < abs(across) < 1.4 and across.real > -0.3


def test_disparity_gives_depth():
    _, left, right = scene(noise=0, wrong=0)
    views = fit_two_views(left, right, *CAMERAS)
    found = rectify(views, SIZE)
    disparities = (project(found.left, left) - project(found.right, right))[:, 0]
    rays = np.column_stack([project(np.linalg.inv(found.camera) @ found.left, left), np.ones(200)])
    distances = np.linalg.norm(rays, axis=1) * found.camera[0, 0] / disparities
    np.testing.assert_allclose(distances, np.linalg.norm(views.points, axis=1), rtol=1e-4)


@pytest.mark.parametrize("cameras", [(), CAMERAS])
def test_a_move_ahead_is_not_rectified(cameras):
    views = fit_two_views(*scene((0, 0, -2))[1:], *cameras)
    assert views.kind == "depth" and rectify(views, SIZE) is None


@pytest.mark.parametrize("noise", [0, 0.2, 0.8])
@pytest.mark.parametrize(("kind", "options"), [("flat", {"flat": 200}), ("rotation", {"shift": 0})])
def test_scenes_without_depth_are_named(kind, options, noise):
    _, left, right = scene(noise=noise, **options)
    views = fit_two_views(left, right, *CAMERAS)
    assert (views.kind, fit_two_views(left, right).kind) == (kind, "flat or rotation")
    assert views.fundamental is views.essential is views.translation is rectify(views, SIZE) is None
    assert np.median(abs(project(views.homography, left) - right)[:140]) < 1
    if kind == "rotation":
        np.testing.assert_allclose(views.rotation, TURN, atol=0.002)


def test_a_bent_lens_and_a_rough_focal_length_are_no_depth():
    _, *matches = scene(shift=0, wrong=0)
    offsets = matches - CAMERAS[:, None, :2, 2]
    left, right = matches - 0.08 * offsets * np.square(offsets / 400).sum(axis=2, keepdims=True)
    assert fit_two_views(left, right).kind == "flat or rotation"
    assert fit_two_views(left, right, *CAMERAS * (1.06, 1.06, 1)).kind == "rotation"


@pytest.mark.parametrize("cameras", [(), CAMERAS])
def test_chance_lines_and_too_few_matches_give_nothing(cameras):
    _, left, right = scene(wrong=200)
    line = np.linspace((0, 0), (400, 300), 30) + np.random.default_rng(1).normal(0, 0.3, (2, 30, 2))
    for matches in (left[:80], right[:80]), line, (left[:3], left[:3]), ([], []), (left, 0 * left):
        assert fit_two_views(*matches, *cameras) is None


@pytest.mark.parametrize("options", [{"camera": 500}, {"right_camera": CAMERAS[0]}, {"threshold": 0}])
def test_bad_arguments_are_refused(options):
    with pytest.raises(ww.ArgumentError):
        fit_two_views(*scene()[1:], **options)

from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from pictures import homography, project

from whatwhere import geometry
from whatwhere.errors import ArgumentError
from whatwhere.keypoints.features import Features

SIZE = 400, 600
CORNERS = np.array([(0, 0), (400, 0), (400, 600), (0, 600)]) - 0.5
UPRIGHT = homography(CORNERS, [(300, 200), (600, 220), (590, 680), (290, 640)])


def scattered(random, count, extent):
    """Rows of x, y, scale and angle."""
    return random.uniform((0, 0, 1, 0), (*extent, 6, 2 * np.pi), (count, 4))


def seen(random, matrix, keypoints, noise=0.5):
    """The keypoints as a detector would find them after `matrix`, by finite differences."""
    points, scales, angles = keypoints[:, :2], keypoints[:, 2], keypoints[:, 3]
    mapped = project(matrix, points)
    edge = project(matrix, points + np.column_stack([-np.sin(angles), np.cos(angles)])) - mapped
    gradient = project(matrix, points + np.column_stack([np.cos(angles), np.sin(angles)])) - mapped
    zoom = np.sqrt(np.abs(gradient[:, 0] * edge[:, 1] - gradient[:, 1] * edge[:, 0]))
    exact = np.column_stack([mapped, scales * zoom, np.arctan2(-edge[:, 0], edge[:, 1])])
    return exact + random.normal(0, 1, exact.shape) * np.column_stack(
        np.broadcast_arrays(noise, noise, 0.08 * exact[:, 2], 0.08)
    )


def features(rows):
    rows = rows.astype(np.float32)
    return Features(rows[:, :2], rows[:, 2], rows[:, 3] % (2 * np.pi), np.empty((len(rows), 0)))


def scene(matrices, right, wrong, seed=0, extent=SIZE, photo=(1024, 768), noise=0.5):
    """Shuffled matches: the same `right` keypoints in each instance, and `wrong` random ones."""
    random = np.random.default_rng(seed)
    keypoints = scattered(random, right, extent)
    source = np.concatenate([*[keypoints] * len(matrices), scattered(random, wrong, SIZE)])
    instances = [seen(random, matrix, keypoints, noise) for matrix in matrices]
    target = np.concatenate([*instances, scattered(random, wrong, photo)])
    order = random.permutation(len(source))
    return features(source[order]), features(target[order])


def error(pose, truth):
    return np.linalg.norm(project(pose.matrix, CORNERS) - project(truth, CORNERS), axis=1).mean()


def camera_view(random, slant):
    """The picture turned at random, slanted about a random axis, and seen from close by."""
    axis, roll = np.exp(2j * np.pi * random.uniform(size=2))
    flat = (CORNERS - CORNERS.mean(axis=0)) @ (1, 1j) * axis
    slant = np.radians(slant)
    view = 800 * roll * (flat.real + 1j * flat.imag * np.cos(slant)) / (1000 + flat.imag * np.sin(slant))
    return homography(CORNERS, np.column_stack([view.real + 512, view.imag + 384]))


@pytest.mark.parametrize("slant", [0, 40, 60, 70])
@pytest.mark.parametrize("seed", range(5))
def test_one_instance_among_wrong_matches_gives_one_pose(slant, seed):
    truth = camera_view(np.random.default_rng(seed), slant)
    best, *chance = geometry.find_poses(*scene([truth], 50, 600, seed), SIZE)
    assert best.inliers.sum() >= 47
    assert error(best, truth) < 2
    assert all(pose.inliers.sum() < 7 for pose in chance)


def test_a_shelf_of_thirty_copies_gives_thirty_poses():
    shelf = [
        [[0.25, 0, 100 * column], [0, 0.25, 160 * row], [0, 0, 1]] for row in range(3) for column in range(10)
    ]
    source, target = scene(shelf, 20, 1500, noise=0.3)
    poses = geometry.find_poses(source, target, SIZE, min_inliers=6)
    assert len(poses) == 30
    assert all(min(error(pose, truth) for pose in poses) < 3 for truth in shelf)
    counts = [pose.inliers.sum() for pose in poses]
    assert counts == sorted(counts, reverse=True)
    assert sum(pose.inliers for pose in poses).max() == 1
    assert len(geometry.find_poses(source, target, SIZE, limit=5)) == 5


def test_a_tiny_object_in_a_huge_photo_is_found():
    truth = [[0, -0.1, 15_000], [0.1, 0, 9_000], [0, 0, 1]]
    (pose,) = geometry.find_poses(*scene([truth], 8, 500, photo=(20_000, 10_000), noise=0.2), SIZE)
    assert error(pose, truth) < 2


@pytest.mark.parametrize(("right", "extent"), [(4, SIZE), (40, (40, 40)), (40, (400, 6))])
def test_few_or_bunched_matches_give_no_perspective(right, extent):
    truth = [[0.8, 0, 50], [0, 0.8, 70], [0, 0, 1]]
    (pose,) = geometry.find_poses(*scene([truth], right, 0, extent=extent), SIZE)
    assert pose.matrix[2].tolist() == [0, 0, 1]
    assert error(pose, truth) < 15


def test_three_matches_make_a_pose_on_request_only():
    matches = scene([np.eye(3)], 3, 0)
    assert geometry.find_poses(*matches, SIZE) == []
    assert len(geometry.find_poses(*matches, SIZE, min_inliers=3)) == 1


@pytest.mark.parametrize("wrong", [0, 1, 2, 300])
def test_wrong_matches_alone_give_nothing(wrong):
    assert geometry.find_poses(*scene([], 0, wrong), SIZE) == []
    assert geometry.refit(*scene([], 0, wrong), SIZE, UPRIGHT) is None


def test_a_mirrored_copy_gives_no_real_support():
    poses = geometry.find_poses(*scene([[[-1, 0, 600], [0, 1, 0], [0, 0, 1]]], 100, 0), SIZE)
    assert all(pose.inliers.sum() < 7 and np.linalg.det(pose.matrix) > 0 for pose in poses)


@pytest.mark.parametrize("column", ["angles", "scales"])
def test_inliers_agree_in_scale_and_angle(column):
    source, target = scene([UPRIGHT], 60, 0)
    getattr(target, column)[:20] = target.scales[:20] * 3 if column == "scales" else target.angles[:20] + 1.5
    assert geometry.find_poses(source, target, SIZE)[0].inliers.tolist() == [False] * 20 + [True] * 40


def test_matches_that_share_a_point_count_once():
    source, target = scene([UPRIGHT], 30, 0)
    twice = np.arange(60) // 2
    (pose,) = geometry.find_poses(source[twice], target[twice], SIZE)
    assert pose.inliers.tolist() == [True, False] * 30

    crowd, one = scene([np.eye(3)], 30, 0, extent=(8, 8))
    one = one[np.zeros(30, int)]
    assert geometry.find_poses(crowd, one, SIZE) == []
    assert geometry.strongest_cluster(crowd, one, SIZE) == 1


@pytest.mark.parametrize("factor", [1, -3])
def test_refit_recovers_from_a_rough_matrix(factor):
    rough = factor * homography(
        CORNERS, project(UPRIGHT, CORNERS) + np.array([(6, 0), (-4, 5), (0, 8), (5, -5)])
    )
    given = rough.copy()
    pose = geometry.refit(*scene([UPRIGHT], 60, 300), SIZE, given)
    assert error(pose, UPRIGHT) < 1
    np.testing.assert_array_equal(given, rough)


def naive_strongest_cluster(source, target, size):
    bins = defaultdict(int)
    turns = target.scales / source.scales * np.exp(1j * (target.angles - source.angles))
    centres = target.points @ (1, 1j) + turns * ((np.divide(size, 2) - source.points) @ (1, 1j))
    for turn, centre in zip(turns, centres, strict=True):
        for up, round_, right, down in product((0, 1), repeat=4):
            octave = np.floor(np.log2(abs(turn))) + up
            side = max(size) / 4 * 2**octave
            angle = (np.angle(turn, deg=True) // 30 + round_) % 12
            bins[octave, angle, centre.real // side + right, centre.imag // side + down] += 1
    return max(bins.values(), default=0)


def test_strongest_clusters_agree_with_a_naive_vote():
    groups = [
        scene([UPRIGHT], right, wrong, seed=wrong) for right, wrong in [(20, 100), (0, 0), (0, 200), (7, 1)]
    ]
    sizes = [SIZE, (10, 10), (900, 500), SIZE]
    expected = [naive_strongest_cluster(*group, size) for group, size in zip(groups, sizes, strict=True)]
    assert [
        geometry.strongest_cluster(*group, size) for group, size in zip(groups, sizes, strict=True)
    ] == expected

    source, target = (
        features(np.concatenate([np.column_stack([part.points, part.scales, part.angles]) for part in side]))
        for side in zip(*groups, strict=True)
    )
    assert geometry.strongest_clusters(source, target, sizes, [120, 0, 200, 8]).tolist() == expected
    with pytest.raises(ArgumentError, match="counts"):
        geometry.strongest_clusters(source, target, sizes, [120, 0, 200, 9])


@pytest.mark.parametrize(("column", "value"), [("points", np.nan), ("scales", 0), ("angles", np.inf)])
def test_bad_keypoints_raise(column, value):
    source, target = scene([UPRIGHT], 10, 0)
    getattr(source, column)[3] = value
    with pytest.raises(ArgumentError, match="finite"):
        geometry.find_poses(source, target, SIZE)


def test_bad_arguments_raise():
    source, target = scene([UPRIGHT], 10, 0)
    with pytest.raises(ArgumentError, match="equally long"):
        geometry.find_poses(source, target[:5], SIZE)
    with pytest.raises(ArgumentError, match="min_inliers"):
        geometry.find_poses(source, target, SIZE, min_inliers=2)
    with pytest.raises(ArgumentError, match="limit"):
        geometry.find_poses(source, target, SIZE, limit=0)

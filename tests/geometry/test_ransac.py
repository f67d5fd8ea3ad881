import cv2
import numpy as np
import pytest
from pictures import project

from whatwhere import geometry
from whatwhere.errors import ArgumentError

TRUTHS = {
    "translation": [[1, 0, 30], [0, 1, -20], [0, 0, 1]],
    "euclidean": [[0.6, -0.8, 300], [0.8, 0.6, -20], [0, 0, 1]],
    "similarity": [[-0.9, -0.3, 700], [0.3, -0.9, 500], [0, 0, 1]],
    "affine": [[0.9, 0.4, 30], [-0.2, 1.3, 20], [0, 0, 1]],
    "projective": [[0.9, 0.4, 30], [-0.2, 1.3, 20], [1e-3, -4e-4, 1]],
}


def matches(truth, right, wrong, seed=0, noise=0.5):
    """Source and target points, the right ones first."""
    random = np.random.default_rng(seed)
    source, target = random.uniform(0, 600, (2, right + wrong, 2))
    target[:right] = project(truth, source[:right]) + random.normal(0, noise, (right, 2))
    return source, target


def error(matrix, truth, points):
    return np.linalg.norm(project(matrix, points) - project(truth, points), axis=1).mean()


@pytest.mark.parametrize("model", TRUTHS)
@pytest.mark.parametrize("order", ["best first", "worst first", "shuffled"])
@pytest.mark.parametrize("seed", range(3))
def test_finds_the_transform_among_wrong_matches(model, order, seed):
    source, target = matches(TRUTHS[model], 80, 163, seed)
    rows = np.arange(243)
    rows = {"best first": rows, "worst first": rows[::-1], "shuffled": rows * 100 % 243}[order]
    fit = geometry.fit_robustly(model, source[rows], target[rows], seed=seed)
    assert error(fit.matrix, TRUTHS[model], source) < 0.4
    distances = np.linalg.norm(project(fit.matrix, source) - target, axis=1)
    np.testing.assert_array_equal(fit.inliers, distances[rows] < 3)


def test_a_good_order_finds_two_percent_of_inliers():
    source, target = matches(TRUTHS["projective"], 30, 1470)
    assert geometry.fit_robustly("projective", source, target).inliers[:30].all()


def test_is_as_accurate_as_opencv():
    truth, ours, theirs = TRUTHS["projective"], [], []
    for seed in range(10):
        source, target = matches(truth, 100, 100, seed, noise=1)
        ours.append(error(geometry.fit_robustly("projective", source, target).matrix, truth, source))
        theirs.append(error(cv2.findHomography(source, target, cv2.USAC_MAGSAC, 3)[0], truth, source))
    assert np.mean(ours) < 1.1 * np.mean(theirs)


@pytest.mark.parametrize(("model", "fewest"), list(zip(TRUTHS, [1, 2, 2, 3, 4], strict=True)))
def test_the_fewest_matches_are_enough_and_fewer_give_none(model, fewest):
    source = np.array([(0, 0), (400, 30), (380, 300), (20, 350)])[:fewest]
    target = project(TRUTHS[model], source)
    np.testing.assert_allclose(geometry.fit_robustly(model, source, target).matrix, TRUTHS[model], atol=1e-8)
    for count in range(fewest):
        assert geometry.fit_robustly(model, source[:count], target[:count]) is None


@pytest.mark.parametrize("model", ["affine", "projective"])
@pytest.mark.parametrize(("noise", "strays"), [(0, 0), (0.5, 0), (0.5, 10)])
@pytest.mark.parametrize("seed", range(3))
def test_matches_on_a_line_give_none(model, noise, strays, seed):
    random = np.random.default_rng(seed)
    line = np.linspace((10, 20), (400, 300), 30) + random.normal(0, noise, (2, 30, 2))
    source, target = np.concatenate([line, random.uniform(0, 600, (2, strays, 2))], axis=1)
    assert geometry.fit_robustly(model, source, target) is None


@pytest.mark.parametrize("model", list(TRUTHS)[1:])
def test_matches_to_one_point_carry_no_model(model):
    source, target = matches(TRUTHS[model], 12, 30)
    target[12:] = 250
    assert geometry.fit_robustly(model, source[12:], target[12:]) is None
    assert geometry.fit_robustly(model, source[::-1], target[::-1]).inliers[::-1][:12].all()


def test_repeated_matches_count_once():
    few, many = matches(np.eye(3), 5, 0), matches(TRUTHS["translation"], 8, 0, seed=1)
    source, target = np.concatenate([np.repeat(few, 4, axis=1), np.repeat(many, 2, axis=1)], axis=1)
    assert geometry.fit_robustly("translation", source, target).inliers.nonzero()[0].tolist() == [
        *range(20, 36, 2)
    ]


@pytest.mark.parametrize("model", ["affine", "projective"])
def test_never_mirrors(model):
    source, target = matches([[-1, 0, 600], [0, 1, 0], [0, 0, 1]], 50, 0, noise=0)
    assert geometry.fit_robustly(model, source, target) is None


def test_the_seed_decides_the_answer():
    source, target = matches(np.eye(3), 0, 200)
    first, again, other = (geometry.fit_robustly("affine", source, target, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.matrix, again.matrix)
    assert not np.array_equal(first.matrix, other.matrix)


@pytest.mark.parametrize(
    "setting", [{"threshold": 0}, {"threshold": np.nan}, {"confidence": 1}, {"max_trials": 0}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ArgumentError, match=next(iter(setting))):
        geometry.fit_robustly("affine", [], [], **setting)


@pytest.mark.parametrize("angle", [0, 30, 90, 120])
def test_fit_line_agrees_with_opencv_on_the_inliers(angle):
    random = np.random.default_rng(angle)
    direction = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))])
    on_line = 300 + random.uniform(-250, 250, (60, 1)) * direction + random.normal(0, 0.4, (60, 2))
    line = geometry.fit_line(np.concatenate([random.uniform(0, 600, (140, 2)), on_line]))
    expected_direction, expected_point = cv2.fitLine(on_line, cv2.DIST_L2, 0, 0.01, 0.01).reshape(2, 2)
    normal = line.direction[::-1] * (1, -1)
    assert line.inliers[140:].all()
    assert line.direction @ direction == pytest.approx(1, abs=1e-5)
    assert abs(normal @ expected_direction) < 1e-3
    assert abs(normal @ (expected_point - line.point)) < 0.15


@pytest.mark.parametrize("points", [[], [(1, 2)], [(1, 2)] * 9])
def test_one_point_makes_no_line(points):
    assert geometry.fit_line(points) is None

import cv2
import numpy as np
import pytest
from pictures import project
from scipy.optimize import least_squares

from whatwhere import geometry
from whatwhere.errors import ArgumentError


def rigid(x, y, angle=0.0, zoom=1.0):
    cos, sin = zoom * np.cos(angle), zoom * np.sin(angle)
    return np.array([[cos, -sin, x], [sin, cos, y], [0, 0, 1]])


def general(*elements):
    return np.reshape([*elements, *[0] * (8 - len(elements)), 1], (3, 3))


#: For each model: the fewest points, its matrix from its parameters, and typical parameters.
MODELS = {
    "translation": (1, rigid, [30, -20]),
    "euclidean": (2, rigid, [30, -20, 2.5]),
    "similarity": (2, rigid, [30, -20, -2, 0.6]),
    "affine": (3, general, [0.9, 0.4, 30, -0.2, 1.3, -20]),
    "projective": (4, general, [0.9, 0.4, 30, -0.2, 1.3, -20, 2e-3, -4e-4]),
}


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("spare", [0, 1, 40])
def test_exact_matches_give_the_exact_matrix(model, spare):
    fewest, build, parameters = MODELS[model]
    source = np.random.default_rng(spare).uniform(0, 500, (fewest + spare, 2))
    matrix = geometry.fit(model, source, project(build(*parameters), source))
    np.testing.assert_allclose(matrix, build(*parameters), atol=1e-7)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("seed", range(3))
def test_noisy_matches_give_the_least_geometric_error(model, seed):
    _, build, parameters = MODELS[model]
    random = np.random.default_rng(seed)
    source = random.uniform(0, 500, (25, 2))
    target = project(build(*parameters), source) + random.normal(0, 4, source.shape)
    best = least_squares(
        lambda guess: (project(build(*guess), source) - target).ravel(), parameters, x_scale="jac", ftol=1e-14
    )
    matrix = geometry.fit(model, source, target)
    np.testing.assert_allclose(project(matrix, source), project(build(*best.x), source), atol=1e-3)


def test_a_small_patch_far_from_the_origin_keeps_its_precision():
    patch = np.random.default_rng(0).uniform(0, 20, (12, 2))
    source, target = patch + 20_000, project(general(*MODELS["projective"][2]), patch) + 50_000
    np.testing.assert_allclose(project(geometry.fit("projective", source, target), source), target, atol=1e-5)


@pytest.mark.parametrize("model", MODELS)
def test_too_few_matches_give_none(model):
    points = np.random.default_rng(0).uniform(0, 500, (MODELS[model][0] - 1, 2))
    assert geometry.fit(model, points, points) is None
    assert geometry.fit(model, [], []) is None


@pytest.mark.parametrize("model", ["affine", "projective"])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_matches_on_a_line_give_none(model, noise):
    line = np.linspace((10, 20), (400, 300), 30)
    source, target = line + np.random.default_rng(0).normal(0, noise, (2, 30, 2))
    assert geometry.fit(model, source, target) is None


@pytest.mark.parametrize("model", list(MODELS)[1:])
def test_matches_to_one_point_give_none(model):
    source = np.random.default_rng(0).uniform(0, 500, (30, 2))
    assert geometry.fit(model, source, np.full((30, 2), 70.1)) is None


def test_three_of_four_points_on_a_line_give_no_homography():
    points = [(0, 0), (50, 0), (100, 0), (30, 80)]
    assert geometry.fit("projective", points, points) is None


@pytest.mark.parametrize("function", [geometry.fit, geometry.fit_robustly])
@pytest.mark.parametrize(
    ("model", "source", "complaint"),
    [
        ("rigid", np.zeros((5, 2)), "model must be one of"),
        ("affine", np.zeros((5, 3)), "source must have shape"),
        ("affine", np.zeros(10), "source must have shape"),
        ("affine", np.zeros((4, 2)), "equally long"),
        ("affine", np.full((5, 2), np.nan), "finite"),
        ("affine", [[1, 2], [3]], "array of numbers"),
    ],
)
def test_bad_arguments_are_named(function, model, source, complaint):
    with pytest.raises(ArgumentError, match=complaint):
        function(model, source, np.zeros((5, 2)))


def test_transform_points_agrees_with_opencv():
    matrix, points = general(*MODELS["projective"][2]), np.random.default_rng(0).uniform(0, 500, (9, 2))
    expected = cv2.perspectiveTransform(points[None], matrix)[0]
    np.testing.assert_allclose(geometry.transform_points(matrix, points), expected)
    assert geometry.transform_points(matrix, []).shape == (0, 2)

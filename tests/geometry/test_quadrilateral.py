import numpy as np
import pytest
from pictures import homography

from whatwhere import geometry
from whatwhere.errors import ArgumentError

SIZE = 400, 300
CORNERS = np.array([(0, 0), (400, 0), (400, 300), (0, 300)]) - 0.5


def test_the_outline_runs_clockwise_along_the_outer_edge():
    np.testing.assert_allclose(geometry.outline(np.eye(3), SIZE), CORNERS)
    seen = [(10, 20), (200, 40), (180, 300), (0, 250)]
    np.testing.assert_allclose(geometry.outline(homography(CORNERS, seen), SIZE), seen, atol=1e-9)


@pytest.mark.parametrize("slant", [0, 45, 80])
@pytest.mark.parametrize("distance", [400, 5000])
@pytest.mark.parametrize("axis", [0, 40, 90])
def test_camera_views_are_plausible(slant, distance, axis):
    slant, axis = np.radians([slant, axis])
    along, across = (
        (CORNERS - CORNERS.mean(axis=0)).dot([[np.cos(axis), np.sin(axis)], [-np.sin(axis), np.cos(axis)]]).T
    )
    seen = 800 * np.array([along, across * np.cos(slant)]) / (distance + across * np.sin(slant))
    matrix = homography(CORNERS, seen.T + 500)
    assert geometry.is_plausible(matrix, SIZE)
    assert geometry.is_plausible(-2 * matrix, SIZE)


@pytest.mark.parametrize(
    "matrix",
    [
        pytest.param(np.diag([-1, 1, 1]), id="mirrored"),
        pytest.param(homography(CORNERS, CORNERS[[0, 1, 3, 2]]), id="bow tie"),
        pytest.param(homography(CORNERS, [(0, 0), (400, 0), (100, 100), (0, 300)]), id="concave"),
        pytest.param([[1, 0, 0], [0, 1, 0], [-1 / 300, 0, 1]], id="through the horizon"),
        pytest.param(np.diag([1, 0.05, 1]), id="sliver"),
        pytest.param(np.diag([0.005, 0.005, 1]), id="collapsed"),
        pytest.param(np.zeros((3, 3)), id="zero"),
        pytest.param(np.full((3, 3), np.nan), id="nan"),
    ],
)
def test_impossible_views_are_not(matrix):
    assert geometry.is_plausible(matrix, SIZE) is False


@pytest.mark.parametrize(("matrix", "size"), [(np.eye(2), SIZE), (np.eye(3), (0, 5)), (np.eye(3), 5)])
def test_bad_arguments_raise(matrix, size):
    with pytest.raises(ArgumentError):
        geometry.outline(matrix, size)

import numpy as np
import pytest
from pictures import place, project, textured
from scipy import ndimage

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.describe.gloh import gloh
from whatwhere.keypoints.describe.raw_patches import patches
from whatwhere.keypoints.describe.sift import sift
from whatwhere.keypoints.describe.surf import surf
from whatwhere.keypoints.detect.blobs import laplacian_of_gaussian
from whatwhere.keypoints.detect.harris import harris
from whatwhere.keypoints.detect.harris_laplace import harris_laplace
from whatwhere.keypoints.inputs import make_keypoints
from whatwhere.keypoints.match.ratio_test import match

LENGTHS = {patches: 64, sift: 128, gloh: 272, surf: 64}
GREY = textured(2)[..., 1]
SCALE = 2.54  # the blur of a level
FRAMES = make_keypoints([[100.3, 90.8], [200.1, 150.4], [60.2, 180.3]], SCALE, [0, 1, 4.5])

each_descriptor = pytest.mark.parametrize("describe", LENGTHS)


def turned_by(a, b):
    return np.angle(np.exp(1j * np.subtract(b, a)))


def turned_grid(point, angle, side, spacing):
    v, u = (np.mgrid[:side, :side] - (side - 1) / 2) * spacing
    return point[1] + u * np.sin(angle) + v * np.cos(angle), point[0] + u * np.cos(angle) - v * np.sin(angle)


def naive_patch(point, angle, side, spacing):
    blurred = ndimage.gaussian_filter(GREY.astype(float), np.sqrt(SCALE**2 - 0.25))
    return ndimage.map_coordinates(blurred, turned_grid(point, angle, side, spacing * SCALE), order=1)


def naive_patches(point, angle, side):
    patch = naive_patch(point, angle, side, 12 / side).ravel()
    return 64 + 16 * (patch - patch.mean()) / patch.std()


def naive_gloh(point, angle, root):
    dy, dx = (each[1:-1, 1:-1] for each in np.gradient(naive_patch(point, angle, 20, 1)))
    histogram, areas = np.zeros((17, 16)), np.zeros((17, 1))

    def shares(direction, count):
        return np.maximum(
            1 - abs(turned_by(np.arange(count) * 2 * np.pi / count, direction)) * count / 2 / np.pi, 0
        )

    for at in np.ndindex(18, 18):
        y, x = (np.array(at) - 8.5) * 17 / 9
        radius, sectors = np.hypot(x, y), shares(np.arctan2(y, x), 8)
        inner, outer = np.interp(radius, [3, 8.5, 13], [0, 1, 0]), np.interp(radius, [8.5, 13, 17], [0, 1, 0])
        places = np.r_[np.interp(radius, [3, 8.5], [1, 0]), inner * sectors, outer * sectors][:, None]
        histogram += places * shares(np.arctan2(dy[at], dx[at]), 16) * np.hypot(dx[at], dy[at])
        areas += places
    values = (histogram / areas).ravel()
    values = np.minimum(values / np.linalg.norm(values), 0.2) ** (0.5 if root else 1)
    return 252 * values / np.linalg.norm(values)


def naive_surf(point, angle, extended):
    rows, columns = (
        np.floor(each + 1).astype(int) for each in turned_grid(point, angle, 20, SCALE * 0.4 / 0.55)
    )
    sums = np.zeros((2, 4, 4, 4))
    for row, column in np.ndindex(20, 20):
        y, x = rows[row, column], columns[row, column]
        box = GREY[y - 2 : y + 2, x - 2 : x + 2].astype(float)
        response = complex(box[:, 2:].sum() - box[:, :2].sum(), box[2:].sum() - box[:2].sum())
        response *= np.exp(-1j * angle - ((row - 9.5) ** 2 + (column - 9.5) ** 2) / (2 * 7**2))
        dx, dy = response.real, response.imag
        sums[int(dy >= 0), row // 5, column // 5] += dx, 0, abs(dx), 0
        sums[int(dx >= 0), row // 5, column // 5] += 0, dy, 0, abs(dy)
    values = (sums if extended else sums.sum(axis=0)).reshape(-1, 4)
    return (200 * values / np.linalg.norm(values) + [64, 64, 0, 0]).clip(0, 127).ravel()


@pytest.mark.parametrize(
    ("describe", "naive", "options"),
    [
        (patches, naive_patches, {"side": 8}),
        (patches, naive_patches, {"side": 13}),
        (gloh, naive_gloh, {"root": True}),
        (gloh, naive_gloh, {"root": False}),
        (surf, naive_surf, {"extended": False}),
        (surf, naive_surf, {"extended": True}),
    ],
)
def test_descriptors_match_a_naive_version(describe, naive, options):
    actual = describe(GREY, keypoints=FRAMES, orient=False, **options).descriptors
    expected = [naive(*frame, **options) for frame in zip(FRAMES.points, FRAMES.angles.tolist(), strict=True)]
    np.testing.assert_allclose(actual, expected, atol=2)


@each_descriptor
@pytest.mark.parametrize("angle", [0.02, 1, 2.5, 4, 6.2])
def test_the_angle_is_that_of_the_gradient(describe, angle):
    y, x = np.mgrid[-30:31, -30:31]
    found = describe(0.5 + (x * np.cos(angle) + y * np.sin(angle)) / 90, keypoints=[[30, 30]]).angles
    assert 0 <= found[0] <= 2 * np.pi
    assert abs(turned_by(found[0], angle)) < 0.05


@each_descriptor
@pytest.mark.parametrize("detect", [None, harris, harris_laplace, laplacian_of_gaussian, surf])
def test_matches_survive_rotation_scale_and_dim_light_on_any_keypoints(describe, detect):
    scene = np.full((360, 360), 128, np.uint8)
    matrix = place(scene, GREY, [[180, 20], [345, 215], [195, 340], [35, 145]])
    a, b = (describe(each, 500, keypoints=detect and detect(each, 500)) for each in (GREY, scene // 3 + 60))
    i, j = match(a, b).T
    right = np.linalg.norm(project(matrix, a.points[i]) - b.points[j], axis=1) < 3
    assert right.sum() > 70
    assert right.mean() > 0.7


@each_descriptor
@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (64, 1), (3, 5000), (50, 60)])
@pytest.mark.parametrize("orient", [False, True])
def test_given_keypoints_are_answered_one_to_one_wherever_they_lie(describe, shape, orient):
    pixels = np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)
    given = make_keypoints([[0, 0], [-7, 3], [1e9, -1e9], [20.5, 30], [59, 49]], [2, 1e-3, 5, 1e6, 1], 2.0)
    found = describe(pixels, 2, keypoints=given, orient=orient, mask=np.zeros(shape))
    np.testing.assert_array_equal(found.points, given.points)
    np.testing.assert_array_equal(found.scales, given.scales)
    assert np.isfinite(found.angles).all() if orient else (found.angles == 2).all()
    assert found.descriptors.shape == (5, LENGTHS[describe])
    assert found.descriptors.max() < 128
    for row in range(5):
        alone = describe(pixels, keypoints=given[row : row + 1], orient=orient)
        np.testing.assert_array_equal(alone.descriptors[0], found.descriptors[row])


@each_descriptor
def test_its_own_keypoints_get_the_same_descriptors_again(describe):
    found = describe(GREY)
    np.testing.assert_array_equal(
        describe(GREY, keypoints=found, orient=False).descriptors, found.descriptors
    )


@each_descriptor
def test_features_are_upright_on_request(describe):
    upright = describe(GREY, 100, orient=False)
    assert upright.angles.tolist() == [0] * 100
    assert len(np.unique(upright.points, axis=0)) == 100


@each_descriptor
def test_a_reduced_picture_is_described_at_the_original_coordinates(describe):
    wide = np.zeros((240, 5120), np.uint8)
    wide[:, 4000:4320] = GREY
    given = make_keypoints(FRAMES.points, 5)
    moved = make_keypoints(FRAMES.points + np.array([4000, 0]), 5)
    far, near = describe(wide, keypoints=moved, orient=False), describe(GREY, keypoints=given, orient=False)
    np.testing.assert_allclose(far.points, moved.points, atol=0.01)
    assert sorted(match(far, near, ratio=0.5).tolist()) == [[0, 0], [1, 1], [2, 2]]


@each_descriptor
def test_no_keypoints_or_a_blank_picture_give_valid_features(describe):
    blank = np.full((60, 60), 77, np.uint8)
    for found in describe(GREY, keypoints=[]), describe(blank), describe(blank, orient=False):
        assert (found.descriptors.shape, found.descriptors.dtype) == ((0, LENGTHS[describe]), np.uint8)
    flat = describe(blank, keypoints=[[30, 30]])
    assert flat.angles.tolist() == [0]
    assert set(flat.descriptors[0]) <= {0, 64}


@each_descriptor
@pytest.mark.parametrize("keypoints", [[1, 2, 3], [[np.nan, 0]], make_keypoints([[1, 1]], 0)])
def test_bad_keypoints_are_refused(describe, keypoints):
    with pytest.raises(ArgumentError):
        describe(GREY, keypoints=keypoints)


@pytest.mark.parametrize("side", [1, 33, 7.5])
def test_a_bad_patch_side_is_refused(side):
    with pytest.raises(ArgumentError):
        patches(GREY, side=side)

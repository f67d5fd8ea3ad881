import cv2
import numpy as np
import pytest
from pictures import place, project, textured
from PIL import Image
from scipy import ndimage
from scipy.spatial import KDTree

from whatwhere.image.filters.gaussian import GREY_STEP
from whatwhere.keypoints.describe.orientation import orient
from whatwhere.keypoints.describe.sift import describe_sift, mirrored_sift, sift
from whatwhere.keypoints.detect.scale_space import ScaleSpace
from whatwhere.keypoints.match.ratio_test import match
from whatwhere.simd import set_threads


def grey(seed, *size):
    return np.asarray(Image.fromarray(textured(seed, *size)).convert("L"))


def turned_by(a, b):
    return np.angle(np.exp(1j * (np.subtract(b, a))))


@pytest.mark.parametrize("level", range(9))
def test_the_pyramid_holds_the_blurs_it_claims(level):
    pixels, step = grey(0), 2 ** (level // 3)
    sigma = np.sqrt((1.6 * 2 ** ((level + 1) / 3)) ** 2 - 0.5**2)
    expected = ndimage.gaussian_filter(pixels.astype(float), sigma)[::step, ::step]
    actual = ScaleSpace(pixels).pyramid.plane(level) / GREY_STEP + 128
    np.testing.assert_allclose(actual[9:-9, 9:-9], expected[9:-9, 9:-9], atol=0.6)


@pytest.mark.parametrize("sigma", [1.6, 2.5, 4, 9])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_blob_is_found_at_its_centre_and_scale(sigma, sign):
    y, x = np.mgrid[:128, :128]
    blob = 128 + sign * 100 * np.exp(-((x - 60.3) ** 2 + (y - 70.6) ** 2) / (2 * sigma**2))
    best = sift(blob.round().astype(np.uint8))[:1]
    np.testing.assert_allclose(best.points[0], [60.3, 70.6], atol=0.04 * sigma + 0.03)
    # A difference of Gaussians is named after the sharper of its two blurs, a sixth of an octave below.
    assert best.scales[0] == pytest.approx(sigma * 2 ** (-1 / 6), rel=0.08)


def test_a_ridge_gives_keypoints_only_without_the_edge_test():
    y, x = np.mgrid[:128, :256]
    ridge = (30 + 200 * np.exp(-((x - 128) ** 2) / (2 * 40**2) - (y - 64) ** 2 / (2 * 3**2))).astype(np.uint8)
    assert len(sift(ridge, contrast=0.04)) == 0
    assert len(sift(ridge, contrast=0.04, edge_ratio=1e4)) > 0


def test_keypoints_and_angles_agree_with_opencv():
    pixels = grey(1)
    theirs = cv2.SIFT_create(enable_precise_upscale=True).detect(pixels)
    ours = sift(pixels, None)
    near = KDTree(ours.points).query_ball_point([k.pt for k in theirs], [0.15 * k.size for k in theirs])
    errors = [
        min(abs(turned_by(ours.angles[rows], np.radians(k.angle))))
        for k, rows in zip(theirs, near, strict=True)
        if rows and min(abs(np.log(2 * ours.scales[rows] / k.size))) < 0.1
    ]
    assert len(errors) > 0.85 * len(theirs) > 300
    assert np.median(errors) < np.radians(3)


def test_a_corner_between_two_ramps_has_two_orientations():
    y, x = np.mgrid[-32:33, -32:33]
    pyramid = ScaleSpace((100 + 3 * np.maximum(x, y)).astype(np.uint8)).pyramid
    owners, angles = orient(pyramid, np.float32([[32, 32]]), np.float32([6]))
    assert owners.tolist() == [0, 0]
    np.testing.assert_allclose(np.sort(turned_by(0, angles)), [0, np.pi / 2], atol=0.25)


def naive_descriptor(blurred, x, y, scale, angle):
    """Lowe's trilinear histogram, with true angles, over the same 16 x 16 samples."""
    v, u = (np.mgrid[:18, :18] - 8.5) * 0.9 * scale
    at = [y + u * np.sin(angle) + v * np.cos(angle), x + u * np.cos(angle) - v * np.sin(angle)]
    dy, dx = (d[1:-1, 1:-1] for d in np.gradient(ndimage.map_coordinates(blurred, at, order=1)))
    histogram = np.zeros((4, 4, 8))
    for row, column in np.ndindex(16, 16):
        weight = np.hypot(dx, dy)[row, column] * np.exp(-((row - 7.5) ** 2 + (column - 7.5) ** 2) / 128)
        down, across = (np.maximum(1 - abs((p - 1.5) / 4 - np.arange(4)), 0) for p in (row, column))
        turn = turned_by(np.arange(8) * np.pi / 4, np.arctan2(dy[row, column], dx[row, column]))
        histogram += weight * np.einsum("i,j,k", down, across, np.maximum(1 - abs(turn) / (np.pi / 4), 0))
    return np.minimum(histogram / np.linalg.norm(histogram), 0.2).ravel()


@pytest.mark.parametrize("root", [False, True])
def test_descriptors_match_a_naive_version(root):
    pixels = grey(2)
    points, angles = np.float32([[100.3, 90.8], [200, 150.5], [60, 180]]), np.float32([0, 1, 4.5])
    actual = describe_sift(ScaleSpace(pixels).pyramid, points, np.float32([2.54] * 3), angles, root)
    blurred = ndimage.gaussian_filter(pixels.astype(float), np.sqrt(2.54**2 - 0.25))
    for descriptor, point, angle in zip(actual, points, angles, strict=True):
        expected = naive_descriptor(blurred, *point, 2.54, angle) ** (0.5 if root else 1)
        np.testing.assert_allclose(descriptor, 252 * expected / np.linalg.norm(expected), atol=4)


def test_matches_survive_rotation_scale_perspective_and_dim_light():
    picture, scene = textured(3), textured(4, 400, 400)
    matrix = place(scene, picture, [[220, 30], [380, 220], [230, 350], [70, 150]])
    a, b = sift(picture), sift(scene // 5)
    i, j = match(a, b).T
    right = np.linalg.norm(project(matrix, a.points[i]) - b.points[j], axis=1) < 2
    assert right.sum() > 200
    assert right.mean() > 0.85


def test_the_budget_reaches_a_faint_half_too():
    pixels = grey(5, 640, 480).copy()
    pixels[:, 320:] = 96 + pixels[:, 320:] // 4
    features = sift(pixels, 300)
    assert len(features) == 300
    assert (features.points[:, 0] > 330).sum() > 15


def test_keypoints_stay_inside_the_mask():
    mask = np.zeros((240, 320), bool)
    mask[50:150, 100:300] = True
    x, y = sift(grey(6), 100, mask=mask).points.round().astype(int).T
    assert len(x) == 100
    assert mask[y, x].all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (64, 1), (5000, 3), (9, 9), (32, 32), (13, 200)])
def test_tiny_and_thin_pictures(shape):
    features = sift(np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8))
    assert ((features.points >= 0) & (features.points < shape[::-1])).all()
    assert features.descriptors.shape == (len(features), 128)


@pytest.mark.parametrize("spread", [1, 3])
def test_a_blank_or_faint_picture_has_no_features(spread):
    features = sift(np.random.default_rng(0).integers(90, 90 + spread, (200, 200), dtype=np.uint8))
    assert (features.points.shape, features.descriptors.shape) == ((0, 2), (0, 128))
    assert (features.points.dtype, features.descriptors.dtype) == (np.float32, np.uint8)


def test_threads_change_nothing():
    pixels, results = grey(7, 641, 479), []
    for threads in 1, 2, 5:
        set_threads(threads)
        results.append(vars(sift(pixels, None)))
    set_threads(None)
    np.testing.assert_equal(results[1:], results[:1] * 2)


def test_mirroring_features_is_as_good_as_mirroring_the_picture():
    picture = textured(3, 257, 193)  # With these sides, every octave samples the same pixels from either end.
    derived, found = mirrored_sift(sift(picture, None), 257), sift(picture[:, ::-1], None)
    a, b = match(derived, found).T
    assert len(a) > 0.9 * len(found) > 100
    assert np.median(abs(derived.points[a] - found.points[b])) < 0.01
    assert np.median(np.cos(derived.angles[a] - found.angles[b])) > 0.9999
    assert np.median(np.linalg.norm(derived.descriptors[a] - found.descriptors[b].astype(float), axis=1)) < 10

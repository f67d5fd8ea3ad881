import cv2
import numpy as np
import pytest
from pictures import place, project, textured
from scipy import ndimage
from scipy.spatial import KDTree

from whatwhere.errors import ArgumentError
from whatwhere.image.filters.integral import integral
from whatwhere.keypoints.describe.sift import sift
from whatwhere.keypoints.describe.surf import surf
from whatwhere.keypoints.detect.blobs import difference_of_gaussians, laplacian_of_gaussian
from whatwhere.keypoints.detect.fast_hessian import _determinants
from whatwhere.keypoints.detect.grid import dense_grid
from whatwhere.keypoints.detect.harris import harris, harris_response
from whatwhere.keypoints.detect.harris_laplace import harris_laplace
from whatwhere.keypoints.detect.local_maxima import empty_maps, local_maxima
from whatwhere.keypoints.selection import within
from whatwhere.simd import set_threads

WITH_SCALE = [harris_laplace, laplacian_of_gaussian, difference_of_gaussians, surf]
DETECTORS = [harris, *WITH_SCALE]
GREY = textured(0)[..., 1]


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


@pytest.mark.parametrize("sigma", [0.5, 1, 2.3, 6])
@pytest.mark.parametrize("shape", [(1, 1), (2, 37), (37, 3), (61, 48), (40, 75)])
def test_the_harris_response_matches_scipy(shape, sigma):
    pixels = noise(*shape)
    dy, dx = (ndimage.sobel(pixels / 8, axis, mode="nearest") for axis in (0, 1))
    window = {"sigma": sigma, "mode": "nearest", "radius": round(2.5 * sigma)}
    xx, xy, yy = (ndimage.gaussian_filter(product, **window) for product in (dx * dx, dx * dy, dy * dy))
    expected = xx * yy - xy**2 - 0.06 * (xx + yy) ** 2
    actual = harris_response(pixels, sigma=sigma, k=0.06)
    np.testing.assert_allclose(actual, expected, atol=1e-5 * abs(expected).max())


def test_harris_finds_the_corners_that_opencv_does():
    theirs = cv2.goodFeaturesToTrack(GREY.copy(), 100, 0.01, 0, useHarrisDetector=True)[:, 0]
    assert (KDTree(harris(GREY).points).query(theirs)[0] < 1.5).mean() > 0.85


def test_harris_places_a_crossing_between_pixels_and_ignores_its_edges():
    y, x = np.mgrid[:40, :50]
    crossing = 0.5 + 0.4 * np.tanh(x - 20.3) * np.tanh(y - 17.6)
    np.testing.assert_allclose(harris(crossing, sigma=3).points, [[20.3, 17.6]], atol=0.1)


@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize(("shape", "threads"), [((18, 40), 1), ((19, 40), 1), ((34, 33), 1), ((700, 300), 3)])
def test_harris_gives_the_maxima_of_its_response_although_the_strongest_come_last(shape, threads, is_masked):
    pixels = (noise(*shape) * np.linspace(0.3, 1, shape[0])[:, None]).astype(np.uint8)
    mask, response = np.ones(shape, bool), empty_maps(*shape)
    mask[shape[0] * 2 // 3 :], response[:] = not is_masked, harris_response(pixels)
    expected = within(local_maxima(response, 0.05 * response[mask].max()), mask)
    set_threads(threads)
    found = harris(pixels, None, mask=mask if is_masked else None, quality=0.05)
    assert 0 < len(expected) < len(within(local_maxima(response, 1), mask))
    assert sorted(found.points.tolist()) == sorted(expected[:, :2].tolist())


@pytest.mark.parametrize("layer", [None, 1])
@pytest.mark.parametrize("shape", [(3, 3), (30, 67), (41, 130)])
def test_local_maxima_match_a_maximum_filter(shape, layer):
    maps = empty_maps(3, *shape)
    maps[:] = np.random.default_rng(1).random(maps.shape)
    maps[:2, 1, 1] = 2, 3
    searched = maps[0] if layer is None else maps
    peaks = (searched == ndimage.maximum_filter(searched, 3)) & (searched > 0.9)
    plane, peaks = maps[layer or 0][1:-1, 1:-1], (peaks if layer is None else peaks[layer])[1:-1, 1:-1]
    found = local_maxima(searched, 0.9, layer)
    np.testing.assert_array_equal(found[:, 3], plane[peaks])
    np.testing.assert_allclose(found[:, 1::-1], np.argwhere(peaks) + 1, atol=0.601)


def test_fast_hessian_applies_the_box_filters_of_the_paper():
    pixels, yy, xy = noise(50, 53), np.zeros((9, 9)), np.zeros((9, 9))
    yy[:, 2:7] = np.repeat([1, -2, 1], 3)[:, None]
    xy[1:4, 1:4], xy[5:8, 5:8], xy[1:4, 5:8], xy[5:8, 1:4] = 1, 1, -1, -1
    dxx, dyy, dxy = (ndimage.correlate(pixels / (81 * 0.2), box)[4:-4, 4:-4] for box in (yy.T, yy, xy))
    expected = np.pad(dxx * dyy - (0.9 * dxy) ** 2, 4)
    np.testing.assert_allclose(_determinants(integral(pixels), 1)[0], expected, atol=0.02)


@pytest.mark.parametrize("detect", WITH_SCALE)
@pytest.mark.parametrize(("sigma", "sign"), [(2.6, 1), (4, -1), (6, 1), (11, -1)])
def test_a_blob_is_found_at_its_centre_and_scale(detect, sigma, sign):
    y, x = np.mgrid[:200, :200]
    blob = 128 + sign * 100 * np.exp(-((x - 90.3) ** 2 + (y - 100.6) ** 2) / (2 * sigma**2))
    best = detect(blob.round().astype(np.uint8))[:1]
    np.testing.assert_allclose(best.points[0], [90.3, 100.6], atol=0.08 * sigma)
    assert best.scales[0] == pytest.approx(sigma, rel=0.15 if detect is difference_of_gaussians else 0.09)


def test_a_disc_has_a_radius_of_root_two_laplacian_scales():
    y, x = np.mgrid[:100, :100]
    assert laplacian_of_gaussian(np.hypot(x - 50, y - 50) < 10).scales[0] == pytest.approx(7.07, rel=0.04)


def test_the_difference_of_gaussians_gives_the_keypoints_of_sift():
    ours, theirs = difference_of_gaussians(GREY, None), sift(GREY, None)
    np.testing.assert_array_equal(np.unique(ours.points, axis=0), np.unique(theirs.points, axis=0))


@pytest.mark.parametrize("detect", DETECTORS)
def test_keypoints_recur_after_turning_zooming_and_dimming(detect):
    zoom, scene = 1 if detect is harris else 1.5, np.full((600, 600), 128, np.uint8)
    corners = np.array([-160 - 120j, 160 - 120j, 160 + 120j, -160 + 120j]) * zoom * np.exp(0.3j) + 300 + 300j
    matrix = place(scene, GREY, np.column_stack([corners.real, corners.imag]))
    a, b = detect(GREY, 100), detect(scene // 2)
    distances, nearest = KDTree(b.points).query(project(matrix, a.points))
    assert (distances < 2).mean() > 0.6
    assert np.median((b.scales[nearest] / a.scales)[distances < 2]) == pytest.approx(zoom, rel=0.07)


@pytest.mark.parametrize("detect", DETECTORS)
def test_the_budget_is_filled_inside_the_mask(detect):
    mask = np.zeros(GREY.shape, bool)
    mask[50:200, 100:300] = True
    x, y = detect(GREY, 50, mask=mask).points.round().astype(int).T
    assert len(x) == 50
    assert mask[y, x].all()
    assert len(detect(GREY, 0)) == 0


@pytest.mark.parametrize("detect", [*DETECTORS, dense_grid])
@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (64, 1), (5000, 3), (32, 32), (43, 44), (13, 200)])
def test_tiny_and_thin_pictures(detect, shape):
    found = detect(noise(*shape))
    assert ((found.points >= 0) & (found.points <= np.subtract(shape[::-1], 1))).all()
    assert (found.scales > 0).all()
    assert found.points.dtype == found.scales.dtype == found.angles.dtype == np.float32


@pytest.mark.parametrize("detect", DETECTORS)
@pytest.mark.parametrize("spread", [1, 3])
def test_a_blank_or_faint_picture_has_no_keypoints(detect, spread):
    assert detect(90 + noise(100, 100) % spread).points.shape == (0, 2)


@pytest.mark.parametrize("detect", DETECTORS)
def test_threads_change_nothing(detect):
    pixels, results = np.tile(GREY, (3, 2))[1:, 1:], []
    for threads in 1, 3:
        set_threads(threads)
        results.append(vars(detect(pixels)))
    set_threads(None)
    np.testing.assert_equal(*results)


def test_a_grid_is_centred_and_repeated_at_each_scale():
    grid = dense_grid(noise(10, 20), 8, (2, 5))
    assert grid.points.tolist() == 2 * [[x, y] for y in (0.5, 8.5) for x in (1.5, 9.5, 17.5)]
    assert grid.scales.tolist() == [2] * 6 + [5] * 6
    assert grid.descriptors.shape == (12, 0)


def test_a_grid_and_its_mask_are_in_pixels_of_the_original():
    mask = np.zeros((9, 12_001), bool)
    mask[:, 6500:9500] = True
    assert dense_grid(mask, 1000, mask=mask).points.tolist() == [[7000, 4], [8000, 4], [9000, 4]]


@pytest.mark.parametrize(
    ("function", "options"),
    [
        *((detect, {"max_features": -1}) for detect in DETECTORS),
        (harris, {"sigma": 7}),
        (harris, {"quality": 2}),
        (harris_response, {"sigma": np.nan}),
        (harris_laplace, {"k": 0.25}),
        (laplacian_of_gaussian, {"edge_ratio": 0}),
        (surf, {"contrast": -1}),
        (dense_grid, {"step": 0}),
        (dense_grid, {"scales": (2, 0)}),
        (dense_grid, {"step": 1, "scales": [2] * 1000}),
    ],
)
def test_bad_arguments_are_refused(function, options):
    with pytest.raises(ArgumentError):
        function(GREY, **options)

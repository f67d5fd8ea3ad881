import cv2
import naive_gradients as naive
import numpy as np
import pytest
from pictures import textured
from scipy.ndimage import gaussian_filter

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.describe.dense_sift import dense_sift

PICTURE = textured(0, 75, 330)[..., 1]  # taller than a band


def naive_dense_sift(pixels, step, size, root):
    smooth = gaussian_filter(pixels.astype(float), size / 24, mode="nearest", truncate=3)
    within = (np.arange(4) + 0.5) * size / 4 - 0.5
    centres = [(np.arange(0, side - size + 1, step)[:, None] + within).ravel() for side in pixels.shape]
    cells = naive.pooled(smooth, size // 4, 8, signed=True, centres=centres)
    cells = cells.reshape(8, -1, 4, len(centres[1]) // 4, 4).transpose(1, 3, 2, 4, 0)
    window = np.exp(-((np.indices((4, 4)) - 1.5) ** 2).sum(axis=0) / 8)
    values = (cells * window[..., None]).reshape(-1, 128)
    values = np.minimum(values, 0.2 * np.linalg.norm(values, axis=1, keepdims=True)) ** (0.5 if root else 1)
    return np.minimum(252 * values / np.linalg.norm(values, axis=1, keepdims=True), 127)


@pytest.mark.parametrize(
    ("step", "size", "root"),
    [
        (8, 16, True),
        (4, 16, False),
        (8, 24, True),
        (4, 32, True),
        (3, 16, False),
        (5, 12, True),
        (40, 8, False),
    ],
)
def test_matches_the_definition(step, size, root):
    found = dense_sift(PICTURE, step, size, root=root, min_slope=0).descriptors
    errors = abs(found - naive_dense_sift(PICTURE, step, size, root))
    assert errors.mean() < 0.4
    assert np.quantile(errors, 0.999) < 3
    assert found.max() <= 127


def test_descriptors_are_nearest_to_opencvs_of_the_same_patch():
    ours = dense_sift(PICTURE, 16, 32, root=False)
    keypoints = [cv2.KeyPoint(x, y, 32 / 6, 0) for x, y in ours.points.tolist()]
    theirs = cv2.SIFT_create().compute(PICTURE, keypoints)[1].reshape(-1, 16, 8)
    theirs = theirs[..., -np.arange(8)].reshape(-1, 128)  # Its directions run the other way.
    np.testing.assert_array_equal((ours.descriptors @ theirs.T).argmax(axis=1), np.arange(len(ours)))


def test_several_sizes_follow_one_another_and_points_are_the_centres():
    both = dense_sift(PICTURE, 8, [16, 24])
    small, large = dense_sift(PICTURE, 8, 16), dense_sift(PICTURE, 8, 24)
    np.testing.assert_array_equal(both.descriptors, np.vstack([small.descriptors, large.descriptors]))
    assert small.points[[0, 1, -1]].tolist() == [[7.5, 7.5], [15.5, 7.5], [63.5, 319.5]]
    assert (large.scales == 2).all()


def test_faint_noise_gives_zeros_and_a_faint_pattern_does_not():
    noise = np.random.default_rng(0).integers(127, 130, (64, 64), np.uint8)
    assert not dense_sift(noise).descriptors.any()
    assert dense_sift(noise, min_slope=0).descriptors.any(axis=1).all()
    assert dense_sift(PICTURE // 4).descriptors.any(axis=1).mean() > 0.95


def test_masks_and_transparency_select_patches():
    mask = np.zeros(PICTURE.shape, bool)
    mask[:100] = True
    every, masked = dense_sift(PICTURE), dense_sift(PICTURE, mask=mask)
    np.testing.assert_array_equal(masked.descriptors, every.descriptors[every.points[:, 1] < 99])
    np.testing.assert_array_equal(
        dense_sift(np.dstack([PICTURE, mask * np.uint8(255)])).points, masked.points
    )


@pytest.mark.parametrize(
    ("shape", "count"), [((1, 1), 0), ((1, 64), 0), ((5000, 3), 0), ((16, 16), 1), ((32, 32), 9)]
)
def test_small_flat_pictures(shape, count):
    np.testing.assert_array_equal(
        dense_sift(np.zeros(shape), min_slope=0).descriptors, np.zeros((count, 128))
    )


@pytest.mark.parametrize(
    "bad", [{"step": 0}, {"size": 10}, {"size": []}, {"size": 16.5}, {"min_slope": np.nan}]
)
def test_bad_arguments_are_refused(bad):
    with pytest.raises(ArgumentError):
        dense_sift(PICTURE, **bad)

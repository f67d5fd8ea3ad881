import numpy as np
import pytest
from pictures import corners_of, homography, project, textured
from scipy import ndimage

import whatwhere as ww
from whatwhere.alignment import colour_warp
from whatwhere.alignment.colour_warp import resampled
from whatwhere.alignment.ecc import refined_on_intensities
from whatwhere.alignment.inputs import AlignmentInput
from whatwhere.image import load
from whatwhere.verification.overlap import overlap_of

A = ndimage.gaussian_filter(textured(3), (0.7, 0.7, 0))
CORNERS = corners_of(A)
COS, SIN = np.cos(0.1), np.sin(0.1)
WARPS = {
    "translation": np.array([[1, 0, 7.3], [0, 1, -4.6], [0, 0, 1]]),
    "euclidean": np.array([[COS, -SIN, 12.2], [SIN, COS, -15.7], [0, 0, 1]]),
    "similarity": np.array([[0.9, -0.2, 40.4], [0.2, 0.9, -20.1], [0, 0, 1]]),
    "affine": np.array([[0.9, 0.1, 4.4], [-0.05, 1.05, 2.3], [0, 0, 1]]),
    "projective": homography(
        CORNERS, CORNERS + np.array([[12.3, 8.1], [-20.6, 15.2], [-4.4, -9.7], [6, -3]])
    ),
}


def through(matrix, picture=A):
    y, x = np.indices(picture.shape[:2]).reshape(2, -1)
    source = project(np.linalg.inv(matrix), np.column_stack([x, y])).T[::-1]
    channels = [ndimage.map_coordinates(c, source, float, mode="nearest") for c in picture.transpose(2, 0, 1)]
    return np.stack(channels, axis=1).reshape(picture.shape).round().clip(0, 255).astype(np.uint8)


def error(matrix, truth):
    return np.hypot(*(project(matrix, CORNERS) - project(truth, CORNERS)).T).mean()


@pytest.mark.parametrize("model", WARPS)
def test_a_pose_a_pixel_off_becomes_exact_despite_light_and_occlusion(model):
    b = (through(WARPS[model]) * np.linspace(0.4, 0.8, 320)[:, None] + 30).astype(np.uint8)
    b[40:160, 30:190] = textured(4, 160, 120)
    start = overlap_of(
        AlignmentInput(A), AlignmentInput(b), [[1, 0, 0.9], [0, 1, -0.7], [0, 0, 1]] @ WARPS[model]
    )
    matrix = refined_on_intensities(start, model).matrix
    assert error(matrix, WARPS[model]) < 0.03
    if model != "projective":
        np.testing.assert_allclose(matrix[2] / matrix[2, 2], (0, 0, 1), atol=1e-9)
    if model == "euclidean":
        np.testing.assert_allclose(matrix[:2, :2] @ matrix[:2, :2].T, np.eye(2), atol=1e-9)


def test_a_pose_stays_where_nothing_agrees():
    start = overlap_of(AlignmentInput(A), AlignmentInput(np.zeros_like(A)), np.eye(3))
    assert refined_on_intensities(start, "projective") is start


def test_the_three_pictures():
    b = through(WARPS["projective"])
    b[100:120, 100:120] = (255, 0, 0)
    registration = ww.register(A, b)
    assert error(registration.matrix, WARPS["projective"]) < 0.03
    warped, overlay, difference = (
        np.array(getattr(registration, n)(), int) for n in ("warped", "overlay", "difference")
    )
    shown = warped[..., 3] == 255
    assert shown[30:200, 30:280].all() and not warped[:4].any()
    assert abs(warped[..., :3] - through(WARPS["projective"]))[shown].mean() < 1.5
    np.testing.assert_array_equal(difference, abs(warped[..., :3] - b) * shown[..., None])
    np.testing.assert_allclose(overlay, np.where(shown[..., None], (warped[..., :3] + b) / 2, b), atol=1.5)
    assert ww.register(A, textured(5, 120, 90)) is None


@pytest.mark.parametrize("scales", [(0.3, 0.3), (0.13, 0.13), (0.15, 1), (0.15, 3)])
def test_shrinking_does_not_alias(scales):
    stripes = np.tile(np.array([0, 255], np.uint8), (60, 300))
    pixels = np.array(resampled(load(stripes, colour=True), np.diag([*scales, 1]), (70, 7)), int)
    assert abs(pixels[1:, 1:, :3] - 127.5).max() < 25


def test_tiles_join_and_transparency_is_kept():
    picture = np.dstack([textured(6, 500, 400), np.full((400, 500), 255, np.uint8)])
    picture[50:90, 370:420] = 0
    np.testing.assert_array_equal(resampled(load(picture, colour=True), np.eye(3), (500, 400)), picture)


def test_a_picture_beyond_what_a_lane_can_index_is_halved_first(monkeypatch):
    ramp = np.tile(np.arange(0, 240, 2, dtype=np.uint8), (40, 1))
    ramp[::2] += 10
    monkeypatch.setattr(colour_warp, "_MAX_BYTES", ramp.size)
    pixels = np.array(resampled(load(ramp, colour=True), np.eye(3), (120, 40)), int)
    assert abs(pixels[4:-4, 4:-4, 0] - (ramp[1, 4:-4] + 5)).max() <= 1


def test_nothing_shows_beyond_the_horizon():
    to_source = np.array([[1, -3.2, 60], [0, -2.4, 140], [0, -0.02, 1]])  # Both sides map into the picture.
    shown = np.array(resampled(load(A, colour=True), np.linalg.inv(to_source), (200, 200)))[..., 3]
    assert shown[5:20, 5:90].all() and not shown[50:].any()

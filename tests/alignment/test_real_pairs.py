"""Alignment on the public data sets."""

from itertools import pairwise

import cv2
import numpy as np
import pytest
from pictures import project

import whatwhere as ww


def well_fitting_patches(a, b, matrix):
    """How many squares of b correlate with what the matrix lays on them."""
    warped = cv2.warpPerspective(a, matrix, b.shape[::-1])
    rows, columns = (side // 32 for side in b.shape)
    patches = np.array([warped, b], float)[:, : 32 * rows, : 32 * columns].reshape(2, rows, 32, columns, 32)
    ours, theirs = patches - patches.mean(axis=(2, 4), keepdims=True)
    energies = np.square(ours).sum(axis=(1, 3)) * np.square(theirs).sum(axis=(1, 3))
    return np.count_nonzero((ours * theirs).sum(axis=(1, 3)) > 0.7 * np.sqrt(energies))


def error_over_shared_area(truth_file, pixels):
    files = [truth_file.with_name(f"{number}.jpg") for number in truth_file.stem.split("_")[1:]]
    if (found := ww.align(*files)) is None:
        return np.inf
    (a, b), truth = (cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files), np.loadtxt(truth_file)
    grid = np.mgrid[: a.shape[1] : 8, : a.shape[0] : 8].reshape(2, -1).T
    in_b = project(truth, grid)
    shared = ((in_b >= 0) & (in_b < b.shape[::-1])).all(axis=1)
    error = np.hypot(*(project(found.matrix, grid) - in_b)[shared].T).mean()
    if truth_file.parent.name == "cafe":  # Its truth is itself off: the painted wall shows double under it.
        assert error < 3 * pixels
        assert well_fitting_patches(a, b, found.matrix) > 1.1 * well_fitting_patches(a, b, truth)
    else:
        assert error < 2 * pixels, f"{truth_file}: an answer is wrong rather than None"
    return error


@pytest.mark.parametrize(("name", "pixels", "least"), [("homogr", 3, 8), ("oxford", 3, 19), ("evd", 10, 6)])
def test_pairs_with_a_known_homography(data, name, pixels, least):
    errors = np.array([error_over_shared_area(file, pixels) for file in (data / name).glob("*/H_1_*.txt")])
    assert np.count_nonzero(errors < pixels) >= least


def test_other_sensors_and_times(data):
    files = sorted((data / "multimodal").glob("*/H_1_2.txt"))
    assert np.count_nonzero(np.array([error_over_shared_area(file, 5) for file in files]) < 5) >= 19
    assert not any(ww.align(a.with_name("1.jpg"), b.with_name("2.jpg")) for a, b in pairwise(files[::3]))


def test_neighbours_in_a_panorama_align_and_a_stranger_does_not(data):
    photos = sorted((data / "panoramas/CMU1").glob("*.jpg"))
    assert all(ww.align(a, b) for a, b in pairwise(photos))
    assert ww.align(photos[0], photos[6]) is None

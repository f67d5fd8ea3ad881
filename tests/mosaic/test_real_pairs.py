"""Alignment on the public data sets."""

from itertools import pairwise

import numpy as np
import pytest
from pictures import project
from PIL import Image

import whatwhere as ww


def error_over_shared_area(truth_file):
    a, b = (truth_file.with_name(f"{number}.jpg") for number in truth_file.stem.split("_")[1:])
    found = ww.align(a, b)
    if found is None:
        return np.inf
    with Image.open(a) as image_a, Image.open(b) as image_b:
        grid = np.mgrid[: image_a.width : 8, : image_a.height : 8].reshape(2, -1).T
        in_b = project(np.loadtxt(truth_file), grid)
        shared = ((in_b >= 0) & (in_b < image_b.size)).all(axis=1)
    return np.hypot(*(project(found.matrix, grid) - in_b)[shared].T).mean()


@pytest.mark.parametrize(("name", "pixels", "least"), [("homogr", 3, 8), ("oxford", 3, 19), ("evd", 10, 5)])
def test_pairs_with_a_known_homography(data, name, pixels, least):
    errors = np.array([error_over_shared_area(file) for file in (data / name).glob("*/H_1_*.txt")])
    assert np.count_nonzero(errors < pixels) >= least
    assert errors[np.isfinite(errors)].max() < 3 * pixels, "an answer is wrong rather than None"


def test_neighbours_in_a_panorama_align_and_a_stranger_does_not(data):
    photos = sorted((data / "panoramas/CMU1").glob("*.jpg"))
    assert all(ww.align(a, b) for a, b in pairwise(photos))
    assert ww.align(photos[0], photos[6]) is None

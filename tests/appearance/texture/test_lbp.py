import numpy as np
import pytest
from pictures import textured
from skimage.feature import local_binary_pattern

from whatwhere.appearance.texture.lbp import lbp, lbp_codes

GREY = textured(0, 83, 61)[..., 1] // 2 + np.random.default_rng(0).integers(0, 100, (61, 83), dtype=np.uint8)
METHODS = {
    "default": (False, False),
    "ror": (False, True),
    "nri_uniform": (True, False),
    "uniform": (True, True),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("radius", "points"), [(1, 8), (1.5, 12), (2, 16), (3, 24)])
def test_codes_agree_with_scikit_image(method, radius, points):
    uniform, invariant = METHODS[method]
    codes = lbp_codes(GREY, radius, points, uniform=uniform, rotation_invariant=invariant)
    inner = (slice(int(np.ceil(radius)), -int(np.ceil(radius))),) * 2
    assert np.count_nonzero(codes >= 0) == codes[inner].size
    # It breaks exact ties by its rounding errors.
    assert np.mean(codes[inner] == local_binary_pattern(GREY, points, radius, method)[inner]) > 0.997


@pytest.mark.parametrize(
    ("method", "bins"), [("default", 256), ("ror", 36), ("nri_uniform", 59), ("uniform", 10)]
)
def test_histograms_count_the_codes_of_each_cell(method, bins):
    options = dict(zip(["uniform", "rotation_invariant"], METHODS[method], strict=True))
    tall = np.tile(GREY, (15, 1))  # several bands
    codes = lbp_codes(tall, 2, 8, **options)
    rows, columns = np.indices(codes.shape)
    cells = rows * 3 // len(codes) * 3 + columns * 3 // codes.shape[1]
    np.testing.assert_array_equal(codes[-59:], lbp_codes(GREY, 2, 8, **options)[2:])
    for cell, histogram in enumerate(lbp(tall, 2, 8, grid=3, **options).reshape(9, bins)):
        counts = np.unique(codes[(cells == cell) & (codes >= 0)], return_counts=True)[1]
        np.testing.assert_allclose(histogram[histogram > 0], counts / counts.sum(), rtol=1e-5)


def test_completed_patterns_match_naive():
    grey = GREY.astype(int)
    centre = grey[1:-1, 1:-1]
    differences = np.array([grey[1:-1, 2:], grey[:-2, 1:-1], grey[1:-1, :-2], grey[2:, 1:-1]]) - centre
    signs, sizes = (
        np.where((bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2, bits.sum(axis=0), 5)
        for bits in (differences >= 0, abs(differences) >= abs(differences).mean())
    )
    expected = np.zeros((6, 6, 2))
    np.add.at(expected, (signs, sizes, (centre >= centre.mean()).astype(int)), 1 / centre.size)
    np.testing.assert_allclose(lbp(GREY, 1, 4, completed=True), expected.ravel(), atol=1e-6)


@pytest.mark.parametrize("completed", [False, True])
def test_turning_and_lighting_change_nothing(completed):
    dim = GREY // 2
    changed = lbp(np.rot90(dim) * 2 + 9, completed=completed)
    np.testing.assert_allclose(changed, lbp(dim, completed=completed), atol=1e-3)


@pytest.mark.parametrize("completed", [False, True])
def test_a_mask_equals_a_crop(completed):
    mask = np.zeros(GREY.shape, bool)
    mask[7:50, 11:70] = True
    cropped = lbp(GREY[7:50, 11:70], completed=completed)
    np.testing.assert_allclose(lbp(GREY, completed=completed, mask=mask), cropped, atol=1e-6)


def test_flat_pictures_have_all_ones():
    for grey in 0, 77, 255:
        assert (lbp_codes(np.full((9, 9), grey, np.uint8), 3)[3:6, 3:6] == 24).all()


def test_textures_learnt_at_one_angle_are_known_at_others(data):
    train, test = (sorted((data / "brodatz_rotated" / part).glob("*/*.png")) for part in ("train", "test"))
    known, right = np.array([lbp(file, (2, 3), completed=True) for file in train]), []
    for file in test:
        histogram = lbp(file, (2, 3), completed=True)
        nearest = ((known - histogram) ** 2 / (known + histogram + 1e-12)).sum(axis=1).argmin()
        right.append(train[nearest].parent.name == file.parent.name)
    assert np.mean(right) >= 0.97

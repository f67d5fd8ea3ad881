from dataclasses import replace
from itertools import product

import cv2
import numpy as np
import pytest
from pictures import place, project, textured

import whatwhere as ww
from whatwhere.keypoints.describe.binary import SamplingPattern, binary_features
from whatwhere.keypoints.describe.brisk import _pattern as brisk_pattern
from whatwhere.keypoints.features import BinaryFeatures

GREY = textured(1)[..., 1].copy()
BYTES = {"orb": 32, "brief": 32, "brisk": 64, "freak": 64}


@pytest.fixture(params=BYTES)
def describe(request):
    return getattr(ww.features, request.param)


def differing_bits(a, b):
    return np.unpackbits(a.descriptors ^ b.descriptors, axis=1).mean(axis=1)


def naive_mean(x, y, reach):
    spans = []
    for centre, extent in (y, GREY.shape[0]), (x, GREY.shape[1]):
        first = int(np.clip(np.floor(centre - reach + 1), 0, extent - 1))
        spans.append(slice(first, int(np.clip(np.floor(centre + reach + 1), first + 1, extent))))
    return GREY[tuple(spans)].mean()


def test_bits_compare_the_means_of_turned_fields():
    random = np.random.default_rng(0)
    fields = random.uniform((-5, -5, 0.1), (5, 5, 2), (21, 3)).astype(np.float32)
    pairs = random.integers(0, 21, (64, 2), dtype=np.uint8)
    x, y, scales, angles = random.uniform((-20, -20, 0.5, 0), (340, 260, 9, 6), (45, 4)).astype(np.float32).T
    given = ww.Features(np.column_stack([x, y]), scales, angles, np.empty((45, 0)))
    found = binary_features(
        SamplingPattern(fields, pairs, np.zeros((1, 5), np.float32)), GREY, 0, given, False, None
    )
    for row, descriptor in enumerate(found.descriptors):
        centres = x[row] + 1j * y[row] + (fields[:, :2] @ (1, 1j)) * scales[row] * np.exp(1j * angles[row])
        means = np.vectorize(naive_mean)(centres.real, centres.imag, fields[:, 2] * scales[row])
        assert np.unpackbits(descriptor, bitorder="little").tolist() == [
            means[a] < means[b] for a, b in pairs
        ]


def test_brisk_keeps_the_rings_that_saved_models_were_made_with():
    radii, counts = np.unique(np.hypot(*brisk_pattern().fields[:, :2].T).round(2), return_counts=True)
    assert counts.tolist() == [1, 8, 13, 17, 21]
    np.testing.assert_allclose(radii, [0, 1.96, 4.2, 6.56, 9], atol=0.001)


@pytest.mark.parametrize("angle", [0.3, 2, 3.5, 5.9])
def test_the_angle_points_uphill(describe, angle):
    y, x = np.mgrid[-50:51, -50:51]
    ramp = np.rint(128 + 1.7 * (x * np.cos(angle) + y * np.sin(angle))).astype(np.uint8)
    assert describe(ramp, keypoints=[(50, 50)], orient=True).angles[0] == pytest.approx(angle, abs=0.08)


@pytest.mark.parametrize(("angle", "zoom"), [(0.0, 0.6), (1.0, 1.0), (4.0, 1.4)])
def test_matches_survive_turning_zooming_and_dimming(describe, angle, zoom):
    scene = np.zeros((560, 560), np.uint8)
    corners = np.array([-160 - 120j, 160 - 120j, 160 + 120j, -160 + 120j]) * zoom * np.exp(1j * angle)
    truth = place(scene, GREY, np.column_stack([corners.real, corners.imag]) + 280)
    a, b = describe(GREY, 500, orient=True), describe(scene // 3 + 20, 500, orient=True)
    in_a, in_b = ww.match(a, b).T
    errors = np.hypot(*(project(truth, a.points[in_a]) - b.points[in_b]).T)
    assert (errors < 3).sum() > 80
    assert np.median(errors) < 1
    assert np.median(b.scales[in_b] / a.scales[in_a]) == pytest.approx(zoom, rel=0.15)


def test_given_keypoints_keep_their_rows(describe):
    given = ww.features.sift(GREY, 60)
    given.points[:4] = (0, 0), (319, 239), (-40, 100), (1e30, -1e30)
    given.scales[4:6] = 1e-20, 1e30
    found = describe(GREY, 5, keypoints=given, orient=False, mask=np.zeros_like(GREY))
    assert isinstance(found, BinaryFeatures)
    assert found.descriptors.shape == (60, BYTES[describe.__name__])
    np.testing.assert_equal(vars(found.without_descriptors()), vars(given.without_descriptors()))
    assert not differing_bits(found[::-1], describe(GREY, keypoints=given[::-1], orient=False)).any()
    assert np.isfinite(describe(GREY, keypoints=given, orient=True).angles).all()


def test_measured_angles_are_those_that_were_used(describe):
    found = describe(GREY, 200, orient=True)
    assert differing_bits(found, describe(GREY, keypoints=found, orient=False)).mean() < 0.001
    turned = replace(found, angles=found.angles + 2)
    assert differing_bits(found, describe(GREY, keypoints=turned, orient=False)).mean() > 0.25


def test_brief_is_upright_by_default():
    assert not ww.features.brief(GREY).angles.any()


@pytest.mark.parametrize("name", ["orb", "freak"])
def test_the_learned_bits_are_even_and_distinct_on_another_picture(name):
    bits = np.unpackbits(getattr(ww.features, name)(GREY).descriptors, axis=1)
    assert np.abs(bits.mean(axis=0) - 0.5).mean() < 0.2
    assert np.abs(np.corrcoef(bits.T)).mean() < 0.2


def test_keypoints_keep_to_the_mask():
    mask = np.indices(GREY.shape).sum(axis=0) // 25 % 2 == 0
    columns, rows = np.rint(ww.features.orb(GREY, 300, mask=mask).points.T).astype(int)
    assert mask[rows, columns].tolist() == [True] * 300


@pytest.mark.parametrize("shape", [(1, 1), (1, 64), (5000, 3), (3, 5000), (32, 32), (43, 47)])
def test_small_and_flat_pictures(describe, shape):
    flat, noise = (
        np.full(shape, 7, np.uint8),
        np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8),
    )
    assert describe(flat).descriptors.shape == (0, BYTES[describe.__name__])
    assert len(describe(noise, 0)) == len(describe(noise, keypoints=[])) == 0
    assert not describe(flat, keypoints=[(0, 0)], orient=True).descriptors.any()
    assert np.isfinite(describe(noise[::-1], None).points).all()


def test_orb_matches_real_pairs_as_well_as_opencvs(data):
    def ours(grey):
        found = ww.features.orb(grey)
        return found.points, found.descriptors

    def theirs(grey):
        found, bits = cv2.ORB_create(2000).detectAndCompute(grey, None)
        return cv2.KeyPoint_convert(found), bits

    correct = {ours: 0, theirs: 0}
    for truth, orb in product((data / "oxford").glob("*/H_1_*.txt"), correct):
        files = truth.with_name("1.jpg"), truth.with_name(f"{truth.stem[-1]}.jpg")
        (a, bits_a), (b, bits_b) = (orb(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE)) for file in files)
        in_a, in_b = ww.match(bits_a, bits_b, hamming=True).T
        correct[orb] += (np.hypot(*(project(np.loadtxt(truth), a[in_a]) - b[in_b]).T) < 3).sum()
    assert correct[ours] >= correct[theirs] > 0

import pickle

import numpy as np
import pytest
from classes import by_angle
from pictures import textured

from whatwhere.categories.features.inputs import prepared
from whatwhere.categories.features.local_descriptors import DESCRIPTORS, folded_sift
from whatwhere.categories.features.lookup import vector_features
from whatwhere.categories.looks import Look
from whatwhere.errors import ArgumentError, ImageError
from whatwhere.feature_registry import FEATURES
from whatwhere.metrics.distances import distances

NETWORKS = "dinov2-small", "autoencoder", "gan", "cnn", "pretrained"
CLASSICAL = [name for name in vector_features() if name not in NETWORKS]
PHOTOS = [textured(seed, 96, 80) for seed in range(4)]
ODD = [np.zeros(shape, np.uint8) for shape in [(1, 1), (1, 64), (5000, 3), (40, 40, 4)]]


@pytest.mark.parametrize("name", [*CLASSICAL, "vlad:colour", "vlad:folded_sift", "vlad:sift", "vlad:orb"])
def test_any_picture_gives_a_vector_that_its_metric_takes(name):
    look = Look.fit(name, PHOTOS, ["a", "a", "b", "b"])
    vectors = look.matrix([PHOTOS[0], PHOTOS[1], PHOTOS[0][::-1, :, ::-1], *ODD])
    assert np.isfinite(vectors).all()
    assert distances(vectors, metric=look.metric)[0, 1] > 0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(look))(PHOTOS[0]), vectors[0])


@pytest.mark.parametrize("name", [name for name in CLASSICAL if FEATURES[name].rotation_invariant])
def test_a_quarter_turn_changes_the_looks_for_any_angle_little(name):
    look = Look.fit(name, PHOTOS)
    apart = distances(look.matrix([np.rot90(PHOTOS[0])]), look.matrix(PHOTOS), look.metric)[0]
    assert apart[0] < apart[1:].mean() / 2


def test_folding_makes_a_patch_and_its_mirror_image_one():
    half = textured(0, 96, 96)[:, :48]
    found = folded_sift(prepared(np.hstack([half, half[:, ::-1]])))
    grid = found[np.isclose(found.scales, 16 / 12)]  # 21 x 21 patches, as many on either side
    rows, points = grid.descriptors.reshape(21, 21, -1).astype(int), grid.points.reshape(21, 21, 2)
    is_same = (abs(rows - rows[:, ::-1]).max(axis=2) <= 2) & (points == points[:, ::-1]).all(axis=2)
    assert is_same[:, :10].mean() > 0.98


@pytest.mark.parametrize("name", ["vlad", "vlad:folded_sift"])
def test_a_dense_encoding_is_the_same_for_a_mirror_image(name):
    look = Look.fit(name, PHOTOS)
    np.testing.assert_array_equal(look(PHOTOS[0]), look(PHOTOS[0][:, ::-1]))


@pytest.mark.parametrize(
    ("shape", "size"), [((3000, 4000), (320, 240)), ((8, 16), (64, 32)), ((112, 92), (92, 112))]
)
def test_pictures_are_brought_to_a_working_size(shape, size):
    assert prepared(np.zeros(shape, np.uint8)).size == size


def test_a_matrix_names_an_unreadable_picture():
    with pytest.raises(ImageError, match="missing"):
        Look.fit("hog", []).matrix([PHOTOS[0], "missing.png"])


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ("nonsense", "not a feature: choose from colour_histogram"),
        ("gist:orb", "not a feature"),
        ("fisher:hog", f"choose from {', '.join(DESCRIPTORS)}"),
        ("fisherfaces", "learns from labels"),
        (lambda pixels: [np.nan], "finite numbers"),
        (lambda pixels: pixels[0], "vectors of one length"),
    ],
)
def test_bad_features_are_refused(feature, message):
    pictures = [PHOTOS[0], by_angle(1)[0][0]]
    with pytest.raises(ArgumentError, match=message):
        Look.fit(feature, pictures).matrix(pictures)

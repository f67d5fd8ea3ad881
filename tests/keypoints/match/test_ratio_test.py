import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.features import BinaryFeatures, Features
from whatwhere.keypoints.match.hamming import two_nearest_in_bits
from whatwhere.keypoints.match.l2 import two_nearest
from whatwhere.keypoints.match.ratio_test import match


def bits_apart(queries, rows):
    return np.unpackbits(queries[:, None] ^ rows, axis=2).sum(axis=2, dtype=float)


def assert_exact(queries, rows):
    distances = np.pad(cdist(queries, rows, "sqeuclidean"), [(0, 0), (0, 1)], constant_values=np.inf)
    found = two_nearest(queries, rows)
    np.testing.assert_array_equal(found.index, distances.argmin(axis=1))
    np.testing.assert_array_equal(np.transpose(found[1:]), np.sort(distances, axis=1)[:, :2])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    counts=st.tuples(st.integers(0, 70), st.integers(1, 23)),
    length=st.sampled_from([3, 4, 12, 128, 256, 260]),
    values=st.sampled_from([(0, 2), (0, 30), (0, 128), (126, 128), (0, 256)]),
    dtype=st.sampled_from([np.uint8, np.uint8, np.float32]),
)
def test_two_nearest_is_exact(counts, length, values, dtype):
    random = np.random.default_rng(counts)
    assert_exact(*(random.integers(*values, (count, 2 * length)).astype(dtype)[:, ::2] for count in counts))


def test_many_rows_and_threads():
    random = np.random.default_rng(0)
    assert_exact(*(random.integers(0, 30, (count, 128), dtype=np.uint8) for count in (301, 4501)))


@pytest.mark.parametrize("ratio", [None, 0.9])
@pytest.mark.parametrize("limit", [None, 0.97])
@pytest.mark.parametrize("mutual", [False, True])
@pytest.mark.parametrize("hamming", [False, True])
def test_match_applies_each_test(ratio, limit, mutual, hamming):
    a, b = np.random.default_rng(1).integers(0, 100, (2, 90, 8), dtype=np.uint8)
    distances, expected = (bits_apart if hamming else cdist)(a, b), []
    max_distance = limit and limit * np.median(distances.min(axis=1))
    for i, row in enumerate(distances):
        j, runner_up = np.argsort(row, kind="stable")[:2]
        distinct = ratio is None or row[j] < ratio * row[runner_up]
        if distinct and row[j] <= (max_distance or np.inf) and (not mutual or distances[:, j].argmin() == i):
            expected.append((row[j] / row[runner_up], i, j))
    assert len(expected) > 5
    pairs = match(a, b, ratio=ratio, max_distance=max_distance, mutual=mutual, hamming=hamming)
    assert pairs.tolist() == [[i, j] for _, i, j in sorted(expected)]


@pytest.mark.parametrize("counts", [(0, 0), (0, 5), (5, 0), (5, 1)])
def test_without_a_second_neighbour_there_is_no_match(counts):
    assert match(*(np.ones((count, 128), np.uint8) for count in counts), mutual=True).shape == (0, 2)


@pytest.mark.parametrize("b", [np.ones((3, 5)), np.full((3, 4), np.nan), np.ones(4)])
def test_descriptors_that_cannot_be_compared(b):
    with pytest.raises(ArgumentError, match="descriptors"):
        match(np.ones((3, 4)), b)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    counts=st.tuples(st.integers(0, 70), st.sampled_from([1, 2, 23, 256, 300])),
    length=st.sampled_from([1, 16, 32, 61, 64]),
    values=st.sampled_from([((0, 2), (0, 2)), ((0, 256), (0, 256)), ((0, 1), (255, 256))]),
)
def test_two_nearest_in_bits_is_exact(counts, length, values):
    random = np.random.default_rng(counts)
    queries, rows = (
        random.integers(*span, (count, 2 * length), dtype=np.uint8)[:, ::2]
        for span, count in zip(values, counts, strict=True)
    )
    distances = np.pad(bits_apart(queries, rows), [(0, 0), (0, 1)], constant_values=np.inf)
    found = two_nearest_in_bits(queries, rows)
    np.testing.assert_array_equal(found.index, distances.argmin(axis=1))
    np.testing.assert_array_equal(np.transpose(found[1:]), np.sort(distances, axis=1)[:, :2])


def test_the_kind_of_features_chooses_the_distance():
    bits = np.array([[0], [3], [128]], np.uint8)
    plain, binary = (
        kind(np.ones((3, 2)), np.ones(3), np.ones(3), bits) for kind in (Features, BinaryFeatures)
    )
    assert match(plain[:1], plain[1:]).tolist() == [[0, 0]]
    assert (
        match(binary[:1], binary[1:]).tolist()
        == match(binary[:1], bits[1:], hamming=True).tolist()
        == [[0, 1]]
    )
    for a, b, hamming in (
        (plain, binary, False),
        (binary, bits, False),
        (plain, plain, True),
        (bits, bits / 2, True),
    ):
        with pytest.raises(ArgumentError, match=r"(?i)binary"):
            match(a, b, hamming=hamming)

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from whatwhere.errors import ArgumentError
from whatwhere.words import MAX_SAMPLE, Vocabulary


def rows_of(blocks):
    return np.ascontiguousarray(blocks.transpose(0, 2, 1)).view(np.uint8).reshape(-1, 128).astype(int)


def word_centres(vocabulary):
    return rows_of(vocabulary.centres)[-len(vocabulary) :]


@pytest.mark.parametrize(("count", "size"), [(1, 16), (100, 16), (700, 80), (5000, 512), (33000, 4096)])
def test_size_follows_the_sample(world, count, size):
    descriptors = world.descriptors(count)
    vocabulary = Vocabulary.train(descriptors)
    assert len(vocabulary) == Vocabulary.size_for(count) == size
    words = vocabulary.quantise(descriptors[:500], 16).words
    assert words.max() < size
    assert all(len(set(row)) == 16 for row in words.tolist())


def test_size_is_capped():
    assert Vocabulary.size_for(MAX_SAMPLE) == Vocabulary.size_for(10**9) == 131_072


def test_identical_descriptors_train(world):
    descriptors = world.descriptors(1).repeat(3000, axis=0)
    assert len(np.unique(Vocabulary.train(descriptors).quantise(descriptors).words)) == 1


def test_one_level_is_an_exact_search(world):
    vocabulary, queries = Vocabulary.train(world.descriptors(700)), world.descriptors(200)
    nearest = cdist(queries, word_centres(vocabulary), "sqeuclidean").argsort(axis=1, kind="stable")
    np.testing.assert_array_equal(vocabulary.quantise(queries, 5).words, nearest[:, :5])


def test_the_tree_mostly_finds_the_nearest_word(world, vocabulary):
    queries = world.descriptors(500)
    nearest = cdist(queries, word_centres(vocabulary), "sqeuclidean").argmin(axis=1)
    assert np.mean(vocabulary.quantise(queries).words[:, 0] == nearest) > 0.9


def test_signatures_are_signs_of_the_projected_residual(world, vocabulary):
    queries, directions = world.descriptors(50), 2 * rows_of(vocabulary.directions) - 1
    np.testing.assert_array_equal(directions @ directions.T, 128 * np.eye(64))
    words, signatures = vocabulary.quantise(queries, 3)
    bits = (queries[:, None] - word_centres(vocabulary)[words]) @ directions.T > 0
    np.testing.assert_array_equal(
        signatures, np.packbits(bits, axis=2, bitorder="little").view("<u8")[..., 0]
    )


def test_threads_and_storage_change_nothing(world, threads, mapped):
    descriptors, trained = world.descriptors(3000), []
    for count in 1, 3:
        threads(count)
        trained.append(Vocabulary.train(descriptors))
    np.testing.assert_equal(trained[0].to_arrays(), trained[1].to_arrays())
    np.testing.assert_equal(mapped(trained[0]).quantise(descriptors, 2), trained[0].quantise(descriptors, 2))


@pytest.mark.parametrize("name", Vocabulary.DTYPES)
def test_damaged_values_still_give_words(any_world, vocabulary, name):
    arrays = vocabulary.to_arrays()
    damaged = Vocabulary.from_arrays(arrays | {name: any_world.damaged(arrays[name])})
    assert damaged.quantise(any_world.descriptors(100), 16).words.max() < len(vocabulary)


@pytest.mark.parametrize("name", Vocabulary.DTYPES)
def test_wrong_arrays_are_refused(vocabulary, name):
    others = vocabulary.to_arrays()
    array = others.pop(name)
    for wrong in {}, {name: array[:-1]}, {name: array.astype(np.float32)}:
        with pytest.raises(ArgumentError):
            Vocabulary.from_arrays(others | wrong)


@pytest.mark.parametrize(
    "descriptors",
    [
        np.zeros((5, 128)),
        np.zeros((5, 32), np.uint8),
        np.zeros(128, np.uint8),
        np.full((5, 128), 99, np.uint8),
    ],
)
def test_other_descriptors_are_refused(vocabulary, descriptors):
    for function in Vocabulary.train, vocabulary.quantise:
        with pytest.raises(ArgumentError, match="descriptors must"):
            function(descriptors)


@pytest.mark.parametrize("count", [2100, 5000, 33000])
def test_a_tree_grafted_from_its_parts_equals_one_trained_at_once(world, count):
    descriptors, size = world.descriptors(count), Vocabulary.size_for(count)
    top = Vocabulary.train_top(descriptors, size)
    words = top.quantise(descriptors).words[:, 0]
    branches = [top.train_branch(word, descriptors[words == word], size) for word in range(len(top))]
    np.testing.assert_equal(top.grafted(branches).to_arrays(), Vocabulary.train(descriptors).to_arrays())
    with pytest.raises(ArgumentError, match="as many branches"):
        top.grafted(branches[1:])


def test_a_branch_without_descriptors_stays_at_its_word(world):
    top = Vocabulary.train_top(descriptors := world.descriptors(600), 512)
    tree = top.grafted([top.train_branch(word, descriptors[:0], 512) for word in range(len(top))])
    np.testing.assert_array_equal(tree.thresholds, top.thresholds.repeat(16, axis=0))

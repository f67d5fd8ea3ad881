from dataclasses import replace

import numpy as np
import pytest

from whatwhere.errors import ArgumentError
from whatwhere.words import Segment, merge
from whatwhere.words.index import merge as merging


def test_each_feature_is_a_posting_of_its_word(any_world, vocabulary):
    documents = any_world.documents(6)
    segment = Segment.build(vocabulary, iter(documents.items()))
    segment.check()
    expected = [
        (word, document, signature)
        for document, features in documents.items()
        for (word,), (signature,) in zip(*vocabulary.quantise(features.descriptors), strict=True)
    ]
    words = segment.words.repeat(np.diff(segment.offsets))
    postings = zip(words, segment.documents[segment.owners], segment.signatures, strict=True)
    assert list(postings) == sorted(expected, key=lambda posting: posting[0])


def test_a_small_segment_is_small(world, vocabulary):
    segment = Segment.build(vocabulary, [(7, world.features(20))])
    assert sum(array.nbytes for array in segment.to_arrays().values()) <= 20 * (16 + 12) + 16


@pytest.mark.parametrize("ids", [[-1], [2**32], [3, 3]])
def test_bad_ids_are_refused(world, vocabulary, ids):
    with pytest.raises(ArgumentError, match="ids"):
        Segment.build(vocabulary, [(document, world.features(5)) for document in ids])


@pytest.mark.parametrize("shift", [-700, 1024, np.nan])
def test_points_that_do_not_fit_are_refused(world, vocabulary, shift):
    features = world.features(5)
    with pytest.raises(ArgumentError, match="1,024 pixels"):
        Segment.build(vocabulary, [(1, replace(features, points=features.points + shift))])


@pytest.mark.parametrize("removed_share", [0, 0.4, 1])
@pytest.mark.parametrize("stretch", [7, 2**20])
def test_merging_equals_building(any_world, vocabulary, monkeypatch, removed_share, stretch):
    monkeypatch.setattr(merging, "_POSTINGS_AT_A_TIME", stretch)
    documents = any_world.documents(12)
    removed = {document for document in documents if any_world.random.random() < removed_share}
    merged = merge([Segment.build(vocabulary, run) for run in any_world.split(documents)], removed | {0})
    built = Segment.build(vocabulary, [item for item in documents.items() if item[0] not in removed])
    np.testing.assert_equal(merged.to_arrays(), built.to_arrays())


def test_merging_nothing(vocabulary):
    np.testing.assert_equal(merge([]).to_arrays(), Segment.build(vocabulary, []).to_arrays())


def test_merging_from_and_into_memory_maps(world, vocabulary, mapped, tmp_path):
    def allocate(name, shape, dtype):
        return np.lib.format.open_memmap(tmp_path / f"merged-{name}.npy", "w+", dtype, shape)

    segment = Segment.build(vocabulary, world.documents(5).items())
    merge([mapped(segment)], allocate=allocate)
    written = {name: np.load(tmp_path / f"merged-{name}.npy") for name in Segment.DTYPES}
    np.testing.assert_equal(written, segment.to_arrays())


@pytest.mark.parametrize("name", ["sizes", "words", "offsets", "owners"])
def test_merging_refuses_damage(world, vocabulary, name):
    arrays = Segment.build(vocabulary, world.documents(5).items()).to_arrays()
    arrays[name][2] = 10**9
    with pytest.raises(ArgumentError, match="segment's"):
        merge([Segment.from_arrays(arrays)])


@pytest.mark.parametrize("name", Segment.DTYPES)
def test_a_truncated_array_is_refused(world, vocabulary, name):
    arrays = Segment.build(vocabulary, world.documents(5).items()).to_arrays()
    with pytest.raises(ArgumentError, match="shape"):
        Segment.from_arrays(arrays | {name: arrays[name][:-1]})

import numpy as np
import pytest

from whatwhere.errors import ArgumentError
from whatwhere.words import InvertedFile, Segment
from whatwhere.words.index.voting import MAX_MATCHES


def index_of(vocabulary, runs, removed=()):
    return InvertedFile(vocabulary, [Segment.build(vocabulary, run) for run in runs], removed)


def query_for(world, features):
    return np.concatenate([world.seen_again(features.descriptors), world.descriptors(40)])


def contents(candidates):
    return [(*each[:3], each.keypoints.points, each.weights) for each in candidates]


def histograms_and_idf(vocabulary, documents):
    words = [vocabulary.quantise(features.descriptors).words[:, 0] for features in documents.values()]
    histograms = np.array([np.bincount(each, minlength=len(vocabulary)) for each in words])
    return histograms, np.log((len(documents) + 1) / np.count_nonzero(histograms, axis=0).clip(1))


def naive_weights(vocabulary, documents, query):
    """For each document, a matrix of the votes between the query's features and its own."""
    _, idf = histograms_and_idf(vocabulary, documents)
    query_words, query_signatures = (each[..., None] for each in vocabulary.quantise(query, 3))

    def damped(weights, totals):
        return weights * np.sqrt(weights / np.maximum(totals, 1e-30)[:, None])

    votes = {}
    for document, features in documents.items():
        words, signatures = (each[:, 0] for each in vocabulary.quantise(features.descriptors))
        distances = np.bitwise_count(query_signatures ^ signatures)
        close = (query_words == words) & (distances <= 21)
        weights = (close * np.exp(-((distances / 11) ** 2)) * idf[words] ** 2).sum(axis=1)
        votes[document] = damped(weights, weights.sum(axis=1))
    totals = sum(weights.sum(axis=1) for weights in votes.values())
    return {document: damped(weights, totals) for document, weights in votes.items()}


def test_scores_and_matches_are_the_naive_ones(any_world, vocabulary):
    documents = any_world.documents(15)
    query = np.concatenate([query_for(any_world, features) for features in list(documents.values())[2:6]])
    index = index_of(vocabulary, any_world.split(documents), removed := list(documents)[4::5])
    live = {document: features for document, features in documents.items() if document not in removed}
    votes = {
        document: each for document, each in naive_weights(vocabulary, live, query).items() if each.any()
    }
    scores = {document: each.sum() / np.sqrt(each.size) for document, each in votes.items()}

    candidates = index.rank(query, 100)
    assert len(index) == len(live)
    assert [each.document for each in candidates] == sorted(scores, key=scores.get, reverse=True)
    for document, score, query_indices, _, weights in candidates:
        assert score == pytest.approx(scores[document], rel=1e-4)
        assert sorted(query_indices) == votes[document].nonzero()[0].tolist()
        np.testing.assert_allclose(weights, -np.sort(-votes[document][votes[document] > 0]), rtol=1e-3)
    np.testing.assert_equal(contents(index.rank(query, 2)), contents(candidates[:2]))


@pytest.mark.parametrize("repeats", [300, MAX_MATCHES + 1])
def test_an_exact_pattern_gives_a_bounded_number_of_matches(repeats, world, vocabulary, monkeypatch):
    documents = {number: world.features(200) for number in range(6)}
    documents[2].descriptors[100:] = documents[2].descriptors[100]
    query = np.concatenate([documents[2].descriptors[:100], documents[2].descriptors[[100] * repeats]])
    index = index_of(vocabulary, [list(documents.items())])
    bounded = index.rank(query)
    monkeypatch.setattr("whatwhere.words.index.voting.MAX_MATCHES", np.inf)
    whole = index.rank(query)

    assert [each[:2] for each in bounded] == [each[:2] for each in whole]
    assert len(whole[0].weights) > 3 * MAX_MATCHES
    for kept, every in zip(bounded, whole, strict=True):
        sizes = np.bincount(every.query_indices)
        share = max([1, *(each for each in range(201) if sizes.clip(max=each).sum() <= MAX_MATCHES)])
        met, rows = np.zeros_like(sizes), []
        for row, feature in enumerate(every.query_indices.tolist()):
            met[feature] += 1
            rows += [row] * int(met[feature] <= share)
        np.testing.assert_array_equal(kept.query_indices, every.query_indices[rows])
        np.testing.assert_array_equal(kept.keypoints.points, every.keypoints.points[rows])


def test_plain_scores_are_tf_idf_cosines(any_world, vocabulary):
    documents = any_world.documents(12)
    index = index_of(vocabulary, any_world.split(documents), removed := list(documents)[1::4])
    live = {document: features for document, features in documents.items() if document not in removed}
    query = query_for(any_world, next(iter(live.values())))
    histograms, idf = histograms_and_idf(vocabulary, live)
    vectors = idf * [np.bincount(vocabulary.quantise(query).words[:, 0], minlength=len(idf)), *histograms]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    scores = {each.document: each.score for each in index.rank(query, 100, plain=True)}
    np.testing.assert_allclose([scores.get(each, 0) for each in live], vectors[1:] @ vectors[0], rtol=1e-5)


@pytest.mark.parametrize("plain", [False, True])
def test_segments_threads_and_tombstones_change_no_bit(any_world, vocabulary, threads, mapped, plain):
    documents = any_world.documents(20, most_features=150)
    query = np.concatenate([query_for(any_world, features) for features in documents.values()])
    removed = list(documents)[::3]
    whole = Segment.build(vocabulary, [item for item in documents.items() if item[0] not in removed])
    threads(1)
    expected = InvertedFile(vocabulary, [mapped(whole)]).rank(query, 8, plain=plain)
    threads(3)
    found = index_of(vocabulary, any_world.split(documents)[::-1], removed).rank(query, 8, plain=plain)
    np.testing.assert_equal(contents(found), contents(expected))


def test_the_true_document_leads_with_its_keypoints(any_world, vocabulary):
    documents = any_world.documents(30)
    document, features = list(documents.items())[7]
    features = features[np.arange(len(features)) % 10 > 1]  # not the burst, whose matches are ambiguous
    best = index_of(vocabulary, any_world.split(documents)).rank(any_world.seen_again(features.descriptors))[
        0
    ]
    assert best.document == document
    truth = features[best.query_indices]
    right = np.abs(best.keypoints.points - truth.points).max(axis=1) <= 0.5
    assert right.sum() > 0.8 * len(features)
    np.testing.assert_allclose(best.keypoints.scales[right], truth.scales[right], rtol=0.05)
    assert np.cos(best.keypoints.angles - truth.angles)[right].min() > np.cos(np.radians(3))


def test_ties_go_to_the_lower_id(world, vocabulary):
    features = world.features(30)
    index = index_of(vocabulary, [[(9, features), (2**32 - 1, features)], [(4, features)]])
    assert [each.document for each in index.rank(features.descriptors, 2)] == [4, 9]


@pytest.mark.parametrize("plain", [False, True])
def test_emptiness(world, vocabulary, plain):
    features = world.features(30)
    query, runs = features.descriptors, [[(1, features)]]
    assert len(index_of(vocabulary, runs).rank(query, plain=plain)) == 1
    assert index_of(vocabulary, runs).rank(query, 0, plain=plain) == []
    assert index_of(vocabulary, runs).rank(query[:0], plain=plain) == []
    assert index_of(vocabulary, runs, {1}).rank(query, plain=plain) == []
    assert index_of(vocabulary, []).rank(query, plain=plain) == []


@pytest.mark.parametrize("options", [{"top": -1}, {"choices": 0}, {"choices": 17}])
def test_bad_options_are_refused(world, vocabulary, options):
    with pytest.raises(ArgumentError, match=next(iter(options))):
        index_of(vocabulary, []).rank(world.descriptors(3), **options)


@pytest.mark.parametrize("name", Segment.DTYPES)
def test_damage_stays_within_bounds(any_world, vocabulary, name):
    """Run with ``NUMBA_BOUNDSCHECK=1``, a stray access raises."""
    documents = any_world.documents(8)
    arrays = Segment.build(vocabulary, documents.items()).to_arrays()
    index = InvertedFile(vocabulary, [Segment.from_arrays(arrays | {name: any_world.damaged(arrays[name])})])
    query = np.concatenate([features.descriptors for features in documents.values()])
    for plain in False, True:
        assert all(0 < each.score < np.inf for each in index.rank(query, plain=plain))

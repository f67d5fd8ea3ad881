import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeRegressor

import whatwhere as ww
from whatwhere.detectors.boosted import splits
from whatwhere.detectors.boosted.adaboost import BoostOptions, boost
from whatwhere.detectors.boosted.byte_windows import transposed
from whatwhere.detectors.boosted.splits import best_splits
from whatwhere.detectors.protocols import MIN_MARGIN
from whatwhere.progress import ProgressTracker


def squared_error(labels, goes_right):
    return sum(len(side) * side.var() for side in (labels[goes_right], labels[~goes_right]) if len(side))


def ball(seed, count, features=5):
    """Levels and labels: the positives, which come first, are the half nearest the middle."""
    points = np.random.default_rng(seed).normal(32, 10, (count, features)).clip(0, 63).astype(np.uint8)
    order = np.linalg.norm(points - 32.0, axis=1).argsort()
    return points[order].T.copy(), np.where(np.arange(count) < count // 2, 1, -1)


def running_sums(trees, levels):
    sums = np.zeros((len(trees.votes), levels.shape[1]))
    for tree, (features, thresholds, votes) in enumerate(zip(*trees[:3], strict=True)):
        node = np.zeros(levels.shape[1], int)
        while node[0] < len(features):
            node = 2 * node + 1 + (levels[features[node], np.arange(len(node))] >= thresholds[node])
        sums[tree] = votes[node - len(features)]
    return sums.cumsum(axis=0)


@pytest.mark.parametrize(("tried", "count"), [(1, 2), (3, 9), (4, 60), (9, 500)])
@pytest.mark.parametrize("nodes", [1, 2])
def test_no_split_is_better_than_the_one_found(tried, count, nodes):
    random = np.random.default_rng(count)
    levels, features = random.integers(0, 64, (12, 200), np.uint8), random.permutation(12)[:tried]
    samples, groups = random.integers(0, 200, count), random.integers(0, 2 * nodes, count)
    for node, found in enumerate(zip(*best_splits(levels, features, samples, groups, nodes), strict=True)):
        own, labels = levels[:, samples[groups // 2 == node]], groups[groups // 2 == node] % 2
        least = min(squared_error(labels, own[each] >= level) for each in features for level in range(64))
        assert found[0] in features
        assert squared_error(labels, own[found[0]] >= found[1]) == pytest.approx(least, abs=1e-4)


def test_a_threshold_lies_in_the_middle_of_a_gap():
    levels = np.array([[3, 10, 41, 60]], np.uint8)
    assert best_splits(levels, np.array([0]), np.arange(4), np.array([0, 0, 1, 1]), 1)[1] == 26


@pytest.mark.parametrize("depth", [1, 2])
def test_it_is_gentle_adaboost_on_scikit_learns_trees(depth):
    levels, labels = ball(0, 300)
    expected = np.zeros(300)
    for _ in range(6):
        tree = DecisionTreeRegressor(max_depth=depth).fit(levels.T, labels, np.exp(-labels * expected))
        expected += tree.predict(levels.T)
    trees = boost(levels, 150, 6, BoostOptions(depth, 5, 300_000, 1.0, 1.0, 1.0), 0, ProgressTracker())
    np.testing.assert_allclose(
        running_sums(trees, levels)[-1], expected / max(expected[:150].mean(), 1), atol=0.02
    )


def test_drawn_samples_and_features_classify_as_well_as_scikit_learns_adaboost():
    (levels, labels), (unseen, truth) = ball(1, 1500), ball(2, 3000)
    peer = AdaBoostClassifier(n_estimators=100, random_state=0).fit(levels.T, labels).score(unseen.T, truth)
    trees = boost(levels, 750, 100, BoostOptions(1, 3, 200, 1.0, 1.0, 1.0), 0, ProgressTracker())
    assert np.mean(np.sign(running_sums(trees, unseen)[-1]) == truth) >= max(peer, 0.93)


def test_the_floors_stop_most_negatives_early_and_hardly_a_positive():
    (levels, _), (unseen, truth) = ball(1, 1500), ball(2, 3000)
    trees = boost(levels, 750, 100, BoostOptions(2, 3, 200, 1.0, 0.4, 1.0), 0, ProgressTracker())
    is_out = running_sums(trees, unseen) < trees.rejection_thresholds[:, None]
    assert trees.rejection_thresholds.min() >= MIN_MARGIN
    assert is_out[:, truth > 0].any(axis=0).mean() < 0.02
    assert is_out[:25, truth < 0].any(axis=0).mean() > 0.6


def test_classes_that_are_alike_give_small_finite_margins():
    levels = np.full((3, 40), 7, np.uint8)
    trees = boost(levels, 10, 20, BoostOptions(2, 3, 50, 1.0, 0.5, 1.0), 0, ProgressTracker())
    assert abs(running_sums(trees, levels)).max() < 0.01


def test_threads_find_the_same_trees(monkeypatch):
    levels = np.tile(ball(3, 400)[0], (4, 1))  # Copies make ties between the threads' shares.
    monkeypatch.setattr(splits, "_MIN_COUNTS_PER_THREAD", 1)
    grown = []
    for threads in 1, 3, None:
        ww.set_threads(threads)
        grown.append(boost(levels, 200, 15, BoostOptions(2, 12, 100, 0.5, 1.0, 1.0), 0, ProgressTracker()))
    np.testing.assert_equal(grown[1], grown[0])


@pytest.mark.parametrize("shape", [(0, 70), (5, 70), (70, 5), (64, 64), (301, 3, 45), (513, 67)])
def test_transposing(shape):
    windows = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    np.testing.assert_array_equal(transposed(windows), windows.reshape(shape[0], np.prod(shape[1:])).T)

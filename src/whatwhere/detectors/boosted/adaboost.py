"""Gentle AdaBoost of shallow trees, and the rejection thresholds that turn their sum into a soft cascade.

Each tree votes the weighted mean of the labels in a leaf, and a sample's weight is ``exp(-label * sum)``
(Friedman, Hastie and Tibshirani, "Additive logistic regression", 2000). A tree's splits are chosen among
some of the features, on samples drawn by weight, so its cost does not grow with either. Its votes come from
all samples.

A window is rejected once its partial sum falls below a threshold (Bourdev and Brandt, "Robust object
detection via soft cascade", CVPR 2005). Thresholds that just pass the training positives would reject most
unseen ones where there are few. So they follow the negated mean of the positives' partial sums instead.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.boosted.splits import best_splits
from whatwhere.detectors.protocols import MIN_MARGIN
from whatwhere.progress import ProgressTracker

_SMOOTHING = 1e-4  # of all weight, added to a leaf's
_MIN_UNIT = 1.0  # the lowest sum that counts as a margin of 1, where the classes hardly separate


class BoostOptions(NamedTuple):
    """How to boost.

    Attributes
    ----------
    depth : 1 or 2
    features, draws : int
        How many features a tree tries, and on how many samples.
    rate : float
        The shrinkage of its votes.
    leniency, slack : float
        A rejection threshold is ``-(leniency * mean sum of the positives + slack)``.
    """

    depth: int
    features: int
    draws: int
    rate: float
    leniency: float
    slack: float


class Trees(NamedTuple):
    """Full trees, a row each. Their nodes come layer by layer, and a level below a threshold goes left.

    The `votes` of the leaves and the `rejection_thresholds` are scaled to a mean positive margin of 1.
    """

    features: NDArray[np.intp]
    thresholds: NDArray[np.uint8]
    votes: NDArray[np.float64]
    rejection_thresholds: NDArray[np.float64]


def boost(
    levels: NDArray[np.uint8],
    positives: int,
    count: int,
    options: BoostOptions,
    seed: int,
    tracker: ProgressTracker,
) -> Trees:
    """`count` trees, from (features, samples) `levels` in which so many `positives` come first."""
    random, leaves = np.random.default_rng(seed), 2**options.depth
    is_negative = (np.arange(levels.shape[1]) >= positives).view(np.uint8)
    weights = 0.5 / np.bincount(is_negative)[is_negative]  # Both classes start with half.
    features, thresholds = np.empty((count, leaves - 1), np.intp), np.empty((count, leaves - 1), np.uint8)
    votes, mean_votes, strata = np.empty((count, leaves)), np.empty(count), np.arange(options.draws)
    for tree in range(count):
        totals = weights.cumsum()
        samples = totals[:-1].searchsorted((strata + random.random()) * (totals[-1] / options.draws))
        tried = random.choice(len(levels), min(options.features, len(levels)), replace=False, shuffle=False)
        groups = _grow(levels, tried, samples, is_negative, features[tree], thresholds[tree]).astype(np.intp)
        masses = np.bincount(groups, weights, 2 * leaves)
        positive, negative = masses[::2], masses[1::2]
        votes[tree] = options.rate * (positive - negative) / (positive + negative + _SMOOTHING)
        factors = np.exp(votes[tree, :, None] * (-1, 1)).ravel()
        weights *= (factors / (factors * masses).sum()).take(groups)
        mean_votes[tree] = votes[tree].repeat(2).take(groups[:positives]).sum() / positives
        tracker.update((tree + 1) / count)
    means = np.maximum(mean_votes.cumsum(), 0)
    unit = max(means[-1], _MIN_UNIT)
    rejection_thresholds = np.maximum(-(options.leniency * means + options.slack) / unit, MIN_MARGIN)
    return Trees(features, thresholds, votes / unit, rejection_thresholds)


def unless_rejected(sums: NDArray, has_passed: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The sums as margins. Those of rejected windows keep their order, but lie below `MIN_MARGIN`."""
    return np.where(has_passed, sums, MIN_MARGIN - 2 + np.tanh(sums / 4))


def _grow(
    levels: NDArray,
    tried: NDArray,
    samples: NDArray,
    is_negative: NDArray,
    features: NDArray,
    thresholds: NDArray,
) -> NDArray[np.uint8]:
    """Fill in one tree. Gives twice each sample's leaf, plus one if it is negative."""
    features[:1], thresholds[:1] = best_splits(levels, tried, samples, is_negative[samples], 1)
    goes_right = levels[features[0]] >= thresholds[0]
    groups = goes_right.view(np.uint8) * np.uint8(2)
    if len(features) > 1:
        features[1:], thresholds[1:] = best_splits(levels, tried, samples, (groups + is_negative)[samples], 2)
        left, right = (levels[features[node]] >= thresholds[node] for node in (1, 2))
        groups = (groups + ((left & ~goes_right) | (right & goes_right))) * np.uint8(2)
    return groups + is_negative

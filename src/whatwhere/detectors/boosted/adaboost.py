"""Gentle AdaBoost of shallow trees, and the floors that turn their sum into a cascade.

Each tree votes the weighted mean of the labels in a leaf, and a sample's weight is ``exp(-label * sum)``
(Friedman, Hastie and Tibshirani, "Additive logistic regression", 2000). A tree's splits are chosen among
some of the features, on samples drawn by weight, so its cost does not grow with either. Its votes come from
all samples.

A window is given up once its sum so far falls below a floor (Bourdev and Brandt, "Robust object detection
via soft cascade", CVPR 2005). Floors that just spare the training positives would reject most others where
those are few. So they mirror the positives' mean instead, which also leaves doubtful windows their margins.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.boosted.splits import best_splits
from whatwhere.detectors.protocols import FLOOR
from whatwhere.progress import ProgressTracker

_SMOOTHING = 1e-4  # of all weight, added to a leaf's
_LEAST_SUM = 1.0  # that counts as a margin of 1, where the classes can hardly be told apart


class Schedule(NamedTuple):
    """How to boost.

    Attributes
    ----------
    depth : 1 or 2
    features, draws : int
        How many features a tree tries, and on how many samples.
    rate : float
        What its votes are shrunk by.
    leniency, slack : float
        A floor is ``-(leniency * mean sum of the positives + slack)``.
    """

    depth: int
    features: int
    draws: int
    rate: float
    leniency: float
    slack: float


class Trees(NamedTuple):
    """Full trees, a row each. Their nodes come layer by layer, and a level below a threshold goes left.

    The `votes` of the leaves and the `floors` are scaled so that the positives' mean margin is 1.
    """

    features: NDArray[np.intp]
    thresholds: NDArray[np.uint8]
    votes: NDArray[np.float64]
    floors: NDArray[np.float64]


def boost(
    levels: NDArray[np.uint8],
    positives: int,
    count: int,
    schedule: Schedule,
    seed: int,
    tracker: ProgressTracker,
) -> Trees:
    """`count` trees, from (features, samples) `levels` in which so many `positives` come first."""
    random, leaves = np.random.default_rng(seed), 2**schedule.depth
    is_negative = (np.arange(levels.shape[1]) >= positives).view(np.uint8)
    weights = 0.5 / np.bincount(is_negative)[is_negative]  # Both classes start with half.
    features, thresholds = np.empty((count, leaves - 1), np.intp), np.empty((count, leaves - 1), np.uint8)
    votes, rises, spokes = np.empty((count, leaves)), np.empty(count), np.arange(schedule.draws)
    for tree in range(count):
        totals = weights.cumsum()
        samples = totals[:-1].searchsorted((spokes + random.random()) * (totals[-1] / schedule.draws))
        tried = random.choice(len(levels), min(schedule.features, len(levels)), replace=False, shuffle=False)
        groups = _grow(levels, tried, samples, is_negative, features[tree], thresholds[tree]).astype(np.intp)
        masses = np.bincount(groups, weights, 2 * leaves)
        ayes, noes = masses[::2], masses[1::2]
        votes[tree] = schedule.rate * (ayes - noes) / (ayes + noes + _SMOOTHING)
        factors = np.exp(votes[tree, :, None] * (-1, 1)).ravel()
        weights *= (factors / (factors * masses).sum()).take(groups)
        rises[tree] = votes[tree].repeat(2).take(groups[:positives]).sum() / positives
        tracker.update((tree + 1) / count)
    means = np.maximum(rises.cumsum(), 0)
    unit = max(means[-1], _LEAST_SUM)
    floors = np.maximum(-(schedule.leniency * means + schedule.slack) / unit, FLOOR)
    return Trees(features, thresholds, votes / unit, floors)


def unless_rejected(sums: NDArray, has_passed: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Margins in which the windows that a cascade rejects lie below `FLOOR`, in the order of their sums."""
    return np.where(has_passed, sums, FLOOR - 2 + np.tanh(sums / 4))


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

"""The best split of each node of a tree's layer, from histograms of quantised features.

With P positive and N negative samples on one side, a split gains ``(P - N)**2 / (P + N)`` there. That is
least squares on labels of 1 and -1, and also the Gini criterion. Integer counts make it deterministic.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    LANES,
    convert,
    lane_max,
    lane_sum,
    last_lane,
    load,
    maximum,
    running_sum,
    scratch,
    splat,
    store,
)

#: A quantised feature is a byte below this.
LEVELS = 64
_MAX_NODES = 2
_TOGETHER = 4  # features that are counted in one pass, so that no addition waits for the one before
_PITCH = 2 * _MAX_NODES * LEVELS
_COUNTS = _TOGETHER * _PITCH
_MIN_COUNTS_PER_THREAD = 200_000


def best_splits(
    levels: NDArray[np.uint8], features: NDArray, samples: NDArray, groups: NDArray, nodes: int
) -> tuple[NDArray, NDArray]:
    """For each of one or two `nodes`, the best of `features`, and the lowest level that goes to the right.

    Parameters
    ----------
    levels : (features, samples) uint8 ndarray
    samples : ndarray
        Those that count. One may be listed several times.
    groups : ndarray
        For each of `samples`, twice its node's number, plus one if it is negative.
    """
    listed, slots = samples.astype(np.uint32), groups.astype(np.uint32) * np.uint32(LEVELS)

    def search(share: tuple[int, int]) -> NDArray:
        best = np.full((nodes, 3), -1.0)
        _search(levels, features[slice(*share)], listed, slots, best)
        return best

    best, *others = in_parallel(search, shares(len(features), _MIN_COUNTS_PER_THREAD // len(samples) + 1))
    for other in others:
        best = np.where(other[:, :1] > best[:, :1], other, best)
    return best[:, 1].astype(np.intp), best[:, 2].astype(np.uint8)


@inline
def _split_gains(counts: NDArray, gains: NDArray) -> float:
    """Fill in the gain of a split after each level, and give the highest."""
    all_positive = all_negative = positives_before = negatives_before = splat(np.int32(0))
    for at in range(0, LEVELS, LANES):
        all_positive += load(counts, at)
        all_negative += load(counts, LEVELS + at)
    surplus = lane_sum(all_positive - all_negative)
    total, best = lane_sum(all_positive + all_negative), splat(np.float32(0))
    for at in range(0, LEVELS, LANES):
        positives = running_sum(load(counts, at)) + positives_before
        negatives = running_sum(load(counts, LEVELS + at)) + negatives_before
        positives_before, negatives_before = splat(last_lane(positives)), splat(last_lane(negatives))
        difference, left = (
            convert(positives - negatives, np.float32),
            convert(positives + negatives, np.float32),
        )
        gain = difference * difference / maximum(left, 1) + (surplus - difference) * (
            surplus - difference
        ) / maximum(total - left, 1)
        store(gains, at, gain)
        best = maximum(best, gain)
    return lane_max(best)


@inline
def _middle_of_gap(gains: NDArray, best: float) -> int:
    """The threshold in the middle of the run of empty levels that share the `best` gain."""
    first = 0
    while first < LEVELS - 2 and gains[first] != best:
        first += 1
    last = first
    while last < LEVELS - 2 and gains[last + 1] == best:
        last += 1
    return (first + last) // 2 + 1


@kernel
def _search(levels: NDArray, features: NDArray, samples: NDArray, slots: NDArray, best: NDArray) -> None:
    """Update each node's row of `best`: gain, feature and threshold. `slots` are the histograms' offsets."""
    counts, gains, last = scratch(_COUNTS, np.int32), scratch(LEVELS, np.float32), len(features) - 1
    of_b, of_c, of_d = counts[_PITCH:], counts[2 * _PITCH :], counts[3 * _PITCH :]
    for first in range(0, len(features), _TOGETHER):
        for at in range(0, _COUNTS, LANES):
            store(counts, at, splat(np.int32(0)))
        a, b = levels[features[first]], levels[features[min(first + 1, last)]]
        c, d = levels[features[min(first + 2, last)]], levels[features[min(first + 3, last)]]
        for at in range(len(samples)):
            sample, slot = samples[at], slots[at]
            counts[slot + a[sample]] += 1
            of_b[slot + b[sample]] += 1
            of_c[slot + c[sample]] += 1
            of_d[slot + d[sample]] += 1
        for own in range(min(_TOGETHER, len(features) - first)):
            for node in range(len(best)):
                gain = _split_gains(counts[own * _PITCH + 2 * LEVELS * node :], gains)
                if gain > best[node, 0]:
                    best[node, 0], best[node, 1] = gain, features[first + own]
                    best[node, 2] = _middle_of_gap(gains, gain)

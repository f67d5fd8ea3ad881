"""The kernels of a query, which each work on one segment. They trust nothing that a segment holds.

A vote is a query feature and a posting that have one word and similar signatures. Votes are kept in the
order of their features, so a document's weights are summed in the same order in any segment.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import count_bits

VOTE = np.dtype(
    [("posting", np.int64), ("owner", np.uint32), ("feature", np.uint32), ("weight", np.float32)], align=True
)

_FIXED_POINT = 2.0**24  # Sums across segments are integers, which do not depend on the order.


@inline
def _list_of(word: int, words: NDArray, offsets: NDArray, posting_count: int) -> tuple[int, int]:
    """Where the postings of a word start and stop."""
    if not len(words):
        return 0, 0
    # A word's position is below it by at most the number of absent words: a large segment has few.
    last = min(word, len(words) - 1)
    at = min(max(word - (np.int64(words[-1]) + 1 - len(words)), 0), last)
    span = last - at + 1
    while span > 1:
        half = span >> 1
        at += half * (words[at + half] <= word)
        span -= half
    start, stop = offsets[at], offsets[at + 1]
    return (start, stop) if words[at] == word and 0 <= start <= stop <= posting_count else (0, 0)


@kernel
def find_lists(
    query_words: NDArray,
    words: NDArray,
    offsets: NDArray,
    owners: NDArray,
    live: NDArray,
    lists: NDArray,
    frequencies: NDArray,
) -> int:
    """Find each query word's ``(start, stop)``, and add its live documents to `frequencies`.

    Returns the total length of the lists.
    """
    total = 0
    for at in range(len(query_words)):
        start, stop = _list_of(np.int64(query_words[at]), words, offsets, len(owners))
        lists[at, 0], lists[at, 1] = start, stop
        total += stop - start
    for at in range(len(query_words)):
        previous, count = -1, 0
        for owner in owners[lists[at, 0] : lists[at, 1]]:
            count += owner < len(live) and live[owner] & (owner != previous)
            previous = owner
        frequencies[at] += count
    return total


@kernel
def cast_votes(
    query_signatures: NDArray,
    word_weights: NDArray,
    lists: NDArray,
    signatures: NDArray,
    owners: NDArray,
    live: NDArray,
    closeness: NDArray,
    votes: NDArray,
) -> int:
    """Vote for each live posting whose Hamming distance has a weight in `closeness`.

    Returns the number of votes, even if `votes` had no room for them all.
    """
    features, choices = query_signatures.shape
    count = 0
    for at in range(features * choices):
        feature = at // choices
        signature, start = query_signatures[feature, at % choices], lists[at, 0]
        for offset, other in enumerate(signatures[start : lists[at, 1]]):
            distance = count_bits(signature ^ other)
            if distance < len(closeness):
                owner = owners[start + offset]
                if owner < len(live) and live[owner]:
                    if count < len(votes):
                        vote = votes[count]
                        vote.posting, vote.owner, vote.feature = start + offset, owner, feature
                        vote.weight = closeness[distance] * word_weights[at]
                    count += 1
    return count


@kernel
def damp_bursts_within(votes: NDArray, owner_totals: NDArray, feature_totals: NDArray) -> None:
    """Weaken a feature's votes for one document by their total, and add what is left to `feature_totals`.

    `owner_totals` is room to work in, and is zero before and after.
    """
    start = 0
    while start < len(votes):
        stop, feature = start, votes[start].feature
        while stop < len(votes) and votes[stop].feature == feature:
            owner_totals[votes[stop].owner] += votes[stop].weight
            stop += 1
        for vote in votes[start:stop]:
            vote.weight *= math.sqrt(vote.weight / owner_totals[vote.owner])
            feature_totals[feature] += np.int64(vote.weight * _FIXED_POINT) + 1
        for vote in votes[start:stop]:
            owner_totals[vote.owner] = 0
        start = stop


@kernel
def damp_bursts_across(votes: NDArray, feature_totals: NDArray) -> None:
    """Weaken a feature's votes by their total over all documents."""
    for vote in votes:
        vote.weight *= math.sqrt(vote.weight * _FIXED_POINT / feature_totals[vote.feature])

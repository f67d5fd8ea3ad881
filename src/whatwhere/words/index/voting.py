"""Voting in the inverted file, and collecting the matches of the best documents from the votes.

A vote is a query feature and a posting that share a word and have similar signatures. A segment's votes are
in the order of their features, so a document's weights are summed in the same order in any segment.

The kernels check every index that they read from a segment, as its file may be damaged. `lists` holds the
``(start, stop)`` of each query word's postings, `live` a flag for each document, and `votes` has type `VOTE`.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.keypoints.features import Features
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, count_bits, lane_bits, load, lowest_bit, prefetch
from whatwhere.words.index.frames import unpack_frames
from whatwhere.words.index.segment import Segment, stable_order

#: `posting` counts within a segment, and `owner` across the documents of all.
VOTE = np.dtype(
    [("posting", np.uint32), ("owner", np.uint32), ("feature", np.uint32), ("weight", np.float32)], align=True
)

_FIXED_POINT = 2.0**24  # Sums across segments are integers, which do not depend on the order.
_LISTS_AHEAD, _POSTINGS_AHEAD, _VOTES_AHEAD = 6, 128, 16  # how far reads are announced
_SIGNATURE_LANES, _MASK_BITS = LANES // 2, 64

#: The most matches that a document keeps. Real photos give fewer, but on an exactly repeating pattern each
#: feature matches hundreds, and pose estimation spends time on every one.
MAX_MATCHES = 8000


@kernel
def find_lists(
    query_words: NDArray, order: NDArray, words: NDArray, offsets: NDArray, posting_count: int, lists: NDArray
) -> int:
    """Set ``(start, stop)`` in `lists` for each query word that occurs, and return their total length.

    `order` sorts the query words, so that each search gallops on from the last.
    """
    at = total = 0
    for query in order:
        word, step = query_words[query], 1
        while at + step < len(words) and words[at + step] <= word:
            at, step = at + step, 2 * step
        while step > 1:
            step >>= 1
            at += step * (at + step < len(words) and words[at + step] <= word)
        if at < len(words) and words[at] == word and 0 <= offsets[at] <= offsets[at + 1] <= posting_count:
            lists[query, 0], lists[query, 1] = offsets[at], offsets[at + 1]
            total += offsets[at + 1] - offsets[at]
    return total


@kernel
def count_documents(lists: NDArray, owners: NDArray, live: NDArray, counts: NDArray) -> None:
    """Add the number of live documents in each list to `counts`."""
    for at in range(len(lists)):
        _prefetch_list(owners, lists, at + _LISTS_AHEAD)
        previous, count = -1, 0
        for owner in owners[lists[at, 0] : lists[at, 1]]:
            count += owner < len(live) and live[owner] & (owner != previous)
            previous = owner
        counts[at] += count


@inline
def _prefetch_list(column: NDArray, lists: NDArray, at: int) -> None:
    """Lists lie far apart, and most are too short for the processor to notice that they are read in order."""
    if at < len(lists):
        for posting in range(lists[at, 0], min(lists[at, 1], lists[at, 0] + _POSTINGS_AHEAD), 8):
            prefetch(column, posting)


@kernel
def find_similar(
    query_signatures: NDArray, limit: int, lists: NDArray, signatures: NDArray, similar: NDArray
) -> int:
    """List the postings at a Hamming distance below `limit` in `similar`, and return their number.

    An entry is the list's number and the posting's, in two halves.
    """
    count = 0
    for at in range(len(lists)):
        _prefetch_list(signatures, lists, at + _LISTS_AHEAD)
        signature, stop = query_signatures[at], lists[at, 1]
        for start in range(lists[at, 0], stop, _MASK_BITS):
            are_near = _near_bits(signature, limit, signatures, start, stop)
            while are_near:
                similar[count] = (at << 32) | (start + lowest_bit(are_near))
                are_near &= are_near - 1
                count += 1
    return count


@inline
def _near_bits(signature: int, limit: int, signatures: NDArray, start: int, stop: int) -> int:
    """A bit for each of the next postings. Few are set, and a branch on each could not be predicted."""
    bits, length = 0, min(stop - start, _MASK_BITS)
    if start + _MASK_BITS > len(signatures):
        for lane in range(length):
            bits |= (count_bits(signatures[start + lane] ^ signature) < limit) << lane
        return bits
    for lane in range(0, length, _SIGNATURE_LANES):
        prefetch(signatures, min(start + lane + _POSTINGS_AHEAD, stop))
        bits |= lane_bits(count_bits(load(signatures, start + lane) ^ signature) < limit) << lane
    return bits & ~(-2 << (length - 1))


@kernel
def cast_votes(
    query_signatures: NDArray,
    word_weights: NDArray,
    hamming_weights: NDArray,
    similar: NDArray,
    signatures: NDArray,
    owners: NDArray,
    live: NDArray,
    first_owner: int,
    votes: NDArray,
) -> int:
    """Vote for each live posting in `similar`, and return the number of votes."""
    count, choices = 0, query_signatures.shape[1]
    for entry in range(len(similar)):
        ahead = similar[min(entry + _VOTES_AHEAD, len(similar) - 1)] & 0xFFFFFFFF
        prefetch(owners, ahead)
        prefetch(signatures, ahead)
        at, posting = np.uint32(similar[entry] >> 32), np.uint32(similar[entry])
        feature, choice = divmod(at, np.uint32(choices))
        distance, owner = count_bits(query_signatures[feature, choice] ^ signatures[posting]), owners[posting]
        if distance < len(hamming_weights) and owner < len(live) and live[owner]:
            vote = votes[count]
            vote.posting, vote.owner = posting, first_owner + owner
            vote.feature, vote.weight = feature, hamming_weights[distance] * word_weights[at]
            count += 1
    return count


@kernel
def damp_bursts(votes: NDArray, owner_totals: NDArray, feature_totals: NDArray) -> None:
    """Burstiness weighting: lower each vote by its feature's total for that document, and then for all.

    Both totals start at zero.
    """
    start = 0
    while start < len(votes):
        stop, feature = start, votes[start].feature
        while stop < len(votes) and votes[stop].feature == feature:
            owner_totals[votes[stop].owner] += votes[stop].weight
            stop += 1
        for at in range(start, stop):
            vote = votes[at]
            vote.weight *= math.sqrt(vote.weight / owner_totals[vote.owner])
            feature_totals[feature] += np.int64(vote.weight * _FIXED_POINT) + 1
        for at in range(start, stop):
            owner_totals[votes[at].owner] = 0
        start = stop
    for at in range(len(votes)):
        vote = votes[at]
        vote.weight *= math.sqrt(vote.weight * _FIXED_POINT / feature_totals[vote.feature])


@kernel
def accumulate_scores(votes: NDArray, sums: NDArray) -> None:
    """Add each vote's weight to its owner's sum."""
    for at in range(len(votes)):
        sums[votes[at].owner] += votes[at].weight


@kernel
def add_squared_lengths(lists: NDArray, word_weights: NDArray, owners: NDArray, sums: NDArray) -> None:
    """Add ``tf**2 * weight`` for each word of each document, as the sum of the first `tf` odd numbers."""
    for word in range(len(lists)):
        previous, odd = -1, 1
        for owner in owners[lists[word, 0] : lists[word, 1]]:
            previous, odd = owner, odd + 2 if owner == previous else 1
            if owner < len(sums):
                sums[owner] += odd * word_weights[word]


class Candidate(NamedTuple):
    """A ranked document with its tentative matches, strongest first.

    ``query[query_indices]`` and `keypoints` are the two sides of the matches, row by row. A feature of
    either side may be in several. Beyond `MAX_MATCHES`, the query features with the most matches lose their
    weakest, but each keeps one.
    """

    document: int
    score: float
    query_indices: NDArray[np.uint32]
    keypoints: Features  # the document's, to half a pixel, 5% of scale and 3 degrees; no descriptors
    weights: NDArray[np.float32]


def best_owners(scores: NDArray, documents: NDArray, top: int) -> NDArray[np.intp]:
    """Where the `top` positive scores are, best first. Ties go to the lower document id."""
    owners = np.flatnonzero(scores > 0)
    if 0 < top < len(owners):
        owners = np.flatnonzero(scores >= np.partition(scores[owners], -top)[-top])
    return owners[np.lexsort((documents[owners], -scores[owners]))[:top]]


def matches_of(
    owners: NDArray, segments: Sequence[Segment], owner_count: int, vote_batches: Sequence[NDArray]
) -> list[tuple[NDArray, Features, NDArray]]:
    """The last three fields of a `Candidate` for each of `owners`. `segments` has the segment of each."""
    if not len(owners):
        return []
    places = np.full(owner_count, len(owners), np.uint32)
    places[owners] = np.arange(len(owners))
    votes = np.concatenate([each.compress(places.take(each["owner"]) < len(owners)) for each in vote_batches])
    # Positive floats are in the order of their bits.
    votes = votes.take(stable_order(~votes["weight"].view(np.uint32)))
    vote_places = places.take(votes["owner"])
    votes = votes.take(stable_order(vote_places))

    counts = np.bincount(vote_places).tolist()
    if max(counts) > MAX_MATCHES:
        parts = [_without_bursts(part) for part in np.split(votes, np.cumsum(counts[:-1], dtype=int))]
        votes, counts = np.concatenate(parts), [len(part) for part in parts]

    spans = [slice(*span) for span in pairwise([0, *accumulate(counts)])]
    postings, features, weights = (votes[name].copy() for name in ("posting", "feature", "weight"))
    frames, singles = [], np.column_stack([postings, postings + 1]).astype(np.int64)
    for segment, span in zip(segments, spans, strict=True):
        segment._verify("frames", singles[span])
        frames.append(segment.frames[postings[span]])
    points, scales, angles = unpack_frames(np.concatenate(frames))
    blank = np.empty((len(votes), 0), np.uint8)
    return [
        (features[span], Features(points[span], scales[span], angles[span], blank[span]), weights[span])
        for span in spans
    ]


def _without_bursts(votes: NDArray) -> NDArray:
    """Keep the k strongest of a document's sorted votes for each feature, for the largest k that fits."""
    if len(votes) <= MAX_MATCHES:
        return votes
    features = np.ascontiguousarray(votes["feature"])
    sizes, ranks = np.bincount(features), np.empty(len(votes), np.intp)
    ranks[stable_order(features)] = np.arange(len(votes)) - np.repeat(sizes.cumsum() - sizes, sizes)
    allowed = int(np.searchsorted(np.bincount(ranks).cumsum(), MAX_MATCHES, "right"))
    return votes[ranks < max(allowed, 1)]

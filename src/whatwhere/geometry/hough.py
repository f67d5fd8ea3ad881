"""Clustering matches by the pose that each predicts.

Lowe, "Distinctive image features from scale-invariant keypoints", IJCV 2004, section 7.3. One match
gives the object's rotation, scale and position. Bins are 30 degrees, a factor of 2, and a quarter of
the object's longer side wide, and a match votes for the nearest two in each of the four dimensions.
The bins are hashed, so a tiny object in a large photo costs no more than any other.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.cells import EMPTY, slot_of, slots_for
from whatwhere.geometry.keypoint_matches import ANGLE, ZOOM, KeypointMatches, keypoint_matches, turned
from whatwhere.geometry.places import counts_anew, start_count
from whatwhere.geometry.points import as_points, as_size
from whatwhere.geometry.table import SHARE, U, V, X, Y
from whatwhere.keypoints.features import Features
from whatwhere.simd import inline, kernel

VOTES_PER_MATCH = 16
_ANGLE_BINS = 12
_POSITION_BIN = 0.25
_POSITION_MASK = 2**24 - 1

# The columns of `votes`. The votes of a bin form a list, best match first, which ends in EMPTY. The
# first of them stands for the bin and holds its length. The others hold 0.
NEXT, TALLY = range(2)


def strongest_cluster(source: Features, target: Features, size: ArrayLike) -> int:
    """How many distinct matches vote for the best pose: a quick measure of whether an object is there.

    ``source[i]`` is matched to ``target[i]``, and `size` is the source picture's ``(width, height)``.
    """
    return int(strongest_clusters(source, target, [as_size(size)], [len(source)])[0])


def strongest_clusters(
    source: Features, target: Features, sizes: ArrayLike, counts: Sequence[int] | NDArray
) -> NDArray[np.int32]:
    """`strongest_cluster` for many pictures: the first ``counts[0]`` matches have ``sizes[0]``, and so on."""
    sizes, counts = as_points(sizes, "sizes"), np.asarray(counts, np.int64)
    if counts.shape != (len(sizes),) or (counts < 0).any() or counts.sum() != len(source):
        raise ArgumentError("counts must give the number of matches for each of sizes")
    if (sizes <= 0).any():
        raise ArgumentError("sizes must be positive")
    matches, stops = keypoint_matches(source, target), counts.cumsum()
    votes = cast_votes(matches, sizes, stops, int(counts.max(initial=0)))
    strongest = np.zeros(len(sizes), np.int32)
    _count_strongest(
        matches.table, matches.register, votes, stops, np.empty(len(source), np.int32), strongest
    )
    return strongest


def cast_votes(matches: KeypointMatches, sizes: NDArray, stops: NDArray, largest: int) -> NDArray[np.int32]:
    """The votes of groups of matches that end at `stops`, none with more than `largest`."""
    votes = np.empty((VOTES_PER_MATCH * len(matches.turns), 2), np.int32)
    slots = slots_for(VOTES_PER_MATCH * largest)
    _vote(
        matches.table,
        matches.turns,
        sizes,
        stops,
        np.empty(slots, np.int64),
        np.empty(slots, np.int32),
        votes,
    )
    return votes


@inline
def list_voters(table: NDArray, register: NDArray, votes: NDArray, vote: int, voters: NDArray) -> int:
    """List the distinct matches in the bin of `vote` that still have a share, and return their number."""
    start_count(register)
    count = 0
    while vote != EMPTY:
        match = vote // VOTES_PER_MATCH
        if table[SHARE, match] > 0 and counts_anew(register, match):
            voters[count] = match
            count += 1
        vote = votes[vote, NEXT]
    return count


@kernel
def _vote(
    table: NDArray,
    turns: NDArray,
    sizes: NDArray,
    stops: NDArray,
    keys: NDArray,
    firsts: NDArray,
    votes: NDArray,
) -> None:
    for group in range(len(stops)):
        start, width, height = stops[group - 1] if group else 0, sizes[group, 0], sizes[group, 1]
        slots = slots_for(VOTES_PER_MATCH * (stops[group] - start))
        for slot in range(slots):
            keys[slot] = EMPTY

        for match in range(stops[group] - 1, start - 1, -1):  # backwards, as each goes to the front of a list
            across, down = turned(turns, match, width / 2 - table[X, match], height / 2 - table[Y, match])
            u, v = table[U, match] + across, table[V, match] + down
            lower_angle = math.floor(turns[match, ANGLE] * (_ANGLE_BINS / math.tau))
            lower_octave = math.floor(math.log2(turns[match, ZOOM]))
            vote = VOTES_PER_MATCH * match
            for octave in range(lower_octave, lower_octave + 2):
                side = _POSITION_BIN * max(width, height) * 2.0**octave
                left, top = math.floor(u / side), math.floor(v / side)
                for corner in range(8):
                    angle = (lower_angle + (corner >> 2)) % _ANGLE_BINS
                    key = _bin_key(octave, angle, left + (corner & 1), top + (corner >> 1 & 1))
                    slot, is_new = slot_of(keys, slots, key)
                    votes[vote, NEXT], votes[vote, TALLY] = EMPTY, 1
                    if not is_new:
                        first = firsts[slot]
                        votes[vote, NEXT], votes[vote, TALLY] = first, votes[first, TALLY] + 1
                        votes[first, TALLY] = 0
                    firsts[slot] = vote
                    vote += 1


@inline
def _bin_key(octave: int, angle: int, column: int, row: int) -> int:
    return (octave & 255) << 52 | angle << 48 | (column & _POSITION_MASK) << 24 | row & _POSITION_MASK


@kernel
def _count_strongest(
    table: NDArray, register: NDArray, votes: NDArray, stops: NDArray, voters: NDArray, strongest: NDArray
) -> None:
    start = 0
    for group in range(len(stops)):
        for vote in range(VOTES_PER_MATCH * start, VOTES_PER_MATCH * stops[group]):
            if votes[vote, TALLY] > strongest[group]:
                strongest[group] = max(strongest[group], list_voters(table, register, votes, vote, voters))
        start = stops[group]

"""Pose clustering: each match casts Hough votes for the pose that it predicts.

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
from whatwhere.geometry.estimation.hash_grid import EMPTY, VALUE, empty_cells, find_cell, slots_for
from whatwhere.geometry.estimation.match_table import PRIOR, U, V, X, Y
from whatwhere.geometry.estimation.unique_points import clear_marks, mark_if_unseen
from whatwhere.geometry.hough.keypoint_matches import (
    ANGLE,
    OCTAVE,
    KeypointMatches,
    keypoint_matches,
    rotated,
)
from whatwhere.geometry.points import as_points, as_size
from whatwhere.keypoints.features import Features
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, lane_numbers, scratch, store, where

_VOTES_PER_MATCH = 16
OCTAVES = 32
_ANGLE_BINS = 12
_POSITION_BIN = 0.25

# The columns of `votes`. The votes of a bin form a list, best match first, which ends in EMPTY. The
# first of them stands for the bin and holds its length. The others hold 0.
_NEXT, TALLY = range(2)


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
        matches.table, matches.point_ids, votes, stops, np.empty(len(source), np.int32), strongest
    )
    return strongest


def cast_votes(matches: KeypointMatches, sizes: NDArray, stops: NDArray, largest: int) -> NDArray[np.int32]:
    """The votes of groups of matches that end at `stops`, none with more than `largest`."""
    votes = np.empty((_VOTES_PER_MATCH * len(matches.similarities), 2), np.int32)
    cells = np.empty((slots_for(_VOTES_PER_MATCH * largest), 2), np.int32)
    _vote(matches.table, matches.similarities, sizes, stops, cells, votes)
    return votes


@inline
def list_voters(table: NDArray, point_ids: NDArray, votes: NDArray, vote: int, voters: NDArray) -> int:
    """List the distinct matches in the bin of `vote` that still have a prior, and return their number."""
    clear_marks(point_ids)
    count = 0
    while vote != EMPTY:
        match = vote // _VOTES_PER_MATCH
        if table[PRIOR, match] > 0 and mark_if_unseen(point_ids, match):
            voters[count] = match
            count += 1
        vote = votes[vote, _NEXT]
    return count


@inline
def octave_of(similarities: NDArray, vote: int) -> int:
    """The scale of the bin of `vote`, as a number below `OCTAVES`."""
    return (math.floor(similarities[vote // _VOTES_PER_MATCH, OCTAVE]) + (vote >> 3 & 1)) % OCTAVES


@kernel
def _vote(
    table: NDArray, similarities: NDArray, sizes: NDArray, stops: NDArray, cells: NDArray, votes: NDArray
) -> None:
    """Fill `votes` for groups of matches that end at `stops` and have `sizes`. `cells` is scratch."""
    keys = scratch(_VOTES_PER_MATCH, np.int32)
    for group in range(len(stops)):
        start = stops[group - 1] if group else 0
        slots = slots_for(_VOTES_PER_MATCH * (stops[group] - start))
        empty_cells(cells, slots)
        for match in range(stops[group] - 1, start - 1, -1):  # backwards, as each goes to the front of a list
            _nearest_bins(table, similarities, match, sizes[group, 0], sizes[group, 1], keys)
            for choice in range(_VOTES_PER_MATCH):
                vote = np.uint64(_VOTES_PER_MATCH * match + choice)
                cell = find_cell(cells, slots, keys[choice])
                first, cells[cell, VALUE] = cells[cell, VALUE], vote
                votes[vote, _NEXT], votes[vote, TALLY] = first, 1
                if first != EMPTY:
                    votes[vote, TALLY], votes[first, TALLY] = votes[first, TALLY] + 1, 0


@inline
def _nearest_bins(
    table: NDArray, similarities: NDArray, match: int, width: float, height: float, keys: NDArray
) -> None:
    """The keys of the bins that `match` votes for. They repeat after `OCTAVES`, or 512 object sizes."""
    across, down = rotated(similarities, match, width / 2 - table[X, match], height / 2 - table[Y, match])
    u, v = table[U, match] + across, table[V, match] + down
    lower_angle = math.floor(similarities[match, ANGLE] * (_ANGLE_BINS / math.tau)) % _ANGLE_BINS
    lower_octave = math.floor(similarities[match, OCTAVE])
    side = _POSITION_BIN * max(width, height) * 2.0**lower_octave
    left, top = math.floor(u / side), math.floor(v / side)  # halved in the upper octave, whose bins are wider

    for first in range(0, _VOTES_PER_MATCH, LANES):
        choice = lane_numbers() + first  # Each bit chooses the lower or the upper bin of one dimension.
        octave, angle = lower_octave + (choice >> 3), lower_angle + (choice >> 2 & 1)
        column, row = (left >> (choice >> 3)) + (choice & 1), (top >> (choice >> 3)) + (choice >> 1 & 1)
        angle = where(angle == _ANGLE_BINS, 0, angle)
        store(keys, first, (octave & OCTAVES - 1) << 26 | angle << 22 | (column & 2047) << 11 | row & 2047)


@kernel
def _count_strongest(
    table: NDArray, point_ids: NDArray, votes: NDArray, stops: NDArray, voters: NDArray, strongest: NDArray
) -> None:
    """Write the distinct matches of each group's fullest bin to `strongest`. `voters` is scratch."""
    start = 0
    for group in range(len(stops)):
        for vote in range(_VOTES_PER_MATCH * start, _VOTES_PER_MATCH * stops[group]):
            if votes[vote, TALLY] > strongest[group]:
                strongest[group] = max(strongest[group], list_voters(table, point_ids, votes, vote, voters))
        start = stops[group]

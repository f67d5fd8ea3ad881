"""Visiting the Hough bins from the strongest down, and taking a seed of consistent matches from each.

Bins lose votes as instances take their matches, so they wait in a bucket queue, with one list for each tally.
A bin that turns out weaker than its list says moves down to the right one.

Wrong matches fill thousands of bins by chance, so the search stops after many failures in a row. It counts
them for each octave separately, because the bins of large objects are wide, and chance gives them more votes
than a small object has in all.
"""

from numpy.typing import NDArray

from whatwhere.geometry.estimation.hash_grid import EMPTY
from whatwhere.geometry.estimation.match_table import as_index
from whatwhere.geometry.hough.keypoint_matches import KeypointMatches, predicts
from whatwhere.geometry.hough.local_optimisation import add_inlier
from whatwhere.geometry.hough.voting import TALLY, list_voters, octave_of
from whatwhere.simd import inline

MIN_MATCHES = 3
_MAX_ANCHORS = 16
_MAX_FAILED_BINS = 80  # in a row, for each octave


@inline
def queue_peaks(votes: NDArray, queue: NDArray) -> int:
    """Fill the EMPTY `queue` with the first bin of each tally's list, and return the highest tally."""
    highest = as_index(0)
    for vote in range(len(votes)):
        tally = as_index(votes[vote, TALLY])
        if tally >= MIN_MATCHES:
            _push(votes, queue, vote, tally)
            highest = max(highest, tally)
    return highest


@inline
def next_seed(
    matches: KeypointMatches,
    votes: NDArray,
    queue: NDArray,
    tally: int,
    visits: NDArray,
    tried: NDArray,
    support: NDArray,
    voters: NDArray,
) -> tuple[int, int]:
    """Put the next group of consistent matches into `support`. Return its size, or 0, and its tally.

    `visits` counts each octave's bins since the last success. `tried` is EMPTY except at former seeds.
    """
    table, similarities, point_ids = matches
    while tally >= MIN_MATCHES:
        peak = as_index(queue[tally])
        if peak == EMPTY:
            tally -= 1
            continue
        queue[tally] = votes[peak, TALLY]
        octave = octave_of(similarities, peak)
        if visits[octave] >= _MAX_FAILED_BINS:
            continue
        count = list_voters(table, point_ids, votes, peak, voters)
        if count < tally:
            _push(votes, queue, peak, count)
            continue

        visits[octave] += 1
        anchor = _best_anchor(table, similarities, voters, count, tried)
        if anchor != EMPTY:
            _push(votes, queue, peak, tally)  # It may hold another instance.
            seeds = as_index(0)
            for voter in range(count):
                match = as_index(voters[voter])
                if predicts(table, similarities, anchor, match):
                    add_inlier(support, seeds, table, match, 1.0)
                    tried[match] = 1
                    seeds += 1
            return seeds, tally
    return as_index(0), tally


@inline
def _push(votes: NDArray, queue: NDArray, peak: int, tally: int) -> None:
    """A bin's list already tells its tally, so that column is reused as the link to the next bin."""
    votes[peak, TALLY], queue[tally] = queue[tally], peak


@inline
def _best_anchor(table: NDArray, similarities: NDArray, voters: NDArray, count: int, tried: NDArray) -> int:
    """Of the first few voters that were in no seed yet, the one that predicts most others, or EMPTY."""
    best, most, anchors = as_index(EMPTY), MIN_MATCHES - 1, 0
    for candidate in range(count):
        anchor = as_index(voters[candidate])
        if tried[anchor] == EMPTY and anchors < _MAX_ANCHORS:
            anchors += 1
            predicted = 0
            for voter in range(count):
                predicted += predicts(table, similarities, anchor, as_index(voters[voter]))
            if predicted > most:
                best, most = anchor, predicted
    return best

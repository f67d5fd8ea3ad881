"""Visiting the bins of a Hough vote from the strongest down, and drawing a first pose from each.

Bins weaken as instances take their matches away, so they wait in a bucket queue: one list for each
tally. A bin that turns out weaker than its list says moves down to the right one.

Wrong matches fill thousands of bins by chance, so the search gives up after many in a row have come to
nothing. It does so for each octave apart: the bins of large objects are wide, and chance gives them more
votes than a small object has in all.
"""

from numpy.typing import NDArray

from whatwhere.geometry.estimation.hash_grid import EMPTY
from whatwhere.geometry.estimation.match_table import as_index
from whatwhere.geometry.hough.keypoint_matches import predicts
from whatwhere.geometry.hough.local_optimisation import enlist
from whatwhere.geometry.hough.voting import TALLY, list_voters, octave_of
from whatwhere.simd import inline

FEWEST_MATCHES = 3
_MAX_ANCHORS = 16
_PATIENCE = 80  # fruitless bins an octave


@inline
def queue_peaks(votes: NDArray, queue: NDArray) -> int:
    """Fill the EMPTY `queue` with the first bin of each tally's list, and return the highest tally."""
    highest = as_index(0)
    for vote in range(len(votes)):
        tally = as_index(votes[vote, TALLY])
        if tally >= FEWEST_MATCHES:
            _push(votes, queue, vote, tally)
            highest = max(highest, tally)
    return highest


@inline
def next_seed(
    table: NDArray,
    turns: NDArray,
    register: NDArray,
    votes: NDArray,
    queue: NDArray,
    tally: int,
    visits: NDArray,
    tried: NDArray,
    support: NDArray,
    voters: NDArray,
) -> tuple[int, int]:
    """Put the next group of consistent matches into `support`. Return its size, or 0, and its tally.

    `visits` counts the bins of each octave since the last success, and `tried` marks former seeds.
    """
    while tally >= FEWEST_MATCHES:
        peak = as_index(queue[tally])
        if peak == EMPTY:
            tally -= 1
            continue
        queue[tally] = votes[peak, TALLY]
        octave = octave_of(turns, peak)
        if visits[octave] >= _PATIENCE:
            continue
        count = list_voters(table, register, votes, peak, voters)
        if count < tally:
            _push(votes, queue, peak, count)
            continue

        visits[octave] += 1
        anchor = _best_anchor(table, turns, voters, count, tried)
        if anchor != EMPTY:
            _push(votes, queue, peak, tally)  # It may hold another instance.
            seeds = as_index(0)
            for voter in range(count):
                match = as_index(voters[voter])
                if predicts(table, turns, anchor, match):
                    enlist(support, seeds, table, match, 1.0)
                    tried[match] = True
                    seeds += 1
            return seeds, tally
    return as_index(0), tally


@inline
def _push(votes: NDArray, queue: NDArray, peak: int, tally: int) -> None:
    """A bin's list says its tally, so that column can link it to the next bin there."""
    votes[peak, TALLY], queue[tally] = queue[tally], peak


@inline
def _best_anchor(table: NDArray, turns: NDArray, voters: NDArray, count: int, tried: NDArray) -> int:
    """Of the first few voters that were in no seed yet, the one that predicts most others, or EMPTY."""
    best, most, anchors = as_index(EMPTY), FEWEST_MATCHES - 1, 0
    for candidate in range(count):
        anchor = as_index(voters[candidate])
        if not tried[anchor] and anchors < _MAX_ANCHORS:
            anchors += 1
            predicted = 0
            for voter in range(count):
                predicted += predicts(table, turns, anchor, as_index(voters[voter]))
            if predicted > most:
                best, most = anchor, predicted
    return best

"""Visiting the bins of a Hough vote from the strongest down, and drawing a first pose from each.

Bins weaken as instances take their matches away, so they wait in a bucket queue: one list for each
tally. A bin that turns out weaker than its list says moves down to the right one.
"""

from numpy.typing import NDArray

from whatwhere.geometry.cells import EMPTY
from whatwhere.geometry.growing import FEWEST_MATCHES, enlist
from whatwhere.geometry.hough import TALLY, list_voters
from whatwhere.geometry.keypoint_matches import predicts
from whatwhere.simd import inline

_MAX_ANCHORS = 8


@inline
def queue_peaks(votes: NDArray, queue: NDArray) -> int:
    """Fill the EMPTY `queue` with the first bin of each tally's list, and return the highest tally."""
    highest = 0
    for vote in range(len(votes)):
        tally = int(votes[vote, TALLY])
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
    tried: NDArray,
    support: NDArray,
    voters: NDArray,
) -> tuple[int, int]:
    """Put the next group of consistent matches into `support`. Return its size, or 0, and the tally reached."""
    while tally >= FEWEST_MATCHES:
        peak = int(queue[tally])
        if peak == EMPTY:
            tally -= 1
            continue
        queue[tally] = votes[peak, TALLY]
        count = list_voters(table, register, votes, peak, voters)
        if count < tally:
            _push(votes, queue, peak, count)
            continue

        anchor = _best_anchor(table, turns, voters, count, tried)
        if anchor != EMPTY:
            _push(votes, queue, peak, tally)  # It may hold another instance.
            seeds = 0
            for voter in range(count):
                match = int(voters[voter])
                if predicts(table, turns, anchor, match):
                    enlist(support, seeds, table, match, 1.0)
                    tried[match] = True
                    seeds += 1
            return seeds, tally
    return 0, tally


@inline
def _push(votes: NDArray, queue: NDArray, peak: int, tally: int) -> None:
    """A bin's list says its tally, so that column can link it to the next bin there."""
    votes[peak, TALLY], queue[tally] = queue[tally], peak


@inline
def _best_anchor(table: NDArray, turns: NDArray, voters: NDArray, count: int, tried: NDArray) -> int:
    """Of the first few voters that were in no seed yet, the one that predicts most others, or EMPTY."""
    best, most, anchors = EMPTY, FEWEST_MATCHES - 1, 0
    for candidate in range(count):
        anchor = int(voters[candidate])
        if not tried[anchor] and anchors < _MAX_ANCHORS:
            anchors += 1
            predicted = 0
            for voter in range(count):
                predicted += predicts(table, turns, anchor, int(voters[voter]))
            if predicted > most:
                best, most = anchor, predicted
    return best

"""From the votes of a query to its best documents, each with its matches."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.keypoints.features import Features
from whatwhere.words.frames import unpack_frames
from whatwhere.words.segments import Segment, stable_order

#: A document keeps so many matches. Photos and full shelves give fewer, but on an exact pattern every
#: feature matches hundreds, and the search for poses takes time for each.
MOST_MATCHES = 8000


class Candidate(NamedTuple):
    """A ranked document with its tentative matches, strongest first.

    ``query[query_indices]`` and `keypoints` are the two sides of the matches, row by row. A feature of
    either side may be in several. Beyond `MOST_MATCHES`, the query's features that are in most lose their
    weakest, though each keeps one.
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
    owners: NDArray, segments: Sequence[Segment], owner_count: int, ballots: Sequence[NDArray]
) -> list[tuple[NDArray, Features, NDArray]]:
    """The last three fields of a `Candidate` for each of `owners`, which lies in that of `segments`."""
    if not len(owners):
        return []
    places = np.full(owner_count, len(owners), np.uint32)
    places[owners] = np.arange(len(owners))
    votes = np.concatenate([each.compress(places.take(each["owner"]) < len(owners)) for each in ballots])
    # Positive floats are in the order of their bits.
    votes = votes.take(stable_order(~votes["weight"].view(np.uint32)))
    vote_places = places.take(votes["owner"])
    votes = votes.take(stable_order(vote_places))

    counts = np.bincount(vote_places).tolist()
    if max(counts) > MOST_MATCHES:
        parts = [_without_bursts(part) for part in np.split(votes, np.cumsum(counts[:-1], dtype=int))]
        votes, counts = np.concatenate(parts), [len(part) for part in parts]

    spans = [slice(*span) for span in pairwise([0, *accumulate(counts)])]
    postings, features, weights = (votes[name].copy() for name in ("posting", "feature", "weight"))
    frames, singles = [], np.column_stack([postings, postings + 1])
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
    """Of a document's votes, strongest first, the first few of each feature: as many as the limit allows."""
    if len(votes) <= MOST_MATCHES:
        return votes
    features = np.ascontiguousarray(votes["feature"])
    sizes, ranks = np.bincount(features), np.empty(len(votes), np.intp)
    ranks[stable_order(features)] = np.arange(len(votes)) - np.repeat(sizes.cumsum() - sizes, sizes)
    allowed = int(np.searchsorted(np.bincount(ranks).cumsum(), MOST_MATCHES, "right"))
    return votes[ranks < max(allowed, 1)]

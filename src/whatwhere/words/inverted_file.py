"""Ranking documents by the words that they share with a query."""

from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.features import Features
from whatwhere.words.descent import BITS
from whatwhere.words.frames import unpack_frames
from whatwhere.words.segments import Segment, stable_order
from whatwhere.words.vocabulary import Vocabulary
from whatwhere.words.votes import VOTE, cast_votes, damp_bursts_across, damp_bursts_within, find_lists

_CHOICES = 3
_CLOSENESS = np.exp(-np.square(np.arange(23) / 16)).astype(np.float32)
_INDIFFERENCE = np.ones(BITS + 1, np.float32)


class Candidate(NamedTuple):
    """A ranked document with its tentative matches, strongest first.

    ``query[query_indices]`` and `keypoints` are the two sides of the matches, row by row. A feature of
    either side may be in several.
    """

    document: int
    score: float
    query_indices: NDArray[np.uint32]
    keypoints: Features  # the document's, to half a pixel, 5% of scale and 3 degrees; no descriptors
    weights: NDArray[np.float32]


class InvertedFile:
    """A snapshot of some segments, all of one vocabulary, without the documents whose ids are `removed`.

    Making one reads no postings. Keep it until the segments change; threads may share it. Its length is
    the number of live documents.
    """

    def __init__(
        self, vocabulary: Vocabulary, segments: Sequence[Segment], removed: Collection[int] = ()
    ) -> None:
        self._vocabulary = vocabulary
        self._segments = list(segments) or [Segment.empty()]
        gone = np.fromiter(removed, np.int64)
        self._lives = [segment.live(gone) for segment in self._segments]
        self._count = sum(map(np.count_nonzero, self._lives))
        self._documents = np.concatenate([segment.documents for segment in self._segments])
        self._lengths = np.sqrt(np.concatenate([segment.sizes for segment in self._segments]).clip(1))

    def __len__(self) -> int:
        return self._count

    def rank(self, descriptors: NDArray[np.uint8], top: int = 30, *, plain: bool = False) -> list[Candidate]:
        """The `top` documents most like a query's (N, 128) descriptors, best first.

        Ties go to the lower id. A document without any match is left out, so there may be fewer.
        With `plain`, the score is the cosine of tf-idf vectors, as a baseline.
        """
        if top < 0:
            raise ArgumentError(f"top must not be negative, got {top}")
        words, signatures = self._vocabulary.quantise(descriptors, 1 if plain else _CHOICES)
        frequencies = np.zeros(words.size, np.int64)
        found = []
        for segment, live in zip(self._segments, self._lives, strict=True):
            lists = np.empty((words.size, 2), np.int64)
            total = find_lists(
                words.ravel(), segment.words, segment.offsets, segment.owners, live, lists, frequencies
            )
            found.append((segment, live, lists, total))
        weights = np.square(np.log((len(self) + 1) / frequencies.clip(1))).astype(np.float32)
        ballots = []
        totals = np.zeros(len(words), np.int64)
        for segment, live, lists, total in found:
            votes, count = np.empty(0, VOTE), total // 8 + 1
            while count > len(votes):
                votes = np.empty(count, VOTE)
                count = cast_votes(
                    signatures,
                    weights,
                    lists,
                    segment.signatures,
                    segment.owners,
                    live,
                    _INDIFFERENCE if plain else _CLOSENESS,
                    votes,
                )
            ballots.append(votes[:count])
            if not plain:
                damp_bursts_within(ballots[-1], np.zeros(len(segment), np.float32), totals)
        if not plain:
            for votes in ballots:
                damp_bursts_across(votes, totals)
        sums = np.concatenate(
            [np.bincount(v["owner"], v["weight"], len(s)) for v, s in zip(ballots, self._segments)]
        )
        scores = sums / (self._lengths * max(len(words), 1) ** 0.5)
        best = np.lexsort((self._documents, -scores))[:top]
        best = best[scores[best] > 0]
        ranks = np.full(len(scores), len(best), np.uint32)
        ranks[best] = np.arange(len(best))
        parts, first = [], 0
        for votes, segment in zip(ballots, self._segments):
            places = ranks[first:][votes["owner"]]
            chosen = np.flatnonzero(places < len(best))
            votes = votes.take(chosen)
            parts.append(
                (places[chosen], votes["feature"], votes["weight"], segment.frames[votes["posting"]])
            )
            first += len(segment)
        places, features, weights, frames = map(np.concatenate, zip(*parts))
        order = np.lexsort((-weights, places))
        features, weights = features[order], weights[order]
        columns = *unpack_frames(frames[order]), np.empty((len(order), 0), np.uint8)
        spans = pairwise(np.searchsorted(places[order], np.arange(len(best) + 1)).tolist())
        return [
            Candidate(
                int(self._documents[at]),
                float(scores[at]),
                features[a:b],
                Features(*(c[a:b] for c in columns)),
                weights[a:b],
            )
            for at, (a, b) in zip(best, spans)
        ]

"""Ranking documents by the words that they share with a query.

A query feature votes for each posting of its nearest words whose signature differs in at most 21 bits.
With `h` such bits, and the word in `n` of `N` documents, the vote weighs [1]_

    w = exp(-(h / 11)^2) * idf^2,    idf = log((N + 1) / n)

Repeated patterns match in bursts, which prove little. So ``w`` becomes ``w * sqrt(w / total)`` twice:
with the feature's total for the same document, and then with its total for all.

A document's score is the sum of its votes, over the square roots of its own and the query's number of
features. Those stand for the lengths of tf-idf vectors, which would change with every added document.
With one word a feature, ``w = idf^2`` and the true lengths, the same sum is the plain tf-idf cosine [2]_.

References
----------
.. [1] H. Jégou, M. Douze and C. Schmid, "On the burstiness of visual elements", CVPR 2009.
.. [2] J. Sivic and A. Zisserman, "Video Google: a text retrieval approach to object matching in videos",
   ICCV 2003.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.lazy import cached_property
from whatwhere.simd import in_parallel, shares
from whatwhere.words.index.segment import Segment, stable_order
from whatwhere.words.index.vocabulary_tree import BITS, Vocabulary
from whatwhere.words.index.voting import (
    VOTE,
    Candidate,
    accumulate_scores,
    add_squared_lengths,
    best_owners,
    cast_votes,
    count_documents,
    damp_bursts,
    find_lists,
    find_similar,
    matches_of,
)

# The weight of a vote by its Hamming distance. Beyond the table there is no vote.
_HAMMING_WEIGHTS = np.exp(-np.square(np.arange(22) / 11)).astype(np.float32)
_UNIFORM_WEIGHTS = np.ones(BITS + 1, np.float32)

_FINE_VOCABULARY = 2**15  # From this many words on, a query tries a fourth word for each feature.
_FEATURES_PER_THREAD = 500


class _Lookup(NamedTuple):
    """What the inverted file holds for some words."""

    lists: NDArray[np.int64]  # (segments, words, 2): where the postings start and stop
    weights: NDArray[np.float32]  # idf^2
    posting_count: int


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
        self._live_masks = [segment.live(removed) for segment in self._segments]
        self._live_count = int(sum(map(np.count_nonzero, self._live_masks)))
        self._first_owners = np.cumsum([0, *map(len, self._segments[:-1])])
        self._documents = np.concatenate([segment.documents for segment in self._segments])
        self._lengths = np.sqrt(np.concatenate([segment.sizes for segment in self._segments]).clip(1))
        # Each word's number of documents, or 0 until it is counted. Threads write the same values.
        self._frequencies = np.zeros(len(vocabulary), np.int64)

    def __len__(self) -> int:
        return self._live_count

    def rank(
        self,
        descriptors: NDArray[np.uint8],
        top: int = 30,
        *,
        choices: int | None = None,
        plain: bool = False,
        among: NDArray[np.integer] | None = None,
    ) -> list[Candidate]:
        """The documents most like a query, best first.

        The answer depends neither on the threads nor on how the documents are split into segments.

        Parameters
        ----------
        descriptors : (N, 128) uint8 ndarray
        top : int
            The most documents to return. One without any match is left out. Ties go to the lower id.
        choices : int, optional
            The words tried for each descriptor, up to 16. More find more true matches, and take longer.
            The default is 3, or 4 in a vocabulary so fine that a true match is more often in another word.
        plain : bool
            Score by the cosine of tf-idf vectors, as a baseline. It ignores signatures, bursts and
            `choices`, and its first use reads every posting.
        among : ndarray of ids, optional
            Return only these documents. Their scores stay the same.
        """
        if top < 0:
            raise ArgumentError(f"top must not be negative, got {top}")
        if choices is None:
            choices = 4 if len(self._vocabulary) >= _FINE_VOCABULARY else 3
        vote_batches = in_parallel(
            lambda share: self._votes(descriptors, slice(*share), choices, plain),
            shares(len(descriptors), _FEATURES_PER_THREAD),
        )
        scores = np.zeros(len(self._documents))
        for votes in vote_batches:
            accumulate_scores(votes, scores)
        if plain:
            scores /= self._tf_idf_lengths * self._tf_idf_length(descriptors)
        else:
            scores /= self._lengths * math.sqrt(len(descriptors) or 1)

        if among is not None:
            scores *= np.isin(self._documents, among)
        best = best_owners(scores, self._documents, top)
        owning = [self._segments[at] for at in np.searchsorted(self._first_owners, best, "right") - 1]
        matches = matches_of(best, owning, len(scores), vote_batches)
        ranked = zip(self._documents[best].tolist(), scores[best].tolist(), matches, strict=True)
        return [Candidate(document, score, *match) for document, score, match in ranked]

    def _votes(self, descriptors: NDArray, share: slice, choices: int, plain: bool) -> NDArray:
        """The votes of a share of the query's features, in all segments."""
        words, signatures = self._vocabulary.quantise(descriptors[share], 1 if plain else choices)
        lookup = self._look_up(words.ravel())
        hamming_weights = _UNIFORM_WEIGHTS if plain else _HAMMING_WEIGHTS
        room, similar = np.empty(lookup.posting_count, np.int64), []
        for lists, segment in zip(lookup.lists, self._segments, strict=True):
            count = find_similar(signatures.ravel(), len(hamming_weights), lists, segment.signatures, room)
            similar.append(room[:count])
            room = room[count:]

        votes, count = np.empty(sum(map(len, similar)), VOTE), 0
        query = signatures, lookup.weights, hamming_weights
        parts = zip(similar, self._segments, self._live_masks, self._first_owners.tolist(), strict=True)
        for found, segment, live, first in parts:
            count += cast_votes(*query, found, segment.signatures, segment.owners, live, first, votes[count:])
        votes = votes[:count]
        if not plain:
            damp_bursts(votes, np.zeros(len(self._documents), np.float32), np.zeros(len(words), np.int64))
        votes["feature"] += share.start
        return votes

    def _look_up(self, words: NDArray[np.uint32]) -> _Lookup:
        lists = np.zeros((len(self._segments), len(words), 2), np.int64)
        order, frequencies, posting_count = stable_order(words), self._frequencies[words], 0
        new = order[frequencies[order] == 0]
        counts = np.zeros(len(new), np.int64)
        for segment, live, found in zip(self._segments, self._live_masks, lists, strict=True):
            owners = segment.owners
            posting_count += find_lists(words, order, segment.words, segment.offsets, len(owners), found)
            segment._verify("owners", found)
            segment._verify("signatures", found)
            count_documents(found[new], owners, live, counts)
        frequencies[new] = self._frequencies[words[new]] = counts
        # Only damage puts a word in more documents than there are.
        idf = np.log((len(self) + 1) / frequencies.clip(1, max(len(self), 1)))
        return _Lookup(lists, np.square(idf).astype(np.float32), posting_count)

    def _tf_idf_length(self, descriptors: NDArray) -> float:
        words, counts = np.unique(self._vocabulary.quantise(descriptors).words, return_counts=True)
        return math.sqrt(np.sum(np.square(counts) * self._look_up(words).weights)) or 1

    @cached_property
    def _tf_idf_lengths(self) -> NDArray[np.float64]:
        lookup = self._look_up(np.arange(len(self._vocabulary), dtype=np.uint32))
        squares = [np.zeros(len(segment)) for segment in self._segments]
        for lists, segment, sums in zip(lookup.lists, self._segments, squares, strict=True):
            add_squared_lengths(lists, lookup.weights, segment.owners, sums)
        lengths = np.sqrt(np.concatenate(squares))
        return np.where(lengths > 0, lengths, 1)

"""Choosing which pairs of photos to verify.

In a large set, each photo is compared only with those that share most visual words with it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeAlias

import numpy as np

from whatwhere.simd import in_parallel
from whatwhere.stitching.explanation import JOINED, PairVerdicts
from whatwhere.stitching.graph.pair_verification import ImagePair, verify_pair
from whatwhere.stitching.graph.spanning_tree import connected_components
from whatwhere.stitching.inputs import InputImage, with_more_features

_MAX_EXHAUSTIVE = 7  # photos, up to which every pair is compared
_NEIGHBOURS = 5  # that each photo of a larger set is compared with at first
_RANKED = 200  # photos that the inverted file returns
_MERGING_ROUNDS = 4
_VOCABULARY_SAMPLE, _SAMPLE_A_PHOTO = 2**15, 250  # descriptors
_FEW_KEYPOINTS = 400

IndexPair: TypeAlias = tuple[int, int]


class MatchGraph:
    """The verified `pairs` among some photos so far. No two are compared twice in the same way."""

    def __init__(self, photos: list[InputImage], verdicts: PairVerdicts) -> None:
        self.pairs: list[ImagePair] = []
        self.photos, self._verdicts = photos, verdicts
        self._detailed: dict[int, InputImage] = {}
        self._tried: set[IndexPair] = set()
        is_few = len(photos) <= _MAX_EXHAUSTIVE
        self._rankings = [list(range(len(photos)))] * len(photos) if is_few else _rankings(photos)
        # Later rounds skip a photo's own component, so that near copies do not crowd out the others.
        for count in _MAX_EXHAUSTIVE if is_few else _NEIGHBOURS, *[1] * _MERGING_ROUNDS:
            self.compare(self._across_components(range(len(photos)), count, self._tried))
        self.compare_in_detail(
            self._across_components(self._missed(), _MAX_EXHAUSTIVE if is_few else _NEIGHBOURS, set())
        )

    def compare(self, candidates: Iterable[IndexPair]) -> None:
        new = sorted(set(map(_ordered, candidates)) - self._tried)
        self._tried.update(new)
        self._verify(self.photos, new)

    def compare_in_detail(self, candidates: Iterable[IndexPair]) -> None:
        """Compare with more keypoints those photos that should overlap, but which `compare` refused."""
        new = sorted(set(map(_ordered, candidates)))
        unseen = sorted({number for candidate in new for number in candidate} - set(self._detailed))
        self._detailed.update(
            zip(unseen, in_parallel(with_more_features, [self.photos[at] for at in unseen]), strict=True)
        )
        photos = [self._detailed.get(number, photo) for number, photo in enumerate(self.photos)]
        self._verify(photos, new)

    def report(self) -> None:
        """Enter the `pairs` among the verdicts."""
        for pair in self.pairs:
            self._report(pair)

    def _report(self, pair: ImagePair) -> None:
        self._verdicts.add(
            self.photos[pair.a], self.photos[pair.b], f"joined by {len(pair.points)} matches", JOINED
        )

    def _verify(self, photos: list[InputImage], candidates: list[IndexPair]) -> None:
        outcomes = in_parallel(lambda candidate: verify_pair(photos, *candidate), candidates)
        for (a, b), outcome in zip(candidates, outcomes, strict=True):
            if isinstance(outcome, ImagePair):
                self.pairs.append(outcome)
                self._report(outcome)
            else:
                self._verdicts.add(self.photos[a], self.photos[b], *outcome)

    def _across_components(
        self, numbers: Iterable[int], count: int, skipped: set[IndexPair]
    ) -> Iterator[IndexPair]:
        """For each of these photos, the `count` likeliest that lie in other components."""
        components = connected_components(len(self.photos), self.pairs)
        for a in numbers:
            others = (
                b
                for b in self._rankings[a]
                if components[a] != components[b] and _ordered((a, b)) not in skipped
            )
            yield from ((a, b) for b in islice(others, count))

    def _missed(self) -> list[int]:
        """Photos outside the largest component that may yet belong: plain ones, or from one camera."""
        components = connected_components(len(self.photos), self.pairs)
        largest, size = Counter(components).most_common(1)[0]
        radii = {
            photo.radius
            for photo, component in zip(self.photos, components, strict=True)
            if component == largest
        }
        return [
            number
            for number, (photo, component) in enumerate(zip(self.photos, components, strict=True))
            if component != largest
            and (
                size == 1
                or components.count(component) > 1
                or photo.radius in radii
                or len(photo.features) < _FEW_KEYPOINTS
            )
        ]


def _ordered(candidate: IndexPair) -> IndexPair:
    return min(candidate), max(candidate)


def _rankings(photos: list[InputImage]) -> list[list[int]]:
    """For each photo those that look like it, the likeliest first."""
    from whatwhere.words import InvertedFile, Segment, Vocabulary

    sample = np.concatenate([photo.features.descriptors for photo in photos])
    if not len(sample):
        return [[] for _ in photos]
    size = min(_VOCABULARY_SAMPLE, _SAMPLE_A_PHOTO * len(photos))
    vocabulary = Vocabulary.train(np.ascontiguousarray(sample[:: len(sample) // size + 1]))
    unplaced = (replace(photo.features, points=np.zeros_like(photo.features.points)) for photo in photos)
    index = InvertedFile(vocabulary, [Segment.build(vocabulary, enumerate(unplaced))])
    return in_parallel(
        lambda photo: [each.document for each in index.rank(photo.features.descriptors, _RANKED)], photos
    )

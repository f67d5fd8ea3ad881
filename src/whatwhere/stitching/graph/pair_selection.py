"""Which photos to compare.

Beyond a handful, each is compared only with those that share most visual words with it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeAlias

import numpy as np

from whatwhere.simd import in_parallel
from whatwhere.stitching.graph.pair_verification import Link, link
from whatwhere.stitching.graph.spanning_tree import groups_of
from whatwhere.stitching.inputs import InputImage, closer

_HANDFUL = 7
_NEIGHBOURS = 5
_RANKED = 200
_ROUNDS_BETWEEN_GROUPS = 4
_VOCABULARY_SAMPLE = 2**15
_POOR = 400  # keypoints

Pair: TypeAlias = tuple[int, int]


class Pairing:
    """The `links` found among some photos so far. No pair is compared twice in the same way."""

    def __init__(self, photos: list[InputImage]) -> None:
        self.links: list[Link] = []
        self._photos = photos
        self._closer: dict[int, InputImage] = {}
        self._tried: set[Pair] = set()
        is_few = len(photos) <= _HANDFUL
        self._rankings = [list(range(len(photos)))] * len(photos) if is_few else _rankings(photos)
        # At first each photo is a group. Later, near copies no longer crowd the others out of its ranking.
        for count in _HANDFUL if is_few else _NEIGHBOURS, *[1] * _ROUNDS_BETWEEN_GROUPS:
            self.compare(self._strangers(range(len(photos)), count, self._tried))
        self.compare_closely(self._strangers(self._missed(), _HANDFUL if is_few else _NEIGHBOURS, set()))

    def compare(self, pairs: Iterable[Pair]) -> None:
        new = sorted(set(map(_ordered, pairs)) - self._tried)
        self._tried.update(new)
        self.links += filter(None, in_parallel(lambda pair: link(self._photos, *pair), new))

    def compare_closely(self, pairs: Iterable[Pair]) -> None:
        """For photos that should overlap, though `compare` did not link them."""
        new = sorted(set(map(_ordered, pairs)))
        unseen = sorted({number for pair in new for number in pair} - set(self._closer))
        self._closer.update(
            zip(unseen, in_parallel(closer, [self._photos[at] for at in unseen]), strict=True)
        )
        photos = [self._closer.get(number, photo) for number, photo in enumerate(self._photos)]
        self.links += filter(None, in_parallel(lambda pair: link(photos, *pair), new))

    def _strangers(self, numbers: Iterable[int], count: int, skipped: set[Pair]) -> Iterator[Pair]:
        """For each of these photos, the `count` likeliest that lie in other groups."""
        groups = groups_of(len(self._photos), self.links)
        for a in numbers:
            others = (
                b for b in self._rankings[a] if groups[a] != groups[b] and _ordered((a, b)) not in skipped
            )
            yield from ((a, b) for b in islice(others, count))

    def _missed(self) -> list[int]:
        """Photos outside the largest group that may yet belong: plain ones, or of the same camera."""
        groups = groups_of(len(self._photos), self.links)
        largest, size = Counter(groups).most_common(1)[0]
        radii = {photo.radius for photo, group in zip(self._photos, groups, strict=True) if group == largest}
        return [
            number
            for number, (photo, group) in enumerate(zip(self._photos, groups, strict=True))
            if group != largest
            and (size == 1 or groups.count(group) > 1 or photo.radius in radii or len(photo.features) < _POOR)
        ]


def _ordered(pair: Pair) -> Pair:
    return min(pair), max(pair)


def _rankings(photos: list[InputImage]) -> list[list[int]]:
    """For each photo those that look like it, the likeliest first."""
    from whatwhere.words import InvertedFile, Segment, Vocabulary

    sample = np.concatenate([photo.features.descriptors for photo in photos])
    if not len(sample):
        return [[] for _ in photos]
    vocabulary = Vocabulary.train(np.ascontiguousarray(sample[:: len(sample) // _VOCABULARY_SAMPLE + 1]))
    unplaced = (replace(photo.features, points=np.zeros_like(photo.features.points)) for photo in photos)
    index = InvertedFile(vocabulary, [Segment.build(vocabulary, enumerate(unplaced))])
    return in_parallel(
        lambda photo: [each.document for each in index.rank(photo.features.descriptors, _RANKED)], photos
    )

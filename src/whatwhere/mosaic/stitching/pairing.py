"""Which photos to compare, and the groups that their links make.

Beyond a handful, each is compared only with those that share most visual words with it.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from whatwhere.mosaic.stitching.links import Link, link
from whatwhere.mosaic.stitching.photos import Photo
from whatwhere.simd import in_parallel

_HANDFUL = 7
_NEIGHBOURS = 5
_RANKED = 200
_ROUNDS_BETWEEN_GROUPS = 4
_VOCABULARY_SAMPLE = 2**15


class Pairing:
    """The `links` found among some photos so far. No pair is compared twice."""

    def __init__(self, photos: list[Photo]) -> None:
        self.photos = photos
        self.links: list[Link] = []
        self._tried: set[tuple[int, int]] = set()
        if len(photos) <= _HANDFUL:
            self.compare(combinations(range(len(photos)), 2))
            return
        rankings = _rankings(photos)
        # At first each photo is a group. Later, near copies no longer crowd the others out of its ranking.
        for _ in range(1 + _ROUNDS_BETWEEN_GROUPS):
            groups = groups_of(len(photos), self.links)
            pairs = []
            for a, ranking in enumerate(rankings):
                strangers = [b for b in ranking if groups[a] != groups[b] and self._is_new(a, b)]
                pairs += [(a, b) for b in strangers[: 1 if self._tried else _NEIGHBOURS]]
            self.compare(pairs)

    def compare(self, pairs: Iterable[tuple[int, int]]) -> bool:
        """Whether any of the `pairs` gave a new link."""
        new = sorted({(min(a, b), max(a, b)) for a, b in pairs if self._is_new(a, b)})
        self._tried.update(new)
        found = [each for each in in_parallel(lambda pair: link(self.photos, *pair), new) if each]
        self.links += found
        return bool(found)

    def _is_new(self, a: int, b: int) -> bool:
        return (min(a, b), max(a, b)) not in self._tried


def groups_of(count: int, links: Iterable[Link]) -> list[int]:
    """For each photo, the first one that a chain of `links` connects it with."""
    return _join(count, links)[0].tolist()


def spanning_tree(count: int, links: Iterable[Link]) -> list[Link]:
    """Those `links` that connect photos which the ones before them do not."""
    return _join(count, links)[1]


def outward(count: int, links: list[Link]) -> list[tuple[int, int, Link]]:
    """Steps ``(placed, next, link)`` that reach every photo from photo 0 along the strongest links."""
    branches: list[list[Link]] = [[] for _ in range(count)]
    for each in spanning_tree(count, sorted(links, key=lambda each: -each.strength)):
        branches[each.a].append(each)
        branches[each.b].append(each)
    steps, reached = [], [(0, 0)]
    for before, here in reached:
        for each in branches[here]:
            if (there := each.a + each.b - here) != before:
                steps.append((here, there, each))
                reached.append((here, there))
    return steps


def _join(count: int, links: Iterable[Link]) -> tuple[np.ndarray, list[Link]]:
    groups, tree = np.arange(count), []
    for each in links:
        low, high = sorted((groups[each.a], groups[each.b]))
        if low != high:
            groups[groups == high] = low
            tree.append(each)
    return groups, tree


def _rankings(photos: list[Photo]) -> list[list[int]]:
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

"""Replacing an outgrown vocabulary in small steps, so that no add waits for the whole catalog.

Each added view pays for one step, whose files join the draft in the add's own transaction. The next step
follows from what the draft lacks, so any writer can take it. The old index answers until the last.

1. Plan: choose the sample of views, and train the top level of the tree on a few of them.
2. Sample: describe a few views, and sort their descriptors by that top level.
3. Branch: train the tree below a few words of the top level.
4. Graft the branches onto the top level, and in the next step drop them and the sample.
5. Index a few views with the new vocabulary, until none is left.
6. Publish the vocabulary and the segments.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.catalog.store.draft import Draft, DraftLost
from whatwhere.catalog.store.records import FileKind, removed_ids
from whatwhere.catalog.store.transaction import Transaction
from whatwhere.keypoints.features import Features
from whatwhere.lazy import cached_property
from whatwhere.learning.kmeans_uint8 import LENGTH
from whatwhere.words import Segment, Vocabulary

Describe: TypeAlias = Callable[[list[int]], Iterator[tuple[int, Features]]]

VIEWS_A_STEP = 5  # Describing a stored picture costs a third of an add or so.
_WORDS_A_STEP = 2048  # Training so many costs about the same as those views.
_SEGMENT_VIEWS = 64  # Steps extend a segment up to this size, so that publishing leaves few to merge.

_NO_FEATURES = Features(
    np.empty((0, 2), np.float32),
    np.empty(0, np.float32),
    np.empty(0, np.float32),
    np.empty((0, LENGTH), np.uint8),
)


class Plan(NamedTuple):
    """What a retraining settles at its start."""

    sample: list[int]  # the ids of the views to train on, ascending
    words: int
    retrain_above: int  # for the state, once it is published
    top: Vocabulary


class Retraining:
    """The steps of one transaction, which adds the views `new`. `describe` gives any views' features."""

    def __init__(self, change: Transaction, draft: Draft, new: list[int], describe: Describe) -> None:
        self._change, self._draft, self._new, self._describe = change, draft, new, describe

    def begin(self, sizes: dict[int, int], retrain_above: int) -> None:
        """`sizes` has the number of features of each view of the sample."""
        median, words = np.median(list(sizes.values())), Vocabulary.size_for(sum(sizes.values()))
        detailed = [id_ for id_, size in sizes.items() if size >= median]
        described = self._describe(spread(detailed, VIEWS_A_STEP))
        top = Vocabulary.train_top(training_descriptors(described), words)
        numbers = {"sample": np.array(list(sizes)), "counts": np.array([words, retrain_above])}
        self._draft.write("plan", top.to_arrays() | numbers, [])

    def advance(self) -> Vocabulary | None:
        """Take a step for each new view, or publish the draft if it is complete and return its vocabulary."""
        try:
            if self._draft.files("vocabulary") and not self._draft.first_gap("segment", self._stored):
                vocabulary, retrain_above = self._vocabulary, self._plan.retrain_above
                self._draft.publish()
                self._change.set(retrain_above=retrain_above)
                return vocabulary
            for _ in self._new:
                self._step()
        except DraftLost:
            self._draft.discard()
        return None

    def _step(self) -> None:
        draft = self._draft
        if not draft.files("vocabulary"):
            if len(self._plan.top) == self._plan.words:  # The tree has one level.
                draft.write("vocabulary", self._plan.top.to_arrays(), [])
            elif ids := draft.first_gap("sample", [id_ for id_ in self._plan.sample if id_ in self._live]):
                self._sample(ids[:VIEWS_A_STEP])
            elif words := draft.first_gap("branches", list(range(len(self._plan.top)))):
                self._branch(words[: max(1, _WORDS_A_STEP * len(self._plan.top) // self._plan.words)])
            else:
                self._graft()
        elif spent := draft.files("sample", "branches"):
            draft.drop(spent)
        elif ids := draft.first_gap("segment", self._stored + self._new):
            self._index(ids[:VIEWS_A_STEP])

    def _sample(self, ids: list[int]) -> None:
        top, descriptors = self._plan.top, training_descriptors(self._describe(ids))
        words = top.quantise(descriptors).words[:, 0]
        order = np.argsort(words, kind="stable")
        offsets = np.searchsorted(words[order], np.arange(len(top) + 1))
        self._draft.write("sample", {"descriptors": descriptors[order], "offsets": offsets}, ids)

    def _branch(self, words: list[int]) -> None:
        # Verifying the whole sample would take longer than the step. Damage could only move some centres.
        samples = [self._draft.read(file, verify=False) for file in self._draft.files("sample")]
        branches, plan = [], self._plan
        try:
            for word in words:
                parts = [each["descriptors"][slice(*each["offsets"][word : word + 2])] for each in samples]
                descriptors = np.concatenate([_NO_FEATURES.descriptors, *parts])
                branches.append(plan.top.train_branch(word, descriptors, plan.words).to_arrays())
        except (LookupError, TypeError, ValueError) as error:
            raise DraftLost from error
        stacked = {name: np.stack([each[name] for each in branches]) for name in Vocabulary.DTYPES}
        self._draft.write("branches", stacked, words)

    def _graft(self) -> None:
        stacks = map(self._draft.read, self._draft.files("branches"))
        branches = [Vocabulary(*arrays) for stack in stacks for arrays in zip(*stack.values(), strict=True)]
        self._draft.write("vocabulary", self._plan.top.grafted(branches).to_arrays(), [])

    def _index(self, ids: list[int]) -> None:
        # The index must list a removed view until it is erased, although its picture may be gone.
        features = dict(self._describe([id_ for id_ in ids if id_ in self._live]))
        segment = Segment.build(self._vocabulary, ((id_, features.get(id_, _NO_FEATURES)) for id_ in ids))
        previous = [file for file in self._draft.files("segment") if file.first_view < ids[0]][-1:]
        self._draft.merge_segments([file for file in previous if file.views < _SEGMENT_VIEWS], [segment], [])

    @cached_property
    def _plan(self) -> Plan:
        arrays = self._only("plan")
        words, retrain_above = arrays["counts"].tolist()
        return Plan(arrays["sample"].tolist(), words, retrain_above, Vocabulary.from_arrays(arrays))

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary.from_arrays(self._only("vocabulary"))

    @cached_property
    def _stored(self) -> list[int]:
        return self._change.manifest.column("SELECT id FROM views ORDER BY id")

    @cached_property
    def _live(self) -> set[int]:
        return {*self._stored, *self._new}.difference(removed_ids(self._change.manifest))

    def _only(self, kind: FileKind) -> dict[str, NDArray]:
        if len(files := self._draft.files(kind)) != 1:
            raise DraftLost(kind)
        return self._draft.read(files[0])


def spread(ids: list[int], most: int) -> list[int]:
    """Up to `most` of the ids, evenly spaced."""
    count = min(len(ids), most)
    return [ids[at * len(ids) // count] for at in range(count)]


def training_descriptors(described: Iterable[tuple[int, Features]]) -> NDArray[np.uint8]:
    """At least one, although views that are found only by their appearance may have no keypoint."""
    descriptors = np.concatenate([features.descriptors for _, features in described])
    return descriptors if len(descriptors) else np.zeros((1, LENGTH), np.uint8)

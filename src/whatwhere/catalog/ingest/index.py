"""Keeping the index in step with the pictures: a segment for each write, and new vocabularies as it grows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

from whatwhere.catalog.ingest.retraining import VIEWS_A_STEP, Retraining, spread, training_descriptors
from whatwhere.catalog.store.checksums import with_checksums
from whatwhere.catalog.store.draft import Draft
from whatwhere.catalog.store.manifest import State
from whatwhere.catalog.store.packs import erase
from whatwhere.catalog.store.records import (
    batched,
    files,
    read_arrays,
    read_picture,
    removed_ids,
    views,
    vocabulary_file,
)
from whatwhere.catalog.store.transaction import Transaction
from whatwhere.keypoints.features import Features
from whatwhere.progress import no_progress
from whatwhere.recognition.reference import DESCRIPTION_VERSION, Reference, StoredPicture
from whatwhere.simd import stream_in_parallel
from whatwhere.storage import encode_arrays
from whatwhere.words import Segment, Vocabulary
from whatwhere.words.index.vocabulary_tree import MAX_SAMPLE

MAX_VIEWS_WITHOUT_INDEX = 4  # Up to this many views are matched exhaustively.
FULL_SAMPLE = 1024  # views: about a million descriptors, which is all that training can use
#: Small pictures have few descriptors, so up to so many of them are sampled, or words would have long lists.
LARGEST_SAMPLE = 4 * FULL_SAMPLE
_GROWTH = 4  # The vocabulary is trained again when the catalog has grown by this factor.
_NEVER = 2**62
# An object gives the vocabulary this many views, or this share of them if that is more.
_SAMPLE_PER_OBJECT, _SAMPLED_SHARE = 8, 1 / 32


class NewView(NamedTuple):
    label: bytes
    features: Features


def is_outdated(state: State) -> bool:
    """Whether the index holds features other than those that this release would find."""
    return state.retrain_above > 0 and state.description_version != DESCRIPTION_VERSION


def extend(change: Transaction, new: Mapping[int, NewView], expected: int, executor: Executor | None) -> None:
    """Index the views that `change` adds, to a catalog that will soon have `expected` views."""
    if not new:
        return None
    if is_outdated(change.state) or (file := vocabulary_file(change.manifest, change.state)) is None:
        return rebuild(change, new, executor)
    vocabulary, draft = read_arrays(change.manifest, file, Vocabulary), Draft(change)
    at_hand = {id_: view.features for id_, view in new.items()}
    if draft or _is_outgrown(vocabulary, change.state, at_hand, expected):
        stored = change.state.views - len(new)
        if stored <= VIEWS_A_STEP * (expected - stored):  # The steps of this call would describe as many.
            return rebuild(change, new, executor)
        describe = partial(_features, change, at_hand=at_hand, executor=executor)
        retraining = Retraining(change, draft, list(new), describe)
        if draft:
            vocabulary = retraining.advance() or vocabulary
        else:
            sample, sizes = _training_views(_labels(change, new), FULL_SAMPLE), _sizes(change, at_hand)
            retraining.begin({id_: sizes[id_] for id_ in sample}, _limit(len(sample), change.state.views))
    return write_segment(change, Segment.build(vocabulary, at_hand.items()))


def _is_outgrown(vocabulary: Vocabulary, state: State, new: Mapping[int, Features], expected: int) -> bool:
    # A vocabulary of smooth objects has few words, however many views it was trained on.
    is_small = Vocabulary.size_for(max(map(len, new.values()))) > _GROWTH * len(vocabulary)
    return expected > state.retrain_above or (is_small and state.retrain_above != _NEVER)


def rebuild(
    change: Transaction,
    new: Mapping[int, NewView],
    executor: Executor | None,
    on_described: Callable[[int, Features], None] = no_progress,
) -> None:
    """Replace the index by one of the stored pictures, and of the views that `change` adds."""
    change.drop_index()
    Draft(change).discard()
    change.set(description_version=DESCRIPTION_VERSION, retrain_above=0)
    erase(change, removed_ids(change.manifest))
    labels = _labels(change, new)
    ids, at_hand = list(labels), {id_: view.features for id_, view in new.items()}
    if len(ids) <= MAX_VIEWS_WITHOUT_INDEX:
        return

    sample = dict(_features(change, _training_views(labels, FULL_SAMPLE), at_hand, executor, on_described))
    wanted = min(FULL_SAMPLE * MAX_SAMPLE // max(sum(map(len, sample.values())), 1), LARGEST_SAMPLE)
    more = [id_ for id_ in _training_views(labels, max(wanted, FULL_SAMPLE)) if id_ not in sample]
    sample |= _features(change, spread(more, max(wanted - len(sample), 0)), at_hand, executor, on_described)
    vocabulary = Vocabulary.train(training_descriptors(sample.items()))
    change.write_file("vocabulary", encode_arrays(vocabulary.to_arrays()))
    change.set(retrain_above=_limit(len(sample), len(ids)))
    for batch in batched(ids, FULL_SAMPLE):
        features = _features(change, batch, sample | at_hand, executor, on_described)
        write_segment(change, Segment.build(vocabulary, features))


def _limit(sampled: int, count: int) -> int:
    """How many views a vocabulary is good for, if it is trained on `sampled` of `count` views."""
    if sampled >= 0.75 * FULL_SAMPLE:
        return _NEVER
    return count + max(min(_GROWTH * sampled, FULL_SAMPLE) - sampled, count // _GROWTH)


def _labels(change: Transaction, new: Mapping[int, NewView]) -> dict[int, bytes]:
    """The label of each view, stored or new."""
    stored = change.manifest.rows("SELECT id, label FROM views WHERE removed_in IS NULL ORDER BY id")
    return dict(stored) | {id_: view.label for id_, view in new.items()}


def _sizes(change: Transaction, new: Mapping[int, Features]) -> Counter[int]:
    """The number of features of each view, stored or new."""
    sizes = Counter({id_: len(features) for id_, features in new.items()})
    for file in files(change.manifest, "segment"):
        segment = read_arrays(change.manifest, file, Segment)
        sizes.update(dict(zip(segment.documents.tolist(), segment.sizes.tolist(), strict=True)))
    return sizes


def _training_views(labels: Mapping[int, bytes], most: int) -> list[int]:
    """A sample in which no object has many views.

    Words trained on hundreds of like views would split each of their features by its noise. A photo's feature
    would then miss its word and its signature, and the object would sink in every ranking.
    """
    by_label = defaultdict(list)
    for id_, label in labels.items():
        by_label[label].append(id_)
    shares = (
        spread(ids, max(_SAMPLE_PER_OBJECT, int(len(ids) * _SAMPLED_SHARE))) for ids in by_label.values()
    )
    return spread(sorted(id_ for ids in shares for id_ in ids), most)


def write_segment(change: Transaction, segment: Segment) -> None:
    if len(segment):
        first, last = segment.documents[[0, -1]].tolist()
        change.write_file(
            "segment", encode_arrays(with_checksums(segment)), len(segment), range(first, last + 1)
        )


def _features(
    change: Transaction,
    ids: list[int],
    at_hand: Mapping[int, Features],
    executor: Executor | None,
    on_described: Callable[[int, Features], None] = no_progress,
) -> Iterator[tuple[int, Features]]:
    """Each view's features, described again from its stored picture unless they are `at_hand`."""
    manifest = change.manifest
    missing = (view for id_ in ids if id_ not in at_hand for view in views(manifest, "id = ?", id_))
    described = stream_in_parallel(_describe, (read_picture(manifest, view) for view in missing), executor)
    for id_ in ids:
        if (features := at_hand.get(id_)) is None:
            on_described(id_, features := next(described))
        yield id_, features


def _describe(picture: StoredPicture) -> Features:
    return Reference(picture).features

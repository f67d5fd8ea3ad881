"""Keeping the index in step with the pictures: a segment for each write, and new vocabularies as it grows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from whatwhere.catalog.store.checksums import with_checksums
from whatwhere.catalog.store.manifest import State
from whatwhere.catalog.store.packs import erase
from whatwhere.catalog.store.records import (
    batched,
    read_arrays,
    read_picture,
    removed_ids,
    views,
    vocabulary_file,
)
from whatwhere.catalog.store.transaction import Transaction
from whatwhere.keypoints.features import Features
from whatwhere.learning.kmeans_uint8 import LENGTH
from whatwhere.progress import no_progress
from whatwhere.recognition.reference import DESCRIPTION_VERSION, Reference, StoredPicture
from whatwhere.simd import stream_in_parallel
from whatwhere.storage import encode_arrays
from whatwhere.words import Segment, Vocabulary

MAX_VIEWS_WITHOUT_INDEX = 4  # Up to this many views are matched exhaustively.
FULL_SAMPLE = 1024  # views: about a million descriptors, which is all that training can use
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
    is_due = is_outdated(change.state) or expected > change.state.retrain_above
    if is_due or (file := vocabulary_file(change.manifest, change.state)) is None:
        return rebuild(change, new, executor)
    vocabulary = read_arrays(change.manifest, file, Vocabulary)
    # A vocabulary of smooth objects has few words, however many views it was trained on.
    words = Vocabulary.size_for(max(len(view.features) for view in new.values()))
    if words > _GROWTH * len(vocabulary) and change.state.retrain_above != _NEVER:
        return rebuild(change, new, executor)
    features = ((id_, view.features) for id_, view in new.items())
    return write_segment(change, Segment.build(vocabulary, features))


def rebuild(
    change: Transaction,
    new: Mapping[int, NewView],
    executor: Executor | None,
    on_described: Callable[[int, Features], None] = no_progress,
) -> None:
    """Replace the index by one of the stored pictures, and of the views that `change` adds."""
    change.execute("DELETE FROM files WHERE kind IN ('vocabulary', 'segment')")
    change.set(description_version=DESCRIPTION_VERSION, retrain_above=0)
    erase(change, removed_ids(change.manifest))
    labels = {view.id: view.label for view in views(change.manifest, "removed_in IS NULL")}
    labels |= {id_: view.label for id_, view in new.items()}
    ids, at_hand = list(labels), {id_: view.features for id_, view in new.items()}
    if len(ids) <= MAX_VIEWS_WITHOUT_INDEX:
        return

    sample = dict(_features(change, _training_views(labels), at_hand, executor, on_described))
    descriptors = np.concatenate([features.descriptors for features in sample.values()])
    # Views that are found only by their appearance may have no keypoint among them.
    vocabulary = Vocabulary.train(descriptors if len(descriptors) else np.zeros((1, LENGTH), np.uint8))
    change.write_file("vocabulary", encode_arrays(vocabulary.to_arrays()))
    is_last = len(sample) >= 0.75 * FULL_SAMPLE
    room = max(min(_GROWTH * len(sample), FULL_SAMPLE) - len(sample), len(ids) // _GROWTH)
    change.set(retrain_above=_NEVER if is_last else len(ids) + room)
    for batch in batched(ids, FULL_SAMPLE):
        features = _features(change, batch, sample | at_hand, executor, on_described)
        write_segment(change, Segment.build(vocabulary, features))


def _training_views(labels: Mapping[int, bytes]) -> list[int]:
    """A sample in which no object has many views.

    Words trained on hundreds of like views would split each of their features by its noise. A photo's feature
    would then miss its word and its signature, and the object would sink in every ranking.
    """
    by_label = defaultdict(list)
    for id_, label in labels.items():
        by_label[label].append(id_)
    shares = (
        _spread(ids, max(_SAMPLE_PER_OBJECT, int(len(ids) * _SAMPLED_SHARE))) for ids in by_label.values()
    )
    return _spread(sorted(id_ for ids in shares for id_ in ids), FULL_SAMPLE)


def _spread(ids: list[int], most: int) -> list[int]:
    count = min(len(ids), most)
    return [ids[at * len(ids) // count] for at in range(count)]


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
    on_described: Callable[[int, Features], None],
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

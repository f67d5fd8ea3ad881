"""Keeping the index in step with the pictures: a segment for each write, and new vocabularies as it grows."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor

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
from whatwhere.recognition.reference import DESCRIPTION_VERSION, Reference, StoredPicture
from whatwhere.simd import stream_in_parallel
from whatwhere.storage import encode_arrays
from whatwhere.words import Segment, Vocabulary

MAX_VIEWS_WITHOUT_INDEX = 4  # Up to this many views are matched exhaustively.
FULL_SAMPLE = 1024  # views: about a million descriptors, which is all that training can use
_GROWTH = 4  # The vocabulary is trained again when the catalog has grown by this factor.
_NEVER = 2**62


def is_outdated(state: State) -> bool:
    """Whether the index holds features other than those that this release would find."""
    return state.retrain_above > 0 and state.description_version != DESCRIPTION_VERSION


def extend(
    change: Transaction, new: Mapping[int, Features], expected: int, executor: Executor | None
) -> None:
    """Index the views that `change` adds, to a catalog that will soon have `expected` views."""
    if not new:
        return
    is_due = is_outdated(change.state) or expected > change.state.retrain_above
    if is_due or (file := vocabulary_file(change.manifest, change.state)) is None:
        rebuild(change, new, executor)
    else:
        write_segment(change, Segment.build(read_arrays(change.manifest, file, Vocabulary), new.items()))


def rebuild(change: Transaction, new: Mapping[int, Features], executor: Executor | None) -> None:
    """Replace the index by one of the stored pictures, and of the views that `change` adds."""
    change.execute("DELETE FROM files WHERE kind IN ('vocabulary', 'segment')")
    change.set(description_version=DESCRIPTION_VERSION, retrain_above=0)
    erase(change, removed_ids(change.manifest))
    ids = [*(view.id for view in views(change.manifest, "removed_in IS NULL")), *new]
    if len(ids) <= MAX_VIEWS_WITHOUT_INDEX:
        return

    spread = np.linspace(0, len(ids), min(len(ids), FULL_SAMPLE), endpoint=False, dtype=int)
    sample = dict(_features(change, [ids[at] for at in spread], new, executor))
    vocabulary = Vocabulary.train(np.concatenate([features.descriptors for features in sample.values()]))
    change.write_file("vocabulary", encode_arrays(vocabulary.to_arrays()))
    is_last = len(sample) >= 0.75 * FULL_SAMPLE
    change.set(retrain_above=_NEVER if is_last else min(_GROWTH * len(sample), FULL_SAMPLE))
    for batch in batched(ids, FULL_SAMPLE):
        write_segment(
            change, Segment.build(vocabulary, _features(change, batch, {**sample, **new}, executor))
        )


def write_segment(change: Transaction, segment: Segment) -> None:
    if len(segment):
        first, last = segment.documents[[0, -1]].tolist()
        change.write_file(
            "segment", encode_arrays(with_checksums(segment)), len(segment), range(first, last + 1)
        )


def _features(
    change: Transaction, ids: list[int], at_hand: Mapping[int, Features], executor: Executor | None
) -> Iterator[tuple[int, Features]]:
    """Each view's features, described again from its stored picture unless they are `at_hand`."""
    manifest = change.manifest
    missing = (view for id_ in ids if id_ not in at_hand for view in views(manifest, "id = ?", id_))
    described = stream_in_parallel(_describe, (read_picture(manifest, view) for view in missing), executor)
    return ((id_, at_hand[id_] if id_ in at_hand else next(described)) for id_ in ids)


def _describe(picture: StoredPicture) -> Features:
    return Reference(picture).features

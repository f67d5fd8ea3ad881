"""Merging segments of the inverted file, without their removed documents."""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import kernel
from whatwhere.words.index.segment import Segment

Allocate = Callable[[str, tuple[int, ...], np.dtype], NDArray]

_POSTINGS_AT_A_TIME = 2**20


def _in_memory(name: str, shape: tuple[int, ...], dtype: np.dtype) -> NDArray:
    return np.empty(shape, dtype)


def merge(
    segments: Sequence[Segment], removed: Collection[int] = (), allocate: Allocate = _in_memory
) -> Segment:
    """The segment that `Segment.build` would make of the documents that are not `removed`.

    Parameters
    ----------
    segments : sequence of Segment
        All of one vocabulary. A damaged one raises `ArgumentError` before anything is allocated.
    removed : collection of document ids
    allocate : function of ``(name, shape, dtype)``
        Called once for each of the result's arrays, which may be empty. If it returns writable memory
        maps, merging needs memory for the documents and words only, and none for the postings.
    """
    segments = segments or [Segment.empty()]
    for segment in segments:
        segment.check()
    live_masks = [segment.live(removed) for segment in segments]
    words = np.unique(np.concatenate([segment.words for segment in segments]))
    lengths = np.zeros(len(words), np.int64)
    for segment, live in zip(segments, live_masks, strict=True):
        _count_live(segment.offsets, segment.owners, live, np.searchsorted(words, segment.words), lengths)

    kept, starts = np.concatenate(live_masks), lengths.cumsum() - lengths
    directory = {
        "documents": np.concatenate([segment.documents for segment in segments])[kept],
        "sizes": np.concatenate([segment.sizes for segment in segments])[kept],
        "words": words[lengths > 0],
        "offsets": np.append(starts[lengths > 0], lengths.sum()),
    }
    merged = _allocated(directory, allocate)
    renumbered = np.where(kept, kept.cumsum() - 1, -1)
    _fill(merged, segments, renumbered, words, starts)
    return merged


def _allocated(directory: dict[str, NDArray], allocate: Allocate) -> Segment:
    """A segment with this directory, and room for its postings."""
    posting_count = int(directory["offsets"][-1])
    arrays = {}
    for name, dtype in Segment.DTYPES.items():
        length = len(directory[name]) if name in directory else posting_count
        arrays[name] = allocate(name, (length,), np.dtype(dtype))
    for name, values in directory.items():
        arrays[name][:] = values
    return Segment.from_arrays(arrays)


def _fill(
    merged: Segment, segments: Sequence[Segment], renumbered: NDArray, words: NDArray, cursors: NDArray
) -> None:
    """All segments fill one stretch of `merged` before the next, so that each page goes to disk once."""
    _, stretches = np.unique(cursors // _POSTINGS_AT_A_TIME, return_index=True)
    target = merged.signatures, merged.owners, merged.frames
    for first_word, stop_word in pairwise([*words[stretches].tolist(), 2**32]):
        later_documents = renumbered
        for segment in segments:
            first, stop = np.searchsorted(segment.words, [first_word, stop_word])
            offsets, lists = (
                segment.offsets[first : stop + 1],
                np.searchsorted(words, segment.words[first:stop]),
            )
            source = segment.signatures, segment.owners, segment.frames
            _copy_live(offsets, *source, later_documents, lists, cursors, *target)
            later_documents = later_documents[len(segment) :]


@kernel
def _count_live(offsets: NDArray, owners: NDArray, live: NDArray, lists: NDArray, lengths: NDArray) -> None:
    for at in range(len(lists)):
        for posting in range(offsets[at], offsets[at + 1]):
            lengths[lists[at]] += live[owners[posting]]


@kernel
def _copy_live(
    offsets: NDArray,
    signatures: NDArray,
    owners: NDArray,
    frames: NDArray,
    renumbered: NDArray,
    lists: NDArray,
    cursors: NDArray,
    new_signatures: NDArray,
    new_owners: NDArray,
    new_frames: NDArray,
) -> None:
    """Append the live postings of each list at the cursor of the merged list that `lists` names."""
    for at in range(len(lists)):
        cursor = cursors[lists[at]]
        for posting in range(offsets[at], offsets[at + 1]):
            owner = renumbered[owners[posting]]
            if owner >= 0:
                new_signatures[cursor], new_frames[cursor] = signatures[posting], frames[posting]
                new_owners[cursor] = owner
                cursor += 1
        cursors[lists[at]] = cursor

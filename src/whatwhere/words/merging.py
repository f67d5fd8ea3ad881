"""Several segments become one, without their removed documents."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import kernel
from whatwhere.words.segments import Segment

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
    gone = np.fromiter(removed, np.int64)
    lives = [segment.live(gone) for segment in segments]
    words = np.unique(np.concatenate([segment.words for segment in segments]))
    lengths = np.zeros(len(words), np.int64)
    for segment, live in zip(segments, lives, strict=True):
        _count_live(segment.offsets, segment.owners, live, np.searchsorted(words, segment.words), lengths)

    kept = np.concatenate(lives)
    offsets = np.append(0, lengths.cumsum())
    directory = {
        "documents": np.concatenate([segment.documents for segment in segments])[kept],
        "sizes": np.concatenate([segment.sizes for segment in segments])[kept],
        "words": words[lengths > 0],
        "offsets": np.unique(offsets),
    }
    arrays = {
        name: allocate(
            name, (len(directory[name]) if name in directory else int(offsets[-1]),), np.dtype(dtype)
        )
        for name, dtype in Segment.DTYPES.items()
    }
    for name, values in directory.items():
        arrays[name][:] = values
    merged = Segment.from_arrays(arrays)

    new_owners = np.split(
        np.where(kept, kept.cumsum() - 1, -1), np.cumsum([len(live) for live in lives[:-1]], dtype=int)
    )
    cursors = offsets[:-1].copy()
    # All segments fill one stretch of the result before the next, so each page goes to disk once.
    for stretch in np.split(words, np.flatnonzero(np.diff(cursors // _POSTINGS_AT_A_TIME)) + 1):
        for segment, renumbered in zip(segments, new_owners, strict=True):
            if len(stretch):
                first = np.searchsorted(segment.words, stretch[0])
                stop = np.searchsorted(segment.words, stretch[-1], "right")
                lists = np.searchsorted(words, segment.words[first:stop])
                source = segment.signatures, segment.owners, segment.frames
                target = merged.signatures, merged.owners, merged.frames
                _copy_live(segment.offsets[first : stop + 1], *source, renumbered, lists, cursors, *target)
    return merged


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

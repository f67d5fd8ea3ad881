"""Compaction after writes, as in an LSM tree: small files are merged, and removed views are erased."""

import math
import warnings
from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.catalog.ingest.index import MAX_VIEWS_WITHOUT_INDEX, rebuild, write_segment
from whatwhere.catalog.store.draft import Draft
from whatwhere.catalog.store.embeddings import merge_embeddings, small_embedding_files
from whatwhere.catalog.store.manifest import Manifest, State
from whatwhere.catalog.store.packs import erase, repack, small_packs
from whatwhere.catalog.store.records import FileRecord, files, is_slow_to_open, read_arrays, removed_ids
from whatwhere.catalog.store.transaction import Transaction, write_transaction
from whatwhere.errors import CatalogError, WhatwhereWarning
from whatwhere.words import Segment, merge

_Task: TypeAlias = Callable[[Transaction], None]

_FAN_IN = 4  # A merge at least quadruples a segment, so a view's postings are rewritten eight times at most.
_MAX_SEGMENT_VIEWS = 2**16  # 1 GB, which bounds the pause and the spare space that a merge takes
_MAX_REMOVED_FRACTION = 0.25
_MAX_SMALL_PACKS = 64
_MAX_SMALL_EMBEDDING_FILES = 32


class _Backlog(NamedTuple):
    """The work left. Each task shortens one list and lengthens no earlier one, so compaction ends."""

    removed: list[int]
    segments: list[FileRecord]
    small_packs: list[int]
    embedding_files: list[FileRecord]

    @property
    def lengths(self) -> tuple[int, ...]:
        return len(self.removed), len(self.segments), len(self.small_packs), len(self.embedding_files)


def compact_if_due(manifest: Manifest) -> None:
    """Run the merges that are due. The preceding write is committed, so a failure is only a warning."""
    try:
        _run_tasks(manifest, thorough=False)
    except CatalogError as error:
        warnings.warn(f"the change is saved, but merging must wait: {error}", WhatwhereWarning, stacklevel=2)


def compact(manifest: Manifest) -> None:
    """Erase every removed view, merge into as few files as their size allows, and shrink the manifest."""
    _run_tasks(manifest, thorough=True)
    with manifest.reading():
        slow = [file for file in files(manifest, "segment") if is_slow_to_open(manifest, file)]
    for file in slow:
        with write_transaction(manifest) as change:
            if file in files(manifest, "segment"):  # Another writer may have merged it meanwhile.
                _merge(change, [file], [])
    if manifest.has_free_pages():
        with write_transaction(manifest):
            manifest.vacuum()


def _run_tasks(manifest: Manifest, thorough: bool) -> None:
    generation = None  # after the last task
    lengths: tuple[int, ...] = ()  # of the backlog before it
    while _next_task(*_backlog(manifest), thorough):
        with write_transaction(manifest) as change:
            state, backlog = _backlog(manifest)
            if state.generation == generation and backlog.lengths >= lengths:
                raise manifest.corruption("merging makes no progress")
            generation, lengths = state.generation + 1, backlog.lengths
            if not (task := _next_task(state, backlog, thorough)):  # Another writer has done it meanwhile.
                return
            task(change)


def _backlog(manifest: Manifest) -> tuple[State, _Backlog]:
    with manifest.reading():
        removed, segments = sorted(removed_ids(manifest)), files(manifest, "segment")
        backlog = _Backlog(removed, segments, small_packs(manifest), files(manifest, "embeddings"))
        return manifest.state(), backlog


def _next_task(state: State, backlog: _Backlog, thorough: bool) -> _Task | None:
    removed, segments, packs, embedding_files = backlog
    if state.views <= MAX_VIEWS_WITHOUT_INDEX and (segments or removed):
        return partial(rebuild, new={}, executor=None)
    for start, segment in enumerate(segments):
        run = _longest_run(segments[start:])
        if len(run) > 1 and (thorough or _FAN_IN * segment.views <= sum(file.views for file in run)):
            return partial(_merge, run=run, removed=_within(removed, run))
        if (gone := _within(removed, [segment])) and (
            thorough or len(gone) >= _MAX_REMOVED_FRACTION * segment.views
        ):
            return partial(_merge, run=[segment], removed=gone)
    if len(packs) > (1 if thorough else _MAX_SMALL_PACKS):
        return partial(repack, packs=packs)
    if len(run := small_embedding_files(embedding_files)) > (1 if thorough else _MAX_SMALL_EMBEDDING_FILES):
        return partial(merge_embeddings, run=run)
    return None


def _longest_run(segments: list[FileRecord]) -> list[FileRecord]:
    """The longest prefix of `segments` that fits in one merged segment."""
    totals = accumulate(file.views for file in segments)
    return segments[: sum(total <= _MAX_SEGMENT_VIEWS for total in totals)]


def _within(ids: list[int], run: list[FileRecord]) -> list[int]:
    return ids[bisect_left(ids, run[0].first_view) : bisect_left(ids, run[-1].end_view)]


def _merge(change: Transaction, run: list[FileRecord], removed: list[int]) -> None:
    def allocate(_: str, shape: tuple[int, ...], dtype: np.dtype) -> NDArray:
        return np.ndarray(shape, dtype, change.manifest.store.scratch(math.prod(shape) * dtype.itemsize))

    # They are verified first, or the merged file would give their damage a valid checksum.
    segments = [read_arrays(change.manifest, file, Segment, verify=True) for file in run]
    write_segment(change, merge(segments, removed, allocate))
    for file in run:
        change.drop_file(file.number)
    erase(change, removed)
    Draft(change).erase(removed)

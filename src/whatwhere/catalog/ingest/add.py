"""Adding pictures: skip the known, describe the new on any workers, and commit them a batch at a time."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, Literal, NamedTuple

from whatwhere.catalog import objects
from whatwhere.catalog.ingest import index
from whatwhere.catalog.ingest.labels import Source
from whatwhere.catalog.reports import AddReport, Outcome
from whatwhere.catalog.snapshot import ReferenceCache
from whatwhere.catalog.store import compaction
from whatwhere.catalog.store.manifest import UPGRADE_TO_VERSION_2, Manifest, to_blob
from whatwhere.catalog.store.packs import write_pictures
from whatwhere.catalog.store.transaction import Transaction, write_transaction
from whatwhere.errors import CatalogError, ImageError, WhatwhereError
from whatwhere.image import ImageLike, load, name_of
from whatwhere.image.batch import SerialisedImage
from whatwhere.recognition.grade import Grade
from whatwhere.recognition.reference import Reference, prepare
from whatwhere.results import Progress
from whatwhere.simd import in_parallel, stream_in_parallel

_BATCH = 256  # Pictures per commit, which is the most that an interruption loses.
# The first batch is large enough to train the final vocabulary, so that no picture is described twice.
_FIRST_BATCH = index.FULL_SAMPLE


class _Job(NamedTuple):
    order: int  # its place in the order of work
    digest: bytes
    picture: SerialisedImage
    mask: SerialisedImage | None


class _Prepared(NamedTuple):
    order: int
    digest: bytes
    reference: Reference


class Ingestion:
    """One call of `Catalog.add`. With `shares_labels`, pictures that share a label are views of one object.

    `grader` takes a view's id, and its reference if that is at hand, as it is with `grades_at_once`.
    """

    def __init__(
        self,
        manifest: Manifest,
        cache: ReferenceCache,
        sources: list[Source],
        *,
        shares_labels: bool,
        mask: ImageLike | None,
        metadata: Mapping[str, Any] | None,
        executor: Executor | None,
        progress: Progress | None,
        grader: Callable[[int, Reference | None], Grade],
        grades_at_once: bool,
    ) -> None:
        self._grader, self._grades_at_once = grader, grades_at_once
        self._manifest, self._cache, self._shares_labels = manifest, cache, shares_labels
        self._executor, self._progress = executor, progress
        self._metadata = None if metadata is None else objects.to_json(metadata)
        self._mask = None if mask is None else SerialisedImage.of(mask)
        self._mask_digest = b"" if self._mask is None else _digest(self._mask)
        self._positions = _sample_first(len(sources))
        self._sources = [sources[position] for position in self._positions]
        self._label_clashes = {} if shares_labels else self._find_label_clashes()
        self._outcomes: dict[int, Outcome] = {}
        self._done = self._added = 0

    def run(self) -> AddReport:
        for end, batch in groupby(self._prepared(), _end_of_batch):
            self._commit(list(batch), seen=min(end, len(self._sources)))
        return AddReport([self._outcomes[position] for position in range(len(self._sources))])

    def _jobs(self) -> Iterator[_Job]:
        for order, source in enumerate(self._sources):
            try:
                picture = SerialisedImage.of(source.image)
                digest = _digest(picture, self._mask_digest)
            except ImageError as error:
                self._record_outcome(order, error)
            else:
                if self._should_store(order, digest):
                    yield _Job(order, digest, picture, self._mask)
                    continue
            self._count_one()

    def _prepared(self) -> Iterator[_Prepared]:
        jobs = self._jobs() if len(self._sources) > 1 else list(self._jobs())  # One job may use all threads.
        for order, digest, result in stream_in_parallel(_prepare, jobs, self._executor):
            self._count_one()
            if isinstance(result, ImageError):
                self._record_outcome(order, result)
            else:
                yield _Prepared(order, digest, result)

    def _commit(self, batch: list[_Prepared], seen: int) -> None:
        with write_transaction(self._manifest) as change:
            new = self._store(change, batch)
            self._added += len(new)
            # A vocabulary that the rest will outgrow is replaced now, while there is less to describe again.
            to_come = (len(self._sources) - seen) * self._added // seen
            features = {view: prepared.reference.features for view, prepared in new.items()}
            index.extend(change, features, change.state.views + to_come, self._executor)
        compaction.compact_if_due(self._manifest)
        self._grade(new)

    def _grade(self, new: dict[int, _Prepared]) -> None:
        """Attach the grades. This follows the commit, so that look-alikes within the batch are found too."""
        graders: list[Callable[[], Grade]] = [partial(self._grader, view, None) for view in new]
        if self._grades_at_once:
            grades = in_parallel(lambda view: self._grader(view, new[view].reference), list(new))
            graders = [partial(replace, grade) for grade in grades]
        for prepared, grader in zip(new.values(), graders, strict=True):
            position = self._positions[prepared.order]
            self._outcomes[position] = replace(self._outcomes[position], _grader=grader)

    def _store(self, change: Transaction, batch: list[_Prepared]) -> dict[int, _Prepared]:
        """Check each picture again under the writer's lock, and store those that pass."""
        stored_digests: dict[str, set[bytes]] = defaultdict(set)
        new, rows = {}, []
        for order, digest, reference in batch:
            label = self._sources[order].label
            if not self._should_store(order, digest, stored_digests[label]):
                continue
            is_new_object = not (stored_digests[label] or objects.exists(self._manifest, label))
            if is_new_object or self._metadata is not None:
                change.put("objects", (to_blob(label), self._metadata or "{}"))
            view, state = change.state.next_view, change.state
            change.set(next_view=view + 1, views=state.views + 1, objects=state.objects + is_new_object)
            stored_digests[label].add(digest)
            new[view] = _Prepared(order, digest, reference)
            rows.append((view, to_blob(label), digest, reference.stored))
            self._cache.put(digest, reference)
            self._record_outcome(order, "added")
        write_pictures(change, rows)
        _record_textureless(
            change, {view: each.reference for view, each in new.items() if each.reference.is_textureless}
        )
        return new

    def _should_store(self, order: int, digest: bytes, uncommitted: Collection[bytes] = ()) -> bool:
        """Whether to store a picture. If not, its outcome is recorded.

        `uncommitted` holds the digests that this batch has already stored under the same label.
        """
        image, label = self._sources[order]
        if digest in uncommitted or objects.has_view(self._manifest, label, digest):
            self._record_outcome(order, "unchanged")
        elif not self._shares_labels and (uncommitted or objects.exists(self._manifest, label)):
            self._record_outcome(
                order, _clash(image, label, "belongs to another picture in the catalog: remove that")
            )
        elif clashes := [
            name for other, name in self._label_clashes.get(label, {}).items() if other != digest
        ]:
            self._record_outcome(order, _clash(image, label, f"is also that of {clashes[0]}: rename one"))
        else:
            return True
        return False

    def _find_label_clashes(self) -> dict[str, dict[bytes, str]]:
        """For each label that several files would get, the name of a file for each digest."""
        uses = Counter(source.label for source in self._sources)
        clashes: dict[str, dict[bytes, str]] = defaultdict(dict)
        for image, label in self._sources:
            if uses[label] > 1:
                with suppress(ImageError):  # reported in its turn
                    clashes[label][_digest(SerialisedImage.of(image), self._mask_digest)] = name_of(image)
        return clashes

    def _record_outcome(self, order: int, status: Literal["added", "unchanged"] | WhatwhereError) -> None:
        image, label = self._sources[order]
        if isinstance(status, WhatwhereError):
            error = type(status)(str(status))  # without the traceback, which holds the pixels
            outcome = Outcome(name_of(image), label, "refused", error)
        else:
            outcome = Outcome(name_of(image), label, status)
        self._outcomes[self._positions[order]] = outcome

    def _count_one(self) -> None:
        self._done += 1
        if self._progress is not None:
            self._progress(self._done, len(self._sources))


def _record_textureless(change: Transaction, textureless: Mapping[int, Reference]) -> None:
    for statement in UPGRADE_TO_VERSION_2 if textureless else ():
        change.execute(statement)
    for view, reference in textureless.items():
        change.put("plain_views", (view, len(reference.features)))


def _end_of_batch(prepared: _Prepared) -> int:
    return max(_FIRST_BATCH, (prepared.order // _BATCH + 1) * _BATCH)


def _sample_first(count: int) -> list[int]:
    """An order of work whose first batch, on which a vocabulary may be trained, is spread over all."""
    stride = max(1, count // _FIRST_BATCH)
    return sorted(range(count), key=lambda position: position % stride != 0)


def _digest(picture: SerialisedImage, mask_digest: bytes = b"") -> bytes:
    """A hash of a file's bytes, or of the pixels of what is no file."""
    digest = hashlib.sha256(mask_digest)
    if isinstance(picture.content, bytes | bytearray):
        digest.update(picture.content)
    else:
        loaded = load(picture.content, colour=True)
        for part in repr(loaded.size).encode(), loaded.pixels, b"" if loaded.mask is None else loaded.mask:
            digest.update(bytes(part))
    return digest.digest()


def _clash(image: ImageLike, label: str, problem: str) -> CatalogError:
    return CatalogError(
        f"{name_of(image)}: its label {label!r} {problem}, or give the label explicitly to gather views"
    )


def _prepare(job: _Job) -> tuple[int, bytes, Reference | ImageError]:
    """Decode and describe one picture, on a worker."""
    try:
        with job.picture.opened() as image:
            return job.order, job.digest, prepare(image, job.mask.content if job.mask else None)
    except ImageError as error:
        cause = str(error).replace(name_of(job.mask.content), job.mask.name) if job.mask else str(error)
        return job.order, job.digest, ImageError(cause)

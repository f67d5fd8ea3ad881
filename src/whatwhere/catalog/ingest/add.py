"""Adding pictures: skip the known, describe the new on any workers, and commit them a batch at a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, Literal, NamedTuple

from whatwhere.catalog import networks, objects
from whatwhere.catalog.ingest import embedding_index, index
from whatwhere.catalog.ingest.sources import Content, Source, SourceReader
from whatwhere.catalog.reports import AddReport, Outcome, RemovedView
from whatwhere.catalog.snapshot import ReferenceCache
from whatwhere.catalog.store import compaction
from whatwhere.catalog.store.manifest import UPGRADE_TO_VERSION_2, Manifest, to_blob
from whatwhere.catalog.store.origins import Origin, read_origins, write_origins
from whatwhere.catalog.store.outlines import write_outline
from whatwhere.catalog.store.packs import write_pictures
from whatwhere.catalog.store.transaction import Transaction, write_transaction
from whatwhere.errors import ArgumentError, CatalogError, ImageError, WhatwhereError
from whatwhere.image import ImageLike, load_masked, name_of
from whatwhere.image.io.loading import cut_out
from whatwhere.lazy import cached_property
from whatwhere.recognition.embedding import EMBEDDING_VERSION, Embedding, embed
from whatwhere.recognition.grade import Grade
from whatwhere.recognition.reference import Reference, prepare
from whatwhere.results import Progress
from whatwhere.simd import in_parallel, stream_in_parallel
from whatwhere.words.index.vocabulary_tree import MAX_SAMPLE

_BATCH = 256  # Pictures per commit, which is the most that an interruption loses.
# The first batch is large enough to train the final vocabulary, so that no picture is described twice.
_FIRST_BATCH = index.FULL_SAMPLE


class _Job(NamedTuple):
    order: int  # its place in the order of work
    content: Content
    region: Sequence[float] | None
    restores: RemovedView | None
    is_neural: bool
    embeds: bool


class _Prepared(NamedTuple):
    order: int
    digest: bytes
    reference: Reference
    embedding: Embedding | None


class Ingestion:
    """One call of `Catalog.add`. Every new view goes through it, also a replacement or a restored one.

    `grader` takes a view's id, and its reference if that is at hand, as it is with `grades_at_once`.
    """

    def __init__(
        self,
        manifest: Manifest,
        cache: ReferenceCache,
        sources: list[Source],
        *,
        grader: Callable[[int, Reference | None], Grade],
        mask: ImageLike | None = None,
        executor: Executor | None = None,
        progress: Progress | None = None,
        grades_at_once: bool = False,
        neural: bool | None = None,
        defers_embeddings: bool = False,
    ) -> None:
        self._neural, self._defers_embeddings = neural, defers_embeddings
        self._grader, self._grades_at_once = grader, grades_at_once
        self._manifest, self._cache, self._reader = manifest, cache, SourceReader(mask)
        self._executor, self._progress = executor, progress
        self._positions = _sample_first(len(sources))
        labels = {label: objects.resolve(manifest, label) for label in {source.label for source in sources}}
        self._sources = [sources[at]._replace(label=labels[sources[at].label]) for at in self._positions]
        self._label_clashes = self._find_label_clashes()
        self._outcomes: dict[int, Outcome] = {}
        self._done = self._added = 0

    def run(self) -> AddReport:
        for batch in _batches(self._prepared()):
            self._commit(batch, seen=min(_end_of_batch(batch[-1]), len(self._sources)))
        self._update_metadata()
        return AddReport([self._outcomes[position] for position in range(len(self._sources))])

    @cached_property
    def _is_neural(self) -> bool:
        """Settled at the first new picture, so that a call which stores none needs no weights."""
        if self._neural is False and self._manifest.embedding_version() is not None:
            raise networks.refusal_without_networks(self._manifest)
        if is_neural := networks.embeds_new_views(self._manifest, self._neural):
            embedding_index.renew(self._manifest, self._executor)
        return is_neural

    def _jobs(self) -> Iterator[_Job]:
        for order, source in enumerate(self._sources):
            try:
                content = self._reader.read(source)
            except ImageError as error:
                self._record_outcome(order, error)
            else:
                if self._should_store(order, content.digest, as_exported=content.as_exported):
                    embeds = self._is_neural and not self._defers_embeddings
                    yield _Job(order, content, source.region, source.restores, self._is_neural, embeds)
                    continue
            self._count_one()

    def _prepared(self) -> Iterator[_Prepared]:
        jobs = self._jobs() if len(self._sources) > 1 else list(self._jobs())  # One job may use all threads.
        for order, digest, result in stream_in_parallel(_prepare, jobs, self._executor):
            self._count_one()
            if isinstance(result, WhatwhereError):
                self._record_outcome(order, result)
            else:
                yield _Prepared(order, digest, *result)

    def _commit(self, batch: list[_Prepared], seen: int) -> None:
        with write_transaction(self._manifest) as change:
            self._check_still_fits(change)
            new = self._store(change, batch)
            embeddings = {view: each.embedding for view, each in new.items() if each.embedding is not None}
            embedding_index.extend(change, embeddings)
            if new and self._is_neural and self._defers_embeddings:
                embedding_index.defer(change)
            self._added += len(new)
            # A vocabulary that the rest will outgrow is replaced now, while there is less to describe again.
            to_come = (len(self._sources) - seen) * self._added // seen
            sources = {view: self._sources[prepared.order] for view, prepared in new.items()}
            views = {
                view: index.NewView(to_blob(sources[view].label), new[view].reference.features)
                for view in new
            }
            index.extend(change, views, change.state.views + to_come, self._executor)
            # This comes last, as a new index rewrites the rows of the views that it finds stored.
            objects.remove_views(
                change, {each.replaces for each in sources.values() if each.replaces is not None}
            )
        compaction.compact_if_due(self._manifest)
        self._grade(new)

    def _check_still_fits(self, change: Transaction) -> None:
        """Every view has an embedding of one version, or none has."""
        allowed = (EMBEDDING_VERSION, embedding_index.DEFERRED) if self._is_neural else (None,)
        if change.state.next_view and self._manifest.embedding_version() not in allowed:
            raise CatalogError(
                f"{self._manifest.store.name}: another writer has changed how it uses the networks: try again"
            )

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
        new, rows, origins = {}, [], {}
        metadata: dict[str, dict[str, Any]] = {}
        for prepared in batch:
            order, digest, reference, _ = prepared
            source, label = self._sources[order], self._sources[order].label
            if not self._should_store(order, digest, stored_digests[label]):
                continue
            is_new_object = not (stored_digests[label] or objects.exists(self._manifest, label))
            if label not in metadata and (is_new_object or source.metadata):
                metadata[label] = {} if is_new_object else objects.get(self._manifest, label).metadata
            if source.metadata:
                metadata[label].update(source.metadata)
            view, state = change.state.next_view, change.state
            change.set(next_view=view + 1, views=state.views + 1, objects=state.objects + is_new_object)
            stored_digests[label].add(digest)
            new[view] = prepared
            rows.append((view, to_blob(label), digest, reference.stored))
            origins[view] = self._origin(source, view)
            self._cache.put(digest, reference)
            self._record_outcome(order, "added")
        for label, merged in metadata.items():
            objects.write_metadata(change, label, merged)
        write_pictures(change, rows)
        write_origins(change, origins)
        _record_textureless(
            change, {view: each for view, each in new.items() if each.reference.is_textureless}
        )
        return new

    def _origin(self, source: Source, view: int) -> Origin:
        if source.restores is not None:
            return Origin(source.restores.file, source.restores.position)
        if source.replaces is not None:
            view = read_origins(self._manifest, [source.replaces])[source.replaces].position
        return Origin(source.file, view)

    def _update_metadata(self) -> None:
        """Store the metadata that came with pictures that were there already."""

        def outdated() -> Iterator[tuple[int, Source, dict[str, Any]]]:
            for position, source in zip(self._positions, self._sources, strict=True):
                if source.metadata and self._outcomes[position].status == "unchanged":
                    entry = objects.find(self._manifest, source.label)
                    if entry and objects.differs(entry.metadata, source.metadata):
                        yield position, source, entry.metadata

        if next(outdated(), None):
            merged: dict[str, dict[str, Any]] = {}
            with write_transaction(self._manifest) as change:
                for position, source, stored in outdated():
                    merged.setdefault(source.label, stored).update(source.metadata)
                    self._outcomes[position] = replace(self._outcomes[position], status="updated")
                for label, metadata in merged.items():
                    objects.write_metadata(change, label, metadata)

    def _should_store(
        self,
        order: int,
        digest: bytes,
        uncommitted: Collection[bytes] = (),
        as_exported: tuple[int, int] | None = None,
    ) -> bool:
        """Whether to store a picture. If not, its outcome is recorded.

        `uncommitted` holds the digests that this batch has already stored under the same label.
        """
        source = self._sources[order]
        image, label, same = source.image, source.label, self._same_views(source.label, digest, as_exported)
        if source.replaces is not None and (problem := self._obstacle_to_replacing(source, same)):
            self._record_outcome(order, CatalogError(f"{name_of(image)}: {problem}"))
        elif digest in uncommitted or same:
            self._record_outcome(order, "unchanged")
        elif source.is_view:
            return True
        elif uncommitted or objects.exists(self._manifest, label):
            self._record_outcome(
                order, _clash(image, label, "belongs to another picture in the catalog: sync or replace that")
            )
        elif clashes := [
            name for other, name in self._label_clashes.get(label, {}).items() if other != digest
        ]:
            self._record_outcome(order, _clash(image, label, f"is also that of {clashes[0]}: rename one"))
        else:
            return True
        return False

    def _same_views(self, label: str, digest: bytes, as_exported: tuple[int, int] | None) -> list[int]:
        query, blob = "SELECT id FROM views WHERE label = ? AND removed_in IS NULL AND ", to_blob(label)
        same = self._manifest.column(query + "digest = ?", blob, digest)
        if same or as_exported is None:
            return same
        return self._manifest.column(query + "jpeg_bytes = ? AND checksum = ?", blob, *as_exported)

    def _obstacle_to_replacing(self, source: Source, same: list[int]) -> str | None:
        query = "SELECT 1 FROM views WHERE id = ? AND label = ? AND removed_in IS NULL"
        if not self._manifest.rows(query, source.replaces, to_blob(source.label)):
            return f"another writer has changed {source.label!r}: try again"
        if same and source.replaces not in same:
            return f"it is another view of {source.label!r} already: remove the unwanted view instead"
        return None

    def _find_label_clashes(self) -> dict[str, dict[bytes, str]]:
        """For each label that several files would get, the name of a file for each digest."""
        named = [source for source in self._sources if not source.is_view]
        uses = Counter(source.label for source in named)
        clashes: dict[str, dict[bytes, str]] = defaultdict(dict)
        for source in named:
            if uses[source.label] > 1:
                with suppress(ImageError):  # reported in its turn
                    clashes[source.label][self._reader.read(source).digest] = name_of(source.image)
        return clashes

    def _record_outcome(self, order: int, status: Literal["added", "unchanged"] | WhatwhereError) -> None:
        source = self._sources[order]
        if isinstance(status, WhatwhereError):
            outcome = Outcome(name_of(source.image), source.label, "refused", source.refusal(status))
        else:
            outcome = Outcome(name_of(source.image), source.label, status)
        self._outcomes[self._positions[order]] = outcome

    def _count_one(self) -> None:
        self._done += 1
        if self._progress is not None:
            self._progress(self._done, len(self._sources))


def _record_textureless(change: Transaction, textureless: Mapping[int, _Prepared]) -> None:
    is_upgrade = textureless and not change.manifest.allows_textureless_views()
    for statement in UPGRADE_TO_VERSION_2 if is_upgrade else ():
        change.execute(statement)
    for view, (_, digest, reference, _) in textureless.items():
        change.put("plain_views", (view, len(reference.features)))
        write_outline(change, view, digest, reference.shape.to_bytes())


def _batches(pictures: Iterator[_Prepared]) -> Iterator[list[_Prepared]]:
    """The first batch goes on while its pictures are too small to train a large vocabulary."""
    batch, wanted = list[_Prepared](), MAX_SAMPLE // 2
    for end, part in groupby(pictures, _end_of_batch):
        batch += (new := list(part))
        wanted -= sum(len(each.reference.features) for each in new)
        if wanted <= 0 or end >= index.LARGEST_SAMPLE:
            yield batch
            batch = []
    if batch:
        yield batch


def _end_of_batch(prepared: _Prepared) -> int:
    return max(_FIRST_BATCH, (prepared.order // _BATCH + 1) * _BATCH)


def _sample_first(count: int) -> list[int]:
    """An order of work whose first batch, on which a vocabulary may be trained, is spread over all."""
    stride = max(1, count // _FIRST_BATCH)
    return sorted(
        range(count), key=lambda position: min(position % stride, index.LARGEST_SAMPLE // _FIRST_BATCH)
    )


def _clash(image: ImageLike, label: str, problem: str) -> CatalogError:
    return CatalogError(
        f"{name_of(image)}: its label {label!r} {problem}, or give the label explicitly to gather views"
    )


def _prepare(job: _Job) -> tuple[int, bytes, tuple[Reference, Embedding | None] | WhatwhereError]:
    """Decode and describe one picture, on a worker."""
    picture, mask, digest, _ = job.content
    try:
        reference = _reference(job)
    except (ImageError, ArgumentError) as error:  # A region may lie outside this picture only.
        cause = str(error).replace(name_of(mask.content), mask.name) if mask else str(error)
        return job.order, digest, type(error)(cause.replace(name_of(picture.content), picture.name))
    return job.order, digest, (reference, embed(reference) if job.embeds else None)


def _reference(job: _Job) -> Reference:
    if job.restores is not None:
        reference = Reference(job.restores.picture)
        reference.is_textureless = job.restores.is_textureless
        return reference
    with job.content.picture.opened() as image:
        mask = job.content.mask.content if job.content.mask else None
        if job.region is None:
            return prepare(image, mask, neural=job.is_neural)
        photo = image if mask is None else load_masked(image, mask, colour=True)
        return prepare(cut_out(photo, job.region, colour=True), None, "its region", neural=job.is_neural)

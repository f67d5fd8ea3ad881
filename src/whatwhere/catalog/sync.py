"""Making a catalog follow a folder or a product list: compare the two, plan the changes, and make them.

Pictures are known by their digests, which show what is unchanged, renamed or moved. An edited picture is
known by its label and the name of its file.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from whatwhere.catalog import edits, objects
from whatwhere.catalog.ingest.labels import Labelled
from whatwhere.catalog.ingest.sources import Source, SourceReader
from whatwhere.catalog.reports import AddReport, SyncChange, SyncReport
from whatwhere.catalog.store import compaction
from whatwhere.catalog.store.manifest import Manifest, to_label, to_metadata
from whatwhere.catalog.store.origins import NO_FILE, read_origins
from whatwhere.catalog.store.transaction import write_transaction
from whatwhere.errors import CatalogError, ImageError, WhatwhereError
from whatwhere.image import name_of
from whatwhere.results import Progress
from whatwhere.simd import stream_in_parallel

_Key = bytes | tuple[int, int]  # a digest, or the length and checksum of an exported picture


class _Wanted(NamedTuple):
    source: Source
    keys: tuple[_Key, ...]


class _Stored(NamedTuple):
    position: int
    id: int
    keys: tuple[_Key, ...]
    file: bytes


@dataclass
class _Object:
    """What the catalog and the source hold under one label."""

    stored: list[_Stored] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)
    wanted: list[_Wanted] = field(default_factory=list)
    has_refusal: bool = False  # A picture that cannot be read is no sign that a view has gone.

    @property
    def is_listed(self) -> bool:
        return bool(self.wanted) or self.has_refusal


class _Surplus(NamedTuple):
    """Views that the source lacks. If it has them under another label, they have `moved_to` that."""

    label: str
    ids: list[int]
    is_whole: bool
    moved_to: str | None = None


class Sync:
    """One call of `Catalog.sync`. Making it reads the source and the catalog, and changes nothing."""

    def __init__(self, manifest: Manifest, listed: Labelled, remove: bool, progress: Progress | None) -> None:
        self._manifest, self._columns, self._removes = manifest, listed.keys, remove
        self._objects: dict[str, _Object] = defaultdict(_Object)
        self._refusals: list[SyncChange] = []
        self._renames: dict[str, str] = {}
        self._updates: dict[str, dict[str, Any]] = {}
        self._new: list[Source] = []
        self._surplus: list[_Surplus] = []
        self._unchanged = 0
        self._read_catalog()
        self._read_source(listed.sources, progress)
        self._labels_by_key: dict[_Key, list[str]] = defaultdict(list)
        for label, each in self._objects.items():
            stored = {key for view in each.stored for key in view.keys}
            for key in (
                key for picture in each.wanted if stored.isdisjoint(picture.keys) for key in picture.keys
            ):
                self._labels_by_key[key].append(label)
        self._plan_renames()
        for label, each in self._objects.items():
            self._plan_views(label, each)
            self._plan_metadata(label, each)

    def plan(self) -> SyncReport:
        return self._report([None] * len(self._new))

    def run(self, add: Callable[[list[Source]], AddReport]) -> SyncReport:
        """Removals come last, so that an interruption never leaves an object without its new picture."""
        self._edit_objects()
        errors = [outcome.error for outcome in add(self._new).outcomes]
        failed = {source.label for source, error in zip(self._new, errors, strict=True) if error}
        self._surplus = [each for each in self._surplus if failed.isdisjoint((each.label, each.moved_to))]
        self._remove_views()
        return self._report(errors)

    def _read_catalog(self) -> None:
        query = "SELECT id, label, digest, jpeg_bytes, checksum FROM views WHERE removed_in IS NULL"
        with self._manifest.reading():
            rows, views = self._manifest.rows("SELECT * FROM objects"), self._manifest.rows(query)
            origins = read_origins(self._manifest, [view[0] for view in views])
        for label, metadata in rows:
            self._objects[to_label(label)].metadata = to_metadata(metadata)
        for view, label, digest, length, checksum in views:
            file, position = origins[view]
            self._objects[to_label(label)].stored.append(
                _Stored(position, view, (digest, (length, checksum)), file)
            )

    def _read_source(self, sources: list[Source], progress: Progress | None) -> None:
        def keys_of(source: Source) -> tuple[_Key, ...] | WhatwhereError:
            try:
                content = reader.read(source)
            except ImageError as error:
                return source.refusal(error)
            return (content.digest, content.as_exported) if content.as_exported else (content.digest,)

        reader, unlabelled = SourceReader(), set()
        stored = {objects.normalise(label): label for label in self._objects} | {
            each: each for each in self._objects
        }
        for done, (source, keys) in enumerate(
            zip(sources, stream_in_parallel(keys_of, sources), strict=True), 1
        ):
            normal = objects.normalise(source.label)
            source = source._replace(label=stored.get(source.label) or stored.get(normal, normal))
            if isinstance(keys, WhatwhereError):
                self._refuse(source, keys)
                unlabelled.add(source.file if source.label not in stored else None)
            else:
                self._objects[source.label].wanted.append(_Wanted(source, keys))
            if progress is not None:
                progress(done, len(sources))
        for each in self._objects.values():
            # A row whose label is lost or mangled still stands for the object that has its file.
            each.has_refusal |= any(view.file in unlabelled for view in each.stored)
            self._refuse_clashes(each)

    def _refuse_clashes(self, each: _Object) -> None:
        """Different files whose names give one label are refused, unless they are stored already."""
        if len({picture.keys for picture in each.wanted if not picture.source.is_view}) > 1:
            known = {key for view in each.stored for key in view.keys}
            for source in (picture.source for picture in each.wanted if known.isdisjoint(picture.keys)):
                problem = f"its label {source.label!r} is also that of another file: rename one"
                self._refuse(source, CatalogError(f"{name_of(source.image)}: {problem}"))
            each.wanted = [picture for picture in each.wanted if not known.isdisjoint(picture.keys)]

    def _refuse(self, source: Source, error: WhatwhereError) -> None:
        self._objects[source.label].has_refusal = True
        self._refusals.append(SyncChange("refused", source.label, name_of(source.image), error=error))

    def _destinations(self, view: _Stored) -> list[str]:
        """The labels that want this picture, and did not have it."""
        return [label for key in view.keys for label in self._labels_by_key.get(key, ())]

    def _plan_renames(self) -> None:
        """An object that has left the source is renamed if a new one has one of its pictures."""
        for old, each in list(self._objects.items()):
            labels = (
                label
                for view in ([] if each.is_listed else sorted(each.stored))
                for label in self._destinations(view)
            )
            if new := next((label for label in labels if not self._objects[label].stored), None):
                self._renames[old] = new
                self._objects[new].stored, self._objects[new].metadata = each.stored, each.metadata
                del self._objects[old]

    def _plan_views(self, label: str, each: _Object) -> None:
        known = {key for view in each.stored for key in view.keys}
        wanted = {key for picture in each.wanted for key in picture.keys}
        new = list({one.keys: one.source for one in each.wanted if known.isdisjoint(one.keys)}.values())
        self._unchanged += len(each.wanted) - len(new)
        # A view that was taught from a photo has no file to lose.
        spare = [
            view for view in sorted(each.stored) if wanted.isdisjoint(view.keys) and view.file != NO_FILE
        ]
        by_file = {view.file: view for view in reversed(spare)}
        replaced = set()
        for source in new:
            # An object's one picture replaces its first, unless several views could be the one meant.
            is_only = len(each.wanted) == 1 and not each.has_refusal and not (source.is_view and spare[1:])
            old = by_file.pop(source.file, None) or (spare[0] if spare and is_only else None)
            replaced.add(old)
            self._new.append(source._replace(is_view=True, replaces=old.id if old else None))
        if each.has_refusal:
            return
        if not each.wanted:
            self._surplus.append(_Surplus(label, [view.id for view in each.stored], True))
            return
        for view in (view for view in spare if view not in replaced):
            self._surplus.append(
                _Surplus(label, [view.id], False, next(iter(self._destinations(view)), None))
            )

    def _plan_metadata(self, label: str, each: _Object) -> None:
        if each.stored and each.wanted:
            given = {key: value for one in each.wanted for key, value in one.source.metadata.items()}
            if objects.differs(each.metadata, given) or self._emptied(each.metadata, given, label):
                self._updates[label] = given

    def _emptied(self, metadata: dict[str, Any], given: dict[str, Any], label: str) -> set[str]:
        """The keys whose cells are now empty. A refused row may hold their values."""
        return set() if self._objects[label].has_refusal else self._columns & metadata.keys() - given.keys()

    def _edit_objects(self) -> None:
        manifest = self._manifest
        if self._renames:
            with write_transaction(manifest) as change:
                for old, new in self._renames.items():
                    if objects.exists(manifest, new) or not objects.exists(manifest, old):
                        raise CatalogError(
                            f"{manifest.store.name}: another writer has changed {old!r}: sync again"
                        )
                    edits.relabel(change, old, new)
        if self._updates:
            with write_transaction(manifest) as change:
                for label, given in self._updates.items():
                    if entry := objects.find(manifest, label):
                        emptied = self._emptied(entry.metadata, given, label)
                        kept = {key: value for key, value in entry.metadata.items() if key not in emptied}
                        objects.write_metadata(change, label, kept | given)

    def _remove_views(self) -> None:
        gone: dict[str, set[int]] = defaultdict(set)
        for each in self._surplus:
            if self._removes or each.moved_to:
                gone[each.label].update(each.ids)
        if not gone:
            return
        with write_transaction(self._manifest) as change:
            for label, ids in gone.items():
                if objects.exists(
                    self._manifest, label
                ):  # Another writer may have changed it since the plan.
                    now = {view.id for view in objects.views_of(self._manifest, label)}
                    objects.remove_views(change, now & ids)
                    if now <= ids:
                        objects.remove_object(change, label)
        compaction.compact_if_due(self._manifest)

    def _report(self, errors: list[WhatwhereError | None]) -> SyncReport:
        changes = [SyncChange("renamed", new, was=old) for old, new in self._renames.items()]
        changes += [SyncChange("updated", label) for label in self._updates]
        for source, error in zip(self._new, errors, strict=True):
            status = "refused" if error else "added" if source.replaces is None else "replaced"
            changes.append(SyncChange(status, source.label, name_of(source.image), error=error))  # type: ignore[arg-type]
        for label, ids, is_whole, moved_to in self._surplus:
            if moved_to:
                changes.append(SyncChange("moved", moved_to, was=label))
            else:
                order = [] if is_whole else [view.id for view in sorted(self._objects[label].stored)]
                view = None if is_whole else order.index(ids[0])
                changes.append(SyncChange("removed" if self._removes else "missing", label, view=view))
        return SyncReport(changes + self._refusals, self._unchanged)

"""`Catalog`: the public interface for adding objects and querying photos."""

import logging
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypedDict, TypeVar, Unpack

from whatwhere.catalog import edits, networks, objects
from whatwhere.catalog.filters import Labels, ObjectFilter, Where
from whatwhere.catalog.ingest import embedding_index, index
from whatwhere.catalog.ingest.add import Ingestion
from whatwhere.catalog.ingest.labels import Images, LabelBy, expand, is_one_picture, label_pictures
from whatwhere.catalog.ingest.sources import Source
from whatwhere.catalog.listing import Listing
from whatwhere.catalog.reports import AddReport, CatalogObject, CheckReport, Removal, SyncReport
from whatwhere.catalog.snapshot import ReferenceCache, Snapshot, ViewErased
from whatwhere.catalog.store import compaction, integrity
from whatwhere.catalog.store.backends import FolderStore, MemoryStore
from whatwhere.catalog.store.manifest import Manifest
from whatwhere.catalog.store.transaction import write_transaction
from whatwhere.errors import ArgumentError, CatalogError, WhatwhereWarning
from whatwhere.image import ImageLike, batch, name_of
from whatwhere.image.answers import Batch
from whatwhere.image.camera import CameraLike
from whatwhere.image.draw.notebook import Detections, Hits
from whatwhere.image.io.loading import check_region
from whatwhere.neural.choice import check_choice
from whatwhere.recognition import pipeline, quality, retrieval
from whatwhere.recognition.filters import check_min_score
from whatwhere.recognition.grade import Grade
from whatwhere.recognition.pose import PoseEstimator
from whatwhere.recognition.reference import Reference, StoredPicture
from whatwhere.results import Detection, Hit, Progress

if TYPE_CHECKING:
    from whatwhere.recognition import explanation

Options = ParamSpec("Options")
Answer = TypeVar("Answer")
Found = TypeVar("Found", Detection, Hit)


class _FilterOptions(TypedDict, total=False):
    min_score: float
    labels: Labels | None
    where: Where | None


class FindOptions(_FilterOptions, total=False):
    """The options of `Catalog.find`."""

    mask: ImageLike | None
    mirrored: bool
    thorough: bool
    similar: bool
    pose: bool
    camera: CameraLike | None
    width: float | None


class SearchOptions(_FilterOptions, total=False):
    """The options of `Catalog.search`."""

    region: Sequence[float] | None


class Catalog:
    """Known objects, each a label with one or more pictures, to be found in photos.

    Every change is on the disk when its call returns, and every call sees what other processes have
    changed. Threads may share a catalog. Its length is the number of objects.

    Parameters
    ----------
    path : path, optional
        A folder, which the first `add` creates. Without one, the catalog is in memory.
    neural : bool, optional
        Whether to recognise by appearance too, with pretrained networks. By default a stored catalog stays
        as it was built, and a new one uses them if their weights can be had. False never runs or downloads
        a network.

    Raises
    ------
    CatalogError
        If `path` holds something other than a catalog that this release can read, or if `neural` is True
        and it was built without the networks.

    Examples
    --------
    >>> catalog = Catalog("shop.ww")  # doctest: +SKIP
    >>> catalog.add("covers/")  # doctest: +SKIP
    AddReport(50 added, 0 unchanged, 0 refused)
    """

    _defers_embeddings = False

    def __init__(self, path: str | os.PathLike | None = None, neural: bool | None = None) -> None:
        self._neural = check_choice(neural)
        self._store = MemoryStore() if path is None else FolderStore(path)
        self._manifest = Manifest(self._store)
        self._cache = ReferenceCache()
        self._snapshot: Snapshot | None = None
        self._last_listing: Listing | None = None
        self._manifest.state()  # refuses what is no catalog
        networks.uses_networks(self._manifest, self._neural)

    def add(
        self,
        images: Images,
        *,
        label: str | None = None,
        label_by: LabelBy = "name",
        label_column: str | None = None,
        mask: ImageLike | None = None,
        region: Sequence[float] | None = None,
        metadata: Mapping[str, Any] | None = None,
        executor: Executor | None = None,
        progress: Progress | None = None,
        grade: bool = False,
    ) -> AddReport:
        """Add a picture, a folder of them, a product list, or several of these. No picture is stored twice.

        One bad picture raises. Of a folder or list, the good ones are taken, and each of the rest is
        reported and warned about. After an interruption, the same call goes on where it stopped.

        Parameters
        ----------
        images : image, folder, CSV or XLSX file, or iterable of them
        label : str, optional
            Makes all the pictures views of this one object. The default is a picture's path below the
            folder given, without the suffix; different pictures that this gives one label are refused.
        label_by : "name" or "folder"
            With "folder", the pictures of each folder are views of one object, named after it.
        label_column : str, optional
            The column of a product list that holds the labels, if its name does not show that.
        mask : image, optional
            Not zero where the object is, and of the pictures' size.
        region : (x0, y0, x1, y1), optional
            Add only this part of the photo, given in its original pixels.
        metadata : dict, optional
            Any JSON. Each object gets these keys, and keeps its others.
        executor : concurrent.futures.Executor, optional
            Describes the pictures, in place of this process's threads. It needs no access to the files.
        progress : function of ``(done, total)``, optional
            Called for each picture, in the caller's thread.
        grade : bool
            Work out each outcome's `grade` now, which costs little, and not when it is first read, which
            may mean describing the picture again.
        """
        shared = {} if metadata is None else objects.as_stored(metadata)
        region = None if region is None else check_region(region)
        sources = [
            source._replace(metadata={**shared, **source.metadata}, region=region)
            for source in label_pictures(images, label, label_by, label_column).sources
        ]
        report = self._ingest(sources, mask=mask, executor=executor, progress=progress, grades_at_once=grade)
        for error in (outcome.error for outcome in report.outcomes if outcome.error is not None):
            if is_one_picture(images):
                raise error
            warnings.warn(str(error), WhatwhereWarning, stacklevel=2)
        return report

    def find(
        self,
        image: ImageLike,
        *,
        min_score: float = 0.5,
        labels: Labels | None = None,
        where: Where | None = None,
        mask: ImageLike | None = None,
        mirrored: bool = False,
        thorough: bool = False,
        similar: bool = False,
        pose: bool = False,
        camera: CameraLike | None = None,
        width: float | None = None,
    ) -> list[Detection]:
        """Each instance of a known object in a photo, best first. The list is empty if there is none.

        Parameters
        ----------
        image : path, bytes, Pillow image or array
        min_score : float
            The least score. Below 0.5, doubtful answers fill the places that the sure ones leave.
        labels : str or iterable of str, optional
            Report only these objects. The others are still told apart from them.
        where : dict, optional
            Report only the objects with this metadata, as `labels_where` reads it.
        mask : image, optional
            Search only where it is not zero. It has the photo's size.
        mirrored : bool
            Also report mirror images, marked as `mirrored`.
        thorough : bool
            Take every closer and slanted look, even when the answer seems clear.
        similar : bool
            Also report look-alikes, after the objects and with ``exact=False``: things that share much with
            an object, and have another print or colour in a part.
        pose : bool
            Give each detection its `pose`. Either of the next two implies this.
        camera : float, (fx, fy, cx, cy) or (3, 3) array, optional
            The focal length, or all the intrinsics, in pixels. By default the photo's EXIF gives them.
        width : float, optional
            The real width of what an object's picture shows. By default, the "width" in its metadata.
        """
        search = partial(pipeline.find, mask=mask, mirrored=mirrored, thorough=thorough, similar=similar)
        query = self._filtered(partial(search, min_score=check_min_score(min_score)), labels, where)
        if not pose and camera is None and width is None:
            found = self._ask(query, image)
        else:
            estimator = PoseEstimator(camera, width, self.metadata)
            found = self._ask(lambda snapshot: estimator.add_poses(snapshot, image, query(snapshot, image)))
        return Detections(self._with_metadata(found)).shown_with(image)

    def explain(
        self,
        image: ImageLike,
        *,
        min_score: float = 0.5,
        labels: Labels | None = None,
        where: Where | None = None,
        mask: ImageLike | None = None,
        mirrored: bool = False,
        thorough: bool = False,
        similar: bool = False,
    ) -> "explanation.Explanation":
        """What `find`, with the same options, tries in a photo, and why each candidate passes or fails."""
        from whatwhere.recognition import explanation

        search = partial(
            explanation.explain, mask=mask, mirrored=mirrored, thorough=thorough, similar=similar
        )
        query = self._filtered(partial(search, min_score=check_min_score(min_score)), labels, where)
        explained = self._ask(query, image)
        return replace(explained, detections=self._with_metadata(explained.detections))

    def search(
        self,
        image: ImageLike,
        top: int = 10,
        *,
        region: Sequence[float] | None = None,
        min_score: float = 0,
        labels: Labels | None = None,
        where: Where | None = None,
    ) -> list[Hit]:
        """The labels most like a photo, each by its best view, best first.

        This is a ranking: it lists the best there are, however unlike. `find` says what is really there.

        Parameters
        ----------
        image : path, bytes, Pillow image or array
        top : int
            How many labels to list, if the catalog has so many.
        region : (x0, y0, x1, y1), optional
            Search for this part of the photo, given in its original pixels.
        min_score : float
            The least score. Verified hits have 0.5 or more, and the others less.
        labels, where : optional
            Rank only these objects, as in `find`.
        """
        least, query = check_min_score(min_score), self._filtered(retrieval.search, labels, where)
        hits = self._ask(query, image, top, region, least)
        return Hits(self._with_metadata(hits)).shown_with(image, self)

    def duplicates(self, progress: Progress | None = None) -> list[list[str]]:
        """The groups of labels whose pictures are copies of one another, sorted. Nothing is removed.

        `find_duplicates` also says which to keep. A copy may be resized, cropped, recompressed, turned,
        mirrored, recoloured, framed, captioned or watermarked. Another photo of the same thing is no copy,
        nor is a document with other text. Each group has a member of which all others are copies. `progress`
        is called with ``(done, total)`` for each view.
        """
        from whatwhere.recognition import duplicates  # `find` does not need its imports.

        return self._ask(duplicates.duplicates, progress)

    def find_many(
        self, images: Images, executor: Executor | None = None, **options: Unpack[FindOptions]
    ) -> Batch[list[Detection]]:
        """`find` in many photos at once. The batch yields each one's detections, or its error, in order.

        Other processes get each photo's bytes, and open the catalog, or a copy, at its `path`.
        """
        if batch.is_remote(executor):
            self._path_for_workers()
        options["labels"] = ObjectFilter.of(options.get("labels"), None).labels  # A generator is read once.
        query = partial(self._find_since, self._manifest.state().generation, **options)
        return batch.answer_each(query, [image for image, _ in expand(images)], executor)

    def search_many(
        self, images: Images, top: int = 10, **options: Unpack[SearchOptions]
    ) -> Batch[list[Hit]]:
        """`search` for many photos at once. The batch yields each one's hits, or its error, in order."""
        options["labels"] = ObjectFilter.of(options.get("labels"), None).labels  # A generator is read once.
        query = partial(self.search, top=top, **options)
        return batch.answer_each(query, [image for image, _ in expand(images)], None)

    def sync(
        self,
        source: str | os.PathLike,
        *,
        remove: bool = False,
        dry_run: bool = False,
        label_by: LabelBy = "name",
        label_column: str | None = None,
        executor: Executor | None = None,
        progress: Progress | None = None,
    ) -> SyncReport:
        """Follow a folder or a product list: its new, edited and renamed pictures, and changed metadata.

        Bad pictures and rows are warned about, and their objects stay. The other options are those of `add`.

        Parameters
        ----------
        remove : bool
            Remove the objects and views that the source lacks. Otherwise they are reported as missing.
        dry_run : bool
            Only report. No picture is decoded, so the real run may yet refuse one.
        """
        from whatwhere.catalog.sync import Sync  # `find` does not need it.

        if not isinstance(source, str | os.PathLike) or is_one_picture(source):
            raise ArgumentError(f"{name_of(source)}: sync needs a folder or a product list")
        sync = Sync(self._manifest, label_pictures(source, None, label_by, label_column), remove, progress)
        report = (
            sync.plan() if dry_run else sync.run(partial(self._ingest, executor=executor, progress=progress))
        )
        for error in filter(None, (change.error for change in report.changes)):
            warnings.warn(str(error), WhatwhereWarning, stacklevel=2)
        return report

    def export(self, folder: str | os.PathLike, progress: Progress | None = None) -> Path:
        """Write the stored pictures and a list for `add` into a new folder. Returns the list's path."""
        from whatwhere.catalog.export import export  # `find` does not need its imports.

        return export(self._manifest, Path(folder), progress)

    def replace(
        self,
        label: str,
        image: ImageLike,
        *,
        view: int = 0,
        mask: ImageLike | None = None,
        region: Sequence[float] | None = None,
    ) -> None:
        """Put a new picture in the place of one view. If the picture is refused, the old one stays."""
        old = objects.nth_view(self._manifest, label, view).id
        region = None if region is None else check_region(region)
        for outcome in self._ingest(
            [Source(image, label, True, region=region, replaces=old)], mask=mask
        ).refused:
            raise outcome.error  # type: ignore[misc]

    def rename(self, label: str, new: str) -> None:
        """Give an object a label that no other has."""
        edits.rename(self._manifest, label, new)

    def merge(self, label: str, into: str) -> None:
        """Make an object's pictures further views of another, which gains the metadata keys that it lacks."""
        edits.merge(self._manifest, label, into)
        compaction.compact_if_due(self._manifest)

    def remove(self, label: str, view: int | None = None) -> Removal:
        """Take an object, or one view, out of all answers. An object goes with its last view.

        `compact`, or a later merge of files, erases it from the disk. `restore` takes what this returns.
        """
        removal = edits.remove(self._manifest, label, view)
        compaction.compact_if_due(self._manifest)
        return removal

    def restore(self, removal: Removal) -> None:
        """Undo a removal, even after `compact`."""
        self._ingest(edits.sources_to_restore(self._manifest, removal))

    def __len__(self) -> int:
        return self._manifest.state().objects

    def __contains__(self, label: object) -> bool:
        return isinstance(label, str) and objects.exists(
            self._manifest, objects.resolve(self._manifest, label)
        )

    @property
    def labels(self) -> list[str]:
        """All labels, sorted."""
        return objects.labels(self._manifest)

    def objects(
        self, *, query: str | None = None, after: str = "", limit: int | None = None
    ) -> list[CatalogObject]:
        """Up to `limit` objects, sorted by label. For the next page, pass the last label as `after`.

        With a `query`, they are those whose label or metadata values hold each of its words, whatever the
        case and accents, in natural order: "tea 2" comes before "Tea 10". An empty query matches all.
        """
        if limit is not None and limit < 0:
            raise ArgumentError(f"limit must not be negative, got {limit}")
        limit = min(2**62, 2**62 if limit is None else limit)
        if query is None:
            return objects.page(self._manifest, after, limit)
        return objects.find_all(self._manifest, islice(self._listing().matching(query, after), limit))

    def count(self, query: str = "") -> int:
        """How many objects `objects` lists for this query."""
        return sum(1 for _ in self._listing().matching(query))

    def labels_where(self, where: Mapping[str, Any]) -> set[str]:
        """The labels whose metadata has each of these keys with this value.

        A list, here or in the metadata, stands for any of its items. The number 4 equals the text "4".
        """
        return self._listing().where(where)

    def check_filter(self, labels: Labels | None = None, where: Where | None = None) -> None:
        """Raise the `ArgumentError` that `find` would, for a label or a metadata key that no object has."""
        self._ask(self._filtered(lambda *_, **__: None, labels, where))

    def metadata_keys(self) -> list[str]:
        """The keys that any object's metadata has, sorted."""
        return list(self._listing().keys)

    def entry(self, label: str) -> CatalogObject:
        """One object, as `objects` lists it."""
        return objects.get(self._manifest, label)

    def metadata(self, label: str) -> dict[str, Any]:
        """What was stored with an object, or ``{}``."""
        return objects.get(self._manifest, label).metadata

    def set_metadata(self, label: str, metadata: Mapping[str, Any]) -> None:
        """Replace an object's metadata."""
        edits.set_metadata(self._manifest, label, metadata)

    def update_metadata(self, label: str, metadata: Mapping[str, Any], *, unset: Iterable[str] = ()) -> None:
        """Set some keys of an object's metadata, delete those in `unset`, and keep the others."""
        edits.update_metadata(self._manifest, label, metadata, unset)

    def picture(self, label: str, view: int = 0) -> StoredPicture:
        """What is kept of a view: a `jpeg` of working size, its `mask`, and the original's `size`."""
        return objects.picture(self._manifest, label, view)

    def image(self, label: str) -> bytes:
        """An object's first picture, as a JPEG of working size."""
        return self.picture(label).jpeg

    def grade(self, label: str, view: int = 0) -> Grade:
        """How well a view serves as a reference, beside the objects that the catalog holds now."""
        return self._ask(lambda now: quality.grade(now, objects.nth_view(self._manifest, label, view).id))

    def check(self, *, repair: bool = False) -> CheckReport:
        """Read everything, and report what is damaged. With `repair`, rebuild a damaged index."""
        return integrity.check(self._manifest, repair, self._neural)

    def compact(self) -> None:
        """Erase removed objects from the disk, and merge small files. Answers stay the same."""
        compaction.compact(self._manifest)

    def reindex(
        self,
        *,
        neural: bool | None = None,
        executor: Executor | None = None,
        progress: Progress | None = None,
    ) -> list[tuple[str, int]]:
        """Index the stored pictures again, with a new vocabulary. Readers go on meanwhile.

        Parameters
        ----------
        neural : bool, optional
            Turn the catalog over to using the networks, or to doing without. By default it stays as it is.

        Returns
        -------
        list of (label, view)
            The views that only the networks could find, if the catalog is now without them. They stay stored.
        """
        from whatwhere.catalog.ingest.reindex import reindex  # `find` does not need it.

        neural, lost = check_choice(neural), []
        if is_new := networks.is_new(self._manifest):
            self._neural = self._neural if neural is None else neural
        elif neural is not None or len(self):
            embeds = (self.is_neural or None) if neural is None else neural
            lost = reindex(self._manifest, embeds, executor, progress)
        if not is_new and neural is not None:
            self._neural = self._snapshot = None  # From now on it is as stored.
        return lost

    def ensure_weights(self) -> bool:
        """Whether this catalog uses the networks, or will. If so, their weights are fetched now."""
        return networks.embeds_new_views(self._manifest, self._neural)

    def add_sources(self, sources: list[Source]) -> AddReport:
        """`add` for pictures that are labelled already. Refusals are only reported."""
        return self._ingest(sources)

    def snapshot(self) -> Snapshot:
        """The catalog as it is now, for a query to read."""
        snapshot = self._snapshot
        if snapshot is None or not snapshot.is_current():
            if index.is_outdated(self._manifest.state()):
                self._renew_index()
            if networks.uses_networks(self._manifest, self._neural):
                networks.require_weights(self._manifest)
                embedding_index.renew(self._manifest)
            snapshot = self._snapshot = Snapshot(self._manifest, self._cache, snapshot, self._neural)
        return snapshot

    @property
    def is_neural(self) -> bool:
        """Whether queries use the networks. A new catalog settles that with its first picture."""
        return networks.uses_networks(self._manifest, self._neural)

    @property
    def path(self) -> Path | None:
        """The folder, or None in memory."""
        return self._store.path

    def close(self) -> None:
        """Let go of files and caches. Nothing depends on it, and a later call opens them again."""
        self._snapshot = self._last_listing = None
        self._cache.clear()
        self._manifest.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple:
        return _opened, (self._path_for_workers(), self._neural)

    def __repr__(self) -> str:
        return "Catalog()" if self.path is None else f"Catalog({self._store.name!r})"

    def _ask(
        self,
        query: Callable[Concatenate[Snapshot, Options], Answer],
        /,
        *arguments: Options.args,
        **options: Options.kwargs,
    ) -> Answer:
        """Run a query on a snapshot, and again if a writer erases a view from under it."""
        while True:
            snapshot = self.snapshot()
            try:
                return query(snapshot, *arguments, **options)
            except ViewErased:
                if snapshot.is_current():
                    raise

    def _filtered(
        self, query: Callable[..., Answer], labels: Labels | None, where: Where | None
    ) -> Callable[..., Answer]:
        """The query, told which views of its snapshot are wanted."""
        views = partial(ObjectFilter.of(labels, where).views, manifest=self._manifest, listing=self._listing)
        return lambda snapshot, *arguments: query(snapshot, *arguments, wanted=views(snapshot))

    def _with_metadata(self, answers: list[Found]) -> list[Found]:
        entries = objects.find_all(self._manifest, {each.label for each in answers})
        stored = {entry.label: entry.metadata for entry in entries if entry.metadata}
        return [
            replace(each, metadata=dict(stored[each.label])) if each.label in stored else each
            for each in answers
        ]

    def _find_since(self, generation: int, image: ImageLike, **options: Any) -> list[Detection]:
        """`find` on a worker, whose copy must hold the caller's writes, or it would silently miss objects."""
        if self._manifest.state().generation < generation:
            raise CatalogError(f"{self._store.name}: a worker has no copy of the catalog here, or an old one")
        return self.find(image, **options)

    def _ingest(self, sources: list[Source], **options: Any) -> AddReport:
        return Ingestion(
            self._manifest,
            self._cache,
            sources,
            grader=self._grade_view,
            neural=self._neural,
            defers_embeddings=self._defers_embeddings,
            **options,
        ).run()

    def _listing(self) -> Listing:
        listing = self._last_listing
        if listing is None or not listing.is_current():
            listing = self._last_listing = Listing(self._manifest, listing)
        return listing

    def _grade_view(self, view_id: int, reference: Reference | None) -> Grade:
        return self._ask(quality.grade, view_id, reference)

    def _path_for_workers(self) -> Path:
        if self.path is None:
            raise CatalogError("a catalog in memory cannot go to another process: give it a path")
        return self.path

    def _renew_index(self) -> None:
        reason = f"{self._store.name}: another release of whatwhere indexed this catalog"
        if not self._store.is_writable():
            raise CatalogError(f"{reason}, and it is read-only: query a writable copy once, and use that")
        logging.getLogger("whatwhere").warning("%s. Indexing it again, once.", reason)
        with write_transaction(self._manifest) as change:
            if index.is_outdated(change.state):  # Another process may have been first.
                index.rebuild(change, {}, None)
        compaction.compact_if_due(self._manifest)


class OneOffCatalog(Catalog):
    """A catalog in memory for one photo. It embeds its pictures only if keypoints leave that unexplained."""

    _defers_embeddings = True

    def __init__(self, neural: bool | None = None) -> None:
        super().__init__(None, neural)


@lru_cache(maxsize=8)
def _opened(path: Path, neural: bool | None) -> Catalog:
    """A worker keeps its catalog, with its caches, from one task to the next."""
    return Catalog(path, neural)

"""An immutable snapshot of a catalog, which is what a query reads, and the cache that snapshots share."""

from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING

from whatwhere.catalog.cache import DigestCache
from whatwhere.catalog.embedding_reader import EmbeddingReader, Vectors
from whatwhere.catalog.networks import uses_networks
from whatwhere.catalog.store.manifest import Manifest, to_blob, to_label
from whatwhere.catalog.store.origins import in_position
from whatwhere.catalog.store.outlines import read_outlines, textureless_views
from whatwhere.catalog.store.records import (
    Arrays,
    FileRecord,
    ViewRecord,
    batched,
    files,
    index_mismatch,
    read_arrays,
    read_picture,
    removed_ids,
    views,
    vocabulary_file,
)
from whatwhere.errors import CatalogError
from whatwhere.keypoints.features import Features
from whatwhere.lazy import cached_property
from whatwhere.recognition.embedding import Embedding
from whatwhere.recognition.filters import WantedViews
from whatwhere.recognition.reference import Reference, StoredPicture
from whatwhere.simd import in_parallel
from whatwhere.words import Candidate, InvertedFile, Segment, Vocabulary

if TYPE_CHECKING:
    from whatwhere.outlines.model import ShapeModel
    from whatwhere.outlines.voting import ShapeIndex

_IS_VISIBLE = "id < ? AND (removed_in IS NULL OR removed_in > ?)"
_MAX_CACHED_VIEWS = 10_000
_LABELS_PER_QUERY = 500


class ReferenceCache(DigestCache[Reference]):
    """Describing a stored picture takes several milliseconds."""


class ViewErased(CatalogError):
    """A view was removed and erased from the disk after the snapshot was taken. Ask a newer one."""


class Snapshot:
    """The views of a catalog, by id. Later writes change nothing in it, and threads may share it.

    The exception is a view that is later removed and then erased by a merge. Asking for its label or picture
    raises `ViewErased`, on which `Catalog` repeats the query. A view that is relabelled may show either
    label.
    """

    def __init__(
        self,
        manifest: Manifest,
        cache: ReferenceCache,
        previous: "Snapshot | None",
        neural: bool | None = None,
    ) -> None:
        self._manifest, self._cache = manifest, cache
        self._views: dict[int, ViewRecord] = {}
        self._nths: dict[int, int] = {}
        #: The views that passed recent filters.
        self.wanted_views: dict[Hashable, WantedViews] = {}
        self._mapped: dict[tuple[FileRecord, object], Vocabulary | Segment] = {}  # by file and its stamp
        with manifest.reading():  # No writer can delete a file before it is mapped.
            self._state, self._identity = manifest.state(), manifest.identity
            self._index = self._open_index(previous._mapped if previous else {})
            #: The views that are found by their outlines, each with its number of keypoints.
            self.textureless_views = textureless_views(manifest)
            #: Whether every view has an embedding, and queries may use the networks.
            self.is_neural = uses_networks(manifest, neural)
        self._embeddings: EmbeddingReader = (
            previous._embeddings if previous is not None else EmbeddingReader(manifest)
        )
        # Outline models by digest. They are never evicted, as the outline search needs them all.
        self._shapes: dict[bytes, ShapeModel] = (
            previous._shapes if previous and self.textureless_views else {}
        )

    def __len__(self) -> int:
        """The number of views."""
        return self._state.views

    def is_current(self) -> bool:
        return (
            self._manifest.rows("SELECT * FROM state") == [self._state]
            and self._manifest.identity == self._identity
            # A block is verified once, so a file that has changed since must be opened anew.
            and all(self._manifest.store.stamp(file.name) == stamp for file, stamp in self._mapped)
        )

    def view_ids(self) -> tuple[int, ...]:
        """All views, in the order of their addition. It reads them all, so it suits small catalogs."""
        return self._view_ids

    def each_view(self) -> Iterator[int]:
        """The ids of `view_ids`, read lazily."""
        return (view.id for view in views(self._manifest, _IS_VISIBLE, *self._moment))

    def views_of(self, label: str) -> list[int]:
        query = f"SELECT id FROM views WHERE label = ? AND {_IS_VISIBLE} ORDER BY id"
        return in_position(self._manifest, self._manifest.column(query, to_blob(label), *self._moment))

    def views_of_all(self, labels: Iterable[str]) -> Iterator[int]:
        """The views of many objects, in no order."""
        for batch in batched(sorted(map(to_blob, labels)), _LABELS_PER_QUERY):
            query = f"SELECT id FROM views WHERE label IN ({', '.join('?' * len(batch))}) AND {_IS_VISIBLE}"
            yield from self._manifest.column(query, *batch, *self._moment)

    def label(self, view_id: int) -> str:
        return to_label(self._view(view_id).label)

    def nth(self, view_id: int) -> int:
        """The view's index among those of its label."""
        if (nth := self._nths.get(view_id)) is None:
            if view_id not in (siblings := self.views_of(self.label(view_id))):
                raise self._erased(view_id)  # It has been erased or relabelled since its label was read.
            nth = self._nths[view_id] = siblings.index(view_id)
        return nth

    def picture(self, view_id: int) -> StoredPicture:
        with self._manifest.reading():  # It may have moved to another file, and must not do so now.
            view = self._look_up(view_id)
            try:
                return read_picture(self._manifest, view)
            except CatalogError as error:
                raise error if view.removed_in is None else self._erased(view_id) from None

    def reference(self, view_id: int) -> Reference:
        """A view with its features: from the cache, or else described again."""
        digest = self._view(view_id).digest
        if (reference := self._cache.get(digest)) is None:
            self._cache.put(digest, reference := Reference(self.picture(view_id)))
        return reference

    def embedding(self, view_id: int) -> Embedding:
        """Of a neural catalog only."""
        if (embedding := self._embeddings.embedding(self._view(view_id))) is None:
            raise self._missing_embeddings()
        return embedding

    @cached_property
    def vectors(self) -> Vectors:
        """Of a neural catalog only: the ids of all views, ascending, and their vectors."""
        ids, vectors = self._embeddings.vectors(*self._moment)
        if len(ids) != len(self) or self._manifest.identity != self._identity:
            raise self._missing_embeddings()
        return ids, vectors

    def rank(self, features: Features, top: int, among: WantedViews | None = None) -> list[Candidate] | None:
        """The views most like a photo, each as a candidate's `document`. None if there is no index."""
        if self._index is None:
            return None
        return self._index.rank(features.descriptors, top, among=None if among is None else among.ids)

    @cached_property
    def shape_index(self) -> "ShapeIndex":
        """The outline index of the `textureless_views`, in their order. There must be at least one."""
        from whatwhere.outlines.model import ShapeModel  # Other catalogs never load these.
        from whatwhere.outlines.voting import ShapeIndex

        known, digests = self._shapes, {view: self._view(view).digest for view in self.textureless_views}
        stored = read_outlines(
            self._manifest, {view: each for view, each in digests.items() if each not in known}
        )
        known = known | {digests[view]: ShapeModel.from_bytes(model) for view, model in stored.items()}
        shapes = in_parallel(
            lambda view: known.get(digests[view]) or self.reference(view).shape, list(digests)
        )
        self._shapes = dict(zip(digests.values(), shapes, strict=True))
        return ShapeIndex(shapes)

    @property
    def _moment(self) -> tuple[int, int]:
        return self._state.next_view, self._state.generation

    @cached_property
    def _view_ids(self) -> tuple[int, ...]:
        return tuple(self.each_view())

    def _view(self, view_id: int) -> ViewRecord:
        if (view := self._views.get(view_id)) is None:
            if len(self._views) > _MAX_CACHED_VIEWS:
                self._views.clear()
                self._nths.clear()
            view = self._views[view_id] = self._look_up(view_id)
        return view

    def _look_up(self, view_id: int) -> ViewRecord:
        found = self._manifest.rows("SELECT * FROM views WHERE id = ?", int(view_id))
        if not found or self._manifest.identity != self._identity:
            raise self._erased(view_id)
        return ViewRecord(*found[0])

    def _erased(self, view_id: int) -> ViewErased:
        return ViewErased(f"{self._manifest.store.name}: view {view_id} is no longer in the catalog")

    def _missing_embeddings(self) -> CatalogError:
        if self.is_current():
            return index_mismatch(self._manifest)
        return ViewErased(f"{self._manifest.store.name}: a view's embedding is no longer in the catalog")

    def _open_index(
        self, mapped: dict[tuple[FileRecord, object], Vocabulary | Segment]
    ) -> InvertedFile | None:
        def opened(file: FileRecord, kind: type[Arrays]) -> Arrays:
            known = mapped.get(key := (file, self._manifest.store.stamp(file.name)))
            arrays = self._mapped[key] = (
                known if isinstance(known, kind) else read_arrays(self._manifest, file, kind)
            )
            return arrays

        if (vocabulary := vocabulary_file(self._manifest, self._state)) is None:
            return None
        segments = [opened(file, Segment) for file in files(self._manifest, "segment")]
        index = InvertedFile(opened(vocabulary, Vocabulary), segments, removed_ids(self._manifest))
        if len(index) != self._state.views:  # Queries would silently miss some.
            raise index_mismatch(self._manifest)
        return index

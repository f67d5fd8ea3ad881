"""Reading a catalog's embeddings for queries, with caches that outlast a snapshot."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from whatwhere.catalog.cache import DigestCache
from whatwhere.catalog.ingest import embedding_index
from whatwhere.catalog.store.embeddings import EmbeddingFile, file_with
from whatwhere.catalog.store.manifest import Manifest
from whatwhere.catalog.store.records import FileRecord, ViewRecord, files
from whatwhere.recognition.embedding import EMBEDDING_VERSION, VECTOR_SIZE, Embedding

Vectors: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int8]]


class EmbeddingReader:
    """It reads the files as they are now, and finds nothing in those of another `EMBEDDING_VERSION`."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._recent = DigestCache[Embedding]()
        self._by_file: dict[FileRecord, Vectors] = {}  # A record holds its file's checksum.

    def embedding(self, view: ViewRecord) -> Embedding | None:
        if (embedding := self._recent.get(view.digest)) is None:
            embedding_index.complete(self._manifest)
            with self._manifest.reading():  # No writer can delete the file before it is mapped.
                if not self._is_readable() or (file := file_with(self._manifest, view.id)) is None:
                    return None
                embedding = EmbeddingFile(self._manifest, file).get(view.id)
            if embedding is not None:
                embedding.vector.flags.writeable = False
                self._recent.put(view.digest, embedding)
        return embedding

    def vectors(self, next_view: int, generation: int) -> Vectors:
        """Those of the views that were visible at this moment. Only new files are read."""
        manifest, known = self._manifest, self._by_file
        embedding_index.complete(manifest)
        with manifest.reading():
            stored = files(manifest, "embeddings") if self._is_readable() else []
            parts = [known.get(file) or EmbeddingFile(manifest, file).vectors() for file in stored]
            query = "SELECT id FROM views INDEXED BY removed_views WHERE removed_in <= ?"
            removed = manifest.column(query, generation)
        ids = np.concatenate([np.empty(0, np.int64), *(part[0] for part in parts)])
        vectors = np.concatenate([np.empty((0, VECTOR_SIZE), np.int8), *(part[1] for part in parts)])
        ids.flags.writeable = vectors.flags.writeable = False
        # The cache holds slices of the whole, so that each vector is in memory once.
        ends = np.cumsum([file.views for file in stored], dtype=int)
        self._by_file = {
            file: (ids[end - file.views : end], vectors[end - file.views : end])
            for file, end in zip(stored, ends, strict=True)
        }
        is_visible = (ids < next_view) & ~np.isin(ids, removed)
        return (ids, vectors) if is_visible.all() else (ids[is_visible], vectors[is_visible])

    def _is_readable(self) -> bool:
        return self._manifest.embedding_version() == EMBEDDING_VERSION

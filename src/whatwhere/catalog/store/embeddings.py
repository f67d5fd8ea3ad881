"""Files of embeddings. Each holds a range of views, and is rewritten to erase one or to merge small files."""

import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.catalog.store.manifest import Manifest
from whatwhere.catalog.store.records import FileRecord, batched, damage_to, files, read_file
from whatwhere.catalog.store.transaction import Transaction
from whatwhere.recognition.embedding import Embedding
from whatwhere.storage import decode_arrays, encode_arrays

MAX_FILE_VIEWS = 256  # 8 MB, which is what erasing one view rewrites


class _Arrays(NamedTuple):
    ids: NDArray[np.uint32]  # ascending
    vectors: NDArray[np.int8]
    vectors_checksum: NDArray[np.uint32]  # one, of the ids and the vectors
    offsets: NDArray[np.uint32]  # into `details`, with one more than there are views
    checksums: NDArray[np.uint32]  # of each view's vector and details, starting from its id
    details: NDArray[np.uint8]


class EmbeddingFile:
    """A mapped file. What is read of it is verified, and copied so that the mapping can end."""

    def __init__(self, manifest: Manifest, file: FileRecord, *, verify: bool = False) -> None:
        self._damage = damage_to(manifest, file)
        content = read_file(manifest, file.number, file.kind)
        if len(content) == file.size and not (verify and zlib.crc32(content) != file.checksum):
            with suppress(ValueError, TypeError):
                self._arrays = _Arrays(**decode_arrays(content))
                if _fits(self._arrays, file):
                    return
        raise self._damage

    def __iter__(self) -> Iterator[tuple[int, Embedding]]:
        return ((view, self._at(place)) for place, view in enumerate(self._arrays.ids.tolist()))

    def vectors(self) -> tuple[NDArray[np.int64], NDArray[np.int8]]:
        ids, vectors, checksum, *_ = self._arrays
        if zlib.crc32(vectors.data, zlib.crc32(ids.data)) != checksum[0]:
            raise self._damage
        return ids.astype(np.int64), vectors.copy()

    def get(self, view_id: int) -> Embedding | None:
        places = np.flatnonzero(self._arrays.ids == view_id)
        return self._at(places[0]) if len(places) else None

    def _at(self, place: int) -> Embedding:
        ids, vectors, _, offsets, checksums, details = self._arrays
        embedding = Embedding(vectors[place].copy(), details[offsets[place] : offsets[place + 1]].tobytes())
        if _checksum(int(ids[place]), embedding) != checksums[place]:
            raise self._damage
        return embedding


def file_with(manifest: Manifest, view_id: int) -> FileRecord | None:
    """The file whose range holds a view."""
    query = "SELECT * FROM files WHERE kind = 'embeddings' AND first_view <= ?1 AND ?1 < end_view"
    return next(map(FileRecord._make, manifest.rows(query, int(view_id))), None)


def write_embeddings(change: Transaction, embeddings: Iterable[tuple[int, Embedding]]) -> None:
    """Store embeddings, each given with its view's id, in the order of those."""
    for batch in batched(embeddings, MAX_FILE_VIEWS):
        ids = np.array([view for view, _ in batch], np.uint32)
        vectors, details = np.stack([each.vector for _, each in batch]), [each.details for _, each in batch]
        arrays = _Arrays(
            ids,
            vectors,
            np.array([zlib.crc32(vectors.data, zlib.crc32(ids.data))], np.uint32),
            np.array([0, *accumulate(map(len, details))], np.uint32),
            np.array([_checksum(*each) for each in batch], np.uint32),
            np.frombuffer(b"".join(details), np.uint8),
        )
        span = range(batch[0][0], batch[-1][0] + 1)
        change.write_file("embeddings", encode_arrays(arrays._asdict()), len(batch), span)


def merge_embeddings(change: Transaction, run: list[FileRecord], without: Collection[int] = ()) -> None:
    """Replace neighbouring files by one."""
    stored = (each for file in run for each in EmbeddingFile(change.manifest, file))
    write_embeddings(change, ((view, embedding) for view, embedding in stored if view not in without))
    for file in run:
        change.drop_file(file.number)


def erase_embeddings(change: Transaction, removed: Collection[int]) -> None:
    gone = set(removed)
    for file in files(change.manifest, "embeddings") if gone else ():
        if any(view in gone for view in range(file.first_view, file.end_view)):
            merge_embeddings(change, [file], gone)


def small_embedding_files(stored: list[FileRecord]) -> list[FileRecord]:
    """The longest run of neighbours that fit in one file. They come from adding a few pictures at a time."""
    longest: list[FileRecord] = []
    run: list[FileRecord] = []
    for file in stored:
        run = [*run, file] if file.views + sum(each.views for each in run) <= MAX_FILE_VIEWS else [file]
        longest = max(longest, run, key=len)
    return longest


def _checksum(view_id: int, embedding: Embedding) -> int:
    return zlib.crc32(embedding.details, zlib.crc32(embedding.vector.tobytes(), view_id))


def _fits(arrays: _Arrays, file: FileRecord) -> bool:
    """Whether it holds the views that the manifest says. A wrong id would give another object's label."""
    count = file.views
    layout = [(array.dtype.str, array.shape) for array in arrays]
    return (
        count > 0
        and layout
        == [
            ("<u4", (count,)),
            ("|i1", (count, arrays.vectors.size // count)),
            ("<u4", (1,)),
            ("<u4", (count + 1,)),
            ("<u4", (count,)),
            ("|u1", (arrays.details.size,)),
        ]
        and arrays.ids[[0, -1]].tolist() == [file.first_view, file.end_view - 1]
    )

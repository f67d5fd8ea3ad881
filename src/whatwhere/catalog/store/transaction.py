"""One change to a catalog: new files, synced, then one transaction, then the deletion of what is unused.

Until the transaction nothing refers to the new files, and after it nothing to the old ones. So a
crash at any moment leaves only spare files, which the next write deletes.
"""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from whatwhere.catalog.store.manifest import SCHEMA, Manifest, Statement
from whatwhere.catalog.store.records import FileKind, FileRecord, draft_files, file_name
from whatwhere.errors import CatalogError
from whatwhere.storage import Bytes


class Transaction:
    """What a writer has prepared. Readers, the writer included, see none of it before the commit."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.state = manifest.state()
        self.statements: list[Statement] = []

    def execute(self, statement: str, *values: Any) -> None:
        self.statements.append((statement, values))

    def put(self, table: str, row: tuple) -> None:
        self.execute(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)

    def set(self, **counters: int) -> None:
        self.state = self.state._replace(**counters)

    def write_file(
        self,
        kind: FileKind,
        chunks: Iterable[Bytes],
        views: int = 0,
        ids: range = range(0),
        table: str = "files",
    ) -> FileRecord:
        """Write a data file that holds this number of `views`. `ids` is the range of a segment's view ids."""
        number, size, checksum = self.state.next_file, 0, 0

        def measured() -> Iterator[Bytes]:
            nonlocal size, checksum
            for chunk in chunks:
                size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
                yield chunk

        self.set(next_file=number + 1)
        self.manifest.store.write(file_name(number, kind), measured())
        self.put(table, file := FileRecord(number, kind, size, checksum, views, ids.start, ids.stop))
        return file

    def drop_file(self, number: int) -> None:
        self.execute("DELETE FROM files WHERE number = ?", number)

    def drop_index(self) -> None:
        self.execute("DELETE FROM files WHERE kind IN ('vocabulary', 'segment')")


@contextmanager
def write_transaction(manifest: Manifest) -> Iterator[Transaction]:
    """Wait for other writers, and commit what the block prepares, unless it raises."""
    store = manifest.store
    try:
        with store.lock(SCHEMA):
            change = Transaction(manifest)
            # A failed write may have met a damaged manifest, so it deletes only the files that it made.
            first = change.state.next_file
            try:
                yield change
                if change.statements:
                    change.execute("DELETE FROM state")
                    change.put("state", change.state._replace(generation=change.state.generation + 1))
                    manifest.commit(change.statements)
                first = 0
            finally:
                _delete_unused_files(manifest, first)
    except OSError as error:
        raise CatalogError(f"{store.name}: cannot write to the catalog: {error.strerror}") from error


def _delete_unused_files(manifest: Manifest, first: int) -> None:
    with suppress(CatalogError, OSError):  # In doubt, keep them.
        # Read from the table itself: a damaged SQL index must not make a file look unused.
        used = {file_name(*row) for row in manifest.rows("SELECT number, kind FROM files NOT INDEXED")}
        used.update(file.name for file in draft_files(manifest))
        for name in set(manifest.store.names()) - used:
            if int(name.partition(".")[0]) >= first and not _holds_pictures_in_use(manifest, name):
                manifest.store.delete(name)


def _holds_pictures_in_use(manifest: Manifest, name: str) -> bool:
    """Such a file stays even if its own row is lost, as nothing could rebuild it."""
    number, _, kind = name.partition(".")
    query = "SELECT 1 FROM views WHERE pack = ? AND removed_in IS NULL"
    return kind == "pictures" and bool(manifest.rows(query, int(number)))

"""The SQLite database that says what a catalog holds, and in which files.

It uses a rollback journal rather than a write-ahead log. Readers then wait out each commit, a few
milliseconds, but the catalog also works on read-only and network disks, and the fault that the log
has with two writers (up to SQLite 3.51.2) cannot arise.

SQLite lets any column hold any type, so every value that is read is checked here.
"""

import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple, TypeAlias

from whatwhere.catalog.store.backends import JOURNAL, MANIFEST, FolderStore, Store, connect_in_memory
from whatwhere.errors import CatalogError

# Every column that is not listed here holds a count.
_COLUMN_TYPES = dict.fromkeys(["label", "digest", "file", "model"], bytes) | dict.fromkeys(
    ["kind", "metadata", "name", "integrity_check"], str
)
_POSITIVE_COLUMNS = frozenset({"width", "height", "jpeg_bytes"})
_MAX_COUNT = 2**62

#: Raise this whenever an older release would misread what this one writes.
FORMAT_VERSION = 3
_FIRST_VERSION = 1  # A catalog keeps this version until it gains a textureless view or embeddings.
_NEURAL_VERSION = 3
_APPLICATION_ID = int.from_bytes(b"WhWh")

# A manifest's tables must have exactly this text.
SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {_FIRST_VERSION};
CREATE TABLE state (generation, objects, views, next_view, next_file, description_version, retrain_above);
INSERT INTO state VALUES (0, 0, 0, 0, 0, 0, 0);
CREATE TABLE objects (label BLOB PRIMARY KEY, metadata TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE views (
    id INTEGER PRIMARY KEY, label BLOB NOT NULL, digest BLOB NOT NULL, removed_in,
    width, height, pack, start, jpeg_bytes, mask_bytes, checksum
);
CREATE INDEX views_by_label ON views (label, digest);
CREATE INDEX views_by_pack ON views (pack);
CREATE INDEX removed_views ON views (removed_in) WHERE removed_in IS NOT NULL;
CREATE TABLE files (
    number INTEGER PRIMARY KEY, kind TEXT NOT NULL, size, checksum, views, first_view, end_view
);
CREATE INDEX files_by_kind ON files (kind, size);
"""

#: The statements that take a catalog to version 2. Repeating them changes nothing.
UPGRADE_TO_VERSION_2 = (
    "PRAGMA user_version = 2",
    "CREATE TABLE IF NOT EXISTS plain_views (id INTEGER PRIMARY KEY, keypoints)",
    "CREATE TRIGGER IF NOT EXISTS erase_plain_view AFTER DELETE ON views"
    " BEGIN DELETE FROM plain_views WHERE id = old.id; END",
)

#: A catalog has version 3 exactly while it has embeddings, which older releases would leave incomplete.
UPGRADE_TO_VERSION_3 = (
    *UPGRADE_TO_VERSION_2,
    "PRAGMA user_version = 3",
    "CREATE TABLE IF NOT EXISTS networks (embedding_version)",
)
DOWNGRADE_TO_VERSION_2 = "PRAGMA user_version = 2", "DROP TABLE networks"

Statement: TypeAlias = tuple[str, Sequence[Any]]

_RESTORE = "restore the catalog from a backup"
_ROLL_BACK = "keep that file, and run `whatwhere check` once with write access, or on a writable copy"
# The manifest, its journal or their folder is read-only.
_CANNOT_ROLL_BACK = ("SQLITE_READONLY_ROLLBACK", "SQLITE_CANTOPEN", "SQLITE_IOERR_DELETE")
# Finds counters that lag behind the rows, with which a writer would overwrite stored data.
_COUNTERS_LAG = """
SELECT 1 FROM state WHERE next_view <= (SELECT max(id) FROM views)
OR next_file <= (SELECT max(number) FROM files)
OR generation < (SELECT max(removed_in) FROM views WHERE removed_in IS NOT NULL)
"""

_connection_lock = threading.RLock()
if hasattr(os, "register_at_fork"):  # A child must not inherit a transaction that is half done.
    os.register_at_fork(
        before=_connection_lock.acquire,
        after_in_parent=_connection_lock.release,
        after_in_child=_connection_lock.release,
    )


class State(NamedTuple):
    """The manifest's one row of counters. Numbers of views and files are never used twice."""

    generation: int  # how many writes there have been
    objects: int
    views: int
    next_view: int
    next_file: int
    description_version: int  # of the features in the index
    retrain_above: int  # how many views the vocabulary is good for, or 0 if there is none


class Manifest:
    """A connection that threads may share. It follows the catalog as that is created or replaced."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.identity: object = None  # of the store, when last read
        self._connection: sqlite3.Connection | None = None
        self._process = os.getpid()

    def state(self) -> State:
        """The counters as they are now, whichever process wrote last."""
        with self.reading():
            (version,) = self.column("PRAGMA user_version")
            if self.column("PRAGMA application_id") != [_APPLICATION_ID]:
                raise self.damage(MANIFEST, "is not a catalog's manifest")
            if not _FIRST_VERSION <= version <= FORMAT_VERSION:
                raise CatalogError(
                    f"{self.store.name}: the catalog has format version {version}, and this release of "
                    f"whatwhere reads version {FORMAT_VERSION} and earlier: use the release that wrote it, "
                    "or a later one"
                )
            return self._validated_state(version)

    def _validated_state(self, version: int) -> State:
        query = "SELECT name, instr(?, sql || ';') FROM sqlite_master WHERE type = 'table'"
        is_in_schema = dict(self.rows(query, SCHEMA))
        if not all(map(is_in_schema.get, ("state", "objects", "views", "files"))):
            raise self.corruption("a table is missing or altered")
        optional = "plain_views" in is_in_schema, "networks" in is_in_schema
        if optional != (version > _FIRST_VERSION, version >= _NEURAL_VERSION):
            raise self.corruption("its version does not fit its tables")
        if len(states := self.rows("SELECT * FROM state")) != 1 or self.rows(_COUNTERS_LAG):
            raise self.corruption("its counters are lost or wrong")
        return State(*states[0])

    def allows_textureless_views(self) -> bool:
        return self.column("PRAGMA user_version") != [_FIRST_VERSION]

    def embedding_version(self) -> int | None:
        """That of the stored embeddings, or None if the catalog was built without the networks."""
        with self.reading():
            if self.column("PRAGMA user_version") != [_NEURAL_VERSION]:
                return None
            if len(versions := self.column("SELECT embedding_version FROM networks")) != 1:
                raise self.corruption("the version of its embeddings is lost")
            return versions[0]

    def rows(self, query: str, *values: Any) -> list[Any]:
        """Run a query. Raises `CatalogError` if a column holds an invalid value."""
        with self._connected() as connection:
            cursor = connection.execute(query, values)
            rows = cursor.fetchall()
        for (name, *_), column in zip(cursor.description, zip(*rows, strict=True), strict=False):
            if name.isidentifier() and (wrong := _invalid_values(name, column)):
                raise self.corruption(f"its column {name} holds {wrong[0]!r:.40}")
        return rows

    def column(self, query: str, *values: Any) -> list[Any]:
        return [value for (value,) in self.rows(query, *values)]

    @contextmanager
    def reading(self) -> Iterator[None]:
        """All that is read inside sees one state. Writers wait meanwhile, so keep it short."""
        with self._connected() as connection:
            if connection.in_transaction:
                yield
            else:
                with connection:
                    connection.execute("BEGIN")
                    yield

    def commit(self, statements: Iterable[Statement]) -> None:
        """Run all the statements or none, durably."""
        with self._writing() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            for statement in statements:
                connection.execute(*statement)

    def has_free_pages(self) -> bool:
        return self.column("PRAGMA freelist_count") != [0]

    def vacuum(self) -> None:
        """Give the space of deleted rows back to the disk."""
        with self._writing() as connection:
            connection.execute("VACUUM")

    def close(self) -> None:
        """Let go of the file until the next call."""
        with _connection_lock:
            if self._connection is not None and self.identity is not None:
                self._connection.close()
                self._connection = None

    def damage(self, file: str, problem: str, remedy: str = _RESTORE) -> CatalogError:
        return CatalogError(f"{self.store.name}: {file} {problem}: {remedy}")

    def corruption(self, cause: object) -> CatalogError:
        """The error for damage to the manifest itself."""
        return self.damage(MANIFEST, f"is damaged ({' '.join(str(cause).split())})")

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        # EXTRA also syncs the folder, and fails where the disk cannot.
        level = "EXTRA" if self.store.can_sync() else "FULL"
        with self._connected() as connection:
            connection.execute(f"PRAGMA synchronous = {level}")
            yield connection

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with _connection_lock:
                yield self._connect()
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorname", "")
            if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise self.corruption(error) from error
            if code in _CANNOT_ROLL_BACK and self.store.has_journal():
                problem = "holds an interrupted write, which cannot be undone while the catalog is read-only"
                raise self.damage(JOURNAL, problem, _ROLL_BACK) from error
            raise CatalogError(f"{self.store.name}: {MANIFEST}: {error}") from error
        except UnicodeDecodeError as error:  # of SQLite's message, which quotes the damage
            raise self.corruption("its tables cannot be read") from error
        except OSError as error:
            raise CatalogError(f"{self.store.name}: {error.strerror}") from error

    def _connect(self) -> sqlite3.Connection:
        if self._connection is not None and self._connection.in_transaction:
            return self._connection
        identity = self.store.identity()
        is_inherited = identity is not None and self._process != os.getpid()
        if self._connection is None or identity != self.identity or is_inherited:
            self.close()
            if isinstance(self.store, FolderStore) and identity is not None:
                connection = self.store.connect()
                connection.executescript("PRAGMA fullfsync = ON; PRAGMA secure_delete = ON")
            else:
                connection = connect_in_memory(SCHEMA)
            self._connection, self.identity, self._process = connection, identity, os.getpid()
        return self._connection


def to_blob(label: str) -> bytes:
    """A label as the manifest keeps it. As text, SQLite would refuse the name of an undecodable file."""
    return label.encode("utf-8", "surrogatepass")


def to_label(blob: bytes) -> str:
    try:
        return blob.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError as error:
        raise CatalogError(f"{MANIFEST} is damaged (the label {blob!r} is no text): {_RESTORE}") from error


def to_metadata(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(metadata := _parse(text), dict):
            return metadata
    raise CatalogError(f"{MANIFEST} is damaged (the metadata {text!r:.40} is no JSON object): {_RESTORE}")


def _invalid_values(column: str, values: Iterable[Any]) -> list[Any]:
    """The values that this column cannot hold in an undamaged catalog."""
    if kind := _COLUMN_TYPES.get(column):
        return [value for value in values if type(value) is not kind]
    given = [value for value in values if value is not None] if column == "removed_in" else values
    least = column in _POSITIVE_COLUMNS
    return [value for value in given if not (type(value) is int and least <= value <= _MAX_COUNT)]


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:  # Version 0.2.0 stored any depth that its stack allowed. A new thread's is empty.
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(json.loads, text).result()

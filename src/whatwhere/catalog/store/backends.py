"""The two stores of a catalog's files, a folder and memory, behind one interface."""

import os
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from whatwhere.errors import CatalogError
from whatwhere.storage import (
    UNFINISHED_SUFFIX,
    Bytes,
    make_folder,
    map_file,
    map_scratch,
    sync_folder,
    write_atomically,
)

MANIFEST = "manifest.sqlite"
JOURNAL = f"{MANIFEST}-journal"
_LOCK = "writer.lock"
_DATA_FILE = re.compile(
    rf"\d{{8,}}\.(pictures|vocabulary|segment|embeddings|plan|sample|branches)({re.escape(UNFINISHED_SUFFIX)})?"
)
_LEFT_BY_A_FIRST_WRITE = frozenset({_LOCK, MANIFEST + UNFINISHED_SUFFIX})
_LEFT_BY_THE_SYSTEM = frozenset({".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"})
_MAX_COMMIT_SECONDS = 600
_MAX_SCRATCH_IN_MEMORY = 2**25


class FolderStore:
    """A folder on a disk, which other processes may use at the same time."""

    def __init__(self, path: str | os.PathLike) -> None:
        self.name = os.fsdecode(path)
        self.path = Path(self.name).absolute()

    def identity(self) -> object:
        """The manifest's device and inode, which change if it is replaced. None before the first write."""
        with suppress(FileNotFoundError, NotADirectoryError):
            status = (self.path / MANIFEST).stat()
            return status.st_dev, status.st_ino
        self._refuse_foreign_content()
        return None

    def connect(self) -> sqlite3.Connection:
        # SQLite opens the file for reading only where it cannot write.
        address = f"{(self.path / MANIFEST).as_uri()}?mode=rw"
        return sqlite3.connect(address, timeout=_MAX_COMMIT_SECONDS, uri=True, check_same_thread=False)

    @contextmanager
    def lock(self, schema: str) -> Iterator[None]:
        """Wait for other writers, and create the catalog if it is not there."""
        from filelock import FileLock  # slow to import, and readers never need it

        if self.identity() is None:
            make_folder(self.path)
        with FileLock(self.path / _LOCK):
            if self.identity() is None:
                with closing(connect_in_memory(schema)) as empty:
                    self.write(MANIFEST, [empty.serialize()])
            yield

    def is_writable(self) -> bool:
        return os.access(self.path, os.W_OK) and os.access(self.path / MANIFEST, os.W_OK)

    def names(self) -> list[str]:
        """The data files that are here, whether or not the manifest knows them."""
        return [name for name in os.listdir(self.path) if _DATA_FILE.fullmatch(name)]  # noqa: PTH208 (speed)

    def can_sync(self) -> bool:
        """Whether the disk can sync the folder itself."""
        return sync_folder(self.path)

    def has_journal(self) -> bool:
        return (self.path / JOURNAL).exists()

    def stamp(self, name: str) -> object:
        """A value that changes when the data file is written to, replaced or deleted."""
        try:
            status = os.stat(f"{self.path}/{name}")  # noqa: PTH116 (speed)
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def read(self, name: str) -> memoryview:
        return map_file(self.path / name)

    def write(self, name: str, chunks: Iterable[Bytes]) -> None:
        write_atomically(self.path / name, chunks, locked=True)

    def delete(self, name: str) -> None:
        with suppress(OSError):  # Windows keeps a file that a reader maps. The next write tries again.
            (self.path / name).unlink()

    def scratch(self, size: int) -> memoryview:
        return map_scratch(self.path, size) if size > _MAX_SCRATCH_IN_MEMORY else memoryview(bytearray(size))

    def _refuse_foreign_content(self) -> None:
        try:
            names = {entry.name for entry in self.path.iterdir()}
        except FileNotFoundError:
            return
        except NotADirectoryError:
            raise CatalogError(f"{self.name}: not a catalog: a catalog is a folder") from None
        if MANIFEST in names:  # Another process has just created it.
            return
        if any(map(_DATA_FILE.fullmatch, names)):
            raise CatalogError(f"{self.name}: {MANIFEST} is missing: restore the catalog from a backup")
        if names - _LEFT_BY_A_FIRST_WRITE - _LEFT_BY_THE_SYSTEM:
            raise CatalogError(f"{self.name}: not a catalog: it holds other files, and no {MANIFEST}")


class MemoryStore:
    """The store of a catalog that has no path."""

    name = "the catalog in memory"
    path = None

    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}
        self._locks: dict[int, threading.Lock] = {}

    def identity(self) -> object:
        return None

    def lock(self, schema: str) -> AbstractContextManager:
        # One for each process, as a fork may copy a lock that another thread holds.
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def is_writable(self) -> bool:
        return True

    def names(self) -> list[str]:
        return list(self._files)

    def can_sync(self) -> bool:
        return False

    def has_journal(self) -> bool:
        return False

    def stamp(self, name: str) -> object:
        return None

    def read(self, name: str) -> memoryview:
        try:
            return memoryview(self._files[name])
        except KeyError:
            raise FileNotFoundError(name) from None

    def write(self, name: str, chunks: Iterable[Bytes]) -> None:
        self._files[name] = b"".join(chunks)

    def delete(self, name: str) -> None:
        del self._files[name]

    def scratch(self, size: int) -> memoryview:
        return memoryview(bytearray(size))


Store: TypeAlias = FolderStore | MemoryStore


def connect_in_memory(schema: str) -> sqlite3.Connection:
    """A new in-memory database with this schema."""
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    connection.executescript(schema)
    return connection

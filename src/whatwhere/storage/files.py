"""Files that survive a crash, and files that can be used without being read."""

import mmap
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

Bytes: TypeAlias = bytes | memoryview

UNFINISHED_SUFFIX = ".unfinished"


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """A file to write, which reaches `path` whole or not at all, and then survives a power loss."""
    unfinished = path.with_name(path.name + UNFINISHED_SUFFIX)
    try:
        with unfinished.open("w+b") as file:
            yield file
            file.flush()
            _sync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    _sync_folder(path.parent)


def write_atomically(path: Path, chunks: Iterable[Bytes]) -> None:
    """Write a `whole_file`."""
    with whole_file(path) as file:
        file.writelines(chunks)


def make_folder(path: Path) -> None:
    """Create a folder and its parents, so that they survive a power loss."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        _sync_folder(path.parent)


def map_file(path: Path) -> memoryview:
    """The bytes of a file, read as they are touched. They outlive the file's deletion."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_size == 0:  # which mmap refuses
            return memoryview(b"")
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def map_scratch(folder: Path, size: int) -> memoryview:
    """Writable bytes that lie on a disk rather than in memory, and leave no file behind."""
    import tempfile

    with tempfile.TemporaryFile(dir=folder) as file:
        # Claim the space now: a write to a map on a full disk ends the process.
        file.writelines(bytes(min(size - start, 2**20)) for start in range(0, size, 2**20))
        file.flush()
        return memoryview(mmap.mmap(file.fileno(), size))


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's cache
        import fcntl

        with suppress(OSError):  # Network disks lack it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def _sync_folder(path: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder, and journals its entries anyway.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)

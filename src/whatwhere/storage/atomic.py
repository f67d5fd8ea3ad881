"""Atomic, durable writes, and memory-mapped reads."""

import errno
import mmap
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeAlias

Bytes: TypeAlias = bytes | memoryview

UNFINISHED_SUFFIX = ".unfinished"

_MAX_NAME_BYTES = 255  # on the usual file systems
_CANNOT_SYNC_FOLDERS = frozenset({errno.EINVAL, errno.ENOTSUP, errno.ENOSYS, errno.EBADF, errno.EACCES})
_unfinished: set[Path] = set()


@contextmanager
def whole_file(path: Path, *, sync: bool = True, locked: bool = False) -> Iterator[BinaryIO]:
    """A file to write, which reaches `path` whole or not at all, and with `sync` survives a power loss.

    Each writer has its own temporary name, and the last to finish wins. One that has `locked` the others
    out uses a fixed name, and so replaces what a crash left.
    """
    ending = UNFINISHED_SUFFIX if locked else f".{os.urandom(6).hex()}{UNFINISHED_SUFFIX}"
    fits = len(os.fsencode(path.name + ending)) <= _MAX_NAME_BYTES
    unfinished = path.with_name(path.name + ending if fits else ending)
    try:
        _unfinished.add(unfinished)
        unfinished.unlink(missing_ok=True)  # A crash may have left one, and it may be a link.
        with unfinished.open("x+b") as file:
            yield file
            file.flush()
            if sync:
                _sync(file.fileno())
        unfinished.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(unfinished)):
            error.filename = str(path)
        raise
    finally:
        _discard(unfinished)
    if sync:
        sync_folder(path.parent)


def discard_unfinished() -> None:
    """Remove what any thread is writing, for a process that is about to end without unwinding."""
    for unfinished in list(_unfinished):
        _discard(unfinished)


def write_atomically(path: Path, chunks: Iterable[Bytes], *, locked: bool = False) -> None:
    """Write a `whole_file`."""
    with whole_file(path, locked=locked) as file:
        file.writelines(chunks)


def make_folder(path: Path) -> None:
    """Create a folder and its parents, so that they survive a power loss."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(exist_ok=True)
        sync_folder(path.parent)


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


def sync_folder(path: Path) -> bool:
    """Make a folder's entries survive a power loss. False if it cannot be asked to, as on some shares."""
    if os.name != "posix":  # Windows cannot open a folder, and journals its entries anyway.
        return False
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC_FOLDERS:
            raise
        return False
    return True


def _discard(unfinished: Path) -> None:
    with suppress(OSError):
        unfinished.unlink()
    _unfinished.discard(unfinished)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    if sys.platform == "darwin":  # where fsync leaves the data in the drive's cache
        import fcntl

        with suppress(OSError):  # Network disks lack it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)

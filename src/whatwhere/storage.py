"""Files that survive a crash, and named arrays in them that can be used without being read."""

import json
import math
import mmap
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Bytes: TypeAlias = bytes | memoryview

UNFINISHED_SUFFIX = ".unfinished"
_ALIGNMENT = 64
_LONGEST_HEADER = 2**16


def write_atomically(path: Path, chunks: Iterable[Bytes]) -> None:
    """Put a file on the disk whole or not at all. Once this returns, it survives a power loss."""
    unfinished = path.with_name(path.name + UNFINISHED_SUFFIX)
    try:
        with unfinished.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            _sync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    _sync_folder(path.parent)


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


def encode_arrays(arrays: Mapping[str, NDArray]) -> Iterator[Bytes]:
    """A line of JSON, ``{name: [dtype, shape]}``, then each array's bytes, all aligned. Nothing is copied."""
    header = json.dumps({name: [array.dtype.str, array.shape] for name, array in arrays.items()})
    parts: list[Bytes] = [f"{header}\n".encode()]
    parts += [np.ascontiguousarray(array).reshape(-1).view(np.uint8).data for array in arrays.values()]
    for part in parts:
        yield part
        yield bytes(-len(part) % _ALIGNMENT)


def decode_arrays(content: Bytes) -> dict[str, NDArray]:
    """The reverse of `encode_arrays`, as views of `content`. Raises `ValueError` if it is damaged."""
    end = bytes(content[:_LONGEST_HEADER]).index(b"\n") + 1
    arrays = {}
    try:
        for name, (dtype, shape) in json.loads(bytes(content[:end])).items():
            start = end + -end % _ALIGNMENT
            arrays[name] = np.frombuffer(content, dtype, math.prod(shape), start).reshape(shape)
            end = start + arrays[name].nbytes
    except (AttributeError, SyntaxError, TypeError) as error:
        raise ValueError("the header does not describe arrays") from error
    return arrays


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

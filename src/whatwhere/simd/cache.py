"""Compiled kernels on disk, each under a hash of all that went into it."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numpy as np
import platformdirs

from whatwhere.simd.target import CHECKS_BOUNDS, TARGET

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def fingerprint(function: Callable, helpers: Iterable[Callable]) -> str:
    """A hash of the code of `function`, the helpers and constants that it uses, the compiler and the CPU.

    Numba's own cache is not used, because it overlooks a change in another file.
    """
    digest = _compiler_digest().copy()
    for part in _ingredients(function, {function, *helpers}):
        digest.update(part)
    return digest.hexdigest()


@cache
def _compiler_digest() -> Any:
    digest = hashlib.sha256(
        repr((TARGET, CHECKS_BOUNDS, object.__basicsize__, llvmlite.__version__)).encode()
    )
    # Importing Numba, or even importlib.metadata, to ask for the version would slow every start.
    if (numba := find_spec("numba")) and numba.origin:
        digest.update(Path(numba.origin).with_name("_version.py").read_bytes())
    for module in "compiler", "entry", "instructions", "linking", "lowering", "target", "vector":
        digest.update(Path(__file__).with_name(f"{module}.py").read_bytes())
    return digest


def _ingredients(value: Any, followed: Container[Callable]) -> Iterator[bytes]:
    parts: tuple = ()
    if isinstance(value, FunctionType) and value in followed:
        parts = value.__code__, value.__defaults__, *_referenced_by(value)
    elif isinstance(value, CodeType):
        parts = value.co_code, value.co_names, value.co_consts
    elif isinstance(value, np.ndarray):
        parts = value.dtype.str, value.shape, value.tobytes()
    elif isinstance(value, tuple):
        parts = value
    elif isinstance(value, bytes | str | int | float | type | np.generic):
        yield f"{value!r},".encode()
    for part in parts:
        yield from _ingredients(part, followed)


def _referenced_by(function: FunctionType) -> list[Any]:
    names = function.__code__.co_names
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    modules = [vars(item) for item in used if isinstance(item, ModuleType) and item is not np]
    used += [module[name] for module in modules for name in names if name in module]
    return [*used, *(cell.cell_contents for cell in function.__closure__ or ())]


def cached(name: str, build: Callable[[], bytes]) -> bytes:
    """What is stored under `name`, or else the result of `build`, stored for the next process."""
    folders = cache_folders()
    for folder in folders:
        if code := _read(folder / name):
            return code

    for folder in folders:
        with suppress(OSError):  # If this folder is read-only, the next may serve.
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if _is_trusted(folder):
                with locked(folder / f"{name}.lock"):
                    return _read(folder / name) or _write(folder / name, build())
    return build()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Save other processes from compiling the same kernel. The checksum keeps the cache sound without it.

    filelock would deadlock here: its fork hook blocks a release while the fork waits for the compilation.
    """
    with path.open("ab") as file:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):  # Some network file systems have no locks.
                fcntl.flock(file, fcntl.LOCK_EX)
        yield


def cache_folders() -> list[Path]:
    """Where files may be kept between runs, in order of preference."""
    folders = [Path(os.environ.get("WHATWHERE_CACHE") or platformdirs.user_cache_dir("whatwhere"))]
    if hasattr(os, "getuid"):
        with suppress(OSError):  # There may be no writable temporary folder.
            folders.append(Path(tempfile.gettempdir(), f"whatwhere-{os.getuid()}"))
    return folders


def _is_trusted(folder: Path) -> bool:
    """The files are machine code, so they must not come from another user, root excepted."""
    if not hasattr(os, "getuid"):
        return True
    return {folder.lstat().st_uid, folder.stat().st_uid} <= {
        0,
        os.getuid(),
    } and not folder.stat().st_mode & 0o002


def _read(path: Path) -> bytes | None:
    try:
        content = path.read_bytes() if _is_trusted(path.parent) else b""
    except OSError:
        return None
    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return code if hashlib.sha256(code).digest() == checksum else None


def _write(path: Path, code: bytes) -> bytes:
    with suppress(OSError):  # A full disk costs the next run its compile time, and no more.
        path.write_bytes(hashlib.sha256(code).digest() + code)
    return code

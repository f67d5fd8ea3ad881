"""BLAS on one thread, since its own threads change the last bits of a result."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock, _limit, _holders = threading.Lock(), ExitStack(), 0


@contextmanager
def serial_blas(*, with_scipy: bool = True) -> Iterator[None]:
    """The limit holds for the whole process, until the last thread has left its block.

    SciPy has a BLAS of its own, which must be loaded to be limited. A block that needs none saves that wait.
    """
    from threadpoolctl import threadpool_limits

    if with_scipy:
        import scipy.linalg  # noqa: F401

    global _holders
    with _lock:
        _limit.enter_context(threadpool_limits(1, "blas"))  # anew, as SciPy may have come since the last
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()

"""The threads that do the library's work, behind a bounded queue."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

from whatwhere.server.answers import Refusal
from whatwhere.simd.threads import on_one_thread, thread_count

Result = TypeVar("Result")

_has_slot = ContextVar("has_slot", default=False)  # Each request runs in a context of its own.


class Workers:
    """Under load, each request has a core to itself. A lone request spreads over all of them.

    Attributes
    ----------
    load : int
        The requests that upload, wait or run. Only the event loop changes it, so it needs no lock.
    """

    def __init__(self, capacity: int) -> None:
        self.load, self._capacity = 0, capacity
        self._jobs = 0  # These wait or run. An upload that is still arriving needs no core.
        self._readers = ThreadPoolExecutor(thread_count(), "whatwhere-reader")
        # Writers take turns anyway, and one that waits for its turn must not hold up the queries.
        self._writer = ThreadPoolExecutor(1, "whatwhere-writer")

    @contextmanager
    def queue_slot(self) -> Iterator[None]:
        """Count the current request in the queue, once however this is nested, or refuse it with 503."""
        if _has_slot.get():
            yield
            return
        if self.load >= self._capacity:
            raise Refusal(503, "the service is busy: try again shortly", headers={"Retry-After": "1"})
        self.load += 1
        token = _has_slot.set(True)
        try:
            yield
        finally:
            _has_slot.reset(token)
            self.load -= 1

    async def run(self, job: Callable[[], Result], *, writes: bool = False) -> Result:
        """Wait for the job's turn and its result, or refuse it if the queue is full."""
        with self.queue_slot():
            self._jobs += 1
            try:
                threads = self._writer if writes else self._readers
                return await asyncio.get_running_loop().run_in_executor(threads, self._work, job)
            finally:
                self._jobs -= 1

    def _work(self, job: Callable[[], Result]) -> Result:
        with on_one_thread() if self._jobs > 1 else nullcontext():
            return job()

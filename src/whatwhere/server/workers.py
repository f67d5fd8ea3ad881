"""The threads that do the library's work, behind a bounded queue."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import TypeVar

from whatwhere.server.answers import Refusal
from whatwhere.simd.threads import on_one_thread, thread_count

Result = TypeVar("Result")


class Workers:
    """Under load, each request has a core to itself. A lone request spreads over all of them.

    Attributes
    ----------
    load : int
        The jobs that wait or run. Only the event loop changes it, so it needs no lock.
    """

    def __init__(self, capacity: int) -> None:
        self.load, self._capacity = 0, capacity
        self._readers = ThreadPoolExecutor(thread_count(), "whatwhere-reader")
        # Writers take turns anyway, and one that waits for its turn must not hold up the queries.
        self._writer = ThreadPoolExecutor(1, "whatwhere-writer")

    async def run(self, job: Callable[[], Result], *, writes: bool = False) -> Result:
        """Wait for the job's turn and its result, or refuse it if the queue is full."""
        if self.load >= self._capacity:
            raise Refusal(503, "the service is busy: try again shortly", headers={"Retry-After": "1"})
        self.load += 1
        try:
            threads = self._writer if writes else self._readers
            return await asyncio.get_running_loop().run_in_executor(threads, self._work, job)
        finally:
            self.load -= 1

    def _work(self, job: Callable[[], Result]) -> Result:
        with on_one_thread() if self.load > 1 else nullcontext():
            return job()

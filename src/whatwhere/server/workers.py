"""The threads that do the library's work, behind a bounded queue."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Literal, TypeVar

from whatwhere.server.answers import Refusal
from whatwhere.simd.threads import on_one_thread, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")
Lane = Literal["read", "write", "long"]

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
        self._readers = thread_count()
        # Neither a writer that waits for its turn, nor a pass over a whole catalog, may hold up the queries.
        sizes = {"read": self._readers, "write": 1, "long": 1}
        self._lanes = {lane: ThreadPoolExecutor(size, f"whatwhere-{lane}") for lane, size in sizes.items()}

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

    async def run(self, job: Callable[[], Result], lane: Lane = "read") -> Result:
        """Wait for the job's turn and its result, or refuse it if the queue is full."""
        with self.queue_slot():
            self._jobs += 1
            try:
                return await asyncio.get_running_loop().run_in_executor(self._lanes[lane], self._work, job)
            finally:
                self._jobs -= 1

    async def run_each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Work on a batch with one place in the queue. Other requests get their turns between its items."""
        turns = asyncio.Semaphore(self._readers)

        async def in_turn(item: Item) -> Result:
            async with turns:
                return await self.run(partial(work, item))

        with self.queue_slot():
            tasks = [asyncio.create_task(in_turn(item)) for item in items]
            try:
                return await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()

    def _work(self, job: Callable[[], Result]) -> Result:
        with on_one_thread() if self._jobs > 1 else nullcontext():
            return job()

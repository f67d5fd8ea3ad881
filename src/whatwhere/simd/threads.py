"""The one thread pool. Kernels are serial and release the interpreter lock; work is shared out here."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from whatwhere.errors import ArgumentError
from whatwhere.simd.cpus import usable_cpus

Item = TypeVar("Item")
Result = TypeVar("Result")

_chosen_count: int | None = None


class _ThreadState(threading.local):
    is_worker = False


_this_thread = _ThreadState()


def set_threads(count: int | None) -> None:
    """Use at most `count` threads. None restores the default: ``WHATWHERE_THREADS``, or every usable core.

    A container's CPU quota limits the usable cores. Results do not depend on the number.
    """
    global _chosen_count
    _chosen_count = None if count is None else _valid_count(count, "the number of threads")


def thread_count() -> int:
    """How many threads the caller may use: one, if it is itself a worker of a parallel job."""
    return 1 if _this_thread.is_worker else _chosen_count or _default_count()


@contextmanager
def on_one_thread() -> Iterator[None]:
    """Keep the block's work on the calling thread, as is best while the other cores have their own."""
    was_worker, _this_thread.is_worker = _this_thread.is_worker, True
    try:
        yield
    finally:
        _this_thread.is_worker = was_worker


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(
        size, "whatwhere", initializer=setattr, initargs=(_this_thread, "is_worker", True)
    )


if hasattr(os, "register_at_fork"):  # A child has none of its parent's threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def shares(count: int, smallest: int, multiple: int = 1) -> list[tuple[int, int]]:
    """Split ``range(count)`` into a ``(start, stop)`` for each thread, none much shorter than `smallest`.

    Each start is a `multiple` of that number.
    """
    parts = min(thread_count(), count // max(smallest, multiple))
    if parts < 2:
        return [(0, count)]
    starts = [count * part // parts // multiple * multiple for part in range(parts)]
    return list(pairwise([*starts, count]))


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``[function(item) for item in items]``, with the caller and idle threads sharing the work."""
    if len(items) < 2 or (threads := thread_count()) == 1:
        return list(map(function, items))

    results: list[Any] = [None] * len(items)
    waiting = deque(enumerate(items))

    def work() -> None:
        while True:
            try:
                position, item = waiting.popleft()
            except IndexError:
                return
            results[position] = function(item)

    helpers = [_pool(threads).submit(work) for _ in range(min(threads, len(items)) - 1)]
    try:
        with on_one_thread():
            work()
    finally:
        waiting.clear()
        started = [helper for helper in helpers if not helper.cancel()]
        wait(started)
    for helper in started:
        helper.result()  # This raises what the helper raised.
    return results


def stream_in_parallel(
    function: Callable[[Item], Result],
    items: Sequence[Item] | Iterable[Item],
    executor: Executor | None = None,
) -> Iterator[Result]:
    """Yield ``function(item)`` in order, working only a little ahead, so that memory stays bounded.

    The work runs on `executor` if one is given, and otherwise on the pool, an item a thread.
    """
    threads = thread_count()
    if executor is None and (threads == 1 or (isinstance(items, Sequence) and len(items) < 2)):
        yield from map(function, items)
        return

    ahead = 4 * threads if executor is None else 256  # An executor's size is unknown, and may be a cluster's.
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append((executor or _pool(threads)).submit(function, item))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def _valid_count(count: Any, name: str) -> int:
    if not str(count).isdecimal() or int(count) < 1:
        raise ArgumentError(f"{name} must be a whole number of at least 1, got {count!r}")
    return int(count)


@cache
def _default_count() -> int:
    if setting := os.environ.get("WHATWHERE_THREADS"):
        return _valid_count(setting, "WHATWHERE_THREADS")
    return usable_cpus()

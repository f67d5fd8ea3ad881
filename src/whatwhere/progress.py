"""Reporting how far a long job has come to its caller's `Progress` callback."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from whatwhere.results import Progress
from whatwhere.simd import in_parallel

Item = TypeVar("Item")
Result = TypeVar("Result")


def no_progress(*_: object) -> None:
    """The default for any progress callback, which does nothing."""


class ProgressTracker:
    """The progress of a job, or of one of its parts.

    The callback is told ``(done, steps + 1)`` whenever `done` rises, and only on the thread that made the
    tracker. The last step is kept for `finish`, so `steps` may be an upper bound. When one thread of `map`
    fails or is interrupted, the others raise the same exception at their next report.
    """

    def __init__(self, progress: Progress | None = None, steps: int = 99) -> None:
        self._progress, self._total = progress or no_progress, steps + 1
        self._thread, self._reported = threading.get_ident(), -1
        self._steps_done, self._fraction = 0, 0.0
        self._root = self
        self._parent: tuple[ProgressTracker, float] | None = None  # with this part's share of it
        self._failure: BaseException | None = None

    def advance(self) -> None:
        """Count one more of the `steps` as done."""
        self._steps_done += 1
        self.update(self._steps_done, self._total)

    def update(self, done: float, total: float = 1) -> None:
        """Note that `done` of `total` is done. This method can itself serve as a `Progress`."""
        if self._root._failure is not None:
            raise self._root._failure
        gain = max(done / total - self._fraction, 0)
        self._fraction += gain
        if self._parent is None:
            self._report(min(round(self._fraction * self._total), self._total - 1))
        else:
            parent, share = self._parent
            parent.update(parent._fraction + gain * share)

    def finish(self) -> None:
        """Report that the whole job is done."""
        self._report(self._total)

    def split(self, *weights: float) -> list["ProgressTracker"]:
        """Trackers for the parts of this job, whose shares of it are in these proportions."""
        parts, total = [ProgressTracker() for _ in weights], sum(weights)
        for part, weight in zip(parts, weights, strict=True):
            part._root, part._parent = self._root, (self, weight / total)
        return parts

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`in_parallel`, with an equal share of this job for each item."""
        return self.map_tracked(lambda item, _: function(item), items)

    def map_tracked(
        self, function: Callable[[Item, "ProgressTracker"], Result], items: Sequence[Item]
    ) -> list[Result]:
        """As `map`, for items that take long: `function` is also given the item's own tracker."""

        def run(job: tuple[Item, ProgressTracker]) -> Result:
            result = function(*job)
            job[1].update(1)
            return result

        jobs = list(zip(items, self.split(*[1] * len(items)), strict=True))
        results = self._recording_failure(in_parallel, partial(self._recording_failure, run), jobs)
        self.update(1)
        return results

    def _report(self, done: int) -> None:
        if done > self._reported and threading.get_ident() == self._thread:
            self._reported = done
            self._progress(done, self._total)

    def _recording_failure(self, work: Callable[..., Result], *arguments: object) -> Result:
        try:
            return work(*arguments)
        except BaseException as failure:
            self._root._failure = failure
            raise


def advancing(items: Iterable[Item], advance: Callable[[], object]) -> Iterator[Item]:
    """Yield the items, calling `advance` as each becomes ready."""
    for item in items:
        advance()
        yield item

"""Counting the steps of a job that has several stages, for its `Progress`.

How far a training has come, and how all its threads learn that it has been given up.
"""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from whatwhere.results import Progress
from whatwhere.simd import in_parallel

Item = TypeVar("Item")

_HALF = 500


class Steps:
    """A job of so many steps at most. Only `finish` tells that it is done."""

    def __init__(self, progress: Progress | None, most: int) -> None:
        self._tell, self._done, self._total = progress or (lambda done, total: None), 0, most + 1

    def advance(self) -> None:
        self._done = min(self._done + 1, self._total - 1)
        self._tell(self._done, self._total)

    def finish(self) -> None:
        self._tell(self._total, self._total)


def advancing(items: Iterable[Item], advance: Callable[[], object]) -> Iterator[Item]:
    """The items, each of which is a step once it is ready."""
    for item in items:
        advance()
        yield item


def halves(progress: Progress | None) -> tuple[Progress | None, Progress | None]:
    """One for each of two stages, the second of which cannot count its steps until the first is done."""
    if progress is None:
        return None, None
    return (
        lambda done, total: progress(_HALF * done // total, 2 * _HALF),
        lambda done, total: progress(_HALF + _HALF * done // total, 2 * _HALF),
    )


Item = TypeVar("Item")
Result = TypeVar("Result")

STEPS = 100


class _Whole:
    """What the gauges of one training share."""

    def __init__(self, progress: Progress | None) -> None:
        self.failure: BaseException | None = None
        self._progress, self._thread, self._told = progress, threading.get_ident(), -1

    def show(self, done: float) -> None:
        if self.failure is not None:
            raise self.failure
        step = min(int(done * STEPS), STEPS - 1)
        if self._progress and step > self._told and threading.get_ident() == self._thread:
            self._told = step
            self._progress(step, STEPS)


class Gauge:
    """A job, or a part of one. `progress` hears of all but the last of `STEPS`, on its maker's thread."""

    def __init__(self, progress: Progress | None = None) -> None:
        self._whole, self._done = _Whole(progress), 0.0
        self._within: tuple[Gauge, float] | None = None

    def parts(self, *weights: float) -> list["Gauge"]:
        """Gauges that make up this one, in these proportions."""
        parts, total = [Gauge() for _ in weights], sum(weights)
        for part, weight in zip(parts, weights, strict=True):
            part._whole, part._within = self._whole, (self, weight / total)
        return parts

    def reach(self, done: float) -> None:
        """Note that this share is done. If another thread has failed or was interrupted, so does this."""
        gain, self._done = max(done - self._done, 0), max(done, self._done)
        if self._within is None:
            self._whole.show(self._done)
        else:
            outer, share = self._within
            outer.reach(outer._done + gain * share)

    def each(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`in_parallel`, with an equal part for each item."""
        return self.each_gauged(lambda item, _: function(item), items)

    def each_gauged(self, function: Callable[[Item, "Gauge"], Result], items: Sequence[Item]) -> list[Result]:
        """As `each`, for long items: `function` is also given its part."""

        def run(job: tuple[Item, Gauge]) -> Result:
            result = function(*job)
            job[1].reach(1)
            return result

        jobs = list(zip(items, self.parts(*[1] * len(items)), strict=True))
        results = self._guarded(in_parallel, partial(self._guarded, run), jobs)
        self.reach(1)
        return results

    def _guarded(self, work: Callable[..., Result], *arguments: object) -> Result:
        try:
            return work(*arguments)
        except BaseException as failure:
            self._whole.failure = failure
            raise

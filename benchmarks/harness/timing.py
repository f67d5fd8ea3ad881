"""Timing rivals fairly: warmed up, in turns, and by the wall clock."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from statistics import fmean, median
from typing import Any, NamedTuple

import whatwhere as ww


class Runs(NamedTuple):
    """What one function answered for each item, and the milliseconds that it took."""

    answers: list
    times: list[float]

    @property
    def mean(self) -> float:
        return fmean(self.times)

    @property
    def median(self) -> float:
        return median(self.times)


def in_turns(
    functions: Sequence[Callable],
    items: Sequence,
    warm_up: Iterable | None = None,
    clock: Callable = time.perf_counter,
) -> list[Runs]:
    """Call each function on each item, taking turns to go first. The first item also serves to `warm_up`."""
    for item in items[:1] if warm_up is None else warm_up:
        for function in functions:
            function(item)
    contestants = [(function, Runs([], [])) for function in functions]
    for number, item in enumerate(items):
        first = number % len(contestants)
        for function, runs in contestants[first:] + contestants[:first]:
            start = clock()
            runs.answers.append(function(item))
            runs.times.append(1000 * (clock() - start))
    return [runs for _, runs in contestants]


#: The same by this process's processor time, which other programs on the machine disturb less.
in_turns_on_processor = partial(in_turns, clock=time.process_time)


def on_threads(count: int | None, function: Callable) -> Callable:
    """`function`, with whatwhere on so many threads while it runs. None means all cores."""

    def run(*arguments: Any) -> Any:
        ww.set_threads(count)
        try:
            return function(*arguments)
        finally:
            ww.set_threads(1)

    return run

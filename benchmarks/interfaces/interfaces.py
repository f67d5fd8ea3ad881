"""Every job through Python, the command and HTTP, at three sizes, beside a peer; then the gaps, ranked.

``ONLY=find,mosaics`` picks jobs or areas of `jobs`. Python is timed on one thread and on two. The command,
the service and the peer have one, or two with ``THREADS=2``. A quick run takes only the small inputs.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from time import perf_counter

import cv2
from harness.processes import run_command
from harness.rows import Cells, Note, Setup, skippable
from harness.table import figure
from harness.timing import on_threads

from interfaces import jobs
from interfaces.jobs import Case
from interfaces.service import served

THREADS = int(os.environ.get("THREADS", "1"))
PYTHON = {1: "Python", 2: "Two threads"}
_ENOUGH, _MOST_ROUNDS = 250, 7  # Calls are repeated until they have taken so many milliseconds.
_NOTICEABLE, _RANKED = 50, 8  # Gaps of fewer milliseconds are not ranked, and a ranking has so many places.


@dataclass
class Timing:
    """Milliseconds by column, and the columns whose answer was wrong."""

    job: str
    case: Case
    times: dict[str, float] = field(default_factory=dict)
    wrong: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        return f"{self.job}, {self.case.input}"

    @property
    def ours(self) -> float:
        return self.times[PYTHON[THREADS]]

    @property
    def ratio(self) -> float | None:
        is_fair = self.wrong.isdisjoint(["Its time", PYTHON[THREADS]])
        return self.times["Its time"] / self.ours if is_fair else None

    def take(self, column: str, call: Callable, reset: Callable | None, most: int = _MOST_ROUNDS) -> None:
        times = []
        while len(times) < most and sum(times) < _ENOUGH:
            if reset:
                reset()
            start = perf_counter()
            answer = call()
            times.append(1000 * (perf_counter() - start))
            if isinstance(answer, list) and not self.case.is_right(answer):
                self.wrong.add(column)
        self.times[column] = median(times)

    def cells(self) -> Cells:
        def cell(column: str) -> str:
            return figure(self.times.get(column), "ms").removesuffix(" ms") + " (wrong)" * (
                column in self.wrong
            )

        ours = {column: cell(column) for column in (*PYTHON.values(), "Command", "HTTP")}
        ratio = f"{float(f'{self.ratio:.2g}'):g}x" if self.ratio else ""
        peer = {"Peer": self.case.peer.name, "Its time": cell("Its time"), "Ratio": ratio}
        return Cells({"Job": self.job, "Input": self.case.input} | ours | peer)


def rows(setup: Setup) -> Iterator[Cells | Note]:
    cv2.setNumThreads(THREADS)
    by_job: dict[str, list[Timing]] = {}
    for name, job in jobs.chosen():
        yield from skippable(name, _sizes(setup, name, job, by_job.setdefault(name, [])))
    cv2.setNumThreads(1)
    yield Note(
        f"Times are milliseconds. Threads of the command, the service, the peer and the ratio: {THREADS}."
    )
    yield from _gaps(list(by_job.values()))


def _sizes(setup: Setup, name: str, job: jobs.Job, timings: list[Timing]) -> Iterator[Cells]:
    for size in range(1 if setup.quick else 3):
        case = job(setup, size)
        timing = Timing(name, case)
        if size < 2:
            timing.take(PYTHON[2], on_threads(2, case.python), case.reset, most=1)  # to warm up
        _time_ours(timing, case)
        if size == 0 or case.peer.is_lazy:
            case.peer.call()
        timing.take("Its time", case.peer.call, None)
        timings.append(timing)
        yield timing.cells()


def _time_ours(timing: Timing, case: Case) -> None:
    def in_python(threads: int) -> float:
        timing.take(PYTHON[threads], on_threads(threads, case.python), case.reset)
        return timing.times[PYTHON[threads]]

    if in_python(2) > 1.1 * in_python(1):  # The largest input may have called for new kernels.
        in_python(2)
    timing.take("Command", partial(run_command, *case.command, WHATWHERE_THREADS=str(THREADS)), case.reset)
    if case.http:
        if case.reset:
            case.reset()
        with served(case.http.catalog, THREADS) as service:
            # A change can be made only once. Otherwise, the first request warms up.
            for most in [1] if case.reset else [1, _MOST_ROUNDS]:
                timing.take("HTTP", partial(case.http.call, service), None, most)


def _gaps(by_job: list[list[Timing]]) -> Iterator[Note]:
    every = [timing for sizes in by_job for timing in sizes]
    slow = [each for each in every if each.ours > _NOTICEABLE]
    peers, floors = ([e for e in slow if e.ratio and e.case.peer.is_floor == kind] for kind in (False, True))
    rankings = {
        "Our time over the peer's": {str(each): 1 / each.ratio for each in peers},
        "Our time over that of a pass over the input": {str(each): 1 / each.ratio for each in floors},
        "Growth for ten times the input": {str(s[2]): s[2].ours / s[1].ours for s in by_job if len(s) == 3},
        "Two threads' time over one's": {str(e): e.times[PYTHON[2]] / e.times[PYTHON[1]] for e in slow},
        "Seconds that the command adds": {str(e): (e.times["Command"] - e.ours) / 1000 for e in every},
        "HTTP's time over Python's": {str(e): e.times["HTTP"] / e.ours for e in slow if e.case.http},
    }
    for title, gaps in rankings.items():
        if worst := sorted(gaps, key=gaps.get, reverse=True)[:_RANKED]:
            yield Note(f"{title}: {'; '.join(f'{name}: {gaps[name]:,.2f}' for name in worst)}.")
    for each in every:
        if each.wrong:
            yield Note(f"Wrong answers for {each}: {', '.join(sorted(each.wrong))}.")

"""From installing to each command's first answer, on its small input of `jobs` and on all cores.

A first run has an empty ``WHATWHERE_CACHE``, so it compiles all that it needs. ``ONLY=install,serve,find``
picks rows.
"""

import os
import subprocess
import tempfile
import venv
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from time import perf_counter

from harness.processes import run_command
from harness.rows import Cells, Note, Setup, is_chosen, skippable

from interfaces import jobs
from interfaces.jobs import Answer, Case
from interfaces.jobs.finding import find
from interfaces.service import served

LIMIT = 30  # seconds
_LATER_RUNS = 3
_CORES = os.cpu_count()


def rows(setup: Setup) -> Iterator[Cells | Note]:
    if is_chosen("install"):
        yield _cells("`pip install`, into a new environment", "", _seconds_to_install(), None)
    for name, job in jobs.chosen():
        yield from skippable(name, _runs(name, job, setup, _by_command))
    if is_chosen("serve"):
        yield from _runs("serve, and one find", find, setup, _by_service)


def _runs(name: str, job: jobs.Job, setup: Setup, ask: Callable) -> Iterator[Cells | Note]:
    case, seconds, is_right = job(setup, 0), [], True
    with tempfile.TemporaryDirectory() as cache:
        for _ in range(1 + (1 if setup.quick else _LATER_RUNS)):
            if case.reset:
                case.reset()
            start = perf_counter()
            answer = ask(case, cache)
            seconds.append(perf_counter() - start)
            is_right &= case.is_right(answer)
    yield _cells(name, case.input, seconds[0], median(seconds[1:]))
    if seconds[0] > LIMIT:
        yield Note(f"The first answer of {name} takes over {LIMIT} s.")
    if not is_right:
        yield Note(f"The answer of {name} is wrong.")


def _by_command(case: Case, cache: str) -> Answer:
    return run_command(*case.command, WHATWHERE_CACHE=cache, WHATWHERE_THREADS=str(_CORES))


def _by_service(case: Case, cache: str) -> Answer:
    with served(case.http.catalog, _CORES, WHATWHERE_CACHE=cache) as service:
        return case.http.call(service)


def _seconds_to_install() -> float:
    """Without pip's cache, so the downloads count."""
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        pip = Path(folder, "Scripts" if os.name == "nt" else "bin", "pip")
        start = perf_counter()
        subprocess.run([pip, "install", "--quiet", "--no-cache-dir", Path(__file__).parents[2]], check=True)
        return perf_counter() - start


def _cells(job: str, given: str, first: float, later: float | None) -> Cells:
    times = {"First run": f"{first:.1f} s", "A later run": f"{later:.2f} s" if later else ""}
    return Cells({"Job": job, "Input": given} | times)

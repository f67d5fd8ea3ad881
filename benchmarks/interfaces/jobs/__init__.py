"""Every job that users run, on inputs of three sizes. `interfaces` and `first_answers` time them.

An area is a module with ``JOBS``: by name, functions of a `Setup` and a size that give a `Case`. Size 0 is
small, 1 usual, and 2 ten times the usual. Inputs are seeded, and made of sets that the job was not tuned on.
"""

import importlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from harness.rows import Setup, is_chosen

AREAS = "catalogs", "finding", "categories", "detectors", "mosaics", "solids"

#: The lines that the command prints with ``--json``, or as much of them as the check reads.
Answer: TypeAlias = list[dict[str, Any]]


class Peer(NamedTuple):
    """Another library at the same job or, as a floor, a mere pass over the input.

    If `call` gives a list, that is an `Answer`, and is checked as ours are. One that `is_lazy` builds its
    index or model in its first call, which is not timed.
    """

    name: str
    call: Callable[[], Any]
    is_floor: bool = False
    is_lazy: bool = False


class Route(NamedTuple):
    """What to serve, and how to ask a `Service` of it."""

    catalog: Path
    call: Callable[[Any], Answer]


class Case(NamedTuple):
    """One job on one input. All start from files, but Python keeps a catalog or model open.

    A `reset` clears away what the last call left. It runs before each call, and is not timed.
    """

    input: str
    python: Callable[[], Answer]
    command: Sequence[object]
    is_right: Callable[[Answer], bool]
    peer: Peer
    http: Route | None = None
    reset: Callable[[], object] | None = None


Job: TypeAlias = Callable[[Setup, int], Case]


def chosen() -> Iterator[tuple[str, Job]]:
    """All jobs, or the jobs and areas that ``ONLY=`` names."""
    for area in AREAS:
        for name, job in importlib.import_module(f"interfaces.jobs.{area}").JOBS.items():
            if is_chosen(area, name):
                yield name, job

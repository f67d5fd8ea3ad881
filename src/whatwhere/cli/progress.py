"""A progress bar that appears only where someone is waiting."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

_PATIENCE_SECONDS = 0.5


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of ``(done, total)``. On a terminal, it shows a bar once the job proves long."""
    due = time.monotonic() + _PATIENCE_SECONDS
    update = None

    def advance(done: int, total: int) -> None:
        nonlocal update
        if update is None and done < total and time.monotonic() >= due and sys.stderr.isatty():
            update = shown.enter_context(_bar(title))
        if update is not None:
            update(completed=done, total=total)

    with ExitStack() as shown:
        yield advance


@contextmanager
def _bar(title: str) -> Iterator[Callable[..., None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    with Progress(
        title,
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # Lines then pass above the bar, but a pipe must keep them.
    ) as progress:
        yield partial(progress.update, progress.add_task(title))

"""Ending the process promptly and cleanly on Ctrl+C or SIGTERM.

The run unwinds as usual, and prints what it has. But it may wait for a thread's long job, and libraries
may swallow the interruption or turn it into an error of their own. So it has only a moment to do that.
"""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

_GRACE_SECONDS = 0.5
_SHOW_CURSOR = b"\r\x1b[2K\x1b[?25h"  # after erasing the progress bar that hid it

#: This lock is held while answers are printed, and the exit waits for it.
printing = threading.Lock()


@contextmanager
def stoppable() -> Iterator[None]:
    """After a signal, the process ends with 128 plus its number, however the block does."""
    statuses: list[int] = []

    def stop(number: int, _: object) -> None:
        if statuses:  # a second time
            _exit_now(statuses[0])
        statuses.append(128 + number)
        sys.unraisablehook = lambda _: None  # What was cut short need not complain.
        warnings.simplefilter("ignore")
        threading.Timer(_GRACE_SECONDS, _exit_after_printing, statuses).start()
        raise KeyboardInterrupt

    # A script's background jobs ignore Ctrl+C.
    handled = [each for each in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(each) != signal.SIG_IGN]
    for number in handled:
        signal.signal(number, stop)
    try:
        yield
    finally:
        if statuses:
            _exit_now(statuses[0])
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _exit_after_printing(status: int) -> None:
    with printing:
        _exit_now(status)


def _exit_now(status: int) -> NoReturn:
    """Exit without waiting for the other threads. A catalog's transactions survive that."""
    with suppress(OSError):
        if os.isatty(2):  # A progress bar wraps `sys.stderr`.
            os.write(2, _SHOW_CURSOR)
    with suppress(KeyError, AttributeError):  # It is not imported yet, so nothing has been written.
        sys.modules["whatwhere.storage.atomic"].discard_unfinished()
    os._exit(status)

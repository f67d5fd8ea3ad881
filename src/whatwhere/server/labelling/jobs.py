"""Training in the background, while the page goes on answering."""

import logging
import threading
from collections.abc import Callable
from typing import Any

from whatwhere.errors import WhatwhereError
from whatwhere.results import Progress


class _Cancelled(Exception):
    pass


class Job:
    """Work that runs on a thread of its own, once at a time.

    Attributes
    ----------
    status : dict
        Its ``state`` is "idle", "running" with ``progress``, "done" with ``result``, or "failed" with
        ``error``.
    """

    def __init__(self, work: Callable[[Progress], object]) -> None:
        self._work, self._lock, self._is_cancelled = work, threading.Lock(), False
        self.status: dict[str, Any] = {"state": "idle"}

    @property
    def is_running(self) -> bool:
        return self.status["state"] == "running"

    def start(self) -> None:
        with self._lock:
            if not self.is_running:
                self.status, self._is_cancelled = {"state": "running", "progress": 0}, False
                threading.Thread(target=self._run, daemon=True).start()

    def cancel(self) -> None:
        """Stop it when it next reports progress."""
        self._is_cancelled = True

    def _run(self) -> None:
        try:
            self.status = {"state": "done", "result": self._work(self._report)}
        except _Cancelled:
            self.status = {"state": "idle"}
        except Exception as error:
            is_expected = isinstance(error, WhatwhereError | OSError)
            logging.getLogger("whatwhere").error("training failed: %s", error if is_expected else repr(error))
            self.status = {"state": "failed", "error": str(error)}

    def _report(self, done: int, total: int) -> None:
        if self._is_cancelled:
            raise _Cancelled
        self.status = {"state": "running", "progress": done / total}

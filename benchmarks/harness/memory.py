"""The memory of a process, as Linux reports it."""

import re
import threading
from pathlib import Path

from harness.rows import Skip


def megabytes(field: str, process: int | str = "self") -> float:
    """``VmHWM`` is the resident peak. ``RssAnon`` and ``RssFile`` are the heap and mapped files now."""
    if not (status := Path(f"/proc/{process}/status")).exists():
        raise Skip("memory is measured on Linux only")
    return int(re.search(rf"{field}:\s*(\d+) kB", status.read_text())[1]) * 1024 / 1e6


class HeapWatch:
    """The `peak` of the heap in megabytes, sampled within a ``with`` block: Linux keeps no such record."""

    def __enter__(self) -> "HeapWatch":
        self.peak, self._ended = megabytes("RssAnon"), threading.Event()
        self._sampler = threading.Thread(target=self._sample)
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        self._sampler.join()

    def _sample(self) -> None:
        while not self._ended.wait(0.005):
            self.peak = max(self.peak, megabytes("RssAnon"))

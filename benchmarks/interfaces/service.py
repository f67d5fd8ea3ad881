"""``whatwhere serve`` in a process of its own, asked over loopback."""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import urllib3
from harness.processes import command_line

CLIENTS = 16  # This many send requests concurrently.


class Service:
    """A serving process, and connections to it that stay open."""

    def __init__(self, process: subprocess.Popen) -> None:
        self.process, self.url = process, json.loads(process.stdout.readline())["url"]
        self._pool = urllib3.connection_from_url(self.url, maxsize=CLIENTS, retries=False, timeout=120)

    def ask(self, method: str, route: str, **fields: Any) -> bytes:
        response = self._pool.request(method, route, fields=fields)
        if response.status >= 400:
            raise RuntimeError(f"{method} {route} gave {response.status}: {response.data}")
        return response.data

    def find(self, photo: bytes) -> bytes:
        return self.ask("POST", "/find", image=("photo.jpg", photo))


@contextmanager
def served(catalog: Path, threads: int, *options: str, **environment: str) -> Iterator[Service]:
    line = command_line("serve", catalog, "--port=0", f"--threads={threads}", *options)
    with subprocess.Popen(line, stdout=subprocess.PIPE, env=os.environ | environment) as process:
        try:
            yield Service(process)
        finally:
            process.kill()

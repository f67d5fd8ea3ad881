"""The command, or a function, in a new process. This loads no library, as memory is measured."""

import json
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def command_line(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "whatwhere", *map(str, arguments), "--json"]


def run_command(*arguments: object, **environment: str) -> list[dict]:
    """The lines that ``whatwhere ARGUMENTS --json`` prints."""
    line = command_line(*arguments)
    process = subprocess.run(line, env=os.environ | environment, capture_output=True, text=True)
    if process.returncode:
        raise RuntimeError(f"{' '.join(line[2:])} gave status {process.returncode}: {process.stderr}")
    return list(map(json.loads, process.stdout.splitlines()))


def alone(probe: Callable, *arguments: Any) -> Any:
    """In a new interpreter. Call a probe beforehand, so that compiling its kernels is not counted."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(probe, *arguments).result()

"""Measurements of memory, each in a new process that loads no peer."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness.memory import HeapWatch, megabytes
from harness.processes import alone

import whatwhere as ww


def in_new_process(probe: Callable, *arguments: Any) -> Any:
    probe(*arguments)  # compiles its kernels, so that the compiler's memory is not counted
    return alone(probe, *arguments)


def peak_of_finding(objects: Path, photo: Path) -> tuple[float, list[str]]:
    """The process's resident peak in megabytes, and the labels found."""
    catalog = ww.Catalog()
    catalog.add(objects)
    labels = [found.label for found in catalog.find(photo)]
    return megabytes("VmHWM"), labels


def memory_of_queries(small: Path, large: Path, photos: Sequence[Path]) -> tuple[float, float]:
    """The heap's peak and the resident part of the mapped index, in megabytes, for the `large` catalog."""
    with ww.Catalog(small) as catalog:
        catalog.find(photos[0], thorough=True)  # Libraries and kernels are mapped files too.
    code = megabytes("RssFile")
    with HeapWatch() as heap, ww.Catalog(large) as catalog:
        for photo in photos:
            catalog.find(photo)
        mapped = megabytes("RssFile") - code
    return heap.peak, mapped

"""Whole stitching jobs, from files to pixels. Each imports only its own library, as memory is measured."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from harness.memory import HeapWatch, megabytes


class Outcome(NamedTuple):
    placed: list[Path]
    pixels: int
    seconds: float  # of the CPU
    peak: float  # megabytes, of the whole process so far


def by_whatwhere(files: list[Path]) -> Outcome:
    import whatwhere as ww

    ww.set_threads(1)
    start = time.process_time()
    panorama = ww.stitch(files)
    return Outcome(panorama.used, panorama.image.size // 3, time.process_time() - start, megabytes("VmHWM"))


def by_opencv(files: list[Path]) -> Outcome:
    import cv2

    cv2.setNumThreads(1)
    start = time.process_time()
    stitcher = cv2.Stitcher.create()
    status, image = stitcher.stitch([cv2.imread(str(file)) for file in files])
    placed, pixels = ([], 0) if status else ([files[at] for at in stitcher.component()], image.size // 3)
    return Outcome(placed, pixels, time.process_time() - start, megabytes("VmHWM"))


def with_heap(probe: Callable, files: list[Path]) -> tuple[Outcome, float]:
    """Also the heap's peak, which leaves out the libraries' mapped files."""
    with HeapWatch() as heap:
        return probe(files), heap.peak


def saved_by_whatwhere(files: list[Path], output: Path) -> tuple[Outcome, list]:
    """With the saving included, and with each photo's camera."""
    import whatwhere as ww

    ww.set_threads(1)
    start = time.process_time()
    panorama = ww.stitch(files)
    panorama.save(output)
    seconds = time.process_time() - start
    return Outcome(panorama.used, panorama.image.size // 3, seconds, megabytes("VmHWM")), panorama.cameras

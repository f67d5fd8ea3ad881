"""Adding pictures one at a time to a stored catalog: the longest wait, and how well it ranks afterwards.

Times are the processor's. The `ukbench` pictures are added alone, and then shuffled among others. Each
catalog is ranked beside one that took the same pictures in a single call.
"""

import shutil
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from harness.rows import Note, Row, Setup

import whatwhere as ww
from recognition import ukbench

OTHERS = "corel1000", "landmarks", "books", "dvds", "cards", "paintings", "museum", "logos"
PEER = "one call"


def rows(setup: Setup) -> Iterator[Row | Note]:
    queries, others = ukbench.pictures(setup), [file for name in OTHERS for file in setup.pictures(name)]
    ww.warm_up(plain=True, neural=False)
    for chosen in [], setup.sample(others, 24):
        with tempfile.TemporaryDirectory(dir=setup.work) as name:
            # Their own names are not unique.
            copies = [Path(shutil.copy(file, f"{name}/other {at}.jpg")) for at, file in enumerate(chosen)]
            yield from _compared(queries, copies, Path(name))


def _compared(queries: list[Path], others: list[Path], folder: Path) -> Iterator[Row | Note]:
    files = [*queries, *others]
    files = [files[at] for at in np.random.default_rng(0).permutation(len(files))]
    grown, times = ww.Catalog(folder / "grown.ww", neural=False), []
    for file in files:
        start = time.process_time()
        with suppress(ww.ImageError):  # A few have too little detail.
            grown.add(file)
            times.append(1000 * (time.process_time() - start))
    start = time.process_time()
    with warnings.catch_warnings(action="ignore", category=ww.WhatwhereWarning):
        at_once = ukbench.catalog_of(files, folder / "at_once.ww")
    whole, name = 1000 * (time.process_time() - start), f"{len(times):,} adds"
    yield Row(f"{name}: the median", float(np.median(times)), unit="ms")
    yield Row(f"{name}: the 99th percentile", float(np.percentile(times, 99)), unit="ms")
    yield Row(f"{name}: the slowest", max(times), unit="ms")
    yield Row(f"{name}: all together", sum(times), whole, PEER, "ms")
    scores = (_score(catalog, queries) for catalog in (grown, at_once))
    yield Row(f"{name}: `ukbench`, right among the first four", *scores, PEER)
    slowest = (f"{at + 1} ({times[at]:.0f} ms)" for at in np.argsort(times)[:-6:-1])
    yield Note(f"The slowest of {name} are numbers {', '.join(slowest)}.")


def _score(catalog: ww.Catalog, queries: list[Path]) -> float:
    rankings = (ukbench.first_four(catalog, file) for file in queries)
    return ukbench.score(queries, [[each for each in labels if "other" not in each] for labels in rankings])

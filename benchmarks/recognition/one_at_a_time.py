"""Adding pictures one at a time to a stored catalog: the longest wait, and how well it ranks meanwhile.

Times are the processor's. The `ukbench` pictures are shuffled among the others, and ranked at the end,
beside the same catalog after `reindex`.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
from harness.rows import Note, Row, Setup

import whatwhere as ww
from recognition import ukbench

OTHERS = "corel1000", "landmarks", "books", "dvds", "cards", "paintings", "museum", "logos"


def rows(setup: Setup) -> Iterator[Row | Note]:
    queries, others = ukbench.pictures(setup), [file for name in OTHERS for file in setup.pictures(name)]
    files = [*queries, *setup.sample(others, 24)]
    ww.warm_up(plain=True, neural=False)
    with tempfile.TemporaryDirectory(dir=setup.work) as folder:
        catalog, times = ww.Catalog(Path(folder, "grown.ww"), neural=False), []
        for at in np.random.default_rng(0).permutation(len(files)).tolist():
            start = time.process_time()
            with suppress(ww.ImageError):  # A few have too little detail.
                catalog.add(files[at], label=files[at].stem if at < len(queries) else f"other {at}")
                times.append(1000 * (time.process_time() - start))
        grown = _score(catalog, queries)
        start = time.process_time()
        catalog.reindex()
        at_once = 1000 * (time.process_time() - start)
        yield Row(f"The median of {len(times):,} adds", float(np.median(times)), unit="ms")
        yield Row("Their mean", float(np.mean(times)), unit="ms")
        yield Row("Their 99th percentile", float(np.percentile(times, 99)), unit="ms")
        yield Row("The longest", max(times), at_once, "`reindex`", "ms")
        yield Row(
            "`ukbench` among them: right among the first four", grown, _score(catalog, queries), "`reindex`"
        )
        slowest = (f"{at + 1} ({times[at]:.0f} ms)" for at in np.argsort(times)[:-6:-1])
        yield Note(f"The slowest adds are numbers {', '.join(slowest)}.")


def _score(catalog: ww.Catalog, queries: list[Path]) -> float:
    rankings = (ukbench.first_four(catalog, file) for file in queries)
    return ukbench.score(queries, [[each for each in labels if "other" not in each] for labels in rankings])

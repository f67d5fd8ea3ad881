"""The 50 covers of `dvds` among 9,000 real pictures and among 100,000, and a projection to a million."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from statistics import fmean

from harness.processes import run_command
from harness.rows import Row, Setup, Share
from harness.timing import in_turns, on_threads

import whatwhere as ww
from recognition import distractors
from recognition.object_sets import object_set
from recognition.probes import in_new_process, memory_of_queries

ALONE = "the 50 alone"
MILLION = 1_000_000
_PROJECTED = {  # and the target there
    "time a photo": "1,000 ms",
    "time a photo of no object": "1,000 ms",
    "peak heap of queries": "",
    "mapped index in memory": "20,000 MB",
}


def rows(setup: Setup) -> Iterator[Row]:
    sizes, figures = [], []
    for make in distractors.real_catalog, distractors.padded_catalog:
        source = on_threads(None, make)(setup)
        with ww.Catalog(source) as catalog:
            sizes.append(len(catalog))
            among_them = (
                f"Among {len(catalog):,}, {len(catalog.snapshot().textureless_views):,} of them plain"
            )
        figures.append({})
        with tempfile.TemporaryDirectory(dir=setup.work) as folder:
            alone, among = Path(folder, "alone.ww"), Path(folder, "among.ww")
            distractors.clone(source, among)
            for path in alone, among:
                object_set(setup, "dvds").new_catalog(path, neural=True).close()
            parts = _queries(setup, alone, among), _commands(setup, alone, among), _storage(among)
            for row in chain(*parts, _adding(setup, among)):
                figures[-1][row.name] = row
                yield row._replace(name=f"{among_them}: {row.name}")

    batches = distractors.adding_log(setup)
    yield Row(
        "CPU time a picture while growing, less describing",
        fmean(each["cpu_ms"] for each in batches),
        unit="ms",
    )
    yield Row("Peak heap while growing", max(each["peak_heap_mb"] for each in batches), unit="MB")
    for name, target in _PROJECTED.items():
        before, last = figures[-2][name], figures[-1][name]
        slope = max(last.ours - before.ours, 0) / (sizes[-1] - sizes[-2])
        projection = last.ours + slope * (MILLION - sizes[-1])
        yield Row(f"Projected to a million: {name}", projection, unit=last.unit, target=target)


def _queries(setup: Setup, alone: Path, among: Path) -> Iterator[Row]:
    dvds = object_set(setup, "dvds")
    photos, strangers = dvds.queries, object_set(setup, "books").queries[::2]
    heap, mapped = in_new_process(
        memory_of_queries, alone, among, [*photos, *strangers]
    )  # warms the disk too
    yield Row("peak heap of queries", heap, unit="MB")
    yield Row("mapped index in memory", mapped, unit="MB")

    def race(photos: list[Path]) -> list:
        with ww.Catalog(among) as large, ww.Catalog(alone) as small:  # Both start with no reference cached.
            return in_turns([large.find, small.find], photos, strangers[:1], time.process_time)

    ours, peer = both = race(photos)
    yield Row("best answer right", *(dvds.accuracy(photos, runs.answers) for runs in both), ALONE)
    yield Row("time a photo", ours.mean, peer.mean, ALONE, "ms")
    yield Row("time a photo, median", ours.median, peer.median, ALONE, "ms")
    both = race(strangers)
    yield Row("time a photo of no object", *(runs.mean for runs in both), ALONE, "ms")
    yield Row(
        "those accepted", *(Share(sum(map(bool, runs.answers)), len(strangers)) for runs in both), ALONE
    )


def _commands(setup: Setup, alone: Path, among: Path) -> Iterator[Row]:
    commands = [partial(run_command, "find", path) for path in (among, alone)]
    for name, source in ("the command on one photo", "dvds"), ("the command on one of no object", "books"):
        photos = object_set(setup, source).queries[::10]
        yield Row(name, *(runs.median for runs in in_turns(commands, photos)), ALONE, "ms")


def _storage(path: Path) -> Iterator[Row]:
    def open_and_map(_: int) -> int:
        with ww.Catalog(path) as catalog:
            return len(catalog.snapshot())

    (opening,) = in_turns([open_and_map], range(21))
    yield Row("opening", opening.median, unit="ms", target="50 ms")
    for name, pattern, target in ("that queries touch", "*.segment", "16 KB"), ("on disk", "*", "150 KB"):
        size = sum(file.stat().st_size for file in path.glob(pattern)) / opening.answers[0]
        yield Row(f"bytes a picture {name}", size / 1000, unit="KB", target=target)


def _adding(setup: Setup, path: Path) -> Iterator[Row]:
    warm_up, *files = setup.sample(object_set(setup, "books").pictures)
    with ww.Catalog(path) as catalog:
        (adding,) = in_turns([lambda file: catalog.add(file, label=f"book {file.stem}")], files, [warm_up])
    yield Row("adding one picture, mean", adding.mean, unit="ms")
    yield Row("adding one picture, slowest", max(adding.times), unit="ms")

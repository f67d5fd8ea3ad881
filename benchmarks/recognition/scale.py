"""The 50 covers of `dvds` among up to 100,000 other pictures, and a projection to a million."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from harness.rows import Row, Setup, Share
from harness.timing import in_turns, on_threads

import whatwhere as ww
from recognition import distractors
from recognition.object_sets import object_set
from recognition.probes import in_new_process, memory_of_queries

ALONE = "the 50 alone"
MILLION = 1_000_000
_PROJECTED = {  # and the target there
    "time a photo": "",
    "time a photo, two threads": "1,000 ms",
    "time a photo of no object, two threads": "1,000 ms",
    "peak heap of queries": "",
    "mapped index in memory": "",
}


def rows(setup: Setup) -> Iterator[Row]:
    sizes, figures = (100, 200) if setup.quick else distractors.SIZES, []
    for size in sizes:
        source = on_threads(None, distractors.catalog_of)(setup, size)
        figures.append({})
        with tempfile.TemporaryDirectory(dir=setup.work) as folder:
            alone, among = Path(folder, "alone.ww"), Path(folder, "among.ww")
            distractors.clone(source, among)
            for path in alone, among:
                object_set(setup, "dvds").new_catalog(path).close()
            for part in _queries(setup, size, alone, among), _storage(among), _adding(setup, size, among):
                for row in part:
                    figures[-1][row.name] = row
                    yield row._replace(name=f"Among {size:,}: {row.name}")

    for name, target in _PROJECTED.items():
        before, last = figures[-2][name], figures[-1][name]
        slope = max(last.ours - before.ours, 0) / (sizes[-1] - sizes[-2])
        projection = last.ours + slope * (MILLION - sizes[-1])
        yield Row(f"Projected to a million: {name}", projection, unit=last.unit, target=target)


def _queries(setup: Setup, size: int, alone: Path, among: Path) -> Iterator[Row]:
    dvds = object_set(setup, "dvds")
    photos, strangers = dvds.queries, object_set(setup, "books").queries[::2]
    heap, mapped = in_new_process(
        memory_of_queries, alone, among, [*photos, *strangers]
    )  # warms the disk too
    yield Row("peak heap of queries", heap, unit="MB")
    yield Row("mapped index in memory", mapped, unit="MB")

    def race(threads: int, photos: list[Path]) -> list:
        with ww.Catalog(among) as large, ww.Catalog(alone) as small:  # Both start with no reference cached.
            return in_turns([on_threads(threads, large.find), on_threads(threads, small.find)], photos)

    targets = ("within 1 point", "0.5x") if size == 10_000 else ("", "")
    ours, peer = both = race(1, photos)
    yield Row(
        "best answer right", *(dvds.accuracy(photos, runs.answers) for runs in both), ALONE, target=targets[0]
    )
    yield Row("time a photo", ours.mean, peer.mean, ALONE, "ms", targets[1])
    yield Row("time a photo, two threads", *(runs.mean for runs in race(2, photos)), ALONE, "ms")
    both = race(2, strangers)
    yield Row("time a photo of no object, two threads", *(runs.mean for runs in both), ALONE, "ms")
    yield Row(
        "those accepted", *(Share(sum(map(bool, runs.answers)), len(strangers)) for runs in both), ALONE
    )


def _storage(path: Path) -> Iterator[Row]:
    def open_and_map(_: int) -> int:
        with ww.Catalog(path) as catalog:
            return len(catalog.snapshot())

    (opening,) = in_turns([open_and_map], range(21))
    yield Row("opening", opening.median, unit="ms", target="50 ms")
    for name, pattern, target in ("that queries touch", "*.segment", "16 KB"), ("on disk", "*", "150 KB"):
        size = sum(file.stat().st_size for file in path.glob(pattern)) / opening.answers[0]
        yield Row(f"bytes a picture {name}", size / 1000, unit="KB", target=target)


def _adding(setup: Setup, size: int, path: Path) -> Iterator[Row]:
    warm_up, *files = distractors.write(
        setup, range(MILLION, MILLION + (5 if setup.quick else 41)), path.parent
    )
    with ww.Catalog(path) as catalog:
        (adding,) = in_turns([catalog.add], files, [warm_up])
    yield Row("adding one picture, mean", adding.mean, unit="ms", target="100 ms")
    yield Row("adding one picture, slowest", max(adding.times), unit="ms")
    batches = distractors.adding_log(setup, size)
    less = ", less describing" * (size > distractors.MOST_DESCRIBED)
    yield Row(
        f"CPU time a picture while growing{less}",
        fmean(batch["adding_cpu_ms"] for batch in batches),
        unit="ms",
    )
    yield Row("peak heap while growing", max(batch["peak_heap_mb"] for batch in batches), unit="MB")

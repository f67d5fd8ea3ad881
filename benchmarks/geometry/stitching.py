"""Stitching `panoramas` beside OpenCV's Stitcher at its defaults: from files to pixels, on one thread."""

from collections.abc import Iterator
from statistics import median

from harness.processes import alone
from harness.rows import Note, Row, Setup, Share

from geometry.stitching_probes import by_opencv, by_whatwhere, with_heap

SETS = "exposure_error", "weir", "budapest", "CMU1"
PEER = "OpenCV's Stitcher"


def rows(setup: Setup) -> Iterator[Row | Note]:
    for name in SETS[:2] if setup.quick else SETS:
        files = setup.pictures(f"panoramas/{name}")
        belonging = {file for file in files if "noise" not in file.name}
        by_whatwhere(files)
        turns = [(by_whatwhere(files), by_opencv(files)) for _ in range(1 if len(files) > 6 else 3)]
        times = (1000 * median(outcome.seconds for outcome in side) for side in zip(*turns, strict=True))
        (ours, peer), heaps = zip(
            *(alone(with_heap, probe, files) for probe in (by_whatwhere, by_opencv)), strict=True
        )
        placed = (Share(len(belonging.intersection(each.placed)), len(belonging)) for each in (ours, peer))
        yield Row(f"Stitching {name}: photos placed", *placed, PEER, target="all")
        yield Row(f"Stitching {name}: megapixels", ours.pixels / 1e6, peer.pixels / 1e6, PEER)
        yield Row(f"Stitching {name}: CPU time", *times, PEER, "ms", "3x")
        yield Row(f"Stitching {name}: peak memory", ours.peak, peer.peak, PEER, "MB", "no more")
        yield Row(f"Stitching {name}: of that, the heap", *heaps, PEER, "MB")
        if strays := set(ours.placed) - belonging:
            yield Note(
                f"Stitching {name} used {', '.join(file.name for file in strays)}, which is unrelated."
            )

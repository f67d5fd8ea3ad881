"""Stitching `panoramas` beside OpenCV's Stitcher at its defaults: from files to pixels, on one thread.

Made-up microscope tiles and scrolled screenshots follow, from seeds that development did not use.
"""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from statistics import median

import numpy as np
from harness.processes import alone
from harness.rows import Note, Row, Setup, Share

import whatwhere as ww
from geometry.stitching_probes import by_opencv, by_whatwhere, with_heap

sys.path.append(str(Path(__file__).parents[2] / "tests/support"))
from mosaics import screenshots, tiles, worst_error

SETS = "exposure_error", "weir", "budapest", "CMU1"
PEER = "OpenCV's Stitcher"
TILES = {
    "12 nuclei a tile": {},
    "5 nuclei a tile": {"nuclei": 5},
    "a snake with stage error, vignetting and defects": {"jitter": 3, "snake": True, "flaws": True},
}
TOLERANCE = 3  # pixels


def rows(setup: Setup) -> Iterator[Row | Note]:
    yield from _panorama_rows(setup)
    yield from made_up_rows(range(100, 102 if setup.quick else 120))


def made_up_rows(seeds: range) -> Iterator[Row]:
    for name, options in TILES.items():
        outcomes = [_placed(*tiles(seed, **options)) for seed in seeds]
        right, wrong = (
            sum(count for count, error in outcomes if (error <= TOLERANCE) == is_right)
            for is_right in (True, False)
        )
        yield Row(f"Stitching {name}: tiles placed", Share(right, 9 * len(seeds)), target="all")
        yield Row(
            f"Stitching {name}: tiles in a set with a misplaced one",
            Share(wrong, 9 * len(seeds)),
            target="none",
        )
    refused = sum(not _placed(*tiles(seed, overlap=0))[0] for seed in seeds)
    yield Row("Stitching tiles that do not overlap: sets refused", Share(refused, len(seeds)), target="all")
    exact = 0
    for seed in seeds:
        random = np.random.default_rng(seed)
        header, footer, side_bar = (
            random.integers(24, 80, 3) * (random.random(3) < (0.8, 0.6, 0.3))
        ).tolist()
        tops = np.cumsum([0, *(480 - header - footer) * random.uniform(0.5, 0.88, 3)]).astype(int).tolist()
        shots, page = screenshots(seed, tops, header, footer, side_bar=side_bar)
        with suppress(ww.ImageError):
            exact += np.array_equal(ww.stitch(shots).image, page)
    yield Row(
        "Stitching four scrolled screens: pages exact in every pixel", Share(exact, len(seeds)), target="all"
    )


def _placed(pictures: list, places: np.ndarray) -> tuple[int, float]:
    """How many are used, and the worst error among those."""
    try:
        panorama = ww.stitch(pictures)
    except ww.ImageError:
        return 0, 0
    return len(panorama.used), worst_error(panorama, pictures, places)


def _panorama_rows(setup: Setup) -> Iterator[Row | Note]:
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

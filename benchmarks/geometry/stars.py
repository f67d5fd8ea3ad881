"""`Sky.locate` on the real `stars` photos, on rendered skies, and on points that are no stars."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness.rows import Row, Setup, Share
from harness.timing import in_turns_on_processor

import whatwhere as ww
from whatwhere.astrometry.star_catalog import star_list
from whatwhere.datasets.tables import read_table

sys.path.append(str(Path(__file__).parents[2] / "tests/support"))
from skies import View, random_stars, random_view

_TOLERANCE = 0.02  # degrees


def rows(setup: Setup) -> Iterator[Row]:
    folder = setup.folder("stars")
    lists = {"bright": star_list(folder / "stars.csv"), "deep": random_stars(120_000)}
    skies, index = {}, ww.Sky  # which is imported before the clock starts
    for name, stars in lists.items():
        start = time.process_time()
        skies[name] = index(stars)
        yield Row(f"Sky: indexing {len(stars):,} stars", time.process_time() - start, unit="s")

    truth = read_table(folder / "truth.csv", ["image", "ra_deg", "dec_deg", "up_angle_deg", "fov_deg"])
    (runs,) = in_turns_on_processor(
        [skies["bright"].locate], [folder / "images" / cells[0] for _, cells in truth]
    )
    misses = [
        View(*map(float, row.cells[1:])).miss(found) for row, found in zip(truth, runs.answers, strict=True)
    ]
    yield Row("`stars`: within 0.02 degrees", _within(misses), target="all")
    yield Row("`stars`: worst error", max(misses), unit="degrees", target="0.02")
    yield Row("`stars`: slowest photo", max(runs.times), unit="ms", target="1000")

    random = np.random.default_rng(7)
    for name, fov in ("deep", 3), ("deep", 5), ("bright", 10), ("bright", 30), ("deep", 60), ("bright", 60):
        views = [random_view(random, fov, barrel=0.02 * (fov > 20)) for _ in setup.sample(range(20))]
        photos = [
            view.photo(lists[name], seed, blur=random.uniform(0.6, 2), foreground=0.2)[:, :: (-1) ** seed]
            for seed, view in enumerate(views)
        ]
        (runs,) = in_turns_on_processor([skies[name].locate], photos)
        title = f"Rendered skies of {fov} degrees, {len(lists[name]):,} stars"
        yield Row(f"{title}: within 0.02 degrees", _within(list(map(View.miss, views, runs.answers))))
        yield Row(f"{title}: no answer", runs.answers.count(None))
        yield Row(f"{title}: time", runs.median, unit="ms")

    scatters = [random.uniform(0, (1024, 768), (int(6 * 15 ** random.random()), 2)) for _ in range(200)]
    (runs,) = in_turns_on_processor(
        [lambda points: skies["bright"].locate(points, (1024, 768))], setup.sample(scatters)
    )
    answered = sum(found is not None for found in runs.answers)
    yield Row("Sky: random points that get an answer", Share(answered, len(runs.answers)), target="0")
    yield Row("Sky: slowest refusal", max(runs.times), unit="ms")


def _within(misses: list[float]) -> Share:
    return Share(sum(miss < _TOLERANCE for miss in misses), len(misses))

"""Large stored catalogs of other pictures:  python -m recognition.distractors DATA WORK [SIZE]

A distractor is a 640 x 480 JPEG, seeded by its number: a mosaic of six pieces of real photos, each cut
at a random place, mirrored half of the time, turned, scaled and sheared. The photos show no covers. A
photo recurs in many mosaics, but differently warped and with other neighbours, so no two are alike.

Describing 100,000 of those takes an hour. So beyond 10,000, a distractor's features are 1,000 drawn from
the two million of the first mosaics, with noise added, and its picture is one of theirs. Only describing is
skipped: they are indexed, stored and merged like any other.

The catalogs grow through `Catalog.add`, each from a clone of the one before, and go on where they were
interrupted. Each batch leaves a line in ``adding.jsonl``.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from harness.memory import HeapWatch
from harness.rows import Setup
from numpy.typing import NDArray

import whatwhere as ww
from whatwhere.recognition.reference import Reference
from whatwhere.simd import stream_in_parallel

SOURCES = "corel1000", "scene15", "landmarks", "panoramas"
SIZES = 1_000, 10_000, 100_000
_PIECE_SIZES = (213, 240), (214, 240), (213, 240)
MOST_DESCRIBED = 10_000
_BATCH, _POOL = 1_000, 2_000


def _piece(random: np.random.Generator, photos: Sequence[Path], size: tuple[int, int]) -> NDArray:
    photo = cv2.imread(str(photos[random.integers(len(photos))]))
    turn = cv2.getRotationMatrix2D((0, 0), random.uniform(0, 360), random.uniform(0.55, 1.1))[:, :2]
    warp = turn @ (np.diag([random.choice([-1, 1]), 1]) + random.uniform(-0.25, 0.25, (2, 2)))
    shift = random.uniform(0.3, 0.7, 2) * photo.shape[1::-1] - warp @ size / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(photo, np.c_[warp, shift], size, flags=flags, borderMode=cv2.BORDER_REFLECT)


def write(setup: Setup, numbers: range, folder: Path) -> list[Path]:
    """Make the distractors with these numbers, as files in `folder`."""
    photos = [photo for name in SOURCES for photo in setup.pictures(name)]
    files = [folder / f"{number:07}.jpg" for number in numbers]
    for number, file in zip(numbers, files, strict=True):
        random = np.random.default_rng(number)
        halves = [np.hstack([_piece(random, photos, size) for size in _PIECE_SIZES]) for _ in range(2)]
        cv2.imwrite(str(file), np.vstack(halves), [cv2.IMWRITE_JPEG_QUALITY, 88])
    return files


def _write_numbers(setup: Setup, numbers: range, folder: Path) -> list[Path]:
    """Files that hold only the seed of a recombined distractor."""
    files = [folder / f"{number:07}.jpg" for number in numbers]
    for file in files:
        file.write_text(file.stem)
    return files


def _recombiner(catalog: ww.Catalog) -> Callable[..., Reference]:
    """What stands in for `prepare`."""
    pictures = [catalog.picture(label) for label in catalog.labels[:_POOL]]
    pool = ww.Features.joined(list(stream_in_parallel(lambda stored: Reference(stored).features, pictures)))
    noise = np.random.default_rng(0).normal(0, 5, (100_000, 128)).round().astype(np.int16)

    def recombined(number: bytes, *_: object) -> Reference:
        random = np.random.default_rng(int(number))
        features = pool[random.integers(len(pool), size=1000)]
        noisy = (features.descriptors + noise[random.integers(len(noise), size=1000)]).clip(0, 127)
        noisy = noisy * (250 / np.linalg.norm(noisy.astype(np.float32), axis=1, keepdims=True).clip(250))
        reference = Reference(pictures[int(number) % len(pictures)])
        reference.features = replace(features, descriptors=noisy.astype(np.uint8))
        return reference

    return recombined


def clone(source: Path, target: Path) -> None:
    """Copy a catalog that nothing is writing to. Its numbered files never change, so they are linked."""
    unfinished = Path(tempfile.mkdtemp(dir=target.parent))
    for file in source.iterdir():
        (os.link if file.stem.isdecimal() else shutil.copy)(file, unfinished / file.name)
    unfinished.rename(target)


def catalog_of(setup: Setup, size: int) -> Path:
    """The folder of a catalog of so many distractors, completed first if need be."""
    path = setup.work / f"distractors-{size}.ww"
    if not path.exists() and (smaller := [other for other in SIZES if other < size]):
        clone(catalog_of(setup, smaller[-1]), path)
    with ww.Catalog(path) as catalog, ExitStack() as stack:
        make = write
        if size > MOST_DESCRIBED and len(catalog) < size:
            make = _write_numbers
            stack.enter_context(patch("whatwhere.catalog.ingest.add.prepare", _recombiner(catalog)))
        first = int(max(catalog.labels, default=-1)) + 1
        while (count := min(_BATCH, size - len(catalog))) > 0:
            line = json.dumps({"size": size} | _add_batch(setup, catalog, make, range(first, first + count)))
            with (setup.work / "adding.jsonl").open("a") as log:
                print(line, file=log)
            print(line, file=sys.stderr)
            first += count
    return path


def adding_log(setup: Setup, size: int) -> list[dict]:
    """The batches that brought the catalog of this size up from the one before."""
    batches = map(json.loads, (setup.work / "adding.jsonl").read_text().splitlines())
    return [batch for batch in batches if batch["size"] == size]


def _add_batch(setup: Setup, catalog: ww.Catalog, make: Callable, numbers: range) -> dict:
    with tempfile.TemporaryDirectory(dir=setup.work) as folder:
        start = time.process_time()
        files = make(setup, numbers, Path(folder))
        made = time.process_time()
        with HeapWatch() as heap:
            catalog.add(files)
        added = time.process_time()
    return {
        "pictures": len(catalog),
        "making_cpu_ms": round(1000 * (made - start) / len(files), 2),
        "adding_cpu_ms": round(1000 * (added - made) / len(files), 2),
        "peak_heap_mb": round(heap.peak),
    }


if __name__ == "__main__":
    cv2.setNumThreads(1)
    data, work, size = [*sys.argv[1:], SIZES[-1]][:3]
    Path(work).mkdir(parents=True, exist_ok=True)
    catalog_of(Setup(Path(data), Path(work)), int(size))

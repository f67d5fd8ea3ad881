"""Large stored catalogs of other pictures:  python -m recognition.distractors DATA WORK

The first holds every picture of the data sets but `dvds` and `books`, with embeddings: photos, faces,
textures, logos and silhouettes.

The second grows from it to 100,000. Describing so many takes hours. So a further distractor's features are
1,000 drawn from those of the real pictures, with noise added, and its picture and embedding are a real one's.
Only describing is skipped: they are indexed, stored and merged like any other. Every hundredth is a
silhouette under a random warp, and is described in full.

The catalogs grow through `Catalog.add`, and go on where they were interrupted.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
from harness.memory import HeapWatch
from harness.rows import Setup
from PIL import Image, ImageOps

import whatwhere as ww
from whatwhere.recognition.embedding import Embedding, embed
from whatwhere.recognition.reference import Reference, prepare
from whatwhere.simd import stream_in_parallel

LARGEST = 100_000
_BATCH, _POOL, _PLAIN_EVERY = 1_000, 2_000, 100


class _Recombiner:
    """Stands in for `prepare` and `embed`. A file holds only the seed of its distractor."""

    def __init__(self, setup: Setup, real: ww.Catalog) -> None:
        store = real.snapshot()
        views = store.view_ids()[:: max(len(store) // _POOL, 1)]
        self._pictures = [store.picture(view) for view in views]
        self._embeddings = {store.picture(view): store.embedding(view) for view in views}
        described = stream_in_parallel(lambda stored: Reference(stored).features, self._pictures)
        self._pool = ww.Features.joined(list(described))
        self._noise = np.random.default_rng(0).normal(0, 5, (100_000, 128)).round().astype(np.int16)
        self._silhouettes = sorted(setup.folder("mpeg7_shapes").rglob("*.png"))

    def prepare(self, number: bytes, *_: object, neural: bool) -> Reference:
        random = np.random.default_rng(int(number))
        if int(number) % _PLAIN_EVERY == 0:
            return prepare(self._warped_silhouette(random), neural=neural)
        features = self._pool[random.integers(len(self._pool), size=1000)]
        noisy = (features.descriptors + self._noise[random.integers(len(self._noise), size=1000)]).clip(
            0, 127
        )
        noisy = noisy * (250 / np.linalg.norm(noisy.astype(np.float32), axis=1, keepdims=True).clip(250))
        reference = Reference(self._pictures[int(number) % len(self._pictures)])
        reference.features = replace(features, descriptors=noisy.astype(np.uint8))
        return reference

    def embed(self, reference: Reference) -> Embedding:
        return self._embeddings.get(reference.stored) or embed(reference)

    def _warped_silhouette(self, random: np.random.Generator) -> Image.Image:
        shape = Image.open(self._silhouettes[random.integers(len(self._silhouettes))]).convert("L")
        shape = ImageOps.expand(ImageOps.pad(shape, (240, 240)), 120)
        corners = np.array([0, 0, 0, 480, 480, 480, 480, 0]) + random.uniform(-80, 80, 8)
        return shape.transform(shape.size, Image.Transform.QUAD, corners.tolist(), Image.Resampling.BILINEAR)


def clone(source: Path, target: Path) -> None:
    """Copy a catalog that nothing is writing to. Its numbered files never change, so they are linked."""
    unfinished = Path(tempfile.mkdtemp(dir=target.parent))
    for file in source.iterdir():
        (os.link if file.stem.isdecimal() else shutil.copy)(file, unfinished / file.name)
    unfinished.rename(target)


def real_catalog(setup: Setup) -> Path:
    """The folder of the catalog of real pictures, completed first if need be."""
    path, links = setup.work / "real.ww", setup.work / "real"
    links.mkdir(exist_ok=True)
    for file in setup.sample(sorted(setup.data.rglob("*.[jp][pn]g")), 100):
        parts = file.relative_to(setup.data).parts
        if parts[0] not in ("dvds", "books") and not (link := links / "-".join(parts)).exists():
            link.symlink_to(file.resolve())  # The sets repeat each other's file names.
    with ww.Catalog(path, neural=True) as catalog:
        catalog.add(links)
    return path


def padded_catalog(setup: Setup) -> Path:
    """The same for the largest catalog. Each batch leaves a line in ``adding.jsonl``."""
    path, size = setup.work / "padded.ww", 200 if setup.quick else LARGEST
    if not path.exists():
        clone(real_catalog(setup), path)
    with ww.Catalog(path) as catalog, ww.Catalog(setup.work / "real.ww") as real:
        if len(catalog) < size:
            recombiner = _Recombiner(setup, real)
            with patch.multiple(
                "whatwhere.catalog.ingest.add", prepare=recombiner.prepare, embed=recombiner.embed
            ):
                first = max((int(label) for label in catalog.labels if label.isdecimal()), default=0) + 1
                while (count := min(_BATCH, size - len(catalog))) > 0:
                    _add_batch(setup, catalog, range(first, first := first + count))
    return path


def adding_log(setup: Setup) -> list[dict]:
    return [json.loads(line) for line in (setup.work / "adding.jsonl").read_text().splitlines()]


def _add_batch(setup: Setup, catalog: ww.Catalog, numbers: range) -> None:
    with tempfile.TemporaryDirectory(dir=setup.work) as folder:
        files = [Path(folder, f"{number:07}.jpg") for number in numbers]
        for file in files:
            file.write_text(file.stem)
        start = time.process_time()
        with HeapWatch() as heap:
            catalog.add(files)
    milliseconds = round(1000 * (time.process_time() - start) / len(files), 2)
    line = json.dumps({"pictures": len(catalog), "cpu_ms": milliseconds, "peak_heap_mb": round(heap.peak)})
    with (setup.work / "adding.jsonl").open("a") as log:
        print(line, file=log)
    print(line, file=sys.stderr)


if __name__ == "__main__":
    data, work = map(Path, sys.argv[1:])
    work.mkdir(parents=True, exist_ok=True)
    padded_catalog(Setup(data, work))

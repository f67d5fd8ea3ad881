"""Save the answers on the real sets, or compare them with saved ones, to see what a change does to them.

    python benchmarks/baseline.py record FILE --data FOLDER
    python benchmarks/baseline.py compare FILE --data FOLDER [find/dvds align ...]

`compare` lists every answer that differs, and then exits with 1.
"""

import argparse
import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import whatwhere as ww

os.environ.setdefault("WHATWHERE_NEURAL", "0")  # The saved answers are those of keypoints and outlines.

Answers = Iterator[tuple[str, Any]]  # each question's name, and its answer as JSON

FIND_SETS = "dvds", "books", "paintings", "museum", "grocery", "landmarks", "cereal", "banknotes", "cards"
DUPLICATE_FOLDERS = "ukbench/images", "grocery/objects", "banknotes/queries", "corel1000/test"
ALIGN_SETS = "oxford", "homogr", "evd"
TOLERANCE = 0.02  # Scores and coordinates that differ by less count as the same.


def catalog_of(folder: Path, **options: Any) -> ww.Catalog:
    catalog = ww.Catalog()
    with warnings.catch_warnings(action="ignore", category=ww.WhatwhereWarning):
        catalog.add(folder, **options)
    return catalog


def find(folder: Path) -> Answers:
    dataset = ww.datasets.read_dataset(folder)
    catalog = catalog_of(dataset.objects, label_by=dataset.label_by)
    for photo, found in zip(dataset.queries, catalog.find_many(dataset.queries), strict=True):
        yield photo.name, [[each.label, round(each.score, 3), np.round(each.box).tolist()] for each in found]


def search(folder: Path) -> Answers:
    catalog = catalog_of(folder)
    for picture in sorted(folder.iterdir()):
        yield picture.name, [[hit.label, round(hit.score, 3)] for hit in catalog.search(picture, top=4)]


def duplicates(folder: Path) -> Answers:
    yield "groups", catalog_of(folder).duplicates()


def align(folder: Path) -> Answers:
    for first in sorted(folder.glob("*/1.jpg")):
        for second in sorted(set(first.parent.glob("*.jpg")) - {first}):
            found = ww.align(first, second)
            yield f"{first.parent.name}/{second.name}", found and found.outline.round(2).tolist()


def stitch(folder: Path) -> Answers:
    for photos in sorted(path for path in folder.iterdir() if path.is_dir()):
        with warnings.catch_warnings(action="ignore", category=ww.WhatwhereWarning):
            panorama = ww.stitch(photos)
        origins = [camera.to_panorama(np.zeros((1, 2))).round(2).tolist() for camera in panorama.cameras]
        yield photos.name, [panorama.model, [Path(photo).name for photo in panorama.used], origins]


def jobs(data: Path) -> dict[str, Callable[[], Answers]]:
    folders = {
        find: FIND_SETS,
        search: ["ukbench/images"],
        duplicates: DUPLICATE_FOLDERS,
        align: ALIGN_SETS,
        stitch: ["panoramas"],
    }
    return {f"{job.__name__}/{name}": partial(job, data / name) for job in folders for name in folders[job]}


def are_same(a: Any, b: Any) -> bool:
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(are_same, a, b))
    return abs(a - b) < TOLERANCE if isinstance(a, float) and isinstance(b, float) else a == b


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("prefixes", nargs="*", metavar="JOB", help="only the jobs whose names start so")
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="holds the data sets")
    options = parser.parse_intermixed_args()
    prefixes = tuple(options.prefixes or [""])
    chosen = {name: job for name, job in jobs(options.data).items() if name.startswith(prefixes)}
    if not chosen:
        parser.error(f"the jobs are {', '.join(jobs(options.data))}")
    if options.action == "record":
        options.file.write_text(json.dumps({name: dict(job()) for name, job in chosen.items()}))
        return 0

    saved, total = json.loads(options.file.read_text()), 0
    for name, job in chosen.items():
        answers = dict(job())
        changed = [key for key, answer in answers.items() if not are_same(saved[name].get(key), answer)]
        print(f"{name}: {len(changed)} of {len(answers)} answers differ", flush=True)
        for key in changed:
            print(f"  {key}: {saved[name].get(key)} -> {answers[key]}")
        total += len(changed)
    return int(total > 0)


if __name__ == "__main__":
    sys.exit(main())

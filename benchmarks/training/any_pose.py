"""Detectors of objects in any pose against the number of training photos, and their alarms on other photos.

Each set's photos are shuffled once. The last `TESTED` are scored, and the first 5, 10, 20 or 40 are trained
on. Every training photo shows the object. ``SETS``, ``METHODS`` and ``PHOTOS`` narrow the run.
"""

import csv
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness.rows import Note, Row, Setup, skippable
from PIL import Image

import whatwhere as ww
from whatwhere.datasets import BoxedPicture, BoxSet
from whatwhere.evaluate.detection import score_detection

TESTED = 30
#: The label that makes up each set's one class. None takes all.
SETS = {"cards": None, "linemod": "drill", "logos": "Starbucks"}


def rows(setup: Setup) -> Iterator[Row | Note]:
    counts = os.environ.get("PHOTOS", "10" if setup.quick else "5,10,20,40").split(",")
    for name in os.environ.get("SETS", "cards,linemod").split(","):
        for method in os.environ.get("METHODS", "auto").split(","):
            for count in counts:
                yield from skippable(name, _rows(setup, name, method, int(count)))


def boxed_photos(folder: Path, label: str | None) -> list[BoxedPicture]:
    """The photos that have a box of `label`, in a fixed random order."""
    boxes = defaultdict(list)
    for table in filter(Path.exists, [folder / "truth.csv", folder / "others.csv"]):
        for row in csv.DictReader(table.read_text().splitlines()):
            if row["xmin"] and label in (None, row.get("object")):
                boxes[row["query"]].append(
                    [float(row[key]) - 0.5 for key in ("xmin", "ymin", "xmax", "ymax")]
                )
    photos = []
    for name in np.random.default_rng(0).permutation(sorted(boxes)):
        path, flags = folder / "queries" / name, np.zeros(len(boxes[name]), bool)
        with Image.open(path) as image:
            photos.append(
                BoxedPicture(path, image.size, np.array(boxes[name]), ("object",) * len(flags), flags, flags)
            )
    return photos


def _rows(setup: Setup, name: str, method: str, count: int) -> Iterator[Row | Note]:
    photos, title = boxed_photos(setup.folder(name), SETS[name]), f"{name}, {count} photos, {method}"
    start = time.process_time()
    detector = ww.Detector.train(BoxSet(photos[:-TESTED][:count]), method)
    seconds, test = time.process_time() - start, BoxSet(photos[-TESTED:])
    found = [detector.detect(each.path, 0.01) for each in test.pictures]
    report = score_detection(test, found, 0.5, detector.labels)
    yield Row(f"{title}: AP", report.mean_average_precision, target="0.95")
    others = sorted(setup.folder("corel1000").glob("test/*/*"))[::6]
    others += sorted(setup.folder("ukbench").glob("images/*"))[::4][:25]
    alarms = sum(bool(detector.detect(path)) for path in others)
    yield Row(f"{title}: share of other photos with an alarm", alarms / len(others), target="0.03")
    yield Row(f"{title}: training, CPU time", seconds, unit="s")
    own = report.classes["object"]
    yield Note(
        f"{title} took {detector.validation.method}: {own.found}/{own.objects}, {own.false_alarms} false."
    )

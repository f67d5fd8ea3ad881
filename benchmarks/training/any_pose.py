"""Detectors of objects in any pose against the number of training photos, and their alarms on other photos.

Each set's photos are shuffled once. The last third, or 30 at most, are scored, and the first 5, 10, 20 or 40
are trained on. Every training photo shows the object. ``SETS``, ``METHODS`` and ``PHOTOS`` narrow the run.

`corel1000` comes without boxes. ``ANIMAL_BOXES`` names the table of them that `animal_boxes.py` prints.
"""

import csv
import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness.rows import Note, Row, Setup, Share, skippable
from PIL import Image

import whatwhere as ww
from training.few_examples import ANIMALS, EDGES
from whatwhere.datasets import BoxedPicture, BoxSet
from whatwhere.evaluate.detection import score_detection

MAX_TESTED = 30
#: The label that makes up each set's one class. None takes all.
SETS = {"cards": None, "linemod": "drill", "logos": "Starbucks", "corel1000": None}


def rows(setup: Setup) -> Iterator[Row | Note]:
    counts = os.environ.get("PHOTOS", "10" if setup.quick else "5,10,20,40").split(",")
    for name in os.environ.get("SETS", "cards" if setup.quick else ",".join(SETS)).split(","):
        if name == "corel1000" and "ANIMAL_BOXES" not in os.environ:
            yield Note(
                "The animals of corel1000 were left out, as ANIMAL_BOXES names no table of their boxes."
            )
            continue
        for method in os.environ.get("METHODS", "auto").split(","):
            for count in counts:
                yield from skippable(name, _rows(setup, name, method, int(count)))


def boxed_photos(folder: Path, label: str | None) -> list[BoxedPicture]:
    """The photos that have a box of `label`, in a fixed random order."""
    is_corel, by_path = folder.name == "corel1000", defaultdict(list)
    tables = [Path(os.environ["ANIMAL_BOXES"])] if is_corel else [folder / "truth.csv", folder / "others.csv"]
    for table in filter(Path.exists, tables):
        for row in csv.DictReader(table.read_text().splitlines()):
            if row["xmin"] and label in (None, row.get("object")):
                by_path[row["file"] if is_corel else f"queries/{row['query']}"].append(row)
    photos = []
    for name in np.random.default_rng(0).permutation(sorted(by_path)):
        own = by_path[name]
        boxes = np.array([[float(row[key]) - 0.5 for key in EDGES] for row in own])
        ignored, crowds = np.array([row.get("difficult") == "1" for row in own]), np.zeros(len(own), bool)
        with Image.open(folder / name) as image:
            photos.append(
                BoxedPicture(folder / name, image.size, boxes, ("object",) * len(own), ignored, crowds)
            )
    return photos


def _rows(setup: Setup, name: str, method: str, count: int) -> Iterator[Row | Note]:
    photos, title = boxed_photos(setup.folder(name), SETS[name]), f"{name}, {count} photos, {method}"
    tested = min(len(photos) // 3, MAX_TESTED)
    if count > len(photos) - tested:
        yield Note(f"{title}: the set has too few photos.")
        return
    detector, test = ww.Detector.train(BoxSet(photos[:count]), method), BoxSet(photos[-tested:])
    found = [detector.detect(each.path, 0.01) for each in test.pictures]
    report = score_detection(test, found, 0.5, detector.labels)
    yield Row(f"{title}: AP", report.mean_average_precision, target="0.95")
    others = sorted(setup.folder("corel1000").glob("test/*/*"))[::3]
    others = [path for path in others if name != "corel1000" or path.parent.name not in ANIMALS]
    others += sorted(setup.folder("ukbench").glob("images/*"))[::4]
    alarms = [path.name for path in others if detector.detect(path)]
    yield Row(f"{title}: other photos with an alarm", Share(len(alarms), len(others)), target="under 3%")
    own = report.classes["object"]
    yield Note(
        f"{title} took {detector.validation.method}: {own.found}/{own.objects}, {own.false_alarms} false. "
        f"Alarms: {', '.join(alarms) or 'none'}."
    )

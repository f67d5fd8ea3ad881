"""The default classifier's accuracy against the number of examples, and its answers to strangers.

``ONLY=`` names sets, or ``strangers``.
"""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from harness.rows import Row, Setup, Share, is_chosen
from PIL import Image

import whatwhere as ww
from training.classification import labels_of, split
from whatwhere.categories.classifier import STRANGER

EXAMPLES = 5, 10, 20, 40
TESTED = {"scene15": 10, "corel1000": 10, "logos": 8, "linemod": 20}  # pictures a class
EDGES = "xmin", "ymin", "xmax", "ymax"
ANIMALS = "dinosaurs", "elephants", "horses"


def rows(setup: Setup) -> Iterator[Row]:
    for name in filter(is_chosen, setup.sample(list(TESTED), 1)):
        yield from by_examples(setup, name)
    if is_chosen("strangers"):
        yield from strangers(setup)


def by_examples(setup: Setup, name: str) -> Iterator[Row]:
    train, test = cut_out(setup, name) if (setup.folder(name) / "truth.csv").exists() else split(setup, name)
    test = first_of_each(test, TESTED[name])
    for count in EXAMPLES:
        some = first_of_each(train, count)
        if len(some) < count * len(set(labels_of(train))):
            return
        answers = ww.Classifier.train(some, labels_of(some)).classify_many(test)
        right = np.array([answer.label for answer in answers]) == labels_of(test)
        yield Row(f"{name}, {count} examples a class: right", Share(int(right.sum()), len(test)))


def cut_out(setup: Setup, name: str) -> tuple[list[Path], list[Path]]:
    """Files of the boxed objects, one of a class from each photo. The first of each class are for testing."""
    folder, boxes = setup.folder(name), defaultdict(dict)
    for row in csv.DictReader((folder / "truth.csv").read_text().splitlines()):
        if row["xmin"]:
            boxes[row["object"]].setdefault(row["query"], [int(row[key]) for key in EDGES])
    files = []
    for label, own in boxes.items():
        (setup.work / "crops" / name / label).mkdir(parents=True, exist_ok=True)
        for query in np.random.default_rng(0).permutation(sorted(own)):
            files.append(setup.work / "crops" / name / label / f"{query}.png")
            with Image.open(folder / "queries" / query) as photo:
                photo.crop(own[query]).save(files[-1])
    test = first_of_each(files, TESTED[name])
    return [file for file in files if file not in test], test


def strangers(setup: Setup) -> Iterator[Row]:
    """A model of every fourth scene, from 20 pictures of each."""
    train, test = split(setup, "scene15")
    scenes = sorted(set(labels_of(train)))
    scenes = scenes[:: 4 if len(scenes) > 4 else 2]
    some = first_of_each([file for file in train if file.parent.name in scenes], 20)
    model = ww.Classifier.train(some, labels_of(some))
    kinds = {
        "known scenes": [file for file in test if file.parent.name in scenes],
        "animals": [
            file for name in ANIMALS for file in sorted(setup.folder("corel1000").glob(f"test/{name}/*"))
        ],
        "other scenes": first_of_each([file for file in test if file.parent.name not in scenes], 5),
    }
    for kind, files in kinds.items():
        answers = list(model.classify_many(files, reject=0.05))
        rejected = sum(answer.label == STRANGER for answer in answers)
        sure = sum(max(answer.scores.values()) > 0.9 for answer in answers)
        yield Row(f"{kind}: rejected", Share(rejected, len(files)), target="90%" * (kind == "animals"))
        yield Row(f"{kind}: scored over 0.9", Share(sure, len(files)))


def first_of_each(files: Sequence[Path], count: int) -> list[Path]:
    return [file for _, own in groupby(files, lambda file: file.parent) for file in list(own)[:count]]

"""The default classifier's accuracy against the number of examples, and its answers to strangers."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
from harness.rows import Row, Setup, Share

import whatwhere as ww
from training.classification import labels_of, split
from whatwhere.categories.classifier import STRANGER

EXAMPLES = 5, 10, 20, 40
TESTED = 10  # pictures a class
ANIMALS = "dinosaurs", "elephants", "horses"


def rows(setup: Setup) -> Iterator[Row]:
    yield from by_examples(setup)
    yield from strangers(setup)


def by_examples(setup: Setup) -> Iterator[Row]:
    train, test = split(setup, "scene15")
    test = first_of_each(test, TESTED)
    for count in EXAMPLES:
        some = first_of_each(train, count)
        answers = ww.Classifier.train(some, labels_of(some)).classify_many(test)
        right = np.array([answer.label for answer in answers]) == labels_of(test)
        yield Row(f"scene15, {count} examples a class: right", Share(int(right.sum()), len(test)))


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

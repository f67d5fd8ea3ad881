"""Each classifier on `kth_tips`, and eigenfaces and Fisherfaces with strangers on `orl_faces`."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from harness.rows import Note, Row, Setup, Share, skippable

import whatwhere as ww
from training.classification import calibration_error, labels_of, split
from whatwhere.categories.models.predictors import KERNELS
from whatwhere.metrics.distances import METRICS

FEATURES = "lbp,gist"
CLASSIFIERS = (
    "ridge",
    *(f"nearest:{metric}" for metric in METRICS),
    "nearest:chi2:5",
    "gaussian",
    "gaussian:separate",
    "discriminant",
    *(f"svm:{kernel}" for kernel in KERNELS),
    "network",
)
REJECT = 0.05


def rows(setup: Setup) -> Iterator[Row | Note]:
    for part in each_classifier, subspaces:
        yield from skippable(part.__name__.replace("_", " "), part(setup))


def each_classifier(setup: Setup) -> Iterator[Row | Note]:
    train, test = split(setup, "kth_tips")
    for name in setup.sample(CLASSIFIERS):
        start = time.process_time()
        model = ww.Classifier.train(train, labels_of(train), features=FEATURES, classifier=name)
        seconds, answers = time.process_time() - start, list(model.classify_many(test))
        is_right = np.array([answer.label for answer in answers]) == labels_of(test)
        error = calibration_error(np.array([answer.score for answer in answers]), is_right)
        yield Row(f"kth_tips, {name}: right", Share(int(is_right.sum()), len(test)))
        yield Row(f"kth_tips, {name}: calibration error", 100 * error, unit="%")
        yield Row(f"kth_tips, {name}: train", seconds, unit="s")
    yield Note(f"Each classifier fuses the features {FEATURES}.")


def subspaces(setup: Setup) -> Iterator[Row | Note]:
    train, test = split(setup, "orl_faces")
    unknown = set(sorted(set(labels_of(train)))[::4])
    enrolled, known = ([file for file in part if file.parent.name not in unknown] for part in (train, test))
    strangers = [file for file in train + test if file.parent.name in unknown]
    for feature in "eigenfaces", "fisherfaces", None:
        name, options = f"orl_faces, {feature or 'the defaults'}", {}
        if feature:
            options = {"features": feature, "classifier": "nearest"}
            model = ww.Classifier.train(train, labels_of(train), neural=False, **options)
            yield Row(f"{name}: right", _answered(model, test, labels_of(test), 0))
        model = ww.Classifier.train(enrolled, labels_of(enrolled), neural=False, **options)
        yield Row(f"{name}: known, accepted and right", _answered(model, known, labels_of(known), REJECT))
        yield Row(f"{name}: strangers rejected", _answered(model, strangers, "(stranger)", REJECT))
    yield Note(f"Strangers are every fourth person, left out of training, with reject={REJECT}.")


def _answered(model: ww.Classifier, files: list[Path], expected: str | Sequence[str], reject: float) -> Share:
    labels = np.array([answer.label for answer in model.classify_many(files, reject=reject)])
    return Share(int(np.sum(labels == expected)), len(files))

"""The classifier on `corel1000` with each learned feature alone, beside its default classical features."""

import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.rows import Note, Row, Setup, Share

from whatwhere.categories.classifier import Classifier
from whatwhere.categories.looks import Look
from whatwhere.errors import WhatwhereError

_FEATURES = {
    "gan:0": "the small network, untrained",
    "autoencoder": "autoencoder",
    "gan": "GAN discriminator",
    "cnn": "supervised network",
    "pretrained:timm/resnet18.a1_in1k": "ResNet-18",
    "pretrained:facebook/dinov2-small": "DINOv2 small",
}
_DEFAULT = "the default features"


class Result(NamedTuple):
    right: Share
    validated: float
    training_seconds: float
    milliseconds_a_picture: float


def rows(setup: Setup) -> Iterator[Row | Note]:
    train, test = (setup.sample(setup.pictures(f"corel1000/{part}"), 20) for part in ("train", "test"))
    measure = partial(_measure, train, test)
    Classifier.train(train[:2] + train[-2:], [0, 0, 1, 1])  # compiles and imports
    default = measure(None)
    for feature, title in _FEATURES.items():
        brief = feature if ":" in feature else f"{feature}:2"
        try:
            Look.fit(brief, train[:2], [0, 1])(test[0])  # downloads and imports
        except WhatwhereError as error:
            yield Note(f"Skipped {title}: {error}.")
            continue
        ours, name = measure(brief if setup.quick else feature), f"corel1000, {title}"
        yield Row(f"{name}: right", ours.right, default.right, _DEFAULT)
        yield Row(f"{name}: as cross-validated", ours.validated, default.validated, _DEFAULT)
        yield Row(f"{name}: training", ours.training_seconds, default.training_seconds, _DEFAULT, "s")
        yield Row(
            f"{name}: a picture", ours.milliseconds_a_picture, default.milliseconds_a_picture, _DEFAULT, "ms"
        )


def _measure(train: list[Path], test: list[Path], feature: str | None) -> Result:
    """Times are the processor's, on one thread."""
    start = time.process_time()
    model = Classifier.train(train, [file.parent.name for file in train], features=feature)
    trained = time.process_time()
    right = sum(model.classify(file).label == file.parent.name for file in test)
    each = 1000 * (time.process_time() - trained) / len(test)
    return Result(Share(right, len(test)), model.report.accuracy, trained - start, each)

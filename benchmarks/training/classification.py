"""The default classifier on each public set."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from harness.rows import Note, Row, Setup, Share, skippable
from harness.timing import on_threads
from numpy.typing import NDArray

import whatwhere as ww

TARGETS = {
    "scene15": "95%",
    "kth_tips": "92%",
    "corel1000": "96%",
    "orl_faces": "96%",
    "brodatz_rotated": "97%",
    "mpeg7_shapes": "",
}


def rows(setup: Setup) -> Iterator[Row | Note]:
    for name in TARGETS:
        yield from skippable(name, on_set(setup, name))


def on_set(setup: Setup, name: str) -> Iterator[Row | Note]:
    train, test = split(setup, name)
    start = time.perf_counter()
    model = on_threads(2, ww.Classifier.train)(train, labels_of(train))
    seconds, trained = time.perf_counter() - start, time.process_time()
    answers = list(model.classify_many(test))
    classified = time.process_time()
    is_right = np.array([answer.label for answer in answers]) == labels_of(test)
    model.save(file := setup.work / f"{name}.model")

    yield Row(f"{name}: right", Share(int(is_right.sum()), len(test)), target=TARGETS[name])
    yield Row(f"{name}: cross-validated in training", 100 * model.report.accuracy, unit="%")
    error = calibration_error(np.array([answer.score for answer in answers]), is_right)
    yield Row(f"{name}: calibration error", 100 * error, unit="%")
    target = "60 s on two cores" * (name == "scene15")
    yield Row(f"{name}: train on two threads", seconds, unit="s", target=target)
    yield Row(f"{name}: classify a picture", 1000 * (classified - trained) / len(test), unit="ms")
    yield Row(f"{name}: model", file.stat().st_size / 1e6, unit="MB")
    chosen = ", ".join(f"{feature} {share:.0%}" for feature, share in model.report.features.items())
    yield Note(f"On {name} it chose {chosen}.")


def split(setup: Setup, name: str) -> list[list[Path]]:
    """The set's own split, or else every other picture of each class. A quick run has three classes."""
    files = sorted(file for file in setup.folder(name).rglob("*") if file.suffix in (".jpg", ".png"))
    classes = setup.sample(sorted(set(labels_of(files))), 3)
    files = [file for file in files if file.parent.name in classes]
    parts = [[file for file in files if file.parent.parent.name == part] for part in ("train", "test")]
    return parts if all(parts) else [files[::2], files[1::2]]


def labels_of(files: Sequence[Path]) -> list[str]:
    return [file.parent.name for file in files]


def calibration_error(scores: NDArray, is_right: NDArray) -> float:
    """How far the mean score lies from the share of right answers, in fifths of the answers by score."""
    fifths = np.array_split(scores.argsort(), 5)
    return float(np.mean([abs(scores[each].mean() - is_right[each].mean()) for each in fifths]))

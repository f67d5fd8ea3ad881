"""Detectors trained on each set's training folder and scored on its test folder, by the set's own protocol.

``METHODS=hog,wavelets`` runs those methods in place of the default, and ``SETS=bccd`` only that set.
``THREADS=1`` trains on one thread.
"""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness.rows import Note, Row, Setup, skippable
from harness.timing import on_threads
from PIL import Image

import whatwhere as ww
from whatwhere.datasets import BoxSet, read_boxes
from whatwhere.evaluate.detection import score_detection
from whatwhere.geometry.boxes import corners_of

THREADS = int(os.environ.get("THREADS", 2))
SETS = "dlib_faces", "uiuc_cars", "cmu_mit_faces", "bccd"
TARGETS = {
    ("uiuc_cars", "auto"): "0.98",
    ("uiuc_cars", "ism"): "0.95",
    ("uiuc_cars", "constellation"): "0.85",
    ("cmu_mit_faces", "auto"): "0.92",
    ("cmu_mit_faces", "viola-jones"): "0.85",
    ("bccd", "auto"): "0.80",
}


def rows(setup: Setup) -> Iterator[Row | Note]:
    names = os.environ.get("SETS", ",".join(SETS[:1] if setup.quick else SETS)).split(",")
    for method in os.environ.get("METHODS", "auto").split(","):
        for name in names:
            yield from skippable(name, _rows(setup, name, method))


def _rows(setup: Setup, name: str, method: str) -> Iterator[Row | Note]:
    folder, title, target = setup.folder(name), f"{name}, {method}", TARGETS.get((name, method), "")
    train, test = on_threads(THREADS, ww.Detector.train), read_boxes(folder / "test", "test")
    if name == "dlib_faces":  # The first run also imports and loads, which dlib is not timed for.
        train(folder / "train", method)
    start, cpu_start = time.perf_counter(), time.process_time()
    detector = train(folder / "train", method)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    found = [detector.detect(picture.path, 0.01) for picture in test.pictures]
    report = score_detection(test, found, 0.3 if name == "cmu_mit_faces" else 0.5, detector.labels)

    if name == "dlib_faces":
        peer_seconds, peer_cpu_seconds, peer_found = _dlib(folder, test)
        peer = score_detection(test, peer_found, 0.5, detector.labels)
        yield Row(
            f"{title}: AP",
            report.mean_average_precision,
            peer.mean_average_precision,
            "dlib",
            target="as good",
        )
        for figure in "found", "false_alarms":
            counts = (
                sum(getattr(each, figure) for each in scored.classes.values()) for scored in (report, peer)
            )
            yield Row(f"{title}: {figure.replace('_', ' ')} at the default threshold", *counts, "dlib")
        yield Row(f"{title}: training", seconds, peer_seconds, "dlib", "s", "3x")
        yield Row(f"{title}: training, CPU time", cpu_seconds, peer_cpu_seconds, "dlib", "s")
        return
    if name == "uiuc_cars":
        yield Row(f"{title}: recall at equal error", uiuc_recall(folder / "test", test, found), target=target)
    else:
        yield Row(f"{title}: mean AP", report.mean_average_precision, target=target)
    yield Row(f"{title}: training", seconds, unit="s", target="60 s")
    yield Row(f"{title}: training, CPU time", cpu_seconds, unit="s")
    by_class = (
        f"{label} AP {each.average_precision:.3f}, {each.found}/{each.objects}, {each.false_alarms} false"
        for label, each in report.classes.items()
    )
    yield Note(f"{title} took {detector.validation.method}: {'; '.join(by_class)}.")


def uiuc_recall(folder: Path, test: BoxSet, found: list[list[ww.Detection]]) -> float:
    """By the makers' rule over scales: corner and width within an ellipsoid of a quarter of the car's size.

    The true corners may lie outside the picture, so they are read from the file, where they are not clipped.
    """
    annotations = json.loads((folder / "annotations.json").read_text())["annotations"]
    verdicts = []
    for picture, detections in zip(test.pictures, found, strict=True):
        free = [each["bbox"] for each in annotations if each["image_id"] == picture.id]
        for detection in detections:
            x0, y0, x1, _ = np.add(detection.box, 0.5)
            errors = [np.hypot.reduce([(x0 - x) / w, (y0 - y) / h, (x1 - x0 - w) / w]) for x, y, w, h in free]
            is_right = min(errors, default=1) <= 0.25
            if is_right:
                free.pop(int(np.argmin(errors)))
            verdicts.append((-detection.score, is_right))
    return sum(is_right for _, is_right in sorted(verdicts)[: len(annotations)]) / len(annotations)


def _dlib(folder: Path, test: BoxSet) -> tuple[float, float, list[list[ww.Detection]]]:
    """As its example trains: mirrored, with C = 5, on pictures that it doubles. Its threshold scores 0.5."""
    import dlib

    options = dlib.simple_object_detector_training_options()
    options.add_left_right_image_flips, options.C, options.num_threads = True, 5, THREADS
    options.upsample_limit = 1
    with tempfile.TemporaryDirectory() as work:
        start, cpu_start = time.perf_counter(), time.process_time()
        dlib.train_simple_object_detector(str(folder / "train/training.xml"), f"{work}/faces.svm", options)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        faces = dlib.simple_object_detector(f"{work}/faces.svm")
    found = []
    for picture in test.pictures:
        pixels = np.array(Image.open(picture.path).convert("RGB"))
        boxes, margins, _ = dlib.simple_object_detector.run_multiple([faces], pixels, 1, -1.0)
        corners = corners_of([[box.left(), box.top(), box.right(), box.bottom()] for box in boxes])
        pairs = zip(margins, corners, strict=True)
        found.append(
            [ww.Detection("object", 1 / (1 + np.exp(-margin)), each, np.eye(3)) for margin, each in pairs]
        )
    return seconds, cpu_seconds, found

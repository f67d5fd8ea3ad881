"""Scanning 640 x 480 with a HOG window on one thread, beside dlib and OpenCV at the same sizes.

Each finds the windows above its threshold on a pyramid with a step of 1.2, and suppresses or groups them.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from rows import Row, Setup, skippable
from timing import in_turns

import whatwhere as ww
from whatwhere.detectors.context import Extent
from whatwhere.detectors.hog_windows import HogModel, HogWindow
from whatwhere.detectors.kinds import Kind
from whatwhere.detectors.validation import Validation
from whatwhere.detectors.windows import Template, WindowFinder

STEP, CELL = 1.2, 8


def rows(setup: Setup) -> Iterator[Row]:
    files = setup.sample(setup.pictures("ukbench")[::4][:24])
    photos = [np.asarray(Image.open(file).convert("RGB").resize((640, 480))) for file in files]
    for name, pictures in (
        ("grey", [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in photos]),
        ("colour", photos),
    ):
        yield from skippable("dlib", _against_dlib(setup, name, pictures))
        people = cv2.HOGDescriptor()
        people.setSVMDetector(cv2.HOGDescriptor_getDefaultPeopleDetector())
        ours, peer = in_turns(
            [
                _scanner((16, 8), pictures),
                lambda each, people=people: people.detectMultiScale(each, 0, (CELL, CELL), scale=STEP),
            ],
            pictures,
        )
        yield Row(
            f"Scanning, {name}, 64 x 128", ours.median, peer.median, "OpenCV's HOGDescriptor", "ms", "5x"
        )


def _against_dlib(setup: Setup, name: str, pictures: list) -> Iterator[Row]:
    """dlib's own example: faces in an 80 x 80 window, with which it filters 10 x 10 cells and a border."""
    import dlib

    saved = setup.work / "dlib_faces.svm"
    if not saved.exists():
        options = dlib.simple_object_detector_training_options()
        options.C, options.upsample_limit = 5, 1
        with tempfile.TemporaryDirectory() as folder:
            made = Path(folder) / saved.name
            dlib.train_simple_object_detector(
                str(setup.folder("dlib_faces") / "train/training.xml"), str(made), options
            )
            saved.parent.mkdir(parents=True, exist_ok=True)
            saved.write_bytes(made.read_bytes())
    faces = dlib.simple_object_detector(str(saved))
    ours, peer = in_turns([_scanner((10, 10), pictures), lambda each: faces(each, 0)], pictures)
    yield Row(f"Scanning, {name}, 80 x 80", ours.median, peer.median, "dlib's HOG", "ms", "3x")


def _scanner(shape: tuple[int, int], pictures: list):
    """`Detector.detect` from the window's size upwards, with random weights spread like trained ones."""
    colour, size = pictures[0].ndim == 3, CELL * (shape[0] * shape[1]) ** 0.5
    weights = np.random.default_rng(0).normal(0, 0.12, (35 if colour else 31, *shape)).astype(np.float32)
    kind = Kind("object", (CELL * shape[1], CELL * shape[0]), Extent((size / 0.55,) * 2), (0.3, 0.65))

    def finder(bias: float) -> WindowFinder:
        return WindowFinder(HogModel(CELL), (Template(0, shape[::-1], HogWindow(weights, bias)),), STEP)

    # The bias lets through about as many windows as a few objects would.
    found = (finder(0.0).find((each,), np.array([[size, 1e4]]), np.array([-np.inf])) for each in pictures)
    margins = np.concatenate([each.margins for each in found])
    bias = kind.margin(0.5) - float(np.quantile(margins, 0.999))
    return ww.Detector(finder(bias), (kind,), colour, Validation("hog", None, {}, {}, 0, ())).detect

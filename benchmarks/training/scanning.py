"""Scanning 640 x 480 with a HOG window on one thread, beside dlib and OpenCV at the same sizes.

Each finds the windows above its threshold on a pyramid with a step of 1.2, and suppresses or groups them.
All three have trained weights. Ours also scan windows that overhang the border by a third.
``METHODS=`` picks the trained detectors that are timed beside dlib.
"""

import math
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness.rows import Row, Setup, skippable
from harness.timing import in_turns_on_processor
from PIL import Image

import whatwhere as ww
from whatwhere.datasets import read_boxes
from whatwhere.detectors.class_model import ClassModel
from whatwhere.detectors.methods import METHODS
from whatwhere.detectors.size_prior import SizeRange
from whatwhere.detectors.sliding_window.hog import HogModel
from whatwhere.detectors.sliding_window.scan import Template, WindowFinder
from whatwhere.detectors.training.cross_validation import Validation
from whatwhere.detectors.training.dataset import DetectionDataset
from whatwhere.detectors.training.images import TrainingImage
from whatwhere.detectors.training.window_trainer import WindowTrainer
from whatwhere.progress import ProgressTracker

CLASSICAL = [name for name, each in METHODS.items() if not (each.needs_networks or each.is_paired)]
STEP, CELL = 1.2, 8
#: The peers' pyramids of 480 rows: dlib's ends at 64 rows, and OpenCV's where its window no longer fits.
LEVELS = {(10, 10): 12, (16, 8): 8}
#: The object's width and height in cells that, with its surroundings, give each shape of window.
INNER = {(10, 10): (7.15, 7.15), (16, 8): (4.85, 12.85)}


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
        ours, peer = in_turns_on_processor(
            [
                _scanner(setup, (16, 8), name == "colour"),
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
    ours, peer = in_turns_on_processor(
        [_scanner(setup, (10, 10), name == "colour"), lambda each: faces(each, 0)], pictures
    )
    yield Row(f"Scanning, {name}, 80 x 80", ours.median, peer.median, "dlib's HOG", "ms", "3x")
    if name == "colour":
        yield from _at_the_same_smallest_size(setup, faces)


def _at_the_same_smallest_size(setup: Setup, faces) -> Iterator[Row]:
    """Each method learns `dlib_faces`. dlib finds objects of half its window by doubling the picture."""
    folder = setup.folder("dlib_faces")
    files = sorted((folder / "test").rglob("*.jpg"))
    photos = [np.array(Image.open(file).convert("RGB").resize((640, 480))) for file in files]
    methods = os.environ.get("METHODS", "hog" if setup.quick else ",".join(CLASSICAL)).split(",")
    detectors = [ww.Detector.train(folder / "train", method) for method in methods]
    for size, doublings in (80, 0), (40, 1):
        runs = [partial(each.detect, min_size=size, max_size=480) for each in detectors]
        *ours, peer = in_turns_on_processor([*runs, partial(faces, upsample_num_times=doublings)], photos)
        for method, own in zip(methods, ours, strict=True):
            yield Row(f"Faces from {size} px, {method}", own.median, peer.median, "dlib's HOG", "ms", "3x")


def _scanner(setup: Setup, shape: tuple[int, int], colour: bool):
    """`Detector.detect` at the peer's scales, with a window that learned dlib's training faces.

    For a tall window, the pictures are stretched until the faces fill it as people fill OpenCV's.
    """
    saved = setup.work / f"faces_{shape[0]}x{shape[1]}_{'colour' if colour else 'grey'}.model"
    if not saved.exists():
        _trained(setup, shape, colour).save(saved)
    largest = CELL * math.sqrt(math.prod(shape)) * STEP ** (LEVELS[shape] - 1)
    return partial(ww.load(saved).detect, max_size=largest)


def _trained(setup: Setup, shape: tuple[int, int], colour: bool) -> ww.Detector:
    inner = INNER[shape]
    stretch = np.sqrt([inner[0] / inner[1], inner[1] / inner[0]]) * 1.5

    class Fixed(HogModel):
        @classmethod
        def for_dataset(cls, lesson):
            return cls(CELL)

        def cells_across(self, size):
            return math.sqrt(math.prod(inner))

    scenes = []
    for each in read_boxes(setup.folder("dlib_faces") / "train").pictures:
        size = np.rint(each.size * stretch).astype(int).tolist()
        pixels = np.asarray(Image.open(each.path).convert("RGB" if colour else "L").resize(size))
        scenes.append(
            TrainingImage(
                (pixels,), (each.boxes + 0.5) * np.tile(stretch, 2) - 0.5, np.zeros(len(each.boxes), int)
            )
        )
    (template,) = (
        WindowTrainer(Fixed, DetectionDataset(("face",), scenes, colour), ProgressTracker())
        .learn(scenes, ProgressTracker())
        .templates
    )
    assert template.classifier.shape == shape
    # The peers' boxes are whole windows, and their smallest is that of the picture as it is.
    finder = WindowFinder(HogModel(CELL), (Template(0, shape[::-1], template.classifier),), STEP)
    size = CELL * math.sqrt(math.prod(shape))
    kind = ClassModel("face", (CELL * shape[1], CELL * shape[0]), SizeRange((size / 0.55,) * 2), (0.3, 0.65))
    return ww.Detector(finder, (kind,), colour, Validation("hog", None, {}, {}, 0, ()))

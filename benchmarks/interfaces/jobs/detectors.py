"""Training, running and scoring a detector, on `orl_faces` pasted onto walls of `corel1000`."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from harness.rows import Setup, Skip
from numpy.typing import NDArray
from training.cascades import CASCADES, INSTALLED

import whatwhere as ww
from interfaces.jobs import Answer, Case, Peer
from interfaces.jobs.inputs import PHOTO_SIZES, decoding, fitted, in_words, kept, save_photo, scratch, wall
from whatwhere.evaluate import evaluate_model

TRAINED_ON, SCORED_ON = (2, 3, 30), (2, 10, 100)
_SMALLEST_FACE = 48  # for the cascades, which would otherwise start at their window's 24 pixels


def train(setup: Setup, size: int) -> Case:
    folder, output = _labelled(setup, "train", TRAINED_ON[size]), scratch(setup, "faces.model")
    return Case(
        f"{TRAINED_ON[size]} pictures of 2 faces",
        lambda: [ww.Detector.train(folder).save(output)],
        ["train", "detector", folder, "-o", output],
        lambda _: evaluate_model(ww.load(output), _labelled(setup, "test", 2)).mean_average_precision > 0.7,
        Peer("dlib", lambda: _train_dlib(folder, scratch(setup, "faces.svm"))),
    )


def detect(setup: Setup, size: int) -> Case:
    import dlib

    stored, photo = _stored(setup), _photo(setup, size)
    weights = kept(
        setup, "faces.svm", lambda path: _train_dlib(_labelled(setup, "train", TRAINED_ON[1]), path)
    )
    model, rival = ww.load(stored), dlib.simple_object_detector(str(weights))

    def by_dlib() -> Answer:
        found = rival(cv2.imread(str(photo), cv2.IMREAD_GRAYSCALE), 0)
        return _boxes([(box.left(), box.top(), box.right(), box.bottom()) for box in found])

    return Case(
        in_words(PHOTO_SIZES[size]),
        lambda: _boxes([found.box for found in model.detect(photo)]),
        ["detect", stored, photo],
        lambda answer: _has_most_faces(answer, size),
        Peer("dlib", by_dlib),
    )


def cascade(setup: Setup, size: int) -> Case:
    if not (file := INSTALLED / CASCADES[1]).exists():
        raise Skip(f"{file} is missing: install Debian's opencv-data")
    photo, model, rival = _photo(setup, size), ww.load(file), cv2.CascadeClassifier(str(file))

    def opencv() -> Answer:
        grey = cv2.imread(str(photo), cv2.IMREAD_GRAYSCALE)
        found = rival.detectMultiScale(grey, minSize=(_SMALLEST_FACE, _SMALLEST_FACE))
        return _boxes([(x, y, x + width, y + height) for x, y, width, height in found])

    return Case(
        in_words(PHOTO_SIZES[size]),
        lambda: _boxes([found.box for found in model.detect(photo, min_size=_SMALLEST_FACE)]),
        ["detect", file, photo, f"--min-size={_SMALLEST_FACE}"],
        lambda answer: _has_most_faces(answer, size),
        Peer("OpenCV", opencv),
    )


def evaluate(setup: Setup, size: int) -> Case:
    stored, folder = _stored(setup), _labelled(setup, "test", SCORED_ON[size])
    model = ww.load(stored)
    return Case(
        f"a detector, {SCORED_ON[size]} pictures",
        lambda: [evaluate_model(model, folder).to_json()],
        ["evaluate", stored, folder],
        lambda answer: answer[0]["mean_average_precision"] > 0.7,
        decoding(folder.glob("*.jpg")),
    )


def _places(size: tuple[int, int], seed: int) -> NDArray:
    """Left, top, width and height: of a face in each half of a small picture, and of more in a large one."""
    random, steps = np.random.default_rng(seed), (max(160, size[0] // 6), max(240, size[1] // 4))
    corners = np.mgrid[: size[0] - 159 : steps[0], : size[1] - 239 : steps[1]].reshape(2, -1).T
    widths = random.integers(72, 110, len(corners))
    return np.column_stack([corners + random.integers(5, (45, 95), corners.shape), widths, widths * 6 // 5])


def _scene(setup: Setup, split: str, size: tuple[int, int], seed: int) -> NDArray:
    random, faces = np.random.default_rng(seed), _faces(setup, split)
    scene = wall(random.permutation(setup.pictures(f"corel1000/{split}")), size)
    for left, top, width, height in _places(size, seed).tolist():
        scene[top : top + height, left : left + width] = fitted(random.choice(faces), (width, height))
    return cv2.cvtColor(scene, cv2.COLOR_RGB2GRAY)  # or the faces would be told by their lack of colour


@cache
def _faces(setup: Setup, split: str) -> list[Path]:
    return sorted(setup.folder(f"orl_faces/{split}").rglob("*.png"))


def _photo(setup: Setup, size: int) -> Path:
    def make(path: Path) -> None:
        save_photo(_scene(setup, "test", PHOTO_SIZES[size], 0), path)

    return kept(setup, f"faces-{size}.jpg", make)


def _labelled(setup: Setup, split: str, count: int) -> Path:
    """In dlib's format, which both read."""

    def make(folder: Path) -> None:
        images, box = [], "<box left='{}' top='{}' width='{}' height='{}'/>"
        for seed in range(count):
            save_photo(_scene(setup, split, PHOTO_SIZES[0], seed), folder / f"{seed}.jpg")
            boxes = "".join(box.format(*place) for place in _places(PHOTO_SIZES[0], seed))
            images.append(f"<image file='{seed}.jpg'>{boxes}</image>")
        (folder / "boxes.xml").write_text(f"<dataset><images>{''.join(images)}</images></dataset>")

    return kept(setup, f"faces-{split}-{count}", make)


def _stored(setup: Setup) -> Path:
    folder = _labelled(setup, "train", TRAINED_ON[1])
    return kept(setup, "faces.model", lambda path: ww.Detector.train(folder).save(path))


def _train_dlib(folder: Path, output: Path) -> None:
    """As its example does."""
    import dlib

    options = dlib.simple_object_detector_training_options()
    options.add_left_right_image_flips, options.C, options.upsample_limit = True, 5, 1
    options.num_threads = cv2.getNumThreads()
    dlib.train_simple_object_detector(str(folder / "boxes.xml"), str(output), options)


def _boxes(boxes: list) -> Answer:
    return [{"detections": [{"box": box} for box in boxes]}]


def _has_most_faces(answer: Answer, size: int) -> bool:
    """Two thirds of them, each with a box's middle in it, and no more false boxes than faces."""
    places = _places(PHOTO_SIZES[size], 0)
    middles = np.reshape([each["box"] for each in answer[0]["detections"]], (-1, 2, 2)).mean(axis=1)
    is_inside = (abs(middles[:, None] - places[:, :2] - places[:, 2:] / 2) < places[:, 2:] / 4).all(axis=2)
    return is_inside.any(axis=0).mean() >= 2 / 3 and len(middles) <= 2 * len(places)


JOBS = {"train detector": train, "detect": detect, "cascade": cascade, "evaluate": evaluate}

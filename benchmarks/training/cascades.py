"""OpenCV's cascade files, run here and by its ``detectMultiScale``, with the defaults of both."""

from collections.abc import Iterator
from pathlib import Path

import cv2
from harness.rows import Row, Setup, Share, Skip
from harness.timing import in_turns
from numpy.typing import NDArray

from whatwhere.detectors.opencv_cascades import read_cascade

INSTALLED = Path("/usr/share/opencv4")
CASCADES = (
    "haarcascades/haarcascade_frontalface_default.xml",
    "haarcascades/haarcascade_frontalface_alt2.xml",
    "lbpcascades/lbpcascade_frontalface.xml",
)
SIZE = 640, 480


def rows(setup: Setup) -> Iterator[Row]:
    if not (INSTALLED / CASCADES[0]).exists():
        raise Skip(f"{INSTALLED} has no cascades: install Debian's opencv-data")
    files = setup.sample(setup.pictures("cmu_mit_faces/test") + setup.pictures("dlib_faces"))
    greys = [
        cv2.resize(cv2.imread(str(file), cv2.IMREAD_GRAYSCALE), SIZE, interpolation=cv2.INTER_AREA)
        for file in files
    ]
    for name in CASCADES:
        yield from _compare(INSTALLED / name, greys)
    ours, peer = in_turns([read_cascade, cv2.CascadeClassifier], [str(INSTALLED / CASCADES[0])] * 3)
    yield Row("Reading a cascade of 0.9 MB", ours.median, peer.median, "OpenCV", "ms")


def _compare(path: Path, greys: list[NDArray]) -> Iterator[Row]:
    ours, peer = in_turns(
        [read_cascade(path).detect, cv2.CascadeClassifier(str(path)).detectMultiScale], greys
    )
    our_boxes = {(at, each.box) for at, found in enumerate(ours.answers) for each in found}
    its_boxes = {
        (at, (x - 0.5, y - 0.5, x + width - 0.5, y + height - 0.5))
        for at, found in enumerate(peer.answers)
        for x, y, width, height in found
    }
    same = len(our_boxes & its_boxes)
    yield Row(f"{path.stem}: time at 640 x 480", ours.mean, peer.mean, "OpenCV", "ms", "2x")
    yield Row(f"{path.stem}: OpenCV's boxes, found to the pixel", Share(same, len(its_boxes)), target="95%")
    yield Row(f"{path.stem}: other boxes", len(our_boxes) - same)

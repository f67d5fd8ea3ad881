"""Rectangle features on pairs of frames beside the same cascade on single ones, on CDnet's highway.

The boxes are those of the moving regions in the masks. Training takes frames 601 to 699, and the test 740 to
799. Vehicles that touch make one region, and so one box, for both detectors alike.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness.rows import Row, Setup
from PIL import Image
from scipy import ndimage

import whatwhere as ww
from whatwhere.datasets import BoxedPicture, BoxSet
from whatwhere.evaluate.detection import score_detection

MOVING = 255
SMALLEST_SIDE = 14  # pixels; smaller regions are neither hit nor miss


def rows(setup: Setup) -> Iterator[Row]:
    folder = setup.folder("cdnet_highway")
    train, test = (
        boxed_frames(folder, range(1, 100, 16 if setup.quick else 2)),
        boxed_frames(folder, range(140, 200)),
    )
    frames = sorted((folder / "frames").glob("*.jpg"))[139:]
    figures = []
    for method in "space-time", "viola-jones":
        start = time.process_time()
        detector = ww.Detector.train(train, method)
        trained = time.process_time()
        found = list(detector.detect_many(frames, min_score=0.01))[1:]
        milliseconds = 1000 * (time.process_time() - trained) / len(frames)
        figures.append((score_detection(test, found).mean_average_precision, trained - start, milliseconds))
    precisions, seconds, milliseconds = zip(*figures, strict=True)
    yield Row("cdnet_highway, space-time: AP", *precisions, "single frames", target="better")
    yield Row("cdnet_highway, space-time: training, CPU time", *seconds, "single frames", "s")
    yield Row("cdnet_highway, space-time: a frame, CPU time", *milliseconds, "single frames", "ms")


def boxed_frames(folder: Path, numbers: range) -> BoxSet:
    frames, pictures = sorted((folder / "frames").glob("*.jpg")), []
    for frame in (frames[number] for number in numbers):
        mask = np.asarray(Image.open(folder / "masks" / f"{frame.stem}.png"))
        regions = ndimage.find_objects(ndimage.label(mask == MOVING, np.ones((3, 3)))[0])
        boxes = np.array([(x.start, y.start, x.stop, y.stop) for y, x in regions]).reshape(-1, 4) - 0.5
        is_small, labels = (
            (boxes[:, 2:] - boxes[:, :2]).min(axis=1) < SMALLEST_SIDE,
            ("vehicle",) * len(boxes),
        )
        pictures.append(
            BoxedPicture(frame, mask.shape[::-1], boxes, labels, is_small, np.zeros_like(is_small))
        )
    return BoxSet(pictures)

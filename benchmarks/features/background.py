"""Background subtraction on CDnet's highway, against OpenCV's MOG2. The first 100 frames are not scored."""

from collections.abc import Iterator

import cv2
import numpy as np
from harness.rows import Row, Setup
from harness.timing import in_turns_on_processor
from numpy.typing import NDArray
from PIL import Image

from whatwhere.appearance.motion.background import Background

_UNSCORED = 100


def rows(setup: Setup) -> Iterator[Row]:
    frames, truth = (
        [np.array(Image.open(path)) for path in sorted((setup.folder("cdnet_highway") / part).iterdir())]
        for part in ("frames", "masks")
    )
    background, plain, cleaned = Background(), *(cv2.createBackgroundSubtractorMOG2() for _ in range(2))
    ours, *peers = in_turns_on_processor(
        [
            lambda frame: background.update(frame).mask,
            lambda frame: plain.apply(frame) == 255,  # Shadows are 127.
            lambda frame: _cleaned(cleaned.apply(frame) == 255),
        ],
        frames,
        warm_up=(),  # A frame must not be learned twice, and the median ignores the first calls.
    )
    for name, peer in zip(("MOG2", "MOG2 with our clean-up and regions"), peers, strict=True):
        scores = [_f_measure(runs.answers[_UNSCORED:], truth[_UNSCORED:]) for runs in (ours, peer)]
        yield Row("highway, F-measure", *scores, name, target="at least the peer's")
        yield Row("highway, a frame", ours.median, peer.median, name, "ms", "1x")


def _cleaned(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    closed = cv2.morphologyEx(
        cv2.medianBlur(mask.view(np.uint8), 3), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8)
    )
    _, labels, statistics, _ = cv2.connectedComponentsWithStats(closed)
    for small in np.flatnonzero(statistics[:, cv2.CC_STAT_AREA] < 16):
        left, top, width, height, _ = statistics[small]
        box = np.s_[top : top + height, left : left + width]
        closed[box][labels[box] == small] = 0
    return closed.view(bool)


def _f_measure(masks: list[NDArray[np.bool_]], truth: list[NDArray[np.uint8]]) -> float:
    found, labels = np.array(masks), np.array(truth)
    moving, still = labels == 255, labels <= 50
    hits = (found & moving).sum()
    return float(2 * hits / (hits + moving.sum() + (found & still).sum()))

"""Robust homography: `geometry.fit_robustly` beside OpenCV's USAC_MAGSAC, on the same SIFT matches."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness.rows import Row, Setup, Share
from numpy.typing import NDArray
from PIL import Image

from whatwhere import geometry
from whatwhere.keypoints.describe.sift import sift
from whatwhere.keypoints.match.ratio_test import match

PEER = "OpenCV USAC_MAGSAC"
THRESHOLD = 3.0  # pixels, for both
LOST = 10.0  # A larger error is a failure, and counts as this much.
REPEATS = 5


def rows(setup: Setup) -> Iterator[Row]:
    for sequences, targets in ("oxford", ("2x", "as accurate")), ("homogr", ("", "")):
        figures = measure(setup.folder(sequences).parent, sequences)
        ours, peer, name = figures["whatwhere"], figures["opencv"], f"Homography, `{sequences}`"
        yield Row(f"{name}: time a pair", ours["milliseconds"], peer["milliseconds"], PEER, "ms", targets[0])
        yield Row(f"{name}: corner error", ours["corner_error"], peer["corner_error"], PEER, "px", targets[1])
        close = (Share(each["within_3_px"], figures["pairs"]) for each in (ours, peer))
        yield Row(f"{name}: within 3 px", *close, PEER)


def measure(data: Path, sequences: str = "oxford") -> dict:
    """For "whatwhere" and "opencv": the mean time and corner error of a pair, and those within 3 px."""
    cv2.setNumThreads(1)
    results: dict[str, list] = {"whatwhere": [], "opencv": []}
    for source, target, size, truth in _pairs(data / sequences):
        for name, estimate in ("whatwhere", _ours), ("opencv", _opencv):
            matrix, seconds = _fastest(partial(estimate, source, target))
            results[name].append((seconds, _corner_error(matrix, truth, size)))
    return {"pairs": len(results["opencv"])} | {
        name: _summary(*np.transpose(rows)) for name, rows in results.items()
    }


def _pairs(folder: Path) -> Iterator[tuple[NDArray, NDArray, tuple[int, int], NDArray]]:
    for first in sorted(folder.glob("*/1.jpg")):
        a = sift(first)
        with Image.open(first) as picture:
            size = picture.size
        for truth in sorted(first.parent.glob("H_1_*.txt")):
            b = sift(first.with_stem(truth.stem.removeprefix("H_1_")))
            pairs = match(a, b)
            yield a.points[pairs[:, 0]], b.points[pairs[:, 1]], size, np.loadtxt(truth)


def _ours(source: NDArray, target: NDArray) -> NDArray | None:
    fit = geometry.fit_robustly("projective", source, target, threshold=THRESHOLD)
    return fit.matrix if fit else None


def _opencv(source: NDArray, target: NDArray) -> NDArray | None:
    return cv2.findHomography(source, target, cv2.USAC_MAGSAC, THRESHOLD)[0] if len(source) >= 4 else None


def _fastest(estimate: Callable[[], NDArray | None]) -> tuple[NDArray | None, float]:
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        matrix = estimate()
        times.append(time.process_time() - start)
    return matrix, min(times)


def _corner_error(matrix: NDArray | None, truth: NDArray, size: tuple[int, int]) -> float:
    if matrix is None:
        return LOST
    distances = np.linalg.norm(geometry.outline(matrix, size) - geometry.outline(truth, size), axis=1)
    return float(np.fmin(distances.mean(), LOST))


def _summary(seconds: NDArray, errors: NDArray) -> dict:
    return {
        "milliseconds": 1000 * float(seconds.mean()),
        "corner_error": float(errors.mean()),
        "within_3_px": int((errors < 3).sum()),
    }

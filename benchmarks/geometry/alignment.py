"""Aligning two files: `align` beside OpenCV's RootSIFT, brute-force matching and USAC_MAGSAC."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

import whatwhere as ww
from whatwhere.geometry import outline, transform_points

#: Each set, and the error in pixels within which a pair of it counts as aligned.
TOLERANCES = {"oxford": 3.0, "homogr": 3.0, "evd": 10.0}


class Pair(NamedTuple):
    a: Path
    b: Path
    truth: NDArray

    def errors(self, matrix: NDArray | None) -> tuple[float, float]:
        """The mean distance in b from the truth: at the corners of a, and over the area that both show."""
        if matrix is None:
            return np.inf, np.inf
        with Image.open(self.a) as a, Image.open(self.b) as b:
            size_a, size_b = a.size, b.size
        grid = np.mgrid[: size_a[0] : 4, : size_a[1] : 4].reshape(2, -1).T
        in_b = transform_points(self.truth, grid)
        shared = ((in_b >= 0) & (in_b < size_b)).all(axis=1)
        at_corners = outline(matrix, size_a) - outline(self.truth, size_a)
        over_area = transform_points(matrix, grid[shared]) - in_b[shared]
        return np.hypot(*at_corners.T).mean(), np.hypot(*over_area.T).mean()


def measure(data: Path) -> dict:
    """For each set, its pairs and tolerance, and what "whatwhere" and "opencv" achieve on one thread."""
    cv2.setNumThreads(1)
    ww.set_threads(1)
    results = {}
    for name, tolerance in TOLERANCES.items():
        pairs = list(pairs_in(data / name))
        results[name] = {"pairs": len(pairs), "tolerance": tolerance} | {
            peer: _summary(align, pairs, tolerance)
            for peer, align in [("whatwhere", _ours), ("opencv", _opencv)]
        }
    ww.set_threads(None)
    return results


def pairs_in(folder: Path) -> Iterator[Pair]:
    for truth in sorted(folder.glob("*/H_1_*.txt")):
        second = truth.with_name(truth.stem.removeprefix("H_1_") + ".jpg")
        yield Pair(truth.with_name("1.jpg"), second, np.loadtxt(truth))


def _summary(align: Callable[[Path, Path], NDArray | None], pairs: list[Pair], tolerance: float) -> dict:
    align(pairs[0].a, pairs[0].b)  # to load the kernels
    rows = []
    for pair in pairs:
        start = time.process_time()
        matrix = align(pair.a, pair.b)
        rows.append((time.process_time() - start, *pair.errors(matrix)))
    seconds, at_corners, over_area = np.transpose(rows)
    return {
        "median_milliseconds": 1000 * float(np.median(seconds)),
        "aligned_at_corners": int((at_corners < tolerance).sum()),
        "aligned_over_area": int((over_area < tolerance).sum()),
        "median_area_error": float(np.median(over_area)),
    }


def _ours(a: Path, b: Path) -> NDArray | None:
    alignment = ww.align(a, b)
    return alignment.matrix if alignment else None


def _opencv(a: Path, b: Path) -> NDArray | None:
    (points_a, descriptors_a), (points_b, descriptors_b) = _root_sift(a), _root_sift(b)
    neighbours = cv2.BFMatcher().knnMatch(descriptors_a, descriptors_b, k=2)
    matches = [best for best, second in neighbours if best.distance < 0.8 * second.distance]
    if len(matches) < 4:
        return None
    source, target = points_a[[m.queryIdx for m in matches]], points_b[[m.trainIdx for m in matches]]
    return cv2.findHomography(source, target, cv2.USAC_MAGSAC, 3.0)[0]


def _root_sift(path: Path) -> tuple[NDArray, NDArray]:
    sift = cv2.SIFT_create(3000, contrastThreshold=0.01)
    keypoints, descriptors = sift.detectAndCompute(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None)
    return cv2.KeyPoint_convert(keypoints), np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True))

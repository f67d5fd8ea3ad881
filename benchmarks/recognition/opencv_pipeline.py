"""The peer for the main job: what a capable user of OpenCV builds."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

import whatwhere as ww

LONG_SIDE = 1024
PHOTO_KEYPOINTS, REFERENCE_KEYPOINTS = 3000, 2000
CONTRAST = 0.01
RATIO = 0.8
SHORTLIST = 5
THRESHOLD = 5.0  # pixels
LEAST_INLIERS = 12
_BLOCK = 250  # queries, whose distances stay in the cache
_FOREST = {"algorithm": 1, "trees": 4}
_REDUCTIONS = {
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,
}


def root_sift(pixels: NDArray, count: int, contrast: float = CONTRAST) -> tuple[NDArray, NDArray]:
    """Points and descriptors."""
    keypoints, rows = cv2.SIFT_create(count, contrastThreshold=contrast).detectAndCompute(pixels, None)
    if not keypoints:
        return np.empty((0, 2), np.float32), np.empty((0, 128), np.float32)
    return cv2.KeyPoint_convert(keypoints), np.sqrt(rows / rows.sum(axis=1, keepdims=True).clip(1))


def match(queries: NDArray, rows: NDArray) -> NDArray:
    """Exact matches by a matrix product, which is much faster than OpenCV's own `BFMatcher`."""
    nearest, distances = np.empty((len(queries), 2), int), np.empty((len(queries), 2), np.float32)
    lengths, scaled = np.square(rows).sum(axis=1), -2 * rows.T
    for start in range(0, len(queries), _BLOCK):
        part = slice(start, start + _BLOCK)
        block = queries[part] @ scaled
        block += lengths
        for rank in range(2):
            nearest[part, rank] = block.argmin(axis=1)
            best = np.arange(len(block)), nearest[part, rank]
            distances[part, rank], block[best] = block[best], np.inf
    return ratio_test(nearest, distances + np.square(queries).sum(axis=1)[:, None])


def ratio_test(nearest: NDArray, squared_distances: NDArray) -> NDArray:
    kept = np.flatnonzero(squared_distances[:, 0] < RATIO**2 * squared_distances[:, 1])
    return np.column_stack([kept, nearest[kept, 0]])


class Pipeline:
    """Finds each object at most once, scored by its inliers."""

    def __init__(self, pictures: Sequence[Path], labels: Sequence[str] | None = None) -> None:
        self._labels = labels or [picture.stem for picture in pictures]
        greys = [_read(picture)[0] for picture in pictures]
        self._sizes = [grey.shape[::-1] for grey in greys]
        self._points, self._rows = zip(*(root_sift(grey, REFERENCE_KEYPOINTS) for grey in greys), strict=True)
        self._owners = np.repeat(np.arange(len(pictures)), [len(rows) for rows in self._rows])
        self._all_rows = np.concatenate(self._rows)
        cv2.setRNGSeed(0)
        self._forest = cv2.flann_Index(self._all_rows, _FOREST)

    def find(self, photo: Path) -> list[ww.Detection]:
        grey, scale = _read(photo)
        points, rows = root_sift(grey, PHOTO_KEYPOINTS)
        if len(rows) < LEAST_INLIERS:
            return []
        voters = ratio_test(*self._forest.knnSearch(rows, 2, params={"checks": 32}))
        votes = np.bincount(self._owners[voters[:, 1]], minlength=len(self._labels))
        found = [self._verify(best, points, rows, scale) for best in np.argsort(-votes)[:SHORTLIST]]
        return sorted(filter(None, found), key=lambda detection: -detection.score)

    def _verify(self, owner: int, points: NDArray, rows: NDArray, scale: float) -> ww.Detection | None:
        pairs = match(self._rows[owner], rows)
        if len(pairs) < LEAST_INLIERS:
            return None
        source, target = self._points[owner][pairs[:, 0]], points[pairs[:, 1]]
        matrix, inliers = cv2.findHomography(source, target, cv2.USAC_MAGSAC, THRESHOLD)
        if matrix is None or inliers.sum() < LEAST_INLIERS:
            return None
        matrix = np.diag([scale, scale, 1]) @ matrix
        frame = np.float32([[[0, 0], [1, 0], [1, 1], [0, 1]]]) * np.float32(self._sizes[owner])
        corners = cv2.perspectiveTransform(frame, matrix)[0]
        is_convex = cv2.isContourConvex(corners)
        return ww.Detection(self._labels[owner], int(inliers.sum()), corners, matrix) if is_convex else None


def _read(path: Path) -> tuple[NDArray, float]:
    """Grey pixels of at most `LONG_SIDE`, reduced in the decoder where it can, and how far they shrank."""
    with Image.open(path) as header:
        side = max(header.size)
    flags = (flag for factor, flag in _REDUCTIONS.items() if side >= factor * LONG_SIDE)
    grey = cv2.imread(str(path), next(flags, cv2.IMREAD_GRAYSCALE))
    if (zoom := LONG_SIDE / max(grey.shape)) < 1:
        grey = cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return grey, side / max(grey.shape)

"""HOG, dense SIFT and edge histograms."""

from functools import cache

import cv2
import numpy as np

from features.contests import Contest
from whatwhere.appearance.gradient.edge_histograms import edge_directions, edge_histogram
from whatwhere.appearance.gradient.hog import felzenszwalb_hog, hog
from whatwhere.appearance.gradient.hog_drawing import draw_hog
from whatwhere.keypoints.describe.dense_sift import dense_sift

_SIFT = cv2.SIFT_create()
_ROOT_2 = 2**0.5
_EDGE_FILTERS = np.float32(
    [[1, -1, 1, -1], [1, 1, -1, -1], [_ROOT_2, 0, 0, -_ROOT_2], [0, _ROOT_2, -_ROOT_2, 0], [2, -2, -2, 2]]
)


@cache
def _one_window(height, width):
    return cv2.HOGDescriptor((width // 8 * 8, height // 8 * 8), (16, 16), (8, 8), (8, 8), 9)


def opencv_hog(pixels):
    return _one_window(*pixels.shape[:2]).compute(pixels)


@cache
def _grid(height, width):
    """OpenCV's cells are 1.5 keypoint sizes wide, so these patches span 16 pixels too."""
    ys, xs = (np.arange(0, side - 15, 8) + 7.5 for side in (height, width))
    return [cv2.KeyPoint(x, y, 16 / 6, 0) for y in ys for x in xs]


def opencv_dense_sift(pixels):
    return _SIFT.compute(pixels, _grid(*pixels.shape))


def opencv_edge_directions(pixels):
    dx, dy = cv2.Scharr(pixels, cv2.CV_32F, 1, 0), cv2.Scharr(pixels, cv2.CV_32F, 0, 1)
    lengths, angles = cv2.cartToPolar(dx, dy)
    is_edge = cv2.compare(lengths, 320, cv2.CMP_GT)
    counts = cv2.calcHist([angles], [0], is_edge, [72], [0, 2 * np.pi]).reshape(2, 36).sum(axis=0)
    return counts / max(counts.sum(), 1)


def opencv_edge_histogram(pixels):
    side = max(int((pixels.size / 1100) ** 0.5 / 2), 1)
    rows, columns = (length // (2 * side) for length in pixels.shape)
    whole_blocks = pixels[: 2 * side * rows, : 2 * side * columns]
    means = cv2.resize(whole_blocks, (2 * columns, 2 * rows), interpolation=cv2.INTER_AREA)
    responses = abs(_EDGE_FILTERS @ means.reshape(rows, 2, columns, 2).transpose(1, 3, 0, 2).reshape(4, -1))
    kinds = np.where(responses.max(axis=0) > 11, responses.argmax(axis=0), 5)
    parts = np.add.outer(np.arange(rows) * 4 // rows * 4, np.arange(columns) * 4 // columns).ravel()
    counts = np.bincount(6 * parts + kinds, minlength=96).reshape(16, 6)
    return (counts[:, :5] / counts.sum(axis=1, keepdims=True)).ravel()


CONTESTS = [
    Contest("hog", hog, {"OpenCV": opencv_hog}, target="3x"),
    Contest("hog in colour", hog, {"OpenCV": opencv_hog}, "colour", "3x"),
    # No peer offers this variant apart from a detector.
    Contest("felzenszwalb_hog", felzenszwalb_hog, {}, "colour"),
    Contest("draw_hog, with hog", lambda grey: draw_hog(hog(grey), glyph=8), {}),
    Contest("dense_sift", dense_sift, {"OpenCV": opencv_dense_sift}, target="3x"),
    Contest("edge_directions", edge_directions, {"OpenCV and NumPy": opencv_edge_directions}),
    Contest("edge_histogram", edge_histogram, {"OpenCV and NumPy": opencv_edge_histogram}),
]

"""Keypoint detectors and the descriptors that are not binary, at 2,000 keypoints."""

from functools import cache

import cv2
import numpy as np
from mahotas.features import surf as mahotas_surf
from numpy.typing import NDArray
from skimage import feature

from features.contests import Contest
from whatwhere.keypoints.describe.gloh import gloh
from whatwhere.keypoints.describe.raw_patches import patches
from whatwhere.keypoints.describe.sift import sift
from whatwhere.keypoints.describe.surf import surf
from whatwhere.keypoints.detect.blobs import difference_of_gaussians, laplacian_of_gaussian
from whatwhere.keypoints.detect.grid import dense_grid
from whatwhere.keypoints.detect.harris import QUALITY, harris, harris_response
from whatwhere.keypoints.detect.harris_laplace import harris_laplace
from whatwhere.keypoints.features import Features

_COUNT = 2000
_SIFT = cv2.SIFT_create(_COUNT)
_HARRIS_LAPLACE = cv2.xfeatures2d.HarrisLaplaceFeatureDetector_create(maxCorners=_COUNT)
_BLOB_SCALES = {"min_sigma": 2, "max_sigma": 16}


def _good_features(grey: NDArray) -> NDArray:
    """Without `cornerSubPix` or a least distance, which would both cost it more."""
    return cv2.goodFeaturesToTrack(grey, _COUNT, QUALITY, 0, useHarrisDetector=True)


def _opencv_grid(grey: NDArray) -> tuple:
    points = np.mgrid[3 : grey.shape[1] : 8, 3 : grey.shape[0] : 8].reshape(2, -1).T
    return cv2.KeyPoint_convert(points.astype(np.float32, order="C"), size=4)


def _opencv_patches(grey: NDArray) -> NDArray:
    """SIFT's keypoints, and one `remap` for all their patches."""
    frames = np.float32([(*k.pt, k.size, k.angle) for k in _SIFT.detect(grey)])
    x, y, size, degrees = frames.T[..., None]
    v, u = np.float32(np.mgrid[:8, :8].reshape(2, 1, -1) - 3.5) * 0.75 * size
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    greys = np.float32(cv2.remap(grey, x + u * cos - v * sin, y + u * sin + v * cos, cv2.INTER_LINEAR))
    return (greys - greys.mean(axis=1, keepdims=True)) / (greys.std(axis=1, keepdims=True) + 1e-6)


@cache
def _given(height: int, width: int) -> tuple[Features, tuple]:
    """The same upright keypoints in our form and in OpenCV's."""
    grid = dense_grid(np.zeros((height, width), np.uint8), max(8, (height * width / _COUNT) ** 0.5))
    return grid, [cv2.KeyPoint(x, y, 4, 0) for x, y in grid.points.tolist()]


def _opencv_sift(grey: NDArray) -> tuple:
    return _SIFT.detectAndCompute(grey, None)


CONTESTS = [
    Contest("harris", harris, {"OpenCV": _good_features}, target="4x"),
    Contest(
        "harris_response",
        harris_response,
        {"OpenCV": lambda grey: cv2.cornerHarris(grey, 3, 3, 0.04)},
        target="4x",
    ),
    Contest("harris_laplace", harris_laplace, {"OpenCV": _HARRIS_LAPLACE.detect}),
    Contest(
        "laplacian_of_gaussian",
        laplacian_of_gaussian,
        {"scikit-image": lambda grey: feature.blob_log(grey, **_BLOB_SCALES, log_scale=True)},
    ),
    Contest(
        "difference_of_gaussians",
        difference_of_gaussians,
        {"OpenCV": _SIFT.detect, "scikit-image": lambda grey: feature.blob_dog(grey, **_BLOB_SCALES)},
    ),
    Contest("dense_grid", dense_grid, {"NumPy and OpenCV": _opencv_grid}),
    Contest("patches", patches, {"OpenCV": _opencv_patches}),
    Contest("sift", sift, {"OpenCV": _opencv_sift}),
    Contest(
        "sift on given keypoints",
        lambda grey: sift(grey, keypoints=_given(*grey.shape)[0], orient=False),
        {"OpenCV": lambda grey: _SIFT.compute(grey, _given(*grey.shape)[1])},
    ),
    Contest("gloh", gloh, {"OpenCV's SIFT": _opencv_sift}),  # No library has GLOH.
    Contest("surf", surf, {"mahotas": lambda grey: mahotas_surf.surf(grey, nr_scales=4, max_points=_COUNT)}),
]

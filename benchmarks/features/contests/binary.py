"""FAST and the binary descriptors. Ours describe as many keypoints as the peer does."""

from collections.abc import Callable
from functools import partial

import cv2
from numpy.typing import NDArray

import whatwhere as ww
from features import opencv_binary
from features.contests import Contest

_THRESHOLD = 20
_MOST_KEYPOINTS, _PIXELS_A_KEYPOINT = 2000, 50
_jobs: dict[tuple, tuple[Callable, int]] = {}


def _peer_job(method: str, grey: NDArray) -> tuple[Callable, int]:
    """Prepared in our first call at each size, which the median leaves out."""
    key = method, grey.shape
    if key not in _jobs:
        job = opencv_binary.prepared(method, grey, min(_MOST_KEYPOINTS, grey.size // _PIXELS_A_KEYPOINT))
        _jobs[key] = job, len(job()[0])
    return _jobs[key]


def _ours(method: str, grey: NDArray) -> ww.Features:
    return getattr(ww.features, method)(grey, _peer_job(method, grey)[1])


def _theirs(method: str, grey: NDArray) -> tuple:
    return _peer_job(method, grey)[0]()


CONTESTS = [
    Contest(
        "fast",
        lambda grey: ww.features.fast(grey, None, threshold=_THRESHOLD),
        {"OpenCV": cv2.FastFeatureDetector_create(_THRESHOLD).detect},
    ),
    *(
        Contest(method, partial(_ours, method), {"OpenCV": partial(_theirs, method)}, target=target)
        for method, target in opencv_binary.TARGETS.items()
    ),
]

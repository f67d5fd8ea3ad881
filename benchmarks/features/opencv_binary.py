"""OpenCV's binary descriptors, each with a detector over scales, and held to a number of keypoints.

FREAK and BRIEF have no detector, and take ORB's, which is the fastest.
"""

from collections.abc import Callable, Sequence
from functools import cache

import cv2
from numpy.typing import NDArray

TARGETS = {"orb": "2x", "brisk": "3x", "freak": "3x", "brief": "1x"}
_FAST_SIZE = 7 / 31  # of ORB's keypoint size. FREAK expects the diameter of FAST's ring.
_LOW_THRESHOLD = 10


@cache
def extractor(method: str) -> cv2.Feature2D:
    """Made once, since BRISK and FREAK build large tables."""
    contrib = cv2.xfeatures2d
    makers = (
        cv2.ORB_create,
        contrib.BRISK_create,
        contrib.FREAK_create,
        contrib.BriefDescriptorExtractor_create,
    )
    return dict(zip(TARGETS, makers, strict=True))[method]()


@cache
def _freak_for_orb() -> cv2.Feature2D:
    return cv2.xfeatures2d.FREAK_create(patternScale=22 * _FAST_SIZE)


def prepared(method: str, grey: NDArray, count: int) -> Callable[[], tuple[Sequence, NDArray]]:
    """The whole job on one picture, with the highest threshold that gives about `count` keypoints."""
    if method == "brisk":
        return _brisk(grey, count)
    detector = cv2.ORB_create(count)
    if len(detector.detect(grey)) < 0.95 * count:
        detector.setFastThreshold(_LOW_THRESHOLD // 2)
    if method == "orb":
        return lambda: detector.detectAndCompute(grey, None)
    describer = _freak_for_orb() if method == "freak" else extractor(method)
    return lambda: describer.compute(grey, detector.detect(grey))


def _brisk(grey: NDArray, count: int) -> Callable[[], tuple[Sequence, NDArray]]:
    """BRISK has no budget. The response of the last corner wanted is the threshold that stands in for one."""
    brisk = extractor("brisk")
    for threshold in (8 * _LOW_THRESHOLD, 4 * _LOW_THRESHOLD, 2 * _LOW_THRESHOLD, _LOW_THRESHOLD):
        brisk.setThreshold(threshold)
        responses = sorted((corner.response for corner in brisk.detect(grey)), reverse=True)
        if len(responses) >= count:
            threshold = int(responses[count - 1])
            break

    def job() -> tuple[Sequence, NDArray]:
        brisk.setThreshold(threshold)
        return brisk.detectAndCompute(grey, None)

    return job

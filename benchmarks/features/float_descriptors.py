"""Correct matches a pair on `oxford`, for each detector and descriptor that is not binary, as in `sift`."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
from harness.rows import Row, Setup
from mahotas.features import surf as mahotas_surf
from numpy.typing import NDArray
from recognition import opencv_pipeline

from features.sift import KEYPOINTS, correct_matches
from whatwhere.keypoints.describe.gloh import gloh
from whatwhere.keypoints.describe.raw_patches import patches
from whatwhere.keypoints.describe.sift import sift
from whatwhere.keypoints.describe.surf import surf
from whatwhere.keypoints.detect.blobs import difference_of_gaussians, laplacian_of_gaussian
from whatwhere.keypoints.detect.harris import QUALITY, harris
from whatwhere.keypoints.detect.harris_laplace import harris_laplace
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import make_keypoints


def _opencv_detector(detector: cv2.Feature2D, grey: NDArray, scale: float | None = None) -> Features:
    best = sorted(detector.detect(grey), key=lambda keypoint: -keypoint.response)[:KEYPOINTS]
    # OpenCV's size is 6 deviations.
    return make_keypoints([k.pt for k in best], scale or [k.size / 6 for k in best])


def _mahotas_surf(grey: NDArray) -> tuple[NDArray, NDArray]:
    found = mahotas_surf.surf(grey, max_points=KEYPOINTS)
    return found[:, 1::-1], found[:, 6:]


_GOOD_FEATURES = cv2.GFTTDetector_create(KEYPOINTS, QUALITY, 1, useHarrisDetector=True)
_HARRIS_LAPLACE = cv2.xfeatures2d.HarrisLaplaceFeatureDetector_create(maxCorners=KEYPOINTS)
_DETECTORS = {
    "harris": (harris, partial(_opencv_detector, _GOOD_FEATURES, scale=2)),
    "harris_laplace": (harris_laplace, partial(_opencv_detector, _HARRIS_LAPLACE)),
    "laplacian_of_gaussian": (laplacian_of_gaussian, None),
    "difference_of_gaussians": (difference_of_gaussians, None),
    "surf": (surf, None),
}
_OPENCV_SIFT = "OpenCV's RootSIFT", lambda grey: opencv_pipeline.root_sift(grey, KEYPOINTS, 0.01)
_DESCRIPTORS = {
    "patches": (patches, None),
    "sift": (sift, _OPENCV_SIFT),
    "gloh": (gloh, None),
    "surf": (surf, ("mahotas", _mahotas_surf)),
    "surf, extended": (partial(surf, extended=True), None),
}


def rows(setup: Setup) -> Iterator[Row]:
    files = setup.pictures("oxford")[: 3 if setup.quick else None]
    greys = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]

    def count(features_of: Callable) -> float:
        return correct_matches(files, [(each.points, each.descriptors) for each in map(features_of, greys)])

    def count_with_sift(detect: Callable) -> float:
        return count(lambda grey: sift(grey, keypoints=detect(grey)))

    for name, (describe, peer) in _DESCRIPTORS.items():
        theirs = (correct_matches(files, list(map(peer[1], greys))), peer[0]) if peer else ()
        yield Row(
            f"Correct matches a pair: {name}", count(partial(describe, max_features=KEYPOINTS)), *theirs
        )
    for name, (detect, peer) in _DETECTORS.items():
        theirs = (count_with_sift(peer), "OpenCV's detector, our SIFT") if peer else ()
        ours = count_with_sift(partial(detect, max_features=KEYPOINTS))
        yield Row(f"Correct matches a pair: sift on the keypoints of {name}", ours, *theirs)

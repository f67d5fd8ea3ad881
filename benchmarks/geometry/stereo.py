"""`stereo` on the motorcycle pair under known rotations, beside OpenCV's SIFT, USAC and rectification."""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from harness.rows import Row, Setup, Share
from harness.timing import in_turns_on_processor
from numpy.typing import NDArray

import whatwhere as ww

sys.path.append(str(Path(__file__).parents[2] / "tests/support"))
from stereo_scenes import CAMERAS, Pair, turned_pair


def rows(setup: Setup) -> Iterator[Row]:
    pairs = [turned_pair(seed) for seed in setup.sample(range(100, 120))]
    for name, rivals in ("calibrated", [_ours_posed, _opencv_posed]), ("uncalibrated", [_ours, _opencv]):
        runs = in_turns_on_processor(rivals, pairs)
        answered = [list(zip(pairs, each.answers, strict=True)) for each in runs]
        errors = np.array([[pair.vertical_error(*answer[:2]) for pair, answer in each] for each in answered])
        yield Row(f"Stereo, {name}: mean vertical error", *errors.mean(axis=1), "OpenCV", "px", "0.5")
        yield Row(f"Stereo, {name}: that of the worst pair", *errors.max(axis=1), "OpenCV", "px", "0.5")
        yield Row(f"Stereo, {name}: time", *(each.median for each in runs), "OpenCV", "ms")
        if name == "calibrated":
            misses = np.array([[pair.pose_errors(*answer[2:]) for pair, answer in each] for each in answered])
            for at, part in enumerate(["rotation", "translation"]):
                yield Row(
                    f"Stereo: median {part} error", *np.median(misses[..., at], 1), "OpenCV", "degrees", "1"
                )
            within = (Share(int((each.max(axis=1) < 1).sum()), len(pairs)) for each in misses)
            yield Row("Stereo: poses within 1 degree", *within, "OpenCV")
        else:
            skews = (
                np.mean([_skew(matrix) for answer in each.answers for matrix in answer]) for each in runs
            )
            yield Row("Stereo, uncalibrated: mean skew of the pictures", *skews, "OpenCV", "degrees")


def _skew(matrix: NDArray) -> float:
    """How far from square the lines between the middles of opposite edges come to lie."""
    left, right, top, bottom = ww.geometry.transform_points(
        matrix, [(0, 250), (740, 250), (370, 0), (370, 499)]
    )
    return abs(abs(np.angle(complex(*(bottom - top)) / complex(*(right - left)), deg=True)) - 90)


def _ours(pair: Pair) -> tuple:
    return ww.stereo(pair.left, pair.right).rectification[:2]


def _ours_posed(pair: Pair) -> tuple:
    found = ww.stereo(pair.left, pair.right, *CAMERAS)
    return *found.rectification[:2], found.rotation, found.translation


def _opencv(pair: Pair) -> tuple:
    left, right = _opencv_matches(pair)
    fundamental, inliers = cv2.findFundamentalMat(left, right, cv2.USAC_ACCURATE, 1.0, 0.9999)
    kept = inliers.ravel() > 0
    return cv2.stereoRectifyUncalibrated(left[kept], right[kept], fundamental, pair.left.shape[1::-1])[1:]


def _opencv_posed(pair: Pair) -> tuple:
    matches = zip(_opencv_matches(pair), CAMERAS, strict=True)
    left, right = (cv2.undistortPoints(points[:, None], camera, None) for points, camera in matches)
    threshold = 1 / CAMERAS[0][0, 0]
    essential, inliers = cv2.findEssentialMat(left, right, np.eye(3), cv2.USAC_ACCURATE, 0.9999, threshold)
    _, rotation, translation, _ = cv2.recoverPose(essential, left, right, mask=inliers)
    size, straight = pair.left.shape[1::-1], np.zeros(5)
    found = cv2.stereoRectify(CAMERAS[0], straight, CAMERAS[1], straight, size, rotation, translation)
    warps = (found[2 + at][:, :3] @ found[at] @ np.linalg.inv(CAMERAS[at]) for at in (0, 1))
    return *warps, rotation, translation


def _opencv_matches(pair: Pair) -> tuple[NDArray, NDArray]:
    sift = cv2.SIFT_create(3000)
    found = [sift.detectAndCompute(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), None) for image in pair[:2]]
    roots = [np.sqrt(descriptors / descriptors.sum(axis=1, keepdims=True)) for _, descriptors in found]
    neighbours = cv2.BFMatcher().knnMatch(*roots, k=2)
    pairs = np.array([(a.queryIdx, a.trainIdx) for a, b in neighbours if a.distance < 0.8 * b.distance])
    left, right = (cv2.KeyPoint_convert(found[at][0])[pairs[:, at]].astype(float) for at in (0, 1))
    return left, right

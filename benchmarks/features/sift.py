"""SIFT at 2,000 keypoints beside OpenCV's, from grey pixels to RootSIFT descriptors, on `oxford`."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from harness.rows import Row, Setup
from harness.timing import in_turns_on_processor
from numpy.typing import NDArray
from recognition import opencv_pipeline

import whatwhere as ww

KEYPOINTS = 2000
TOLERANCE = 3.0  # pixels
_CONTRASTS = {"OpenCV, default contrast": 0.04, "OpenCV, contrast 0.01": 0.01}


def rows(setup: Setup) -> Iterator[Row]:
    files = setup.pictures("oxford")[: 3 if setup.quick else None]
    greys = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
    peers = [lambda grey, c=c: opencv_pipeline.root_sift(grey, KEYPOINTS, c) for c in _CONTRASTS.values()]
    ours, *others = in_turns_on_processor([_ours, *peers], greys)
    our_matches = correct_matches(files, ours.answers)
    for name, peer in zip(_CONTRASTS, others, strict=True):
        counts = (np.mean([len(points) for points, _ in runs.answers]) for runs in (ours, peer))
        yield Row("SIFT: time a picture", ours.mean, peer.mean, name, "ms", "4x")
        yield Row("SIFT: keypoints a picture", *counts, name)
        yield Row(
            "SIFT: correct matches a pair",
            our_matches,
            correct_matches(files, peer.answers),
            name,
            target="as many",
        )


def _ours(grey: NDArray) -> tuple[NDArray, NDArray]:
    features = ww.features.sift(grey, KEYPOINTS)
    return features.points, features.descriptors


def _match_as_floats(queries: NDArray, rows: NDArray) -> NDArray:
    return opencv_pipeline.match(np.float32(queries), np.float32(rows))


def correct_matches(
    files: list[Path], features: list[tuple[NDArray, NDArray]], match: Callable = _match_as_floats
) -> float:
    """The mean, from each sequence's first picture to its others. One matcher serves all descriptors."""
    described, counts = dict(zip(files, features, strict=True)), []
    for file in files:
        if file.stem != "1":
            (source, queries), (target, rows) = described[file.with_stem("1")], described[file]
            pairs = match(queries, rows)
            truth = np.loadtxt(file.with_name(f"H_1_{file.stem}.txt"))
            errors = ww.geometry.transform_points(truth, source[pairs[:, 0]]) - target[pairs[:, 1]]
            counts.append(np.sum(np.hypot(*errors.T) < TOLERANCE))
    return np.mean(counts)

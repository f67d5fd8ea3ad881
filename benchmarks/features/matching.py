"""Exact matching of 4,000 x 4,000 real descriptors, with the ratio test, beside three peers."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np
from harness.rows import Note, Row, Setup, skippable
from harness.timing import in_turns_on_processor
from numpy.typing import NDArray
from recognition import opencv_pipeline

import whatwhere as ww

COUNT = 4000


def rows(setup: Setup) -> Iterator[Row | Note]:
    pair = [
        ww.features.sift(setup.folder("oxford/boat") / name, COUNT).descriptors for name in ("1.jpg", "2.jpg")
    ]
    for name, peer, target in (
        ("OpenCV brute force", _brute_force, "9x on AVX2, 25x with VNNI"),
        ("faiss", _faiss, ""),
        ("BLAS matrix product", opencv_pipeline.match, ""),
    ):
        yield from skippable(name, _race(pair, name, peer, target, repeats=2 if setup.quick else 11))


def _race(pair: list[NDArray], name: str, peer: Callable, target: str, repeats: int) -> Iterator[Row | Note]:
    floats = [np.float32(descriptors) for descriptors in pair]  # which peers are fastest on
    ours, theirs = in_turns_on_processor([lambda _: ww.match(*pair), lambda _: peer(*floats)], range(repeats))
    yield Row(f"Matching {len(pair[0]):,} x {len(pair[1]):,}", ours.median, theirs.median, name, "ms", target)
    if differing := {*map(tuple, ours.answers[0])} ^ {*map(tuple, theirs.answers[0])}:
        yield Note(f"{len(differing)} matches differ from those of {name}.")


def _faiss(queries: NDArray, rows: NDArray) -> NDArray:
    import faiss

    distances, nearest = faiss.knn(queries, rows, 2)
    return opencv_pipeline.ratio_test(nearest, distances)


def _brute_force(queries: NDArray, rows: NDArray) -> NDArray:
    """The loop inside `cv2.BFMatcher`, without its Python object for each match."""
    distances, nearest = cv2.batchDistance(queries, rows, cv2.CV_32F, normType=cv2.NORM_L2SQR, K=2)
    return opencv_pipeline.ratio_test(nearest, distances)

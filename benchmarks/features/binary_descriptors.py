"""ORB, BRISK, FREAK and BRIEF beside OpenCV's on `oxford`, at equal keypoint counts; Hamming matching."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from harness.rows import Note, Row, Setup, skippable
from harness.timing import in_turns_on_processor
from numpy.typing import NDArray

import whatwhere as ww
from features import opencv_binary
from features.sift import KEYPOINTS, correct_matches

_DIAMETERS = {"brisk": 6, "freak": 3.5, "brief": 3.5}  # OpenCV's size for a scale of 1
_BORDER = 25  # scales, within which OpenCV may drop a keypoint
_correct_matches = partial(correct_matches, match=partial(ww.match, hamming=True))


def rows(setup: Setup) -> Iterator[Row | Note]:
    files = setup.pictures("oxford")[: 3 if setup.quick else None]
    greys = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
    for method in opencv_binary.TARGETS:
        yield from _whole_job(method, files, greys)
        if method != "orb":  # OpenCV's takes the angles of given keypoints, and does not measure them.
            yield _given_keypoints(method, greys[::3])
    for method in "orb", "brisk":
        pair = [getattr(ww.features, method)(grey, KEYPOINTS).descriptors for grey in greys[:2]]
        for name, peer in ("OpenCV brute force", _brute_force), ("faiss", _faiss):
            yield from skippable(name, _matching(pair, name, peer))


def _whole_job(method: str, files: list[Path], greys: list[NDArray]) -> Iterator[Row]:
    jobs = [opencv_binary.prepared(method, grey, KEYPOINTS) for grey in greys]
    counts, function, name = [len(job()[0]) for job in jobs], getattr(ww.features, method), method.upper()
    ours, peer = in_turns_on_processor(
        [lambda at: function(greys[at], counts[at]), lambda at: jobs[at]()], range(len(jobs))
    )
    yield Row(f"{name}: time a picture", ours.mean, peer.mean, "OpenCV", "ms", opencv_binary.TARGETS[method])
    yield Row(f"{name}: keypoints a picture", np.mean([*map(len, ours.answers)]), np.mean(counts), "OpenCV")
    yield Row(
        f"{name}: correct matches a pair",
        _correct_matches(files, [(each.points, each.descriptors) for each in ours.answers]),
        _correct_matches(files, [(cv2.KeyPoint_convert(found), bits) for found, bits in peer.answers]),
        "OpenCV",
        target="as many",
    )


def _given_keypoints(method: str, greys: list[NDArray]) -> Row:
    given = []
    for grey in greys:
        found = ww.features.orb(grey, 2 * KEYPOINTS)
        room = np.minimum(found.points, grey.shape[::-1] - found.points).min(axis=1)
        found = found[room > _BORDER * found.scales][:KEYPOINTS]
        sizes = (found.scales * _DIAMETERS[method]).tolist()
        theirs = [
            cv2.KeyPoint(*point, size) for point, size in zip(found.points.tolist(), sizes, strict=True)
        ]
        given.append((grey, found, theirs))
    function, extractor = getattr(ww.features, method), opencv_binary.extractor(method)
    ours, peer = in_turns_on_processor(
        [lambda job: function(job[0], keypoints=job[1]), lambda job: extractor.compute(job[0], job[2])], given
    )
    target = opencv_binary.TARGETS[method]
    return Row(f"{method.upper()}: time on given keypoints", ours.median, peer.median, "OpenCV", "ms", target)


def _matching(pair: list[NDArray], name: str, peer: Callable) -> Iterator[Row]:
    ours, theirs = in_turns_on_processor(
        [lambda _: ww.match(*pair, hamming=True), lambda _: peer(*pair)], range(7)
    )
    title = f"Matching {len(pair[0]):,} x {len(pair[1]):,} of {8 * pair[0].shape[1]} bits"
    yield Row(title, ours.median, theirs.median, name, "ms", "1x")


def _faiss(queries: NDArray, rows: NDArray) -> tuple:
    import faiss

    index = faiss.IndexBinaryFlat(8 * rows.shape[1])
    index.add(rows)
    return index.search(queries, 2)


def _brute_force(queries: NDArray, rows: NDArray) -> tuple:
    """The loop inside `cv2.BFMatcher`, without its Python object for each match."""
    return cv2.batchDistance(queries, rows, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=2)

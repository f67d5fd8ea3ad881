"""Retrieval among the silhouettes of `mpeg7_shapes`, beside OpenCV's Hu moments and shape contexts.

The bull's-eye score is the share of a query's class, itself included, among twice as many nearest shapes.
"""

import time
from collections.abc import Callable, Iterator

import cv2
import numpy as np
from harness.rows import Note, Row, Setup, Share
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from features.contests.shape import opencv_points
from whatwhere.appearance.shape.matching import match_shapes, shape_distances
from whatwhere.appearance.shape.signature import shape_signature


def rows(setup: Setup) -> Iterator[Row | Note]:
    files = setup.sample(sorted(setup.folder("mpeg7_shapes").glob("*/*.png")), 40)
    shapes = [cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for file in files]
    labels = np.array([file.parent.name for file in files])
    shape_distances(shapes[:2])
    start = time.process_time()
    inner = shape_distances(shapes)
    yield Row(f"shape_distances: {len(shapes)} x {len(shapes)}", time.process_time() - start, unit="s")

    signatures = [shape_signature(shape) for shape in shapes]
    contours = [opencv_points(shape) for shape in shapes]
    hu = _all_pairs(lambda a, b: cv2.matchShapes(a, b, cv2.CONTOURS_MATCH_I1, 0), contours)
    for name, distances, target in (
        ("shape_distances", inner, "90%"),
        ("shape_signature", cdist(signatures, signatures), ""),
    ):
        for measure, score in ("bull's-eye", _bullseye), ("nearest neighbour", _nearest):
            goal = target if score is _bullseye else ""
            yield Row(
                f"{name}: {measure}",
                score(distances, labels),
                score(hu, labels),
                "OpenCV matchShapes",
                target=goal,
            )

    few = np.s_[:4] if setup.quick else np.s_[::7]  # Assignment takes milliseconds a pair.
    theirs = _all_pairs(cv2.createShapeContextDistanceExtractor().computeDistance, contours[few])
    for method in "inner_distance", "shape_context":
        ours = _all_pairs(lambda a, b, method=method: match_shapes(a, b, method).distance, shapes[few])
        scores = (_bullseye(each, labels[few]) for each in (ours, theirs))
        yield Row(
            f"match_shapes, {method}: bull's-eye on {len(ours)} shapes", *scores, "OpenCV shape contexts"
        )
    yield Note("These are 20 of the 70 classes, so scores are higher than those published for the whole set.")


def _all_pairs(distance: Callable, shapes: list[NDArray]) -> NDArray:
    table = np.zeros((len(shapes), len(shapes)))
    for a, b in zip(*np.triu_indices(len(shapes), 1), strict=True):
        table[a, b] = table[b, a] = distance(shapes[a], shapes[b])
    return table


def _bullseye(distances: NDArray, labels: NDArray) -> Share:
    same = labels[np.argsort(distances, axis=1, kind="stable")] == labels[:, None]
    return Share(sum(int(row[: 2 * row.sum()].sum()) for row in same), int(same.sum()))


def _nearest(distances: NDArray, labels: NDArray) -> Share:
    others = np.where(np.eye(len(labels), dtype=bool), np.inf, distances)
    return Share(int(np.sum(labels[others.argmin(axis=1)] == labels)), len(labels))

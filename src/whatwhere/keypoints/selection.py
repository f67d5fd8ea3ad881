"""Choosing a limited number of keypoints so that they cover the picture."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import make_keypoints

_KEYPOINTS_PER_CELL = 16
_SCALE_PREFERENCE = 0.3  # Larger keypoints survive blur and distance, so they count as stronger.


def _spread(points: NDArray, strengths: NDArray, shape: tuple[int, int], count: int) -> NDArray[np.intp]:
    """The indices of the `count` best keypoints, best first.

    By strength alone, one busy corner of a photo would take the whole budget. So within each cell of a
    grid, a keypoint's strength is divided by ``1 + 4 * rank / share``: `rank` is its place in the cell, and
    `share` is the number that each cell would get if all got the same.
    """
    height, width = shape
    side = (
        height * width * _KEYPOINTS_PER_CELL / max(min(count, height * width), _KEYPOINTS_PER_CELL)
    ) ** 0.5
    columns, rows = (points.T * np.float32(1 / side)).astype(np.int64)
    cells = rows * (int(width / side) + 1) + columns

    # Positive floats order as their bits do, so one integer holds both sort keys.
    order = np.argsort((cells << 32) - strengths.astype(np.float32).view(np.int32))
    sizes = np.bincount(cells)
    ranks = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    scores = strengths[order] / (1 + ranks * (4 / _KEYPOINTS_PER_CELL))
    return order[np.argsort(-scores)[:count]]


def within(found: NDArray[np.float32], mask: NDArray[np.bool_] | None) -> NDArray[np.float32]:
    """The rows ``x, y, ...`` that lie where the (H, W) mask `mask` is set."""
    if mask is None:
        return found
    columns, rows = np.rint(found[:, :2].T).astype(np.intp)
    return found[mask[rows, columns]]


def rank_keypoints(found: NDArray[np.float32], shape: tuple[int, int], count: int) -> NDArray[np.intp]:
    """`_spread`, for rows of ``x, y, scale, contrast``."""
    return _spread(found[:, :2], _strengths(found), shape, count)


def best_keypoints(found: NDArray[np.float32], shape: tuple[int, int], count: int | None) -> Features:
    """The best of the rows ``x, y, scale, contrast`` as upright keypoints. A `count` of None keeps all."""
    order = (
        _strengths(found).argsort()[::-1]
        if count is None or len(found) <= count
        else rank_keypoints(found, shape, count)
    )
    best = found.take(order, axis=0)
    return make_keypoints(best[:, :2].copy(), best[:, 2])


def _strengths(found: NDArray[np.float32]) -> NDArray[np.float32]:
    return found[:, 3] * found[:, 2] ** _SCALE_PREFERENCE

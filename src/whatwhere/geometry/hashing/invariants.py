"""Similarity and affine invariants of small groups of points, used as hash codes.

Some of a group's points are chosen as a basis, by a rule that the view does not affect. The coordinates of
the other two in that basis are the code: four numbers. Each function takes (D, N) coordinates and (size, M)
indices into them, and returns the indices in the order that the code assumes, and the (4, M) codes.

Y. Lamdan and H. Wolfson, "Geometric hashing: a general and efficient model-based recognition scheme",
ICCV 1988. D. Lang and others, "Astrometry.net", Astronomical Journal 139(5), 2010.
"""

from itertools import combinations

import numpy as np
from numpy.typing import NDArray

_TINY = 1e-30  # Points in one place get a code of zeros.


def _bases_first(size: int, basis: int) -> NDArray[np.intp]:
    """A column for each choice of a basis: its points, and then the others."""
    choices = combinations(range(size), basis)
    return np.transpose([[*chosen, *(at for at in range(size) if at not in chosen)] for chosen in choices])


_PAIRS_FIRST, _TRIANGLES_FIRST = _bases_first(4, 2), _bases_first(5, 3)


def subgroups(anchors: NDArray, neighbours: NDArray, size: int) -> NDArray[np.int32]:
    """(size, M) indices: each of N `anchors` with every choice from its row of (N, K) `neighbours`."""
    choices = [(0, *others) for others in combinations(range(1, neighbours.shape[1] + 1), size - 1)]
    members = np.vstack([anchors, neighbours.T]).astype(np.int32)
    return members[np.array(choices, np.intp).reshape(-1, size).T].reshape(size, -1)


def similarity_codes(coordinates: NDArray, groups: NDArray) -> tuple[NDArray, NDArray]:
    """``x, y, x, y`` of two of four points, when the two farthest apart lie at (-1, 0) and (1, 0).

    The points lie in a plane or, with three coordinates, on the unit sphere. Mirroring negates each y.
    """
    corners = coordinates.take(groups, axis=1)
    lengths = [np.square(corners[:, a] - corners[:, b]).sum(axis=0) for a, b in _PAIRS_FIRST[:2].T]
    groups = np.take_along_axis(groups, _PAIRS_FIRST.take(np.argmax(lengths, axis=0), axis=1), axis=0)

    corners = coordinates.take(groups, axis=1)
    middle, along = (corners[:, 0] + corners[:, 1]) / 2, (corners[:, 1] - corners[:, 0]) / 2
    along /= np.square(along).sum(axis=0) + _TINY
    if len(coordinates) == 2:
        across = np.stack([-along[1], along[0]])
    else:
        across = np.cross(middle, along, axis=0) / (np.linalg.norm(middle, axis=0) + _TINY)
    others = corners[:, 2:] - middle[:, None]
    x, y = ((others * axis[:, None]).sum(axis=0) for axis in (along, across))

    is_backwards = x[0] + x[1] < 0
    groups[:2] = np.where(is_backwards, groups[1::-1], groups[:2])
    sign = 1 - 2 * is_backwards.astype(x.dtype)
    return _lesser_first(groups, x * sign, y * sign)


def affine_codes(coordinates: NDArray, groups: NDArray) -> tuple[NDArray, NDArray]:
    """Two barycentric coordinates each of two of five points, in the largest triangle of the five."""
    x, y = coordinates.take(groups, axis=1)
    areas = np.array([_area(x, y, *triangle) for triangle in _TRIANGLES_FIRST[:3].T])
    largest = abs(areas).argmax(axis=0)
    groups = np.take_along_axis(groups, _TRIANGLES_FIRST[:, largest], axis=0)
    area = np.take_along_axis(areas, largest[None], axis=0)[0]
    groups[:2] = np.where(area < 0, groups[1::-1], groups[:2])

    x, y = coordinates.take(groups, axis=1)
    barycentric = np.array([[_area(x, y, at, b, c) for at in (3, 4)] for b, c in ((1, 2), (2, 0), (0, 1))])
    turn = (barycentric.sum(axis=1).argmax(axis=0) + np.arange(3)[:, None]) % 3
    groups[:3] = np.take_along_axis(groups[:3], turn, axis=0)
    first, second, _ = np.take_along_axis(barycentric, turn[:, None], axis=0) / (abs(area) + _TINY)
    return _lesser_first(groups, first, second)


def _area(x: NDArray, y: NDArray, a: int, b: int, c: int) -> NDArray:
    return (x[b] - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (y[b] - y[a])


def _lesser_first(groups: NDArray, x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
    """Put the two points that are no part of the basis in the order of their x."""
    swaps = x[0] > x[1]
    groups[-2:] = np.where(swaps, groups[:-3:-1], groups[-2:])
    codes = np.where(swaps, [x[1], y[1], x[0], y[0]], [x[0], y[0], x[1], y[1]])
    return groups, codes.astype(np.float32, copy=False)

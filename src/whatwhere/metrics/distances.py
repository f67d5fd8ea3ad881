"""Distances and kernels between every row of one matrix and every row of another.

Each is a sum over columns of one term, so one loop serves all: it compares two rows with four at a time,
in eight registers. No sum depends on the other rows or on the number of threads.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.simd import in_parallel, inline, kernel
from whatwhere.simd.vector import LANES, Vector, lane_sum, load, maximum, minimum, splat

METRICS = ("l1", "l2", "cosine", "chi2", "intersection", "hellinger")
KERNELS = ("linear", "cosine", "chi2", "intersection", "hellinger")
FOR_HISTOGRAMS = ("chi2", "intersection", "hellinger")  # These take no negative values.

# So many rows and columns of one side stay in the cache while the other side passes.
_STRIP_ROWS = 32
_STRIP_COLUMNS = 1024
_MIN_PAIRS = 2048  # of rows, that are worth a kernel call
_MAX_PAIRS = 2**31  # of rows, whose result takes 8 GB
_TINY = 1e-30
_INFINITY_BITS = 0x7F800000


def distances(a: ArrayLike, b: ArrayLike | None = None, metric: str = "l2") -> NDArray[np.float32]:
    """The distance from each row ``x`` of `a` to each row ``y`` of `b`.

    Parameters
    ----------
    a : (N, D) array_like
    b : (M, D) array_like, optional
        The default is `a`, which takes half the time.
    metric : str
        ``"l1"``, ``"l2"``, or ``"cosine"``, which is ``1 - cos``. For rows with no negative value also
        ``"chi2"``, ``sum((x - y)**2 / (x + y)) / 2``; ``"intersection"``,
        ``1 - sum(min(x, y)) / max(sum(x), sum(y))``; and ``"hellinger"``, ``|sqrt(x) - sqrt(y)| / sqrt(2)``.
        Those three lie in 0..1 for rows that sum to 1.

    Returns
    -------
    (N, M) float32 ndarray
    """
    left, right = _prepared(a, b, metric, METRICS)
    match metric:
        case "l1":
            return _all_pairs(_absolute_differences, left, right)
        case "l2":
            return np.sqrt(_all_pairs(_squared_differences, left, right))
        case "hellinger":
            return np.sqrt(_all_pairs(_squared_differences, left, right) / 2)
        case "cosine":
            return np.clip(1 - _cosines(left, right), 0, 2)
        case "chi2":
            return np.multiply(_all_pairs(_relative_differences, left, right), 0.5)
    larger = np.maximum.outer(left.sum(axis=1), right.sum(axis=1))
    return np.maximum(larger - _all_pairs(_minima, left, right), 0) / np.maximum(larger, _TINY)


def similarities(a: ArrayLike, b: ArrayLike | None = None, kernel: str = "linear") -> NDArray[np.float32]:
    """The Gram matrix of the rows ``x`` of `a` and ``y`` of `b`, as ``SVC(kernel=...)`` takes it.

    Parameters
    ----------
    a : (N, D) array_like
    b : (M, D) array_like, optional
        The default is `a`, which takes half the time.
    kernel : str
        ``"linear"`` or ``"cosine"``. For rows with no negative value also ``"chi2"``,
        ``sum(2 x y / (x + y))``; ``"intersection"``, ``sum(min(x, y))``; and ``"hellinger"``,
        ``sum(sqrt(x y))``. For an exponential kernel, take ``np.exp(-gamma * distances(...))``.

    Returns
    -------
    (N, M) float32 ndarray
    """
    left, right = _prepared(a, b, kernel, KERNELS)
    match kernel:
        case "cosine":
            return _cosines(left, right)
        case "chi2":
            totals = np.add.outer(left.sum(axis=1), right.sum(axis=1))
            return np.maximum(totals - _all_pairs(_relative_differences, left, right), 0) / 2
    return _all_pairs(_minima if kernel == "intersection" else _products, left, right)


def _prepared(
    a: ArrayLike, b: ArrayLike | None, name: str, known: tuple[str, ...]
) -> tuple[NDArray, NDArray]:
    if name not in known:
        raise ArgumentError(f"{name!r} is not one of {', '.join(known)}")
    sides = [np.ascontiguousarray(side, np.float32) for side in ([a] if b is None or b is a else [a, b])]
    if any(side.ndim != 2 for side in sides) or sides[0].shape[1] != sides[-1].shape[1]:
        raise ArgumentError(f"rows of shapes {sides[0].shape} and {sides[-1].shape} cannot be compared")
    if len(sides[0]) * len(sides[-1]) > _MAX_PAIRS:
        raise ArgumentError(f"{len(sides[0]):,} x {len(sides[-1]):,} pairs of rows would take over 8 GB")
    if name in FOR_HISTOGRAMS and not all(map(_are_histograms, sides)):
        raise ArgumentError(f"{name} compares histograms, whose values must be finite and not negative")
    if name == "hellinger":
        sides = [np.sqrt(side) for side in sides]
    return sides[0], sides[-1]


def _are_histograms(rows: NDArray[np.float32]) -> bool:
    """Whether all values are finite and not negative. As unsigned bits, any other is at least infinity."""
    if rows.view(np.uint32).max(initial=0) < _INFINITY_BITS:
        return True
    return bool(rows.min() >= 0 and rows.max() < np.inf)  # -0 is allowed


def _cosines(a: NDArray, b: NDArray) -> NDArray[np.float32]:
    """Zero where a row is all zeros."""
    products = _all_pairs(_products, a, b)
    lengths = (np.sqrt(np.einsum("ij,ij->i", side, side)) for side in (a, b))
    return products / np.maximum(np.multiply.outer(*lengths), _TINY)


def _all_pairs(add_terms: Callable, a: NDArray, b: NDArray) -> NDArray[np.float32]:
    if len(a) > len(b):  # The longer side is the one to share out.
        return np.ascontiguousarray(_all_pairs(add_terms, b, a).T)
    sums = np.zeros((len(a), len(b)), np.float32)
    parts, strip = [(a, b)], max(_STRIP_ROWS, _MIN_PAIRS // max(len(a), 1) // 4 * 4)
    if spare := a.shape[1] % LANES:  # Every term is zero for two zeros.
        parts.append((_padded(a[:, -spare:]), _padded(b[:, -spare:])))

    def fill_strip(start: int) -> None:
        stop = min(start + strip, len(b))
        for left, right in parts:
            add_terms(left[: stop if a is b else None], right, start, stop, sums)
        if a is b:
            sums[start:stop, :start] = sums[:start, start:stop].T

    in_parallel(fill_strip, range(0, len(b), strip))
    if not np.isfinite(sums).all():
        raise ArgumentError("the rows to compare must be finite, and small enough for float32")
    return sums


def _padded(columns: NDArray) -> NDArray[np.float32]:
    padded = np.zeros((len(columns), LANES), np.float32)
    padded[:, : columns.shape[1]] = columns
    return padded


def _summing(
    term: Callable[[Vector, Vector], Vector],
) -> Callable[[NDArray, NDArray, int, int, NDArray], None]:
    @inline
    def add_four(totals: tuple, x: Vector, ys: tuple) -> tuple:
        p, q, r, s = totals
        return p + term(x, ys[0]), q + term(x, ys[1]), r + term(x, ys[2]), s + term(x, ys[3])

    @kernel
    def add_terms(a: NDArray, b: NDArray, start: int, stop: int, sums: NDArray) -> None:
        """Add the terms of all whole vectors, between `a` and the rows `start` to `stop` of `b`."""
        width, zero = a.shape[1], splat(np.float32(0))
        whole = width - width % LANES
        for first in range(0, whole, _STRIP_COLUMNS):
            for i in range(0, len(a), 2):
                below = min(i + 1, len(a) - 1)
                for j in range(start, stop, 4):
                    p, q = j * width, min(j + 1, stop - 1) * width
                    r, s = min(j + 2, stop - 1) * width, min(j + 3, stop - 1) * width
                    upper = lower = zero, zero, zero, zero
                    for at in range(first, min(first + _STRIP_COLUMNS, whole), LANES):
                        ys = load(b, p + at), load(b, q + at), load(b, r + at), load(b, s + at)
                        upper = add_four(upper, load(a, i * width + at), ys)
                        lower = add_four(lower, load(a, below * width + at), ys)
                    for offset in range(min(4, stop - j)):
                        sums[i, j + offset] += lane_sum(upper[offset])
                        if below > i:
                            sums[below, j + offset] += lane_sum(lower[offset])

    return add_terms


@inline
def _product(x: Vector, y: Vector) -> Vector:
    return x * y


@inline
def _minimum(x: Vector, y: Vector) -> Vector:
    return minimum(x, y)


@inline
def _absolute_difference(x: Vector, y: Vector) -> Vector:
    return abs(x - y)


@inline
def _squared_difference(x: Vector, y: Vector) -> Vector:
    return (x - y) * (x - y)


@inline
def _relative_difference(x: Vector, y: Vector) -> Vector:
    return (x - y) * (x - y) / maximum(x + y, _TINY)


_products = _summing(_product)
_minima = _summing(_minimum)
_absolute_differences = _summing(_absolute_difference)
_squared_differences = _summing(_squared_difference)
_relative_differences = _summing(_relative_difference)

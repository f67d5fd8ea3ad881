"""Validating the points and matrices that callers give, and transforming points."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.transforms import project, read_matrix
from whatwhere.simd import kernel


def transform_points(matrix: ArrayLike, points: ArrayLike) -> NDArray[np.float64]:
    """Map (N, 2) `points` by a (3, 3) `matrix`. A point on its horizon gives infinity or NaN."""
    matrix, points = as_matrix(matrix), _as_rows(points, "points", 2)
    mapped = np.empty(points.shape)
    if not _transform(matrix, points, mapped):
        raise ArgumentError("points must be finite")
    return mapped


def box_of(points: NDArray[np.float64]) -> tuple[float, float, float, float]:
    """``(left, top, right, bottom)`` around one or more (N, 2) points."""
    box = np.empty(4)
    _bound(np.ascontiguousarray(points, np.float64), box)
    left, top, right, bottom = box.tolist()
    return left, top, right, bottom


def as_matrix(matrix: ArrayLike) -> NDArray[np.float64]:
    array = _as_numbers(matrix, "matrix")
    if array.shape != (3, 3):
        raise ArgumentError(f"matrix must have shape (3, 3), got {array.shape}")
    return array


def as_points(points: ArrayLike, name: str, dimensions: int = 2) -> NDArray[np.float64]:
    array = _as_rows(points, name, dimensions)
    if not np.isfinite(array).all():
        raise ArgumentError(f"{name} must be finite")
    return array


def as_matches(source: ArrayLike, target: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    source, target = as_points(source, "source"), as_points(target, "target")
    if len(source) != len(target):
        raise ArgumentError(f"source and target must be equally long, got {len(source)} and {len(target)}")
    return source, target


def as_size(size: ArrayLike) -> tuple[float, float]:
    array = _as_numbers(size, "size")
    if array.shape != (2,) or not all(0 < side < np.inf for side in array.tolist()):
        raise ArgumentError(f"size must be a positive (width, height), got {size!r}")
    return array.item(0), array.item(1)


def distinct_matches(
    source: NDArray, target: NDArray, rows: NDArray[np.intp], step: float
) -> NDArray[np.intp]:
    """The `rows` of matches without those that repeat a point, when points are rounded to `step`."""
    for points in source, target:
        rows = np.sort(rows[np.unique(np.rint(points[rows] / step) @ [1, 1j], return_index=True)[1]])
    return rows


def _as_rows(points: ArrayLike, name: str, length: int) -> NDArray[np.float64]:
    array = _as_numbers(points, name)
    if array.shape[1:] != (length,) and array.shape != (0,):
        raise ArgumentError(f"{name} must have shape (N, {length}), got {array.shape}")
    return array.reshape(-1, length)


def _as_numbers(values: ArrayLike, name: str) -> NDArray[np.float64]:
    try:
        return np.ascontiguousarray(values, np.float64)
    except (TypeError, ValueError):
        raise ArgumentError(f"{name} must be an array of numbers") from None


@kernel
def _transform(matrix: NDArray, points: NDArray, mapped: NDArray) -> bool:
    """Fill `mapped`, and return whether all the points were finite."""
    rows, zero = read_matrix(matrix), 0.0
    for at in range(len(points)):
        x, y = points[at, 0], points[at, 1]
        mapped[at, 0], mapped[at, 1], _ = project(rows, x, y)
        zero += 0 * x + 0 * y
    return not math.isnan(zero)


@kernel
def _bound(points: NDArray, box: NDArray) -> None:
    left, top, right, bottom = math.inf, math.inf, -math.inf, -math.inf
    for at in range(len(points)):
        x, y = points[at, 0], points[at, 1]
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    box[0], box[1], box[2], box[3] = left, top, right, bottom

"""Shape contexts along the shortest paths within the figure, whose lengths hardly change when a limb bends.

H. Ling and D. Jacobs, "Shape classification using the inner-distance", IEEE TPAMI 29(2), 2007. Points that
see each other within the sampled polygon are joined, and Floyd and Warshall's algorithm finds the paths.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.shape.context import ShapeContexts, along_outline, log_polar_histograms
from whatwhere.appearance.shape.outline import outline_points, to_xy
from whatwhere.image import ImageLike
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import LANES, lane_bits, load, store, where

RINGS = 8
_NO_PATH = 1e9
_SHORTER = 1 - 1e-5  # A detour must gain more than rounding could.


def inner_distance_shape_context(
    image: ImageLike, points: int = 100, *, mask: ImageLike | None = None
) -> ShapeContexts:
    """Describe a silhouette at so many `points`, whatever its position, scale and rotation.

    8 rings count the length of the path to each other point, and 12 sectors the direction in which it starts.
    """
    samples = outline_points(image, points, mask)
    return ShapeContexts(to_xy(samples), inner_histograms(samples))


def inner_histograms(points: NDArray[np.complex128]) -> NDArray[np.float32]:
    """The inner-distance shape contexts of the points ``x + iy`` of a clockwise polygon."""
    lengths, next_hops = inner_paths(points)
    return log_polar_histograms(
        lengths, along_outline((points[next_hops] - points[:, None]).astype(np.complex64), points), RINGS
    )


def inner_paths(points: NDArray[np.complex128]) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """From each point to each, the length of the shortest path within the polygon, and its next vertex."""
    count = len(points)
    pitch = -(-count // LANES) * LANES
    loop = (points - points.mean()).take(np.arange(pitch + 1), mode="wrap")
    x, y = loop.real.astype(np.float32), loop.imag.astype(np.float32)
    sides, lengths = np.zeros((2, count, pitch), np.float32)
    next_hops = np.zeros((count, pitch), np.int32)
    _shortest_paths(x, y, sides, lengths, next_hops)
    return lengths[:, :count], next_hops[:, :count]


@inline
def _starts_inside(sides: NDArray, start: int, end: int) -> bool:
    """Whether `end` lies within the polygon's angle at `start`."""
    count = len(sides)
    before = start - 1 if start else count - 1
    of_arriving, of_leaving = sides[end, before] > 0, sides[end, start] > 0
    return (of_arriving and of_leaving) if sides[before, start] > 0 else (of_arriving or of_leaving)


@inline
def _crosses_an_edge(x: NDArray, y: NDArray, sides: NDArray, start: int, end: int) -> bool:
    pitch, across, down = sides.shape[1], x[end] - x[start], y[end] - y[start]
    level = across * y[start] - down * x[start]
    for edge in range(0, pitch, LANES):
        tails = load(y, edge) * across - level - load(x, edge) * down
        heads = load(y, edge + 1) * across - level - load(x, edge + 1) * down
        separates_ends = load(sides, start * pitch + edge) * load(sides, end * pitch + edge) < 0
        if lane_bits(separates_ends & (tails * heads <= 0)):
            return True
    return False


@kernel
def _shortest_paths(x: NDArray, y: NDArray, sides: NDArray, lengths: NDArray, next_hops: NDArray) -> None:
    """Fill the (N, N) `lengths` and `next_hops` for the polygon `x`, `y`. `sides` is a buffer."""
    count, pitch = lengths.shape
    for point in range(count):  # positive on the inner side of an edge, and exactly 0 at its ends
        for edge in range(count):
            across, down = x[edge + 1] - x[edge], y[edge + 1] - y[edge]
            sides[point, edge] = across * (y[point] - y[edge]) - down * (x[point] - x[edge])
        sides[point, point] = sides[point, point - 1 if point else count - 1] = 0
    for end in range(count):
        next_hops[end, end] = end
        for start in range(end):
            is_visible = end - start in (1, count - 1) or (
                _starts_inside(sides, start, end)
                and _starts_inside(sides, end, start)
                and not _crosses_an_edge(x, y, sides, start, end)
            )
            length = (
                math.sqrt((x[end] - x[start]) ** 2 + (y[end] - y[start]) ** 2) if is_visible else _NO_PATH
            )
            lengths[start, end] = lengths[end, start] = length
            next_hops[start, end], next_hops[end, start] = end, start
    for via in range(count):
        for start in range(count):
            so_far, hop = lengths[start, via], next_hops[start, via]
            for end in range(0, pitch if so_far < _NO_PATH else 0, LANES):
                at = start * pitch + end
                known, detour = load(lengths, at), load(lengths, via * pitch + end) + so_far
                gains = detour < known * _SHORTER
                if lane_bits(gains):
                    store(lengths, at, where(gains, detour, known))
                    store(next_hops, at, where(gains, hop, load(next_hops, at)))

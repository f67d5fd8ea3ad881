"""Shape contexts along the shortest paths within the figure, whose lengths hardly change when a limb bends.

H. Ling and D. Jacobs, "Shape classification using the inner-distance", IEEE TPAMI 29(2), 2007. Points that
see each other within the sampled polygon are joined, and Floyd and Warshall's algorithm finds the paths.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.shape.context import ShapeContexts, along_outline, log_polar_histograms
from whatwhere.appearance.shape.outline import in_pairs, outline_points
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
    spread = outline_points(image, points, mask)
    return ShapeContexts(in_pairs(spread), inner_histograms(spread))


def inner_histograms(points: NDArray[np.complex128]) -> NDArray[np.float32]:
    """The inner-distance shape contexts of the points ``x + iy`` of a clockwise polygon."""
    lengths, first_stops = inner_paths(points)
    return log_polar_histograms(
        lengths, along_outline((points[first_stops] - points[:, None]).astype(np.complex64), points), RINGS
    )


def inner_paths(points: NDArray[np.complex128]) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """From each point to each, the length of the shortest path within the polygon, and its first stop."""
    count = len(points)
    pitch = -(-count // LANES) * LANES
    loop = (points - points.mean()).take(np.arange(pitch + 1), mode="wrap")
    x, y = loop.real.astype(np.float32), loop.imag.astype(np.float32)
    sides, lengths = np.zeros((2, count, pitch), np.float32)
    first_stops = np.zeros((count, pitch), np.int32)
    _shortest_paths(x, y, sides, lengths, first_stops)
    return lengths[:, :count], first_stops[:, :count]


@inline
def _sets_out_inwards(sides: NDArray, start: int, end: int) -> bool:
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
        parts_the_ends = load(sides, start * pitch + edge) * load(sides, end * pitch + edge) < 0
        if lane_bits(parts_the_ends & (tails * heads <= 0)):
            return True
    return False


@kernel
def _shortest_paths(x: NDArray, y: NDArray, sides: NDArray, lengths: NDArray, first_stops: NDArray) -> None:
    count, pitch = lengths.shape
    for point in range(count):  # positive on the inner side of an edge, and exactly 0 at its ends
        for edge in range(count):
            across, down = x[edge + 1] - x[edge], y[edge + 1] - y[edge]
            sides[point, edge] = across * (y[point] - y[edge]) - down * (x[point] - x[edge])
        sides[point, point] = sides[point, point - 1 if point else count - 1] = 0
    for end in range(count):
        first_stops[end, end] = end
        for start in range(end):
            sees = end - start in (1, count - 1) or (
                _sets_out_inwards(sides, start, end)
                and _sets_out_inwards(sides, end, start)
                and not _crosses_an_edge(x, y, sides, start, end)
            )
            length = math.sqrt((x[end] - x[start]) ** 2 + (y[end] - y[start]) ** 2) if sees else _NO_PATH
            lengths[start, end] = lengths[end, start] = length
            first_stops[start, end], first_stops[end, start] = end, start
    for via in range(count):
        for start in range(count):
            so_far, stop = lengths[start, via], first_stops[start, via]
            for end in range(0, pitch if so_far < _NO_PATH else 0, LANES):
                at = start * pitch + end
                known, detour = load(lengths, at), load(lengths, via * pitch + end) + so_far
                gains = detour < known * _SHORTER
                if lane_bits(gains):
                    store(lengths, at, where(gains, detour, known))
                    store(first_stops, at, where(gains, stop, load(first_stops, at)))

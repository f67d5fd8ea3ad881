"""Growing labels over a grid, the highest ground first, so that they meet in its valleys.

This is the watershed of F. Meyer, "Color image segmentation", ICIP 1992, upside down. A queue for each of
the 256 heights makes its time linear.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from whatwhere.image import Picture
from whatwhere.simd import kernel
from whatwhere.simd.vector import scratch

OPEN, WALL = -1, -2
_HEIGHTS = 256


def flood(labels: NDArray, heights: NDArray[np.uint8] | None = None) -> NDArray[np.int32]:
    """Give each `OPEN` cell of `labels` the label that reaches it first: on flat ground, the nearest."""
    rows, columns = labels.shape
    grid = np.full((rows + 2, columns + 2), WALL, np.int32)
    ground = np.zeros(grid.shape, np.uint8)
    grid[1:-1, 1:-1], ground[1:-1, 1:-1] = labels, 0 if heights is None else heights
    _flood(grid.reshape(-1), ground.reshape(-1), columns + 2, np.empty(grid.size, np.int32))
    return grid[1:-1, 1:-1]


def fill_transparent(picture: Picture) -> Picture:
    """`picture`, in RGB, with the nearest opaque colour under its transparent pixels."""
    if picture.mask is None or not picture.mask.any():
        return picture
    places = np.arange(picture.mask.size, dtype=np.int32).reshape(picture.mask.shape)
    nearest = flood(np.where(picture.mask, places, OPEN))
    return replace(picture, pixels=picture.pixels.reshape(-1, 3).take(nearest, axis=0))


@kernel
def _flood(labels: NDArray, heights: NDArray, pitch: int, following: NDArray) -> None:
    """`labels` and `heights` are flat, with rows of `pitch` cells. `following` links the cells of a queue."""
    firsts, lasts = scratch(_HEIGHTS, np.int32), scratch(_HEIGHTS, np.int32)
    for level in range(_HEIGHTS):
        firsts[level] = -1
    for at in range(pitch, len(labels) - pitch):
        beside = labels[at - 1] == OPEN or labels[at + 1] == OPEN
        if labels[at] >= 0 and (beside or labels[at - pitch] == OPEN or labels[at + pitch] == OPEN):
            if firsts[_HEIGHTS - 1] < 0:
                lasts[_HEIGHTS - 1] = at
            following[at], firsts[_HEIGHTS - 1] = firsts[_HEIGHTS - 1], at
    for level in range(_HEIGHTS - 1, -1, -1):
        at = firsts[level]
        while at >= 0:
            for neighbour in (at - 1, at + 1, at - pitch, at + pitch):
                if labels[neighbour] == OPEN:
                    labels[neighbour], following[neighbour] = labels[at], -1
                    queue = min(heights[neighbour], level)
                    if firsts[queue] < 0:
                        firsts[queue] = neighbour
                    else:
                        following[lasts[queue]] = neighbour
                    lasts[queue] = neighbour
            at = following[at]

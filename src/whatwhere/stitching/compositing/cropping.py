"""The largest rectangle that the photos fill."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import kernel
from whatwhere.stitching.compositing.canvas import CanvasBox


def full_box(pixels: NDArray[np.uint8], wraps: bool) -> CanvasBox:
    """The largest opaque box in (H, W, 4) RGBA pixels. A closed panorama stays closed if a row is full."""
    height, width = pixels.shape[:2]
    words = pixels.view(np.uint32)[..., 0]
    if wraps and (whole_rows := words.min(axis=1, keepdims=True)).any():
        return _largest(whole_rows)._replace(right=width)
    return _largest(words).intersection(CanvasBox(0, 0, width, height)) or CanvasBox(0, 0, width, height)


def cropped(pixels: NDArray[np.uint8], box: CanvasBox) -> NDArray[np.uint8]:
    """That part of `pixels`, moved to the start of their own memory, as a copy might not fit."""
    height, width = box.shape
    part = pixels.reshape(-1)[: height * width * 4].reshape(height, width, 4)
    for y, row in enumerate(part, box.top):
        row[:] = pixels[y, box.left : box.right]
    return part


def _largest(words: NDArray[np.uint32]) -> CanvasBox:
    heights, stack = np.zeros((2, words.shape[1] + 1), np.int64)
    edges = np.zeros(4, np.int64)
    _largest_rectangle(words, heights, stack, edges)
    return CanvasBox(*edges.tolist())


@kernel
def _largest_rectangle(words: NDArray, heights: NDArray, stack: NDArray, edges: NDArray) -> None:
    """Write the left, top, right and bottom of the largest rectangle of nonzero `words` to `edges`.

    Each row is the base of a histogram of `heights`, whose largest rectangle is found with a `stack`.
    """
    best, width = 0, words.shape[1]
    for y in range(len(words)):
        row, waiting = words[y], 0
        for x in range(width):
            heights[x] = heights[x] + 1 if row[x] else 0
        for x in range(width + 1):
            while waiting and heights[stack[waiting - 1]] >= heights[x]:
                waiting -= 1
                height, left = heights[stack[waiting]], stack[waiting - 1] + 1 if waiting else 0
                if height * (x - left) > best:
                    best = height * (x - left)
                    edges[0], edges[1], edges[2], edges[3] = left, y + 1 - height, x, y + 1
            stack[waiting] = x
            waiting += 1

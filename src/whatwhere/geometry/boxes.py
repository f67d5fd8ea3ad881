"""The sides, sizes, centres and corners of upright boxes ``(x0, y0, x1, y1)``."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.metrics.iou import as_boxes


def sides_of(boxes: NDArray) -> NDArray[np.float64]:
    """Widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def sizes_of(boxes: NDArray) -> NDArray[np.float64]:
    """The square roots of the areas."""
    return np.sqrt((boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1]))


def centres_of(boxes: NDArray) -> NDArray[np.float64]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def boxes_around(centres: NDArray, sides: NDArray) -> NDArray[np.float64]:
    return np.concatenate([centres - sides / 2, centres + sides / 2], axis=-1)


def clipped(boxes: NDArray, pixels: NDArray) -> NDArray[np.float64]:
    """The parts of the boxes that lie in the picture."""
    height, width = pixels.shape[:2]
    return np.minimum(np.maximum(boxes, -0.5), np.array([width, height, width, height]) - 0.5)


def corners_of(boxes: ArrayLike) -> NDArray[np.float64]:
    """The (N, 4, 2) corners of (N, 4) boxes, clockwise from the top-left."""
    return as_boxes(boxes)[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]

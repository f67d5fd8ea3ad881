"""Keypoints on a regular grid, which suit classifying scenes better than detected ones do.

L. Fei-Fei and P. Perona, "A Bayesian hierarchical model for learning natural scene categories", CVPR 2005.
"""

import numpy as np
from numpy.typing import ArrayLike

from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.keypoints.features import Features
from whatwhere.keypoints.inputs import DEFAULT_SCALE, WorkingImage, make_keypoints

_MAX_KEYPOINTS = 50_000_000


def dense_grid(
    image: ImageLike, step: float = 8, scales: ArrayLike = DEFAULT_SCALE, *, mask: ImageLike | None = None
) -> Features:
    """Lay a grid of keypoints over the picture, with equal margins on opposite sides.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    step : float
        Pixels between neighbours, at least 1.
    scales : float, or several
        The grid is repeated at each. A SIFT descriptor is about 14 scales wide.
    mask : picture of the same size, optional
        Keypoints lie only where it is not zero. Transparent parts of `image` never have any.

    Returns
    -------
    Features
        Scale by scale and row by row, with angles of 0 and no descriptors.
    """
    sizes = np.ravel(scales).tolist()
    if not (1 <= step < np.inf and sizes and all(0 < size < np.inf for size in sizes)):
        raise ArgumentError(f"step must be at least 1 and scales above zero, got {step}, {sizes}")
    working = WorkingImage(image, mask)
    xs, ys = (np.arange((side - 1) % step / 2, side - 0.5, step) for side in working.size)
    if len(xs) * len(ys) * len(sizes) > _MAX_KEYPOINTS:
        raise ArgumentError(f"a step of {step} gives more than {_MAX_KEYPOINTS:,} keypoints")
    points = np.empty((len(sizes), len(ys), len(xs), 2), np.float32)
    points[..., 0], points[..., 1] = xs, ys[:, None]
    grid = make_keypoints(points.reshape(-1, 2), np.array(sizes, np.float32).repeat(len(xs) * len(ys)))
    if working.mask is None:
        return grid
    columns, rows = np.rint(working.to_working(grid).points).astype(np.intp).T
    height, width = working.mask.shape
    return grid[working.mask[rows.clip(0, height - 1), columns.clip(0, width - 1)]]

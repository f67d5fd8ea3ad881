"""Anti-aliased lines, which Pillow lacks."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

Colour = tuple[int, int, int]


def stroke(
    canvas: NDArray[np.uint8], points: ArrayLike, colour: Colour, width: float, opacity: float = 1.0
) -> None:
    """Join (N, 2) `points` on an RGB `canvas` by lines with round ends. Two equal points make a dot.

    The points may lie far outside: the work depends only on the part that shows.
    """
    path = np.asarray(points, dtype=np.float64)
    for start, end in pairwise(path):
        if not np.isfinite([start, end]).all():
            continue
        run, rise = np.abs(end - start)
        if rise > run:
            _flat_segment(canvas.swapaxes(0, 1), start[::-1], end[::-1], colour, width, opacity)
        else:
            _flat_segment(canvas, start, end, colour, width, opacity)


def _flat_segment(
    canvas: NDArray[np.uint8], start: NDArray, end: NDArray, colour: Colour, width: float, opacity: float
) -> None:
    """A segment no steeper than 45 degrees, so that each column needs only a few rows around it."""
    (x0, y0), (dx, dy) = start, end - start
    reach = math.ceil(width + 1)
    left, right = np.clip([min(x0, x0 + dx) - reach, max(x0, x0 + dx) + reach], 0, canvas.shape[1])
    columns = np.arange(int(left), int(right))[:, None]
    rows = np.rint(y0 + np.clip((columns - x0) / (dx or 1), 0, 1) * dy) + np.arange(-reach, reach + 1)
    shown = (rows >= 0) & (rows < canvas.shape[0])
    x, y = np.broadcast_to(columns, rows.shape)[shown], rows[shown].astype(np.intp)

    along = np.clip(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy or 1), 0, 1)
    distance = np.hypot(x - x0 - along * dx, y - y0 - along * dy)
    coverage = opacity * np.clip(width / 2 + 0.5 - distance, 0, 1)[:, None]
    canvas[y, x] = np.rint(canvas[y, x] * (1 - coverage) + coverage * colour)

"""Anti-aliased lines, which Pillow lacks."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

Colour = tuple[int, int, int]

INK: Colour = (22, 24, 28)
PAPER: Colour = (240, 240, 240)


def stroke(
    canvas: NDArray[np.uint8],
    points: ArrayLike,
    colour: Colour,
    width: float,
    opacity: float = 1.0,
    dash: float | None = None,
) -> None:
    """Join (N, 2) `points` on an RGB `canvas` by lines with round ends. Two equal points make a dot.

    The points may lie far outside: the work depends only on the part that shows. `dash` is the length of
    dashes, whose gaps are half as long.
    """
    travelled = 0.0
    for start, end in pairwise(np.asarray(points, dtype=np.float64)):
        if not np.isfinite([start, end]).all():
            continue
        run, rise = np.abs(end - start)
        plane, start, end = (
            (canvas.swapaxes(0, 1), start[::-1], end[::-1]) if rise > run else (canvas, start, end)
        )
        x, y, along, coverage = _rasterise(plane.shape, start, end, width)
        length = math.hypot(run, rise)
        if dash:
            from_dash_centre = abs((travelled + along * length) % (1.5 * dash) - 0.75 * dash)
            coverage *= np.clip(dash / 2 + 0.5 - from_dash_centre, 0, 1)
        alpha = opacity * coverage[:, None]
        plane[y, x] = np.rint(plane[y, x] * (1 - alpha) + alpha * colour)
        travelled += length


def _rasterise(shape: tuple[int, ...], start: NDArray, end: NDArray, width: float) -> tuple[NDArray, ...]:
    """The x and y of the pixels near a segment, how far along it each lies in 0..1, and their coverage.

    The segment is no steeper than 45 degrees, so that each column needs only a few rows around it.
    """
    (x0, y0), (dx, dy) = start, end - start
    reach = math.ceil(width + 1)
    left, right = np.clip([min(x0, x0 + dx) - reach, max(x0, x0 + dx) + reach], 0, shape[1])
    columns = np.arange(int(left), int(right))[:, None]
    rows = np.rint(y0 + np.clip((columns - x0) / (dx or 1), 0, 1) * dy) + np.arange(-reach, reach + 1)
    shown = (rows >= 0) & (rows < shape[0])
    x, y = np.broadcast_to(columns, rows.shape)[shown], rows[shown].astype(np.intp)

    along = np.clip(((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy or 1), 0, 1)
    distance = np.hypot(x - x0 - along * dx, y - y0 - along * dy)
    return x, y, along, np.clip(width / 2 + 0.5 - distance, 0, 1)

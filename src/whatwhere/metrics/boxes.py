"""Pairing detected boxes with true ones, best score first, by the rules of Pascal VOC and of COCO.

Under VOC's [1]_, a detection goes to the true box that it overlaps most, and is false if that one is taken.
Under COCO's [2]_, it goes to the best of those that are still free, and to an ignored one only failing that.

.. [1] Everingham et al., "The PASCAL Visual Object Classes (VOC) Challenge", IJCV 2010.
.. [2] Lin et al., "Microsoft COCO: Common Objects in Context", ECCV 2014.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError

#: In place of the index of a true box.
FALSE_ALARM, IGNORED = -1, -2


def as_boxes(boxes: ArrayLike) -> NDArray[np.float64]:
    """Rows of ``x0, y0, x1, y1``. There may be none."""
    rows = np.asarray(boxes, np.float64)
    if rows.size and (rows.ndim != 2 or rows.shape[1] != 4 or not np.isfinite(rows).all()):
        raise ArgumentError(f"boxes must be finite and of shape (N, 4), got shape {rows.shape}")
    return rows.reshape(-1, 4)


def areas(boxes: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of boxes along the last axis. Zero where a side is negative."""
    sides = np.maximum(boxes[..., 2:] - boxes[..., :2], 0)
    return sides[..., 0] * sides[..., 1]


def overlaps(found: ArrayLike, true: ArrayLike, crowds: ArrayLike = False) -> NDArray[np.float64]:
    """Intersection over union, (found, true). With a true box that is a crowd: over the found box's area."""
    a, b = as_boxes(found)[:, None], as_boxes(true)
    shared = areas(np.dstack([np.maximum(a[..., :2], b[:, :2]), np.minimum(a[..., 2:], b[:, 2:])]))
    whole = np.where(crowds, areas(a), areas(a) + areas(b) - shared)
    return np.divide(shared, whole, out=np.zeros_like(shared), where=shared > 0)


def pair_voc(
    table: NDArray[np.float64], ignored: NDArray[np.bool_], crowds: NDArray[np.bool_], least: float
) -> NDArray[np.intp]:
    """For each row of the overlaps in `table`, best score first: its true box, `FALSE_ALARM` or `IGNORED`."""
    paired = np.full(len(table), FALSE_ALARM, np.intp)
    if table.size:
        paired[table[:, crowds].max(axis=1, initial=0) >= least] = IGNORED
        single = table * ~crowds  # A crowd must not take a detection from an object that stands within it.
        nearest, is_near = single.argmax(axis=1), single.max(axis=1) >= least
        paired[is_near & ignored[nearest]] = IGNORED
        claims = np.flatnonzero(is_near & ~ignored[nearest])
        taken, first = np.unique(nearest[claims], return_index=True)
        paired[claims[first]] = taken
    return paired


def pair_coco(
    table: NDArray[np.float64], ignored: NDArray[np.bool_], leasts: NDArray[np.float64]
) -> NDArray[np.intp]:
    """The same by COCO's rule, for each of several least overlaps at once: shape (leasts, rows)."""
    paired = np.full((len(leasts), len(table)), FALSE_ALARM, np.intp)
    paired[table[:, ignored].max(axis=1, initial=0) >= leasts[:, None]] = IGNORED
    free = np.tile(~ignored, (len(leasts), 1))
    for row in np.flatnonzero(table[:, ~ignored].max(axis=1, initial=0) >= leasts.min()):
        offered = free * table[row]
        best = len(ignored) - 1 - offered[:, ::-1].argmax(axis=1)  # Of equals, COCO's code takes the last.
        hit = np.flatnonzero(offered.max(axis=1) >= leasts)
        paired[hit, row] = best[hit]
        free[hit, best[hit]] = False
    return paired

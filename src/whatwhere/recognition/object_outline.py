"""The polygon around the object in a reference picture, which leaves out a plain or transparent margin."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

_TOLERANCE = 0.004  # of the object's longer side
_MIN_CONNECTED_SHARE = 0.95  # of a mask. With less in its largest part, the object has several.


def outline_of(mask: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The (N, 2) polygon around the marked pixels, clockwise from their top. It bridges separate parts."""
    rows = np.flatnonzero(mask.any(axis=1))
    lefts, rights = mask[rows].argmax(axis=1), mask.shape[1] - 1 - mask[rows, ::-1].argmax(axis=1)
    tolerance = max(_TOLERANCE * max(len(rows), int(rights.max() - lefts.min())), 1)
    if (rights - lefts + 1).sum() > 1.05 * np.count_nonzero(mask) and (traced := _traced(mask)) is not None:
        return _simplified(traced, tolerance)
    ys = rows.astype(float)
    ys[0], ys[-1] = ys[0] - 0.5, ys[-1] + 0.5
    right, left = np.column_stack([rights + 0.5, ys]), np.column_stack([lefts - 0.5, ys])
    return _simplified(np.vstack([left[:1], right, left[:0:-1]]), tolerance)


def _traced(mask: NDArray[np.bool_]) -> NDArray[np.float64] | None:
    """The contour of an object with hollows, or None if it has several parts."""
    from whatwhere.appearance.shape.connected_components import largest_component, regions_of

    areas = regions_of(np.ascontiguousarray(mask))[1]
    if areas.max() < _MIN_CONNECTED_SHARE * areas.sum():
        return None
    component = largest_component(np.ascontiguousarray(mask).view(np.uint8), 0, by_border=False)
    return None if component is None else component.outline.astype(float)


def _simplified(polygon: NDArray[np.float64], tolerance: float) -> NDArray[np.float64]:
    """Douglas and Peucker's simplification (The Canadian Cartographer 10(2), 1973), which keeps the box."""
    points = np.append(polygon @ (1, 1j), polygon[0] @ (1, 1j))
    kept = sorted({0, len(polygon), *polygon.argmin(axis=0).tolist(), *polygon.argmax(axis=0).tolist()})
    spans = list(pairwise(kept))
    while spans:
        first, last = spans.pop()
        chord = points[last] - points[first]
        distances = abs(((points[first:last] - points[first]) * chord.conjugate()).imag)
        if distances[farthest := int(distances.argmax())] > tolerance * abs(chord):
            kept.append(first + farthest)
            spans += [(first, first + farthest), (first + farthest, last)]
    return polygon[sorted(kept)[:-1]]

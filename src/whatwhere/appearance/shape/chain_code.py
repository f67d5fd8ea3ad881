"""Chain codes: an outline as the direction of each step.

H. Freeman, "On the encoding of arbitrary geometric configurations", IRE Trans. EC-10(2), 1961.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.shape.outline import outline
from whatwhere.image import ImageLike
from whatwhere.simd import inline, kernel

_DIRECTIONS = np.array([[3, 2, 1], [4, 0, 0], [5, 6, 7]], np.uint8)  # laid out as the neighbours are


def chain_code(
    image: ImageLike, *, normalised: bool = True, mask: ImageLike | None = None
) -> NDArray[np.uint8]:
    """One digit for each step along the `outline`: 0 is right, 2 up, 4 left and 6 down.

    If `normalised`, each digit is instead the turn from the step before, and the code starts wherever that
    makes it the smallest number. It is then the same wherever tracing began, and after any quarter turn.
    """
    points = outline(image, mask=mask)
    count = len(points) if len(points) > 1 else 0
    twice = np.empty(2 * count, np.uint8)
    start = _encode(points, _DIRECTIONS, normalised, twice) if count else 0
    return twice[start : start + count]


@inline
def _least_rotation(twice: NDArray, count: int) -> int:
    """Where the smallest rotation starts, in linear time: a mismatch after k digits rules out k + 1
    starts.
    """
    best, candidate, equal = 0, 1, 0
    while candidate < count and equal < count:
        if twice[best + equal] == twice[candidate + equal]:
            equal += 1
        elif twice[best + equal] < twice[candidate + equal]:
            candidate, equal = candidate + equal + 1, 0
        else:
            best = max(best + equal + 1, candidate)
            candidate, equal = best + 1, 0
    return best


@kernel
def _encode(points: NDArray, directions: NDArray, normalised: bool, twice: NDArray) -> int:
    """Write the code two times in a row, and return where to start reading."""
    count = len(points)
    before = directions[1 + points[0, 1] - points[-1, 1], 1 + points[0, 0] - points[-1, 0]]
    for at in range(count):
        to = at + 1 if at + 1 < count else 0
        direction = directions[1 + points[to, 1] - points[at, 1], 1 + points[to, 0] - points[at, 0]]
        twice[at] = twice[count + at] = (direction - before) & 7 if normalised else direction
        before = direction
    return _least_rotation(twice, count) if normalised else 0

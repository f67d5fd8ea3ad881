"""Grey-level co-occurrence: how often two greys lie a given step apart.

R. Haralick, K. Shanmugam and I. Dinstein, "Textural features for image classification", SMC 3(6), 1973.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.texture.greys import grey_pixels
from whatwhere.errors import ArgumentError
from whatwhere.image import ImageLike
from whatwhere.simd import in_parallel, kernel, shares
from whatwhere.simd.vector import SHORT_LANES, load, maximum, minimum, scratch, store, where
from whatwhere.validation import check_whole

ANGLES = 0.0, math.pi / 4, math.pi / 2, 3 * math.pi / 4

_RUN = 1024  # pairs whose matrix indices are computed before any is counted
_MAX_MATRICES = 256


def cooccurrence(
    image: ImageLike,
    distances: int | Sequence[int] = 1,
    angles: float | Sequence[float] = ANGLES,
    levels: int = 16,
    *,
    mask: ImageLike | None = None,
) -> NDArray[np.float32]:
    """The symmetric co-occurrence matrices. A pair counts if both its pixels are in the mask.

    Parameters
    ----------
    image : path, bytes, Pillow image or array
    distances : int or several
        Chessboard distances in pixels: at distance 2, the diagonal step is (2, 2).
    angles : float or several
        In radians, from the x axis towards the y axis.
    levels : int
        The greys are cut into this many equal ranges, 2 to 256.
    mask : picture of the same size, optional

    Returns
    -------
    (distances, angles, levels, levels) float32 ndarray
        Each matrix sums to 1, or to 0 if there are no such pairs.
    """
    counts = count_pairs(image, distances, angles, levels, mask).astype(np.float32)
    counts = counts + counts.swapaxes(2, 3)
    return counts / np.maximum(counts.sum(axis=(2, 3), keepdims=True), 1)


def count_pairs(
    image: ImageLike,
    distances: int | Sequence[int],
    angles: float | Sequence[float],
    levels: int,
    mask: ImageLike | None,
) -> NDArray[np.uint32]:
    """As `cooccurrence`, but counts, with each pair once: the row is that of its darker pixel."""
    check_whole("levels", levels, 2, 256)
    steps = _steps(tuple(np.ravel(distances).tolist()), tuple(np.ravel(angles).tolist()))
    pixels, used = grey_pixels(image, mask)
    greys, flags = _padded(pixels), _padded(pixels[:0] if used is None else used)
    height, width = pixels.shape

    def count(rows: tuple[int, int]) -> NDArray[np.uint32]:
        counts = np.zeros((steps.size // 2, levels**2), np.uint32)
        _count(greys, flags, width, height, *rows, steps.reshape(-1, 2), levels, counts)
        counts[:, levels] = 0
        return counts

    counts, *others = in_parallel(count, shares(height, 2**17 // width))
    return sum(others, counts).reshape(*steps.shape[:2], levels, levels)


@lru_cache(16)
def _steps(distances: tuple[int, ...], angles: tuple[float, ...]) -> NDArray[np.int64]:
    """``(dx, dy)`` by distance and angle, never upwards."""
    for distance in distances:
        check_whole("a distance", distance, 1, 10_000)
    if not all(isinstance(angle, Real) and math.isfinite(angle) for angle in angles):
        raise ArgumentError(f"angles must be finite numbers, got {angles!r}")
    if not 1 <= len(distances) * len(angles) <= _MAX_MATRICES:
        raise ArgumentError(f"distances and angles must make 1 to {_MAX_MATRICES} matrices")
    directions = np.array([(math.cos(angle % math.pi), math.sin(angle % math.pi)) for angle in angles])
    return np.rint(
        np.multiply.outer(distances, directions / abs(directions).max(axis=1, keepdims=True))
    ).astype(np.int64)


def _padded(values: NDArray) -> NDArray[np.uint8]:
    return np.concatenate([values.reshape(-1), np.zeros(SHORT_LANES, np.uint8)])


@kernel
def _count(
    greys: NDArray,
    used: NDArray,
    width: int,
    height: int,
    top: int,
    bottom: int,
    steps: NDArray,
    levels: int,
    counts: NDArray,
) -> None:
    """Fill a flat matrix of `counts` for each ``(dx, dy)`` of `steps`, from the flat `greys`.

    Pairs with a masked pixel go to entry (1, 0), which is otherwise unused. Without a mask, `used` is only
    padding.
    """
    indices = scratch(_RUN, np.uint16)
    for number in range(len(steps)):
        dx, dy, matrix = steps[number, 0], steps[number, 1], counts[number]
        for y in range(top, min(bottom, height - dy)):
            stop, offset = (y + 1) * width - max(dx, 0), dy * width + dx
            for start in range(y * width + max(-dx, 0), stop, _RUN):
                length = min(_RUN, stop - start)
                for at in range(start, start + length, SHORT_LANES):
                    a = (load(greys, at, np.uint16) * levels) >> 8
                    b = (load(greys, at + offset, np.uint16) * levels) >> 8
                    index = minimum(a, b) * levels + maximum(a, b)
                    if len(used) > SHORT_LANES:
                        both = load(used, at, np.uint16) & load(used, at + offset, np.uint16)
                        index = where(both != 0, index, levels)
                    store(indices, at - start, index)
                # Neighbouring pairs often share a counter, which stalls, so distant ones are interleaved.
                quarter = length // 4
                for at in range(quarter):
                    for part in range(4):
                        matrix[indices[np.uint64(at + part * quarter)]] += 1
                for at in range(4 * quarter, length):
                    matrix[indices[np.uint64(at)]] += 1

"""Shape contexts: for each point of an outline, a log-polar histogram of where the others lie.

S. Belongie, J. Malik and J. Puzicha, "Shape matching and object recognition using shape contexts",
IEEE TPAMI 24(4), 2002. Points beyond the outermost ring count in it, so that no histogram is empty.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.shape.outline import outline_points, to_xy
from whatwhere.image import ImageLike

SECTORS = 12
_RINGS = 5
_INNERMOST, _OUTERMOST = 1 / 8, 2  # the rings' outer radii, in mean distances


@dataclass(frozen=True, eq=False)
class ShapeContexts:
    """Points along an outline, clockwise, and a histogram for each.

    Attributes
    ----------
    points : (N, 2) ndarray
        As ``(x, y)``.
    histograms : (N, rings * 12) float32 ndarray
        Ring by ring from the inside, with sectors clockwise. Each sums to 1.
    """

    points: NDArray[np.float64]
    histograms: NDArray[np.float32]


def shape_context(
    image: ImageLike, points: int = 100, *, upright: bool = False, mask: ImageLike | None = None
) -> ShapeContexts:
    """Describe a silhouette at so many `points`, in 5 rings of 12 sectors, whatever its position and scale.

    The first sector lies along the outline, which makes rotation irrelevant too, or if `upright`, along x.
    """
    samples = outline_points(image, points, mask)
    return ShapeContexts(to_xy(samples), euclidean_histograms(samples, upright))


def euclidean_histograms(points: NDArray[np.complex128], upright: bool) -> NDArray[np.float32]:
    """The shape contexts of points ``x + iy``."""
    offsets = (points - points[:, None]).astype(np.complex64)
    return log_polar_histograms(abs(offsets), offsets if upright else along_outline(offsets, points), _RINGS)


def along_outline(offsets: NDArray[np.complex64], points: NDArray[np.complex128]) -> NDArray[np.complex64]:
    """Each point's row of `offsets`, turned so that the outline's direction there becomes the x axis."""
    tangents = np.roll(points, -1) - np.roll(points, 1)
    return offsets * tangents.conjugate().astype(np.complex64)[:, None]


def log_polar_histograms(
    distances: NDArray, directions: NDArray[np.complex64], rings: int
) -> NDArray[np.float32]:
    """Count, for each of N points, the (N, N) distances and directions to the others."""
    count, bins = len(distances), rings * SECTORS
    innermost = max(float(distances.mean()), 1e-6) * _INNERMOST
    rings_per_octave = (rings - 1) / math.log2(_OUTERMOST / _INNERMOST)
    ring = np.ceil(np.log2(np.maximum(distances / innermost, 1)) * rings_per_octave)
    # A sector is centred on the axis, or rounding would decide on which side a straight edge falls.
    sector = np.rint(np.angle(directions) * (SECTORS / math.tau))
    cells = (np.minimum(ring, rings - 1) * SECTORS + sector + SECTORS * (sector < 0)).astype(np.intp)
    cells += np.arange(count)[:, None] * bins
    np.fill_diagonal(cells, count * bins)
    counts = np.bincount(cells.ravel())[:-1].reshape(count, bins)
    return np.divide(counts, count - 1, dtype=np.float32)


def mirrored(histograms: NDArray) -> NDArray:
    """The histograms of the mirror image, whose outline runs the other way. They must not be upright ones."""
    by_sector = histograms[::-1].reshape(len(histograms), -1, SECTORS)
    return by_sector.take(SECTORS // 2 - np.arange(SECTORS), axis=2, mode="wrap").reshape(histograms.shape)

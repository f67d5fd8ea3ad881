"""A silhouette's moments up to the third power of each coordinate, and Hu's invariants of them.

M.-K. Hu, "Visual pattern recognition by moment invariants", IRE Trans. Information Theory 8(2), 1962.
The powers of x along a run of pixels have closed sums, so no pixel is visited.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike, NDArray

from whatwhere.appearance.shape.connected_components import ROW, START, STOP
from whatwhere.appearance.shape.silhouette import figure_of
from whatwhere.image import ImageLike
from whatwhere.simd import inline, kernel

_INFORMATIVE = (2, 1, 0, 3, 2, 1, 0), (0, 1, 2, 0, 1, 2, 3)


@dataclass(frozen=True, eq=False)
class Moments:
    """Three (4, 4) arrays, whose element ``[p, q]`` sums ``x**p * y**q`` over the figure.

    ``np.asarray`` gives the seven normalised moments of second and third order.

    Attributes
    ----------
    raw : about the picture's top-left pixel
    central : about the centroid
    normalised : central, for the figure scaled to an area of 1
    """

    raw: NDArray[np.float64]
    central: NDArray[np.float64]
    normalised: NDArray[np.float64]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return self.normalised[_INFORMATIVE].astype(dtype or np.float32)


def moments(image: ImageLike, *, mask: ImageLike | None = None) -> Moments:
    """The raw, central and normalised moments of the figure, in which every pixel weighs 1."""
    sums = np.zeros((3, 4, 4))
    _sum_moments(figure_of(image, mask).runs, sums)
    return Moments(sums[0], sums[1], sums[2])


def hu_moments(image: ImageLike, *, mask: ImageLike | None = None) -> NDArray[np.float32]:
    """Seven numbers that position, scale and rotation leave alone. Mirroring changes the sign of the last."""
    (_, _, yy, yyy), (_, xy, xyy, _), (xx, xxy, _, _), (xxx, *_) = moments(
        image, mask=mask
    ).normalised.tolist()
    # Rotation by t multiplies these complex moments by exp(it), exp(2it) and exp(3it), which cancels.
    once, twice, thrice = (
        complex(xxx + xyy, xxy + yyy),
        complex(xx - yy, 2 * xy),
        complex(xxx - 3 * xyy, 3 * xxy - yyy),
    )
    skew, lean = thrice * once.conjugate() ** 3, twice * once.conjugate() ** 2
    sizes = abs(twice) ** 2, abs(thrice) ** 2, abs(once) ** 2
    return np.array([xx + yy, *sizes, skew.real, lean.real, skew.imag], np.float32)


@inline
def _add_about(runs: NDArray, centre_x: float, centre_y: float, sums: NDArray) -> None:
    for run in range(len(runs)):
        length = np.float64(runs[run, STOP] - runs[run, START])
        x, y = runs[run, START] + (length - 1) / 2 - centre_x, runs[run, ROW] - centre_y
        variance, weight = (length * length - 1) * (1 / 12), length
        for power in range(4):
            sums[0, power] += weight
            sums[1, power] += weight * x
            sums[2, power] += weight * (x * x + variance)
            sums[3, power] += weight * x * (x * x + 3 * variance)
            weight *= y


@inline
def add_moments(runs: NDArray, sums: NDArray) -> None:
    """Add the raw moments to ``sums[0]``, and the central ones to ``sums[1]``."""
    _add_about(runs, 0.0, 0.0, sums[0])
    area = max(sums[0, 0, 0], 1.0)
    _add_about(runs, sums[0, 1, 0] / area, sums[0, 0, 1] / area, sums[1])


@kernel
def _sum_moments(runs: NDArray, sums: NDArray) -> None:
    add_moments(runs, sums)
    area = max(sums[0, 0, 0], 1.0)
    shrink = 1 / math.sqrt(area)
    for p in range(4):
        for q in range(4):
            sums[2, p, q] = sums[1, p, q] * shrink ** (p + q + 2)

"""MSAC scoring and the weights for iteratively reweighted least squares, a vector of matches at a time.

A match within the threshold scores ``1 - (error / threshold)^2`` times its prior, as in Torr and Zisserman,
"MLESAC", CVIU 2000.
"""

import math

from numpy.typing import NDArray

from whatwhere.geometry.estimation.match_table import (
    MAPPED_U,
    MAPPED_V,
    PRIOR,
    STEP,
    WEIGHT,
    read,
    transfer,
    write,
)
from whatwhere.geometry.transforms import Matrix
from whatwhere.simd import inline
from whatwhere.simd.vector import Vector, lane_sum, maximum, splat, where

_VECTORS_PER_CHECK = 32 // STEP
_BAIL_OUT_DEVIATIONS = 2.5


def scattering_stride(table: NDArray) -> int:
    """A step that visits each vector of `table` once, with those visited so far always evenly spread."""
    vectors = table.shape[1] // STEP
    stride = round(0.382 * vectors)  # the golden section
    while math.gcd(stride, vectors) != 1:
        stride += 1
    return stride * STEP


@inline
def msac_score(table: NDArray, matrix: Matrix, threshold: float, to_beat: float, stride: int) -> float:
    """The score of `matrix`, or 0 as soon as it is unlikely to reach `to_beat`.

    Capel, "An effective bail-out test for RANSAC consensus scoring", BMVC 2005.
    """
    width = table.shape[1]
    totals, at = splat(0.0), 0
    for visited in range(1, width // STEP + 1):
        _, _, inverse_depth, errors = transfer(table, at, matrix)
        totals += _agreement(inverse_depth, errors, threshold) * read(table, PRIOR, at)
        at = at + stride - width if at + stride >= width else at + stride
        if visited % _VECTORS_PER_CHECK == 0:
            expected = to_beat * (visited * STEP / width)
            if lane_sum(totals) < expected - _BAIL_OUT_DEVIATIONS * math.sqrt(expected):
                return 0.0
    return lane_sum(totals)


@inline
def reweight(table: NDArray, matrix: Matrix, cutoff: float) -> tuple[float, float]:
    """Prepare the next least-squares fit, with Tukey's weights, which fall to zero at `cutoff`.

    Returns the total prior of the matches within `cutoff`, and their root mean square error.
    """
    priors = squares = splat(0.0)
    for at in range(0, table.shape[1], STEP):
        u, v, inverse_depth, errors = transfer(table, at, matrix)
        root, prior = _agreement(inverse_depth, errors, cutoff) * inverse_depth, read(table, PRIOR, at)
        counts = root > 0  # false for NaN, which must not reach the sums
        write(table, WEIGHT, at, where(counts, root * root * prior, 0.0))
        write(table, MAPPED_U, at, where(counts, u, 0.0))
        write(table, MAPPED_V, at, where(counts, v, 0.0))
        priors, squares = priors + where(counts, prior, 0.0), squares + where(counts, prior * errors, 0.0)
    return lane_sum(priors), math.sqrt(lane_sum(squares) / lane_sum(priors))


@inline
def _agreement(inverse_depth: Vector, errors: Vector, threshold: float) -> Vector:
    return where(inverse_depth > 0, maximum(1 - errors * (1 / (threshold * threshold)), 0.0), 0.0)

"""Weighted means and covariances of matches, from which every least-squares fit follows.

Coordinates are centred before they are multiplied. That is all of Hartley's normalisation ("In defense
of the eight-point algorithm", PAMI 1997) that these fits need: their answers do not depend on scale.
"""

import math
from typing import NamedTuple

from numpy.typing import NDArray

from whatwhere.geometry.estimation.match_table import STEP, WEIGHT, U, V, X, Y, read
from whatwhere.geometry.transforms import Matrix
from whatwhere.simd import inline
from whatwhere.simd.vector import lane_sum, splat


class MatchMoments(NamedTuple):
    """The total weight, the means of source ``(x, y)`` and target ``(u, v)``, and their covariances."""

    total: float
    x: float
    y: float
    u: float
    v: float
    xx: float
    xy: float
    yy: float
    ux: float
    uy: float
    vx: float
    vy: float


@inline
def moments_of(table: NDArray, count: int) -> MatchMoments:
    weights = x = y = u = v = xx = xy = yy = ux = uy = vx = vy = splat(0.0)
    for at in range(0, count, STEP):
        weight = read(table, WEIGHT, at)
        weights += weight
        x, y = x + weight * read(table, X, at), y + weight * read(table, Y, at)
        u, v = u + weight * read(table, U, at), v + weight * read(table, V, at)
    total = lane_sum(weights)
    mean_x, mean_y = lane_sum(x) / total, lane_sum(y) / total
    mean_u, mean_v = lane_sum(u) / total, lane_sum(v) / total

    for at in range(0, count, STEP):
        x, y = read(table, X, at) - mean_x, read(table, Y, at) - mean_y
        u, v = read(table, U, at) - mean_u, read(table, V, at) - mean_v
        weight = read(table, WEIGHT, at) * (1 / total)
        xx, xy, yy = xx + weight * x * x, xy + weight * x * y, yy + weight * y * y
        ux, uy = ux + weight * x * u, uy + weight * y * u
        vx, vy = vx + weight * x * v, vy + weight * y * v
    return MatchMoments(
        total, mean_x, mean_y, mean_u, mean_v,
        lane_sum(xx), lane_sum(xy), lane_sum(yy), lane_sum(ux), lane_sum(uy), lane_sum(vx), lane_sum(vy),
    )  # fmt: skip


@inline
def through_means(moments: MatchMoments, a: float, b: float, c: float, d: float) -> Matrix:
    """The linear map ``[[a, b], [c, d]]`` with its best translation, which takes one mean to the other."""
    return (
        (a, b, moments.u - a * moments.x - b * moments.y),
        (c, d, moments.v - c * moments.x - d * moments.y),
        (0.0, 0.0, 1.0),
    )


@inline
def principal_variances(xx: float, xy: float, yy: float) -> tuple[float, float]:
    """The variances along and across the main axis of a covariance."""
    mean, half_gap = (xx + yy) / 2, (xx - yy) / 2
    radius = math.sqrt(half_gap * half_gap + xy * xy)
    return mean + radius, mean - radius

"""Growing a rough pose into all the matches of its instance.

The two steps of local optimisation alternate: gather the matches that agree, and fit to them. As in
Stewart, Tsai and Roysam, "The dual-bootstrap iterative closest point algorithm", TMI 2003, a pose is
trusted less the farther it reaches from its support, and the model becomes richer as that spreads.
"""

import math
from typing import NamedTuple

from numpy.typing import NDArray

from whatwhere.geometry.estimation.match_table import (
    MAPPED_U,
    MAPPED_V,
    SHARE,
    STEP,
    WEIGHT,
    U,
    V,
    X,
    Y,
    as_index,
    read,
    transfer,
    write,
)
from whatwhere.geometry.estimation.unique_points import counts_anew, start_count
from whatwhere.geometry.hough.keypoint_matches import turns_with
from whatwhere.geometry.quadrilateral import could_be_seen
from whatwhere.geometry.solvers.homography import solve_projective
from whatwhere.geometry.solvers.linear import solve_affine, solve_similarity
from whatwhere.geometry.solvers.moments import Moments, moments_of, principal_variances
from whatwhere.geometry.transforms import Matrix, jacobian, project
from whatwhere.simd import inline
from whatwhere.simd.vector import lane_bits, lowest_bit, splat

# An inlier lies within these pixels plus this part of the object's size in the photo.
_NOISE, _RELATIVE_TOLERANCE = 1.5, 0.006

# How far each model may be off, as a part of the distance from the middle of its support.
_SIMILARITY_DRIFT, _AFFINE_DRIFT, PROJECTIVE_DRIFT = 0.3, 0.2, 0.03

# A model's error at the corners goes as 1 / (sqrt(matches) * spread^order), where the order is 1 for
# an affine map and 2 for a homography, and the spread is in picture sides: 0.29 for an even cover.
_AFFINE_MATCHES, _AFFINE_FIRMNESS = 5, 0.1
_PROJECTIVE_MATCHES, _PROJECTIVE_FIRMNESS = 8, 0.03

_MAX_GROWING_ROUNDS, _LEAST_GROWTH = 8, 1.05

# How much of its drift a pose is allowed: the first for as long as the support grows, then one a round.
_SLACKS = (1.0, 0.5, 0.2, 0.0, 0.0)


class Pose(NamedTuple):
    """A matrix, the middle of its support in the source, and how quickly it goes wrong from there."""

    matrix: Matrix
    x: float
    y: float
    drift: float


@inline
def grow(
    table: NDArray,
    turns: NDArray,
    register: NDArray,
    size: tuple[float, float],
    pose: Pose,
    fewest: int,
    support: NDArray,
    members: NDArray,
) -> tuple[Matrix, int]:
    """The final matrix and the number of its inliers, which `members` lists.

    The number is 0 if it falls below `fewest`, or the pose is implausible. `support` is a spare table.
    """
    stage = rounds = count = as_index(0)
    while True:
        before, count = count, _gather(table, turns, register, size, pose, _SLACKS[stage], support, members)
        rounds += 1
        if stage > 0 or count <= _LEAST_GROWTH * before or rounds == _MAX_GROWING_ROUNDS:
            stage += 1
        if count < fewest or stage == len(_SLACKS):
            is_found = count >= fewest and could_be_seen(pose.matrix, size[0], size[1])
            return pose.matrix, count if is_found else 0

        moments = moments_of(support, count)
        pose = _affine_at_most(moments, count, size)
        firmness = math.sqrt(count) * _spread(moments, size) ** 2
        if count >= _PROJECTIVE_MATCHES and firmness > _PROJECTIVE_FIRMNESS:
            matrix = solve_projective(moments, support, count)
            if could_be_seen(matrix, size[0], size[1]):
                pose = Pose(matrix, moments.x, moments.y, PROJECTIVE_DRIFT)


@inline
def first_pose(support: NDArray, count: int, size: tuple[float, float]) -> Pose:
    """A pose to grow from, for the first `count` matches of `support`."""
    return _affine_at_most(moments_of(support, count), count, size)


@inline
def _affine_at_most(moments: Moments, count: int, size: tuple[float, float]) -> Pose:
    """An affine pose if `count` matches with these moments hold one firmly, or else a similarity."""
    if count >= _AFFINE_MATCHES and math.sqrt(count) * _spread(moments, size) > _AFFINE_FIRMNESS:
        return Pose(solve_affine(moments), moments.x, moments.y, _AFFINE_DRIFT)
    return Pose(solve_similarity(moments), moments.x, moments.y, _SIMILARITY_DRIFT)


@inline
def enlist(support: NDArray, place: int, table: NDArray, match: int, weight: float) -> None:
    """Make `match` the last of `support`, at `place`."""
    if place % STEP == 0:
        write(support, WEIGHT, place, splat(0.0))  # what follows the last must weigh nothing
    support[X, place], support[Y, place] = table[X, match], table[Y, match]
    support[U, place], support[V, place] = table[U, match], table[V, match]
    support[WEIGHT, place] = weight


@inline
def _spread(moments: Moments, size: tuple[float, float]) -> float:
    """The standard deviation of the source points where it is least, in picture sides."""
    width, height = size
    xx, xy, yy = moments.xx / (width * width), moments.xy / (width * height), moments.yy / (height * height)
    return math.sqrt(principal_variances(xx, xy, yy)[1])


@inline
def _gather(
    table: NDArray,
    turns: NDArray,
    register: NDArray,
    size: tuple[float, float],
    pose: Pose,
    slack: float,
    support: NDArray,
    members: NDArray,
) -> int:
    """Put the distinct matches that agree with `pose` into `support` and `members`, and count them."""
    a, b, c, d = jacobian(pose.matrix, pose.x, pose.y)
    zoom = math.sqrt(a * d - b * c)
    tolerance = (1 + slack) * (_NOISE + _RELATIVE_TOLERANCE * zoom * math.sqrt(size[0] * size[1]))
    drift = slack * pose.drift * zoom

    start_count(register)
    count = as_index(0)
    for at in range(0, len(turns), STEP):
        x, y = read(table, X, at) - pose.x, read(table, Y, at) - pose.y
        limits = tolerance * tolerance + drift * drift * (x * x + y * y)
        errors = transfer(table, at, pose.matrix)[3]
        close = lane_bits(errors < limits * read(table, SHARE, at))
        if close:
            write(table, WEIGHT, at, limits / (limits + 9 * errors))  # Cauchy's, at a third of the limit
        while close:
            match = at + lowest_bit(close)
            close &= close - 1
            if turns_with(table, turns, match, pose.matrix) and counts_anew(register, match):
                u, v, nearness = project(pose.matrix, table[X, match], table[Y, match])
                enlist(support, count, table, match, table[WEIGHT, match] * nearness * nearness)
                support[MAPPED_U, count], support[MAPPED_V, count], members[count] = u, v, match
                count += 1
    return count

"""Local optimisation: refining a rough pose until it has all the matches of its instance.

As in LO-RANSAC, collecting inliers alternates with fitting to them. As in Stewart, Tsai and Roysam, "The
dual-bootstrap iterative closest point algorithm", TMI 2003, the tolerance grows with the distance from the
inliers, and the model goes from similarity to affine to homography as they spread.
"""

import math
from typing import NamedTuple

from numpy.typing import NDArray

from whatwhere.geometry.estimation.match_table import (
    MAPPED_U,
    MAPPED_V,
    PRIOR,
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
from whatwhere.geometry.estimation.unique_points import clear_marks, mark_if_unseen
from whatwhere.geometry.hough.keypoint_matches import KeypointMatches, frames_agree
from whatwhere.geometry.quadrilateral import could_be_seen
from whatwhere.geometry.solvers.homography import solve_projective
from whatwhere.geometry.solvers.linear import solve_affine, solve_similarity
from whatwhere.geometry.solvers.moments import MatchMoments, moments_of, principal_variances
from whatwhere.geometry.transforms import Matrix, jacobian, project
from whatwhere.simd import inline
from whatwhere.simd.vector import lane_bits, lowest_bit, splat

# An inlier lies within these pixels plus this share of the object's size in the photo.
_NOISE, _RELATIVE_TOLERANCE = 1.5, 0.006

# How far each model may be off, as a share of the distance from the centroid of its inliers.
_SIMILARITY_DRIFT, _AFFINE_DRIFT, PROJECTIVE_DRIFT = 0.3, 0.2, 0.03

# A model's error at the corners goes as 1 / (sqrt(matches) * spread^order), where the order is 1 for
# an affine map and 2 for a homography, and the spread is in picture sides: 0.29 for an even cover.
_MIN_AFFINE_MATCHES = 5
_MIN_AFFINE_CONDITIONING = 0.1
_MIN_PROJECTIVE_MATCHES = 8
_MIN_PROJECTIVE_CONDITIONING = 0.03

_MAX_GROWING_ROUNDS = 8
_MIN_GROWTH = 1.05  # the factor by which a round must multiply the inliers

# How much of its drift a pose is allowed: the first for as long as the support grows, then one a round.
_SLACKS = (1.0, 0.5, 0.2, 0.0, 0.0)


class LocalModel(NamedTuple):
    """A matrix, the centroid of its inliers in the source, and how fast its error grows from there."""

    matrix: Matrix
    x: float
    y: float
    drift: float


@inline
def optimise_locally(
    matches: KeypointMatches,
    size: tuple[float, float],
    pose: LocalModel,
    min_inliers: int,
    support: NDArray,
    members: NDArray,
) -> tuple[Matrix, int]:
    """The final matrix and the number of its inliers, which `members` lists.

    The number is 0 if it falls below `min_inliers`, or the pose is implausible. `support` is a scratch table.
    """
    stage = rounds = count = as_index(0)
    while True:
        before, count = (count, _collect_inliers(matches, size, pose, _SLACKS[stage], support, members))
        rounds += 1
        if stage > 0 or count <= _MIN_GROWTH * before or rounds == _MAX_GROWING_ROUNDS:
            stage += 1
        if count < min_inliers or stage == len(_SLACKS):
            is_found = count >= min_inliers and could_be_seen(pose.matrix, size[0], size[1])
            return pose.matrix, count if is_found else 0

        moments = moments_of(support, count)
        pose = _affine_at_most(moments, count, size)
        conditioning = math.sqrt(count) * _spread(moments, size) ** 2
        if count >= _MIN_PROJECTIVE_MATCHES and conditioning > _MIN_PROJECTIVE_CONDITIONING:
            matrix = solve_projective(moments, support, count)
            if could_be_seen(matrix, size[0], size[1]):
                pose = LocalModel(matrix, moments.x, moments.y, PROJECTIVE_DRIFT)


@inline
def initial_model(support: NDArray, count: int, size: tuple[float, float]) -> LocalModel:
    """The model to start from, for the first `count` matches of `support`."""
    return _affine_at_most(moments_of(support, count), count, size)


@inline
def _affine_at_most(moments: MatchMoments, count: int, size: tuple[float, float]) -> LocalModel:
    """An affine model if `count` matches with these moments condition one well, or else a similarity."""
    if count >= _MIN_AFFINE_MATCHES and math.sqrt(count) * _spread(moments, size) > _MIN_AFFINE_CONDITIONING:
        return LocalModel(solve_affine(moments), moments.x, moments.y, _AFFINE_DRIFT)
    return LocalModel(solve_similarity(moments), moments.x, moments.y, _SIMILARITY_DRIFT)


@inline
def add_inlier(support: NDArray, place: int, table: NDArray, match: int, weight: float) -> None:
    """Make `match` the last of `support`, at `place`."""
    if place % STEP == 0:
        write(support, WEIGHT, place, splat(0.0))  # The padding must have no weight.
    support[X, place], support[Y, place] = table[X, match], table[Y, match]
    support[U, place], support[V, place] = table[U, match], table[V, match]
    support[WEIGHT, place] = weight


@inline
def _spread(moments: MatchMoments, size: tuple[float, float]) -> float:
    """The standard deviation of the source points along their minor axis, in picture sides."""
    width, height = size
    xx, xy, yy = moments.xx / (width * width), moments.xy / (width * height), moments.yy / (height * height)
    return math.sqrt(principal_variances(xx, xy, yy)[1])


@inline
def _collect_inliers(
    matches: KeypointMatches,
    size: tuple[float, float],
    pose: LocalModel,
    slack: float,
    support: NDArray,
    members: NDArray,
) -> int:
    """Put the distinct matches that agree with `pose` into `support` and `members`, and count them."""
    table, similarities, point_ids = matches
    a, b, c, d = jacobian(pose.matrix, pose.x, pose.y)
    scale = math.sqrt(a * d - b * c)
    tolerance = (1 + slack) * (_NOISE + _RELATIVE_TOLERANCE * scale * math.sqrt(size[0] * size[1]))
    drift = slack * pose.drift * scale

    clear_marks(point_ids)
    count = as_index(0)
    for at in range(0, len(similarities), STEP):
        x, y = read(table, X, at) - pose.x, read(table, Y, at) - pose.y
        limits = tolerance * tolerance + drift * drift * (x * x + y * y)
        errors = transfer(table, at, pose.matrix)[3]
        close = lane_bits(errors < limits * read(table, PRIOR, at))
        if close:
            write(table, WEIGHT, at, limits / (limits + 9 * errors))  # Cauchy, at a third of the limit
        while close:
            match = at + lowest_bit(close)
            close &= close - 1
            if frames_agree(table, similarities, match, pose.matrix) and mark_if_unseen(point_ids, match):
                u, v, inverse_depth = project(pose.matrix, table[X, match], table[Y, match])
                add_inlier(support, count, table, match, table[WEIGHT, match] * inverse_depth * inverse_depth)
                support[MAPPED_U, count], support[MAPPED_V, count], members[count] = u, v, match
                count += 1
    return count

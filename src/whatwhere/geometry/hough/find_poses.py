"""Pose clustering for many instances: vote, optimise the strongest peak, remove its matches, and repeat."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.estimation.hash_grid import EMPTY
from whatwhere.geometry.estimation.match_table import PRIOR, STEP, read, transfer, write
from whatwhere.geometry.hough.keypoint_matches import KeypointMatches, identity_matches, keypoint_matches
from whatwhere.geometry.hough.local_optimisation import (
    PROJECTIVE_DRIFT,
    LocalModel,
    initial_model,
    optimise_locally,
)
from whatwhere.geometry.hough.peaks import MIN_MATCHES, next_seed, queue_peaks
from whatwhere.geometry.hough.voting import OCTAVES, cast_votes
from whatwhere.geometry.points import as_matrix, as_size
from whatwhere.geometry.results import Fit
from whatwhere.geometry.transforms import Matrix, jacobian, read_matrix, write_matrix
from whatwhere.keypoints.features import Features
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import scratch, where

# A match that misses an instance by less than this share of its shorter side belongs to no other.
_SUPPRESSION_RADIUS = 0.25
_NO_VOTES = np.empty((0, 2), np.int32)
_IDENTITY = np.eye(3)[None]
_MIN_CORRECTION_MATCHES = 4


def find_poses(
    source: Features, target: Features, size: ArrayLike, *, limit: int = 64, min_inliers: int = 4
) -> list[Fit]:
    """Find the instances of a flat object among matches, of which nearly all may be wrong.

    Parameters
    ----------
    source, target : Features
        ``source[i]`` in the object's picture is matched to ``target[i]`` in the photo, best match first.
        A keypoint may occur many times. Descriptors are not used.
    size : (width, height)
        Of the object's picture.
    limit : int
        The most poses to return.
    min_inliers : int
        The fewest distinct matches that make a pose: at least 3.

    Returns
    -------
    list of Fit
        Plausible poses, most inliers first. Each is a similarity, an affine map or a homography, as far
        as its inliers support. Those with few inliers may be chance, and need verifying.
    """
    if limit < 1:
        raise ArgumentError(f"limit must be at least 1, got {limit}")
    matches, size, count = keypoint_matches(source, target), as_size(size), len(source)
    votes = cast_votes(matches, np.array([size]), np.array([count], np.int64), count)
    return _poses(matches, size, votes, np.empty((min(limit, count // MIN_MATCHES), 3, 3)), min_inliers)


def refit(
    source: Features, target: Features, size: ArrayLike, matrix: ArrayLike, *, min_inliers: int = 4
) -> Fit | None:
    """Grow one pose as `find_poses` does, starting from `matrix`. None if too few matches agree."""
    matches, size, matrix = keypoint_matches(source, target), as_size(size), as_matrix(matrix)
    if not np.isfinite(matrix).all():
        raise ArgumentError("matrix must be finite")
    poses = _poses(matches, size, _NO_VOTES, matrix[None].copy(), min_inliers)
    return poses[0] if poses else None


def small_correction(source: NDArray, target: NDArray, size: tuple[int, int]) -> NDArray[np.float64] | None:
    """`refit` from the identity, for (N, 2) points that have moved by a few pixels at most."""
    if len(source) < _MIN_CORRECTION_MATCHES:
        return None
    poses = _poses(
        identity_matches(source, target), size, _NO_VOTES, _IDENTITY.copy(), _MIN_CORRECTION_MATCHES
    )
    return poses[0].matrix if poses else None


def _poses(
    matches: KeypointMatches, size: tuple[float, float], votes: NDArray, matrices: NDArray, min_inliers: int
) -> list[Fit]:
    if min_inliers < MIN_MATCHES:
        raise ArgumentError(f"min_inliers must be at least {MIN_MATCHES}, got {min_inliers}")
    count = len(matches.similarities)
    lists, support = np.full((4, count + 1), EMPTY, np.int32), np.zeros(matches.table.shape)
    found = _search(*matches, *size, min_inliers, votes, lists, support, matrices)
    poses = [Fit(matrices[pose], lists[0, :-1] == pose) for pose in range(found)]
    return sorted(poses, key=lambda pose: -np.count_nonzero(pose.inliers)) if found > 1 else poses


@kernel
def _search(
    table: NDArray,
    similarities: NDArray,
    point_ids: NDArray,
    width: float,
    height: float,
    min_inliers: int,
    votes: NDArray,
    lists: NDArray,
    support: NDArray,
    matrices: NDArray,
) -> int:
    """Fill the (N, 3, 3) `matrices`, and return the number of poses.

    The first three arrays are a `KeypointMatches`, and `votes` is from `cast_votes`. `lists` is (4, matches +
    1) and EMPTY. Its first row gets each inlier's pose. Its other rows, and the match table `support`, are
    scratch.

    Without votes, it optimises the first of `matrices` instead. One kernel does both, so that
    `optimise_locally` is compiled once.
    """
    size, found, is_given = (width, height), 0, len(votes) == 0
    matches = KeypointMatches(table, similarities, point_ids)
    owners, queue, members, tried = lists[0], lists[1], lists[2], lists[3]
    visits = scratch(OCTAVES, np.int32)
    visits[:] = 0
    tally = queue_peaks(votes, queue)
    while found < len(matrices):
        if is_given:
            pose = LocalModel(read_matrix(matrices[0]), width / 2, height / 2, PROJECTIVE_DRIFT)
            is_given = False
        else:
            seeds, tally = next_seed(matches, votes, queue, tally, visits, tried, support, members)
            if seeds == 0:
                break
            pose = initial_model(support, seeds, size)

        matrix, count = optimise_locally(matches, size, pose, min_inliers, support, members)
        if count > 0:
            write_matrix(matrices[found], matrix)
            _remove_nearby(table, matrix, width, height)
            for member in range(count):
                owners[members[member]], table[PRIOR, members[member]] = found, 0
            found += 1
        if count > min_inliers:  # A minimal pose may be chance, so it does not prolong the search.
            visits[:] = 0
    return found


@inline
def _remove_nearby(table: NDArray, matrix: Matrix, width: float, height: float) -> None:
    """Near misses would otherwise give a second pose for the same instance."""
    a, b, c, d = jacobian(matrix, width / 2, height / 2)
    squared_side = min((a * a + c * c) * width * width, (b * b + d * d) * height * height)
    for at in range(0, table.shape[1], STEP):
        is_near = transfer(table, at, matrix)[3] < _SUPPRESSION_RADIUS**2 * squared_side
        write(table, PRIOR, at, where(is_near, 0.0, read(table, PRIOR, at)))

"""Every instance of one object among tentative matches: vote, grow the strongest peak, remove, repeat."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whatwhere.errors import ArgumentError
from whatwhere.geometry.estimation.hash_grid import EMPTY
from whatwhere.geometry.estimation.match_table import SHARE, STEP, read, transfer, write
from whatwhere.geometry.hough.keypoint_matches import KeypointMatches, keypoint_matches, unturned_matches
from whatwhere.geometry.hough.local_optimisation import PROJECTIVE_DRIFT, Pose, first_pose, grow
from whatwhere.geometry.hough.peaks import FEWEST_MATCHES, next_seed, queue_peaks
from whatwhere.geometry.hough.voting import OCTAVES, cast_votes
from whatwhere.geometry.points import as_matrix, as_size
from whatwhere.geometry.results import Fit
from whatwhere.geometry.transforms import Matrix, jacobian, read_matrix, write_matrix
from whatwhere.keypoints.features import Features
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import where

# A match that misses an instance by less than this part of its shorter side belongs to no other.
_TERRITORY = 0.25
_NO_VOTES = np.empty((0, 2), np.int32)
_IDENTITY = np.eye(3)[None]
_FEWEST_MOVES = 4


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
    return _poses(matches, size, votes, np.empty((min(limit, count // FEWEST_MATCHES), 3, 3)), min_inliers)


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
    if len(source) < _FEWEST_MOVES:
        return None
    poses = _poses(unturned_matches(source, target), size, _NO_VOTES, _IDENTITY.copy(), _FEWEST_MOVES)
    return poses[0].matrix if poses else None


def _poses(
    matches: KeypointMatches, size: tuple[float, float], votes: NDArray, matrices: NDArray, min_inliers: int
) -> list[Fit]:
    if min_inliers < FEWEST_MATCHES:
        raise ArgumentError(f"min_inliers must be at least {FEWEST_MATCHES}, got {min_inliers}")
    count = len(matches.turns)
    owners, queue, members = np.full((3, count + 1), EMPTY, np.int32)
    visits, tried = np.zeros(OCTAVES, np.int32), np.zeros(count, np.bool_)
    workspace = queue, visits, tried, np.zeros(matches.table.shape), members
    found = _search(*matches, *size, min_inliers, votes, *workspace, matrices, owners)
    poses = [Fit(matrices[pose], owners[:-1] == pose) for pose in range(found)]
    return sorted(poses, key=lambda pose: -np.count_nonzero(pose.inliers)) if found > 1 else poses


@kernel
def _search(
    table: NDArray,
    turns: NDArray,
    register: NDArray,
    width: float,
    height: float,
    min_inliers: int,
    votes: NDArray,
    queue: NDArray,
    visits: NDArray,
    tried: NDArray,
    support: NDArray,
    members: NDArray,
    matrices: NDArray,
    owners: NDArray,
) -> int:
    """Fill `matrices`, give each inlier's pose in `owners`, and return the number of poses.

    Without votes, it grows the first of `matrices` instead. One kernel does both, to compile `grow` once.
    """
    size, found, is_given = (width, height), 0, len(votes) == 0
    tally = queue_peaks(votes, queue)
    while found < len(matrices):
        if is_given:
            pose = Pose(read_matrix(matrices[0]), width / 2, height / 2, PROJECTIVE_DRIFT)
            is_given = False
        else:
            seeds, tally = next_seed(
                table, turns, register, votes, queue, tally, visits, tried, support, members
            )
            if seeds == 0:
                break
            pose = first_pose(support, seeds, size)

        matrix, count = grow(table, turns, register, size, pose, min_inliers, support, members)
        if count > 0:
            write_matrix(matrices[found], matrix)
            _remove_nearby(table, matrix, width, height)
            for member in range(count):
                owners[members[member]], table[SHARE, members[member]] = found, 0
            found += 1
        if count > min_inliers:  # Less may be chance, which is no reason to search on.
            for octave in range(OCTAVES):
                visits[octave] = 0
    return found


@inline
def _remove_nearby(table: NDArray, matrix: Matrix, width: float, height: float) -> None:
    """Near misses would otherwise give a second pose for the same instance."""
    a, b, c, d = jacobian(matrix, width / 2, height / 2)
    squared_side = min((a * a + c * c) * width * width, (b * b + d * d) * height * height)
    for at in range(0, table.shape[1], STEP):
        is_near = transfer(table, at, matrix)[3] < _TERRITORY**2 * squared_side
        write(table, SHARE, at, where(is_near, 0.0, read(table, SHARE, at)))

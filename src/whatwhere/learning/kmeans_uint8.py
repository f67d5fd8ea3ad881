"""Lloyd's k-means on bytes. All its sums are integers, so every CPU finds the same centres.

Descriptors are held in blocks of 16 rows, interleaved four bytes at a time, so that each has a SIMD lane.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.match.l2 import squared_norms
from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import (
    LANES,
    Vector,
    convert,
    dot_add,
    dot_total,
    lane_sum,
    load,
    minimum,
    splat,
    store,
    where,
)
from whatwhere.validation import check_whole

LENGTH = 128  # bytes of a row
QUADS = LENGTH // 4
BLOCK_ROWS = 16

_MAX_NORM = 260  # that of a SIFT descriptor, with room for rounding
_MAX_CENTRES = 2**20
_SAMPLES_PER_CENTRE = 256  # More would hardly move a centre.
_NO_COST = 2**31 - 1


class Clusters(NamedTuple):
    """The centres, and for each descriptor the index of its nearest. Ties go to the earlier."""

    centres: NDArray[np.uint8]
    owners: NDArray[np.int32]


def kmeans(
    descriptors: NDArray[np.uint8], count: int, *, seed: int = 0, rounds: int = 10, shrinkage: int = 0
) -> Clusters:
    """Find `count` centres, each the rounded mean of the descriptors nearest to it.

    With too few distinct descriptors, some centres are nearest to none.

    Parameters
    ----------
    descriptors : (N, 128) uint8 ndarray
        At least one, scaled as SIFT's. Beyond 256 a centre, the means are of a random sample.
    count : int
    seed : int
        Chooses the sample, and the descriptors that the centres start from.
    rounds : int
        How often the centres move.
    shrinkage : int
        Each cluster counts this many extra members at the mean of all, which steadies small clusters.
    """
    if not len(descriptors) or count < 1 or shrinkage < 0:
        raise ArgumentError(
            f"cannot find {count} centres among {len(descriptors)} descriptors, with shrinkage {shrinkage}"
        )
    check_whole("count", count, 1, _MAX_CENTRES)
    order = np.random.default_rng(seed).permutation(len(descriptors))
    padding = np.zeros(-len(order) % BLOCK_ROWS, order.dtype)
    shuffled = validated(descriptors).take(np.concatenate([order, padding]), axis=0)
    sample = shuffled[: min(len(order), count * _SAMPLES_PER_CENTRE)]
    blocks, centres = interleave(shuffled), sample.take(np.arange(count), axis=0, mode="wrap")

    owners, norms = np.empty(len(shuffled), np.int32), np.empty(count, np.int32)
    quads = centres.view(np.int32)
    for _ in range(rounds):
        _assign(blocks, len(sample), centres, quads, norms, owners)
        sums, sizes = np.zeros((count, LENGTH), np.int32), np.zeros(count, np.int32)
        _move_centres(sample, owners, shrinkage, sums, sizes, centres)
    _assign(blocks, len(order), centres, quads, norms, owners)
    owners[order] = owners[: len(order)].copy()
    return Clusters(centres, owners[: len(order)])


def validated(descriptors: NDArray) -> NDArray[np.uint8]:
    """The descriptors as contiguous rows. Raises `ArgumentError` if their dot products could overflow."""
    if descriptors.dtype != np.uint8 or descriptors.shape[1:] != (LENGTH,):
        raise ArgumentError(
            f"descriptors must be (N, {LENGTH}) uint8, got {descriptors.shape} {descriptors.dtype}"
        )
    if descriptors.max(initial=0) > 127 or squared_norms(descriptors).max(initial=0) > _MAX_NORM**2:
        raise ArgumentError(f"descriptors must have values up to 127 and lengths up to {_MAX_NORM}")
    return np.ascontiguousarray(descriptors)


def interleave(rows: NDArray[np.uint8]) -> NDArray[np.int32]:
    """Turn (n * BLOCK_ROWS, LENGTH) bytes into n blocks of shape (QUADS, BLOCK_ROWS)."""
    return np.ascontiguousarray(rows.view(np.int32).reshape(-1, BLOCK_ROWS, QUADS).transpose(0, 2, 1))


@inline
def dot_rows(quads: NDArray, blocks: NDArray, first_row: int) -> Vector:
    """The dot products of one row, viewed as int32, with `LANES` consecutive rows of `blocks`."""
    start = first_row // BLOCK_ROWS * BLOCK_ROWS * QUADS + first_row % BLOCK_ROWS
    sums = splat(np.int32(0))
    for quad in range(QUADS):
        sums = dot_add(sums, load(blocks, start + quad * BLOCK_ROWS), quads[quad])
    return dot_total(sums)


@kernel
def _assign(
    blocks: NDArray, row_count: int, centres: NDArray, quads: NDArray, norms: NDArray, owners: NDArray
) -> None:
    """Write into `owners` the nearest centre of each of the first `row_count` rows of the interleaved
    `blocks`.

    `quads` is the (K, 128) `centres` viewed as int32, and `norms` is room for their squared lengths.
    """
    for centre in range(len(centres)):
        squares = splat(np.int32(0))
        for column in range(0, LENGTH, LANES):
            values = load(centres, centre * LENGTH + column, np.int32)
            squares += values * values
        norms[centre] = lane_sum(squares)
    for row in range(0, row_count, LANES):
        nearest, least = splat(np.int32(0)), splat(np.int32(_NO_COST))
        for centre in range(len(centres)):
            dots = dot_rows(quads[centre], blocks, row)
            costs = norms[centre] - dots - dots
            nearest, least = where(costs < least, centre, nearest), minimum(costs, least)
        store(owners, row, nearest)


@kernel
def _move_centres(
    sample: NDArray, owners: NDArray, shrinkage: int, sums: NDArray, sizes: NDArray, centres: NDArray
) -> None:
    """Put each centre at the mean of its members. `sums` and `sizes` start at zero."""
    for row in range(len(sample)):
        sizes[owners[row]] += 1
        for column in range(0, LENGTH, LANES):
            at = owners[row] * LENGTH + column
            store(sums, at, load(sums, at) + load(sample, row * LENGTH + column, np.int32))
    for column in range(0, LENGTH, LANES):
        overall = splat(np.int32(0))
        for centre in range(len(centres)):
            overall += load(sums, centre * LENGTH + column)
        extra = convert(convert(overall, np.float32) * shrinkage / len(sample), np.int32)
        for centre in range(len(centres)):
            at, size = centre * LENGTH + column, sizes[centre] + shrinkage
            if size:
                total = convert(load(sums, at) + extra + size // 2, np.float32)
                store(centres, at, convert(total / size, np.int32))

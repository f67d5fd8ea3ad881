"""A stage's sum of votes for a vector of windows: a run of neighbours, or windows from anywhere."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline
from whatwhere.simd.vector import Mask, Vector, convert, gather, load, splat, where


@inline
def read_run(values: NDArray, first_place: Any, offset: int) -> Vector:
    return load(values, first_place + offset)


@inline
def read_scattered(values: NDArray, places: Any, offset: int) -> Vector:
    return gather(values[offset:], places)  # The places then stay in registers.


def haar_test(read: Callable) -> Callable:
    @inline
    def box(sums: NDArray, places: Any, corners: NDArray, first: int) -> Vector:
        top = read(sums, places, corners[first + 1]) - read(sums, places, corners[first])
        bottom = read(sums, places, corners[first + 3]) - read(sums, places, corners[first + 2])
        return convert(bottom - top, np.float32)

    @inline
    def holds(sums: NDArray, places: Any, gains: Vector, corners: NDArray, numbers: NDArray) -> Mask:
        value = box(sums, places, corners, 0) * numbers[0] + box(sums, places, corners, 4) * numbers[1]
        if numbers[2]:
            value += box(sums, places, corners, 8) * numbers[2]
        return value * gains < numbers[3]

    return holds


def lbp_test(read: Callable) -> Callable:
    @inline
    def strips(sums: NDArray, places: Any, corners: NDArray, first: int) -> tuple[Vector, Vector, Vector]:
        """The three columns of cells, summed from the picture's top down to one line of the grid."""
        a, b = read(sums, places, corners[first]), read(sums, places, corners[first + 1])
        c, d = read(sums, places, corners[first + 2]), read(sums, places, corners[first + 3])
        return b - a, c - b, d - c

    @inline
    def holds(sums: NDArray, places: Any, gains: Vector, corners: NDArray, subset: NDArray) -> Mask:
        upper, lower = strips(sums, places, corners, 4), strips(sums, places, corners, 8)
        middle = lower[1] - upper[1]
        bit = _weight(lower[0] - upper[0], middle, 1) | _weight(lower[2] - upper[2], middle, 16)
        bottom = strips(sums, places, corners, 12)
        bit |= _weight(bottom[0] - lower[0], middle, 2) | _weight(bottom[1] - lower[1], middle, 4)
        bit |= _weight(bottom[2] - lower[2], middle, 8)
        # The top cells choose the word, which is quicker than looking it up.
        top = strips(sums, places, corners, 0)
        left, centre = upper[0] - top[0] < middle, upper[1] - top[1] < middle
        right = upper[2] - top[2] < middle
        word = where(left, _one_of_four(subset, 0, centre, right), _one_of_four(subset, 4, centre, right))
        return word << (bit ^ 31) < 0

    return holds


@inline
def _weight(cell: Vector, middle: Vector, weight: int) -> Vector:
    return where(cell < middle, splat(np.int32(0)), weight)


@inline
def _one_of_four(words: NDArray, first: int, in_first_pair: Mask, is_even: Mask) -> Vector:
    early = where(is_even, splat(words[first]), words[first + 1])
    return where(in_first_pair, early, where(is_even, splat(words[first + 2]), words[first + 3]))


def stage_sum(holds: Callable) -> Callable:
    """Compile the sum of a stage's votes, for nodes that are tested by `holds`."""

    @inline
    def total(sums: NDArray, places: Any, gains: Vector, nodes: tuple, first: int, end: int) -> Vector:
        """Every node is tested in every lane, and counts in those whose way leads through it."""
        offsets, numbers, votes, following, has_trees = nodes
        so_far, reached = splat(np.float32(0)), splat(np.int32(first))
        for node in range(np.uint32(first), np.uint32(end)):
            held = holds(sums, places, gains, offsets[node], numbers[node])
            vote = where(held, splat(votes[node, 0]), votes[node, 1])
            if has_trees:
                here = reached == node
                vote = where(here, vote, 0)
                reached = where(here, where(held, splat(following[node, 0]), following[node, 1]), reached)
            so_far += vote
        return so_far

    return total

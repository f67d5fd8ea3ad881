"""Rows of bytes in blocks of 16, interleaved four bytes at a time so that each row has a vector lane."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.neighbours import squared_norms
from whatwhere.simd import inline
from whatwhere.simd.vector import Vector, dot_add, dot_total, load, splat

LENGTH = 128  # bytes of a row
QUADS = LENGTH // 4
BLOCK_ROWS = 16

_MAX_NORM = 260  # SIFT's, and its rounding


def validated(descriptors: NDArray) -> NDArray[np.uint8]:
    """The descriptors as contiguous rows, if the byte product's narrow sums have room for them."""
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

"""Exact nearest neighbours among descriptors.

Since ``|q - r|^2 = |q|^2 - (2 q.r - |r|^2)``, the nearest row `r` is the one with the largest
``2 q.r - |r|^2``, and the work is all in dot products. Bytes within 0..127, such as our SIFT's, go
through the CPU's byte dot product with one query in each lane. All else goes through a matrix product.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    LANES,
    WIDE_DOT,
    Vector,
    dot_add,
    dot_total,
    load,
    maximum,
    minimum,
    scratch,
    splat,
    store,
    where,
)

_MAX_WORDS = 68  # a word is four bytes of a descriptor
_TILE_QUERIES = 2 * LANES
_TILE_ROWS = 4
_TILE_SIZE = _MAX_WORDS * _TILE_QUERIES
_ROWS_IN_CACHE = 2048
_NO_SCORE = -(2**30)


class Neighbours(NamedTuple):
    """For each query its nearest row, and the squared distances to that and to the second nearest.

    Ties go to the earlier row. With one row only, the second distance is infinite.
    """

    index: NDArray[np.int32]  # type: ignore[assignment]
    nearest: NDArray[np.float32]
    second: NDArray[np.float32]


def two_nearest(queries: NDArray, rows: NDArray) -> Neighbours:
    """Find the two nearest of at least one of `rows` (M, D) for each of `queries` (N, D)."""
    check_comparable(queries, rows)
    if not (_are_small_bytes(queries) and _are_small_bytes(rows)):
        return _by_matrix_product(queries, rows)

    query_words, row_words = (np.ascontiguousarray(side).view(np.int32) for side in (queries, rows))
    query_norms, row_norms = squared_norms(queries), squared_norms(rows)
    # No dot product exceeds the product of the norms, and two words never sum to 2**16 a half lane.
    sums_fit = WIDE_DOT or int(query_norms.max(initial=0)) * int(row_norms.max()) < 2**32
    run = query_words.shape[1] if sums_fit else 2
    found = np.full((3, len(queries) + _TILE_QUERIES), _NO_SCORE, np.int32)
    in_parallel(
        lambda share: _best_two(query_words, *share, row_words, row_norms, run, *found),
        shares(len(queries), 100_000 // len(rows), _TILE_QUERIES),
    )
    index, scores = found[0, : len(queries)], found[1:, : len(queries)]
    nearest, second = (query_norms - scores).astype(np.float32)
    return Neighbours(index, nearest, second if len(rows) > 1 else np.full_like(second, np.inf))


def check_comparable(queries: NDArray, rows: NDArray) -> None:
    if queries.ndim != 2 or rows.ndim != 2 or queries.shape[1] != rows.shape[1] or not rows.size:
        raise ArgumentError(f"descriptors of shapes {queries.shape} and {rows.shape} cannot be compared")


def squared_norms(descriptors: NDArray[np.uint8]) -> NDArray[np.int32]:
    """``|d|^2`` for each row of bytes."""
    norms = np.empty(len(descriptors), np.int32)
    _squared_norms(np.ascontiguousarray(descriptors), norms)
    return norms


def _are_small_bytes(descriptors: NDArray) -> bool:
    words, spare = divmod(descriptors.shape[1], 4)
    fits = descriptors.dtype == np.uint8 and 0 < words <= _MAX_WORDS and not spare
    return bool(fits and descriptors.max(initial=0) < 128)


def _by_matrix_product(queries: NDArray, rows: NDArray) -> Neighbours:
    if not (np.isfinite(queries).all() and np.isfinite(rows).all()):
        raise ArgumentError("descriptors must be finite")
    queries, rows = queries.astype(np.float64), rows.astype(np.float64)
    index = np.empty(len(queries), np.int32)
    distances = np.empty((2, len(queries)))
    row_norms, step = np.square(rows).sum(axis=1), max(1, 2**21 // len(rows))
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        costs = row_norms - 2 * queries[block] @ rows.T
        index[block] = costs.argmin(axis=1)
        chosen = np.arange(len(costs)), index[block]
        distances[0, block], costs[chosen] = costs[chosen], np.inf
        distances[1, block] = costs.min(axis=1)
    nearest, second = np.maximum(distances + np.square(queries).sum(axis=1), 0).astype(np.float32)
    return Neighbours(index, nearest, second)


@kernel
def _squared_norms(descriptors: NDArray, norms: NDArray) -> None:
    for row in range(len(descriptors)):
        total = np.int32(0)
        for value in descriptors[row]:
            total = np.int32(total + np.int32(value) * np.int32(value))
        norms[row] = total


@inline
def _ranked(top_two: tuple, dots: Vector, row: int, row_norms: NDArray) -> tuple:
    """The ``(index, best score, second score)`` of each lane, once `row` has competed."""
    index, best, second = top_two
    score = dots + dots - (row_norms[row] if row < len(row_norms) else -_NO_SCORE)
    return where(score > best, row, index), maximum(best, score), maximum(second, minimum(best, score))


@inline
def _rank_tile(dots: tuple, row: int, row_norms: NDArray, found: tuple, at: int) -> None:
    index, best, second = found
    top_two = load(index, at), load(best, at), load(second, at)
    for offset in range(_TILE_ROWS):
        top_two = _ranked(top_two, dots[offset], row + offset, row_norms)
    store(index, at, top_two[0])
    store(best, at, top_two[1])
    store(second, at, top_two[2])


@inline
def _dot_add_four(sums: tuple, queries: Vector, words: tuple) -> tuple:
    return (
        dot_add(sums[0], queries, words[0]),
        dot_add(sums[1], queries, words[1]),
        dot_add(sums[2], queries, words[2]),
        dot_add(sums[3], queries, words[3]),
    )


@inline
def _flush_four(totals: tuple, sums: tuple) -> tuple:
    return (
        totals[0] + dot_total(sums[0]),
        totals[1] + dot_total(sums[1]),
        totals[2] + dot_total(sums[2]),
        totals[3] + dot_total(sums[3]),
    )


@kernel
def _best_two(
    queries: NDArray,
    start: int,
    stop: int,
    rows: NDArray,
    row_norms: NDArray,
    run: int,
    index: NDArray,
    best: NDArray,
    second: NDArray,
) -> None:
    """Write each query's nearest `index`, and the `best` and `second` scores. Descriptors are int32 words.

    Two vectors of queries meet four rows at a time. Partial sums are flushed every `run` words, before
    they overflow.
    """
    tile = scratch(_TILE_SIZE, np.int32)
    words, last_row = rows.shape[1], len(rows) - 1
    zero = splat(np.int32(0))
    zeros = zero, zero, zero, zero
    for first_row in range(0, len(rows), _ROWS_IN_CACHE):
        for at in range(start, stop, _TILE_QUERIES):
            for lane in range(_TILE_QUERIES):
                for word in range(words):
                    tile[word * _TILE_QUERIES + lane] = queries[min(at + lane, stop - 1), word]

            for row in range(first_row, min(first_row + _ROWS_IN_CACHE, len(rows)), _TILE_ROWS):
                a, b = rows[row], rows[min(row + 1, last_row)]
                c, d = rows[min(row + 2, last_row)], rows[min(row + 3, last_row)]
                left = right = zeros
                for first_word in range(0, words, run):
                    left_sums = right_sums = zeros
                    for word in range(first_word, min(first_word + run, words)):
                        column = np.uint64(word)
                        four = a[column], b[column], c[column], d[column]
                        left_sums = _dot_add_four(left_sums, load(tile, word * _TILE_QUERIES), four)
                        right_sums = _dot_add_four(right_sums, load(tile, word * _TILE_QUERIES + LANES), four)
                    left, right = _flush_four(left, left_sums), _flush_four(right, right_sums)
                _rank_tile(left, row, row_norms, (index, best, second), at)
                _rank_tile(right, row, row_norms, (index, best, second), at + LANES)

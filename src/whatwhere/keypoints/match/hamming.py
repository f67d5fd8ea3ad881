"""Exact nearest neighbours among strings of bits, by the number of bits that differ.

Each byte lane holds another query. For each group of four bits, a table lists their distances to all 16
values that a row may have there. A row's distances to a whole vector of queries are then a sum of table
entries, with no bits to count: the method of the Four Russians. Few rows beat any query's second nearest,
so only those are looked at lane by lane.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.match.l2 import Neighbours, check_comparable
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.buffers import aligned
from whatwhere.simd.vector import (
    BYTE_LANES,
    Vector,
    count_bits,
    lane_bits,
    load,
    lowest_bit,
    minimum,
    scratch,
    splat,
    store,
)

_QUERIES = 2 * BYTE_LANES  # Two vectors share the work of finding each entry.
_WORD = 8  # bytes, whose tables fit the nearest cache
_TABLE = 16 * _QUERIES
_RUN = 2 * _WORD  # bytes, whose distance fits a byte
_BLOCK = 128  # rows
_NO_DISTANCE = 2**30


def two_nearest_in_bits(queries: NDArray, rows: NDArray) -> Neighbours:
    """As `two_nearest`, for rows of packed bits. The distances are counts of bits, and not squared."""
    check_comparable(queries, rows)
    if queries.dtype != np.uint8 or rows.dtype != np.uint8:
        raise ArgumentError(f"binary descriptors must be uint8, got {queries.dtype} and {rows.dtype}")
    words = _padded(rows, 1).view(np.int64)
    length = _WORD * words.shape[1]
    tiles = _padded(queries, _QUERIES).reshape(-1, _QUERIES, length).transpose(0, 2, 1).copy()
    found = np.full((3, len(tiles) * _QUERIES), _NO_DISTANCE, np.int32)

    def search(share: tuple[int, int]) -> None:
        tables = aligned(2 * length * _TABLE, np.uint8)
        parts = aligned(length // _RUN * _BLOCK * _QUERIES, np.uint8).reshape(-1, _BLOCK * _QUERIES)
        _nearest_two(tiles, *share, words, tables, parts, *found)

    in_parallel(search, shares(len(tiles), 8_000 // len(rows)))
    index, (nearest, second) = found[0, : len(queries)], found[1:, : len(queries)].astype(np.float32)
    return Neighbours(index, nearest, second if len(rows) > 1 else np.full_like(second, np.inf))


def _padded(descriptors: NDArray[np.uint8], multiple: int) -> NDArray[np.uint8]:
    """With zeros, to whole runs and to a `multiple` of rows."""
    count, length = descriptors.shape
    padded = np.zeros((count + -count % multiple, length + -length % _RUN), np.uint8)
    padded[:count, :length] = descriptors
    return padded


@inline
def _add_word(tables: NDArray, word: int, left: Vector, right: Vector) -> tuple[Vector, Vector]:
    """The distances from eight bytes of a row to each query. `tables` begins with those of that word."""
    for nibble in range(2 * _WORD):
        entry = nibble * _TABLE + ((word >> 4 * nibble) & 15) * _QUERIES
        left, right = left + load(tables, entry), right + load(tables, entry + BYTE_LANES)
    return left, right


@inline
def _rank(parts: NDArray, lane: int, first: int, stop: int, bounds: NDArray, found: tuple) -> None:
    """Update the two nearest of a vector of queries with a block of rows. `bounds` prunes larger
    distances.
    """
    index, best, second = found
    for row in range(first, stop):
        at, total = (row - first) * _QUERIES + lane, splat(np.uint8(0))
        for run in range(len(parts)):
            part = load(parts[run], at)
            total = minimum(total, ~part) + part  # It stops at 255.
        candidates = lane_bits(total <= load(bounds, lane))
        while candidates:
            offset, candidates = np.uint64(lowest_bit(candidates)), candidates & (candidates - 1)
            query, distance = np.uint64(lane) + offset, 0
            for run in range(len(parts)):
                distance += parts[run, np.uint64(at) + offset]
            index[query] = row if distance < best[query] else index[query]
            second[query] = min(second[query], max(best[query], distance))
            best[query] = min(best[query], distance)
            bounds[query] = min(max(second[query] - 1, 0), 255)


@kernel
def _nearest_two(
    tiles: NDArray,
    start: int,
    stop: int,
    words: NDArray,
    tables: NDArray,
    parts: NDArray,
    index: NDArray,
    best: NDArray,
    second: NDArray,
) -> None:
    """Write each query's nearest `index`, and the `best` and `second` distances.

    `tiles` holds blocks of queries, transposed, and `words` the rows as int64. `tables` and `parts` are
    buffers.
    """
    bounds, zero = scratch(_QUERIES, np.uint8), splat(np.uint8(0))
    for number in range(start, stop):
        found = index[number * _QUERIES :], best[number * _QUERIES :], second[number * _QUERIES :]
        for lane in range(0, _QUERIES, BYTE_LANES):
            store(bounds, lane, ~zero)
            for nibble in range(2 * tiles.shape[1]):
                bits = (load(tiles[number], nibble // 2 * _QUERIES + lane) >> nibble % 2 * 4) & 15
                for value in range(16):
                    store(tables, nibble * _TABLE + value * _QUERIES + lane, count_bits(bits ^ value))

        for first in range(0, len(words), _BLOCK):
            last = min(first + _BLOCK, len(words))
            for word in range(words.shape[1]):
                own, sums = tables[word * 2 * _WORD * _TABLE :], parts[word // 2]
                for row in range(first, last):
                    at = (row - first) * _QUERIES
                    so_far = (load(sums, at), load(sums, at + BYTE_LANES)) if word % 2 else (zero, zero)
                    left, right = _add_word(own, words[np.uint64(row), word], *so_far)
                    store(sums, at, left)
                    store(sums, at + BYTE_LANES, right)
            for lane in range(0, _QUERIES, BYTE_LANES):
                _rank(parts, lane, first, last, bounds, found)

"""Exact nearest neighbours among strings of bits, by the number of bits that differ.

Each byte lane holds another query. For each group of four bits, a table lists their distances to all 16
values that a row may have there. A row's distances to a whole vector of queries are then a sum of table
entries, with no bits to count: the method of the Four Russians.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.neighbours import Neighbours, check_comparable
from whatwhere.simd import in_parallel, inline, kernel, shares
from whatwhere.simd.vector import (
    BYTE_LANES,
    LANES,
    Vector,
    count_bits,
    load,
    maximum,
    minimum,
    splat,
    store,
    where,
)

_RUN = 16  # bytes, whose distance fits a byte and whose tables fit the nearest cache
_TABLE = 16 * BYTE_LANES
_BLOCK = 256  # rows
_FAR = 2**30


def two_nearest_in_bits(queries: NDArray, rows: NDArray) -> Neighbours:
    """As `two_nearest`, for rows of packed bits. The distances are counts of bits, and not squared."""
    check_comparable(queries, rows)
    if queries.dtype != np.uint8 or rows.dtype != np.uint8:
        raise ArgumentError(f"binary descriptors must be uint8, got {queries.dtype} and {rows.dtype}")
    words = _padded(rows, 1).view(np.int64)
    length = 8 * words.shape[1]
    tiles = _padded(queries, BYTE_LANES).reshape(-1, BYTE_LANES, length).transpose(0, 2, 1).copy()
    found = np.full((3, len(tiles) * BYTE_LANES), _FAR, np.int32)

    def search(share: tuple[int, int]) -> None:
        tables, parts = (
            np.empty((length + 1) * 2 * _TABLE, np.uint8),
            np.empty((length // _RUN, _BLOCK * BYTE_LANES), np.uint8),
        )
        aligned = tables[-tables.__array_interface__["data"][0] % BYTE_LANES :]
        _nearest_two(tiles, *share, words, aligned, parts, *found)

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
def _word_distances(tables: NDArray, word: int) -> Vector:
    """From eight bytes of a row to each query. `tables` begins with those of that word."""
    distances = splat(np.uint8(0))
    for nibble in range(16):
        distances += load(tables, nibble * _TABLE + ((word >> 4 * nibble) & 15) * BYTE_LANES)
    return distances


@inline
def _rank(parts: NDArray, lane: int, first: int, stop: int, found: tuple, at: int) -> None:
    """Let a block of rows compete for the `LANES` queries from `lane` on."""
    index, best, second = load(found[0], at), load(found[1], at), load(found[2], at)
    for row in range(first, stop):
        distance = splat(np.int32(0))
        for run in range(len(parts)):
            distance += load(parts, (run * _BLOCK + row - first) * BYTE_LANES + lane, np.int32)
        index, second = where(distance < best, row, index), minimum(second, maximum(best, distance))
        best = minimum(best, distance)
    store(found[0], at, index)
    store(found[1], at, best)
    store(found[2], at, second)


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
    for number in range(start, stop):
        for nibble in range(2 * tiles.shape[1]):
            bits = (load(tiles[number], nibble // 2 * BYTE_LANES) >> nibble % 2 * 4) & 15
            for value in range(16):
                store(tables, nibble * _TABLE + value * BYTE_LANES, count_bits(bits ^ value))

        for first in range(0, len(words), _BLOCK):
            last = min(first + _BLOCK, len(words))
            for run in range(len(parts)):
                low, high = tables[run * 32 * _TABLE :], tables[(run * 32 + 16) * _TABLE :]
                for row in range(first, last):
                    pair = words[np.uint64(row)]
                    distances = _word_distances(low, pair[2 * run]) + _word_distances(high, pair[2 * run + 1])
                    store(parts[run], (row - first) * BYTE_LANES, distances)
            for lane in range(0, BYTE_LANES, LANES):
                _rank(parts, lane, first, last, (index, best, second), number * BYTE_LANES + lane)

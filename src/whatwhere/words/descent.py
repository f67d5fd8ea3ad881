"""The way of a descriptor down the vocabulary tree, to its words and their signatures.

A node is a block of `BRANCHES` rows, interleaved four bytes at a time so that each row has a vector
lane. The tree is complete and so needs no links: the first `roots` nodes are the top level, and branch
``b`` of node ``n`` leads to node ``roots + BRANCHES * n + b``. Past the last node, those are the words.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import (
    LANES,
    Vector,
    dot_add,
    dot_total,
    lane_bits,
    lane_numbers,
    load,
    minimum,
    scratch,
    splat,
    store,
    where,
)

LENGTH = 128  # bytes of a descriptor
QUADS = LENGTH // 4
BRANCHES = 16
BITS = 64  # of a signature
MAX_BEAM = 16

# A key is a cost with a position in its low byte, so the least key names the nearest branch.
_POSITIONS = MAX_BEAM * BRANCHES
_NO_KEY = 2**31 - 1


def interleave(rows: NDArray[np.uint8]) -> NDArray[np.int32]:
    """Turn (n * BRANCHES, LENGTH) bytes into n blocks of shape (QUADS, BRANCHES)."""
    return np.ascontiguousarray(rows.view(np.int32).reshape(-1, BRANCHES, QUADS).transpose(0, 2, 1))


@inline
def _dots(descriptor: NDArray, blocks: NDArray, block: int, first_row: int) -> Vector:
    """The dot products of a descriptor with `LANES` rows of a block."""
    sums = splat(np.int32(0))
    for quad in range(QUADS):
        sums = dot_add(sums, load(blocks, (block * QUADS + quad) * BRANCHES + first_row), descriptor[quad])
    return dot_total(sums)


@inline
def _next_key(keys: NDArray, count: int, previous: int) -> int:
    """The least of `count` keys that is above `previous`. Sorting would mispredict its branches."""
    least = splat(np.int32(_NO_KEY))
    for at in range(0, count, LANES):
        values = load(keys, at)
        least = minimum(least, where(values > previous, values, _NO_KEY))
    lanes = scratch(LANES, np.int32)
    store(lanes, 0, least)
    key = lanes[0]
    for lane in range(1, LANES):
        key = min(key, lanes[lane])
    return key


@kernel
def descend(
    descriptors: NDArray, centres: NDArray, norms: NDArray, roots: int, beam: int, words: NDArray
) -> None:
    """Fill each row of `words`, nearest first, by following the `beam` nearest branches of each level."""
    nodes, parents = scratch(MAX_BEAM, np.int64), scratch(MAX_BEAM, np.int64)
    keys = scratch(_POSITIONS, np.int32)
    for row in range(len(descriptors)):
        width = roots
        for at in range(width):
            nodes[at] = at
        while nodes[0] < len(centres):
            for at in range(width):
                parent = parents[at] = nodes[at]
                for branch in range(0, BRANCHES, LANES):
                    dots = _dots(descriptors[row], centres, parent, branch)
                    costs = load(norms, parent * BRANCHES + branch) - dots - dots
                    position = at * BRANCHES + branch
                    store(keys, position, costs * _POSITIONS + position + lane_numbers())
            key = -_NO_KEY
            for at in range(beam):
                key = _next_key(keys, width * BRANCHES, key)
                position = min(key % _POSITIONS, width * BRANCHES - 1)  # Damaged norms may leave no key.
                nodes[at] = roots + parents[position // BRANCHES] * BRANCHES + position % BRANCHES
            width = beam
        for choice in range(words.shape[1]):
            words[row, choice] = nodes[choice] - len(centres)


@kernel
def sign(
    descriptors: NDArray, words: NDArray, directions: NDArray, thresholds: NDArray, signatures: NDArray
) -> None:
    """Set a bit for each direction along which a descriptor lies beyond its word's threshold.

    The directions have entries of -1 and 1, which are stored as 0 and 1 to suit the byte product.
    """
    projected = scratch(BITS, np.int32)
    for row in range(len(descriptors)):
        total = np.int32(0)
        for quad in descriptors[row]:
            total = np.int32(total + (quad & 255) + (quad >> 8 & 255) + (quad >> 16 & 255) + (quad >> 24))
        for bit in range(0, BITS, LANES):
            dots = _dots(descriptors[row], directions, bit // BRANCHES, bit % BRANCHES)
            store(projected, bit, dots + dots - total)
        for choice in range(words.shape[1]):
            signature = 0
            for bit in range(0, BITS, LANES):
                limits = load(thresholds, words[row, choice] * BITS + bit, np.int32)
                signature |= lane_bits(load(projected, bit) > limits) << bit
            signatures[row, choice] = signature

"""The way of a descriptor down the vocabulary tree, to its words and their signatures.

A node is a block of centres, one a branch. The tree is complete and so needs no links: the first `roots`
nodes are the top level, and branch ``b`` of node ``n`` leads to node ``roots + BRANCHES * n + b``. Past
the last node, those are the words.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.simd import inline, kernel
from whatwhere.simd.vector import (
    LANES,
    lane_bits,
    lane_numbers,
    lane_sum,
    load,
    minimum,
    scratch,
    splat,
    store,
    where,
)
from whatwhere.words.blocks import BLOCK_ROWS, LENGTH, dot_rows

BRANCHES = BLOCK_ROWS
BITS = 64  # of a signature
MAX_BEAM = 16

# A key is a cost with a position in its low byte, so the least key names the nearest branch.
_POSITIONS = MAX_BEAM * BRANCHES
_NO_KEY = 2**31 - 1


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
def descend(quads: NDArray, centres: NDArray, norms: NDArray, roots: int, beam: int, words: NDArray) -> None:
    """Fill each row of `words`, nearest first, by following the `beam` nearest branches of each level."""
    nodes, parents = scratch(MAX_BEAM, np.int64), scratch(MAX_BEAM, np.int64)
    keys = scratch(_POSITIONS, np.int32)
    for row in range(len(quads)):
        width = roots
        for at in range(width):
            nodes[at] = at
        while nodes[0] < len(centres):
            for at in range(width):
                parent = parents[at] = nodes[at]
                for branch in range(0, BRANCHES, LANES):
                    dots = dot_rows(quads[row], centres, parent * BRANCHES + branch)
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
    descriptors: NDArray,
    quads: NDArray,
    words: NDArray,
    directions: NDArray,
    thresholds: NDArray,
    signatures: NDArray,
) -> None:
    """Set a bit for each direction along which a descriptor lies beyond its word's threshold.

    The directions have entries of -1 and 1, which are stored as 0 and 1 to suit the byte product.
    `quads` is `descriptors` viewed as int32.
    """
    projected = scratch(BITS, np.int32)
    for row in range(len(descriptors)):
        sums = splat(np.int32(0))
        for column in range(0, LENGTH, LANES):
            sums += load(descriptors, row * LENGTH + column, np.int32)
        for bit in range(0, BITS, LANES):
            dots = dot_rows(quads[row], directions, bit)
            store(projected, bit, dots + dots - lane_sum(sums))
        for choice in range(words.shape[1]):
            signature = 0
            for bit in range(0, BITS, LANES):
                limits = load(thresholds, words[row, choice] * BITS + bit, np.int32)
                signature |= lane_bits(load(projected, bit) > limits) << bit
            signatures[row, choice] = signature

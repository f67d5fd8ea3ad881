"""A vocabulary tree [1]_ with Hamming embedding [2]_.

The tree is k-means applied again within each cluster, and its leaves are the words. A descriptor's
signature says where in its word's cell it lies: bit ``i`` is set if ``p_i . descriptor > p_i . centre``,
for 64 orthogonal directions ``p_i``. The paper's thresholds are medians, which take many samples a word.
A centre that is shrunk towards its parent serves with a handful.

A node is a block of centres, one for each branch. The tree is complete and so needs no links: the first
`roots` nodes are the top level, and branch ``b`` of node ``n`` leads to node ``roots + BRANCHES * n + b``.
Numbers past the last node are the words.

References
----------
.. [1] D. Nistér and H. Stewénius, "Scalable recognition with a vocabulary tree", CVPR 2006.
.. [2] H. Jégou, M. Douze and C. Schmid, "Hamming embedding and weak geometric consistency for large
   scale image search", ECCV 2008.

"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.match.l2 import squared_norms
from whatwhere.learning.kmeans_uint8 import (
    BLOCK_ROWS,
    LENGTH,
    QUADS,
    Clusters,
    dot_rows,
    interleave,
    kmeans,
    validated,
)
from whatwhere.simd import in_parallel, inline, kernel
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
from whatwhere.words.index.arrays import NamedArrays

BRANCHES = BLOCK_ROWS
BITS = 64  # of a signature
MAX_BEAM = 16

# A key is a cost with a position in its low byte, so the least key names the nearest branch.
_POSITIONS = MAX_BEAM * BRANCHES
_NO_KEY = 2**31 - 1

#: Training looks at no more descriptors than this (128 MB), which give the largest vocabulary.
MAX_SAMPLE = 2**20

_SAMPLES_PER_WORD = 8
_MIN_BRANCH_SAMPLE = 2**15  # A crowded branch is trained on a sample, which bounds its time.
_ROUNDS = 5  # of k-means, at each node
_SHRINKAGE = 1  # the weight of a centre's parent, in samples
_BEAM = 3  # branches followed at each level
_MAX_ROOTS = 6  # Every descriptor visits them all.


class Words(NamedTuple):
    """For each descriptor its nearest words, best first, and its signature within each."""

    words: NDArray[np.uint32]  # (N, choices)
    signatures: NDArray[np.uint64]  # (N, choices)


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary(NamedArrays):
    """Turns SIFT descriptors into words and signatures. Its length is the number of words.

    Get one from `train`, or from `from_arrays` with what `to_arrays` gave.
    """

    DTYPES: ClassVar = {
        "centres": np.int32,
        "norms": np.int32,
        "directions": np.int32,
        "thresholds": np.int16,
    }

    centres: NDArray[np.int32]  # one block for each node
    norms: NDArray[np.int32]  # the squared length of each centre
    directions: NDArray[np.int32]  # in blocks, like the centres
    thresholds: NDArray[np.int16]  # one row for each word

    def __post_init__(self) -> None:
        roots, depth = _shape_of(len(self))
        nodes = roots * (BRANCHES**depth - 1) // (BRANCHES - 1)
        self._require_shapes(
            centres=(nodes, QUADS, BRANCHES),
            norms=(nodes * BRANCHES,),
            directions=(BITS // BRANCHES, QUADS, BRANCHES),
            thresholds=(roots * BRANCHES**depth, BITS),
        )

    def __len__(self) -> int:
        return len(self.thresholds)

    def __repr__(self) -> str:
        return f"Vocabulary({len(self)} words)"

    @staticmethod
    def size_for(descriptor_count: int) -> int:
        """How many words `train` makes of so many descriptors. It tells when to train again."""
        roots, depth = _shape_of(min(descriptor_count, MAX_SAMPLE) // _SAMPLES_PER_WORD)
        return roots * BRANCHES**depth

    @classmethod
    def train(cls, descriptors: NDArray[np.uint8], seed: int = 0) -> Self:
        """Learn words from (N, 128) SIFT descriptors: at least one, and `MAX_SAMPLE` are enough."""
        return cls._train(descriptors, cls.size_for(len(descriptors)), seed)

    @classmethod
    def train_top(cls, descriptors: NDArray[np.uint8], size: int) -> Self:
        """The top level of a tree of `size` words, which `size_for` gave. It starts a training in parts.

        Unless it has `size` words already, give each word a `train_branch`, and join them with `grafted`.
        """
        return cls._train(descriptors, _shape_of(size)[0] * BRANCHES)

    def train_branch(self, word: int, descriptors: NDArray[np.uint8], size: int) -> Self:
        """The tree below a `word` of this top level, from the descriptors that it quantises to that word."""
        words = size // len(self)
        if not len(descriptors):
            descriptors = self.centres[word // BRANCHES, :, word % BRANCHES].copy().view(np.uint8)[None]
        return self._train(descriptors, words, most=max(_SAMPLES_PER_WORD * words, _MIN_BRANCH_SAMPLE))

    def grafted(self, branches: Sequence[Self]) -> Self:
        """This top level with one of the `branches` below each of its words."""
        if len(branches) != len(self):
            raise ArgumentError(
                f"a top level of {len(self)} words needs as many branches, got {len(branches)}"
            )
        depth = _shape_of(len(branches[0]))[1]
        levels = list(pairwise((BRANCHES**level - 1) // (BRANCHES - 1) for level in range(depth + 1)))
        nodes = [(branch, start, stop) for start, stop in levels for branch in branches]
        centres = [branch.centres[start:stop] for branch, start, stop in nodes]
        norms = [branch.norms[BRANCHES * start : BRANCHES * stop] for branch, start, stop in nodes]
        return type(self)(
            np.concatenate([self.centres, *centres]),
            np.concatenate([self.norms, *norms]),
            self.directions,
            np.concatenate([branch.thresholds for branch in branches]),
        )

    @classmethod
    def _train(cls, descriptors: NDArray[np.uint8], size: int, seed: int = 0, most: int = MAX_SAMPLE) -> Self:
        random = np.random.default_rng(seed)
        directions = _random_directions(random)
        if len(descriptors) > most:
            descriptors = descriptors[np.sort(random.choice(len(descriptors), most, replace=False))]
        centres = _grow_tree(descriptors, *_shape_of(size), seed)
        thresholds = np.einsum("wd,bd->wb", centres[-size:].astype(np.int16), directions)
        signs = (directions > 0).astype(np.uint8)
        return cls(interleave(centres), squared_norms(centres), interleave(signs), thresholds)

    def quantise(self, descriptors: NDArray[np.uint8], choices: int = 1) -> Words:
        """Give each of (N, 128) descriptors its nearest `choices` words, of 16 at most."""
        if not 1 <= choices <= MAX_BEAM:
            raise ArgumentError(f"choices must be in 1..{MAX_BEAM}, got {choices}")
        descriptors = validated(descriptors)
        quads = descriptors.view(np.int32)
        words, signatures = (np.empty((len(quads), choices), dtype) for dtype in (np.uint32, np.uint64))
        _descend(quads, self.centres, self.norms, _shape_of(len(self))[0], max(choices, _BEAM), words)
        _hamming_embed(descriptors, quads, words, self.directions, self.thresholds, signatures)
        return Words(words, signatures)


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
def _descend(quads: NDArray, centres: NDArray, norms: NDArray, roots: int, beam: int, words: NDArray) -> None:
    """Fill each row of the (N, choices) `words`, nearest first, by a beam search down the tree.

    `quads` holds the N descriptors viewed as int32. `centres` and `norms` are the vocabulary's.
    """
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
def _hamming_embed(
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


def _shape_of(words: int) -> tuple[int, int]:
    """The top-level nodes and the depth of the largest tree within so many words, or of the smallest."""
    depth = 1
    while BRANCHES ** (depth + 1) <= words:
        depth += 1
    return min(max(words // BRANCHES**depth, 1), _MAX_ROOTS), depth


def _grow_tree(descriptors: NDArray[np.uint8], roots: int, depth: int, seed: int) -> NDArray[np.uint8]:
    """The centres of all levels, from the top down."""
    cluster = partial(kmeans, seed=seed, rounds=_ROUNDS, shrinkage=_SHRINKAGE)
    groups, level = [np.arange(len(descriptors))], [cluster(descriptors, roots * BRANCHES)]
    centres = [level[0].centres]
    for _ in range(depth - 1):
        groups = [
            part for group, clusters in zip(groups, level, strict=True) for part in _divide(group, clusters)
        ]
        level = in_parallel(lambda group: cluster(descriptors.take(group, axis=0), BRANCHES), groups)
        centres += [clusters.centres for clusters in level]
    return np.concatenate(centres)


def _divide(group: NDArray, clusters: Clusters) -> list[NDArray]:
    """The members of each cluster. An empty one borrows a member, since every node needs centres."""
    parts = (group[clusters.owners == centre] for centre in range(len(clusters.centres)))
    return [part if len(part) else group[:1] for part in parts]


def _random_directions(random: np.random.Generator) -> NDArray[np.int16]:
    """(BITS, LENGTH) orthogonal rows of -1 and 1: part of a Hadamard matrix, shuffled and flipped."""
    rows, columns = random.permutation(LENGTH)[:BITS], random.permutation(LENGTH)
    flips = np.bitwise_count(rows[:, None] & columns) + random.integers(2, size=LENGTH)
    return np.where(flips % 2, -1, 1).astype(np.int16)

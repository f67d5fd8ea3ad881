"""A vocabulary tree [1]_ with Hamming embedding [2]_.

The tree is k-means applied again within each cluster, and its leaves are the words. A descriptor's
signature says where in its word's cell it lies: bit ``i`` is set if ``p_i . descriptor > p_i . centre``,
for 64 orthogonal directions ``p_i``. The paper's thresholds are medians, which take many samples a word.
A centre that is shrunk towards its parent serves with a handful.

References
----------
.. [1] D. Nistér and H. Stewénius, "Scalable recognition with a vocabulary tree", CVPR 2006.
.. [2] H. Jégou, M. Douze and C. Schmid, "Hamming embedding and weak geometric consistency for large
   scale image search", ECCV 2008.
"""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.neighbours import squared_norms
from whatwhere.simd import in_parallel
from whatwhere.words.arrays import NamedArrays
from whatwhere.words.blocks import LENGTH, QUADS, interleave, validated
from whatwhere.words.descent import BITS, BRANCHES, MAX_BEAM, descend, sign
from whatwhere.words.kmeans import Clusters, kmeans

#: Training looks at no more descriptors than this (128 MB), which give the largest vocabulary.
MAX_SAMPLE = 2**20

_SAMPLES_PER_WORD = 8
_ROUNDS = 5
_SHRINKAGE = 1
_BEAM = 3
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

    centres: NDArray[np.int32]  # a block a node
    norms: NDArray[np.int32]  # the squared length of each centre
    directions: NDArray[np.int32]  # blocks too
    thresholds: NDArray[np.int16]  # a row a word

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
        random = np.random.default_rng(seed)
        directions = _random_directions(random)
        if len(descriptors) > MAX_SAMPLE:
            descriptors = descriptors[np.sort(random.choice(len(descriptors), MAX_SAMPLE, replace=False))]
        size = cls.size_for(len(descriptors))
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
        descend(quads, self.centres, self.norms, _shape_of(len(self))[0], max(choices, _BEAM), words)
        sign(descriptors, quads, words, self.directions, self.thresholds, signatures)
        return Words(words, signatures)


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

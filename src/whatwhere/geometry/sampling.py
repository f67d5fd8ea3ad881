"""Drawing minimal samples, the best matches first.

After Chum and Matas, "Matching with PROSAC", CVPR 2005: samples come from a growing pool of the best
matches. Here every other sample is drawn from all of them instead. A misleading order then wastes only
half of the trials, and cannot hide a model from the search.
"""

import math

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.table import U, V, X, Y
from whatwhere.simd import inline

_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)  # Knuth's MMIX
_HALF_WORD = np.uint64(32)


@inline
def draw(table: NDArray, pool: int, state: np.uint64, sample: NDArray, size: int) -> np.uint64:
    """Copy `size` of the first `pool` matches into `sample`, and return the generator's next state.

    One may come twice. That is rare, and `is_degenerate` drops the sample.
    """
    for place in range(size):
        state = state * _MULTIPLIER + _INCREMENT
        match = (state >> _HALF_WORD) * np.uint64(pool) >> _HALF_WORD
        sample[X, place], sample[Y, place] = table[X, match], table[Y, match]
        sample[U, place], sample[V, place] = table[U, match], table[V, match]
    return state


@inline
def trials_needed(inlier_share: float, size: int, confidence: float) -> float:
    """How many trials it takes to draw a sample of inliers only, with that `confidence`."""
    return math.log1p(-confidence) / math.log1p(-(min(inlier_share, 0.9) ** size))

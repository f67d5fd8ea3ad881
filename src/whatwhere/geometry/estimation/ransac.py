"""LO-RANSAC with MSAC scoring and PROSAC-like sampling: one loop, compiled for each model.

The loop is that of Fischler and Bolles, "Random sample consensus", CACM 1981. A new best sample is optimised
locally by reweighted least squares under a shrinking threshold, after Lebeda, Matas and Chum, "Fixing the
locally optimized RANSAC", BMVC 2012. The final refinement scales its weights to the inliers' noise.

As in Chum and Matas, "Matching with PROSAC", CVPR 2005, samples come from a growing pool of the best matches.
Unlike there, every other sample is drawn from all matches, so a misleading order wastes only half of the
trials and cannot hide a model.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.estimation.degeneracy import is_degenerate
from whatwhere.geometry.estimation.match_table import U, V, X, Y
from whatwhere.geometry.estimation.models import Model
from whatwhere.geometry.estimation.msac import msac_score, reweight
from whatwhere.geometry.transforms import NO_MATRIX, write_matrix
from whatwhere.simd import inline, kernel

_MULTIPLIER, _INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)  # Knuth's MMIX
_HALF_WORD = np.uint64(32)
_BATCH = 16  # samples, of which only the best is worth refining
_LOCAL_CUTOFFS = (3.0, 2.0, 1.3)  # of the weights in each round, in thresholds
_FINAL_ROUNDS = 4
_FINAL_CUTOFF = 4.5  # in root mean square errors of the inliers


@cache
def lo_ransac(model: Model) -> Callable[..., None]:
    """The kernel for one model.

    It takes a match `table` of `count` matches, and `sample`, a scratch table for a minimal sample. It writes
    the best (3, 3) matrix to `result`, and leaves a nonzero weight only on its inliers.
    """
    size, solve_minimal, refine = model

    @kernel
    def ransac(
        table: NDArray,
        count: int,
        threshold: float,
        confidence: float,
        max_trials: int,
        seed: int,
        stride: int,
        sample: NDArray,
        result: NDArray,
    ) -> None:
        best = best_sample = NO_MATRIX
        best_score = best_sample_score = noise = 0.0
        state, trial, trials = np.uint64(seed), 0, float(max_trials)
        pool = min(4.0 * size, count)
        growth = (count / pool) ** (1 / max_trials)  # Each doubling of the pool gets as many trials.
        while trial < trials:
            score_before = best_sample_score
            for _ in range(min(_BATCH, max_trials - trial)):
                trial, pool = trial + 1, pool * growth
                state = _draw_sample(
                    table, min(int(pool), count) if trial % 2 else count, state, sample, size
                )
                if not is_degenerate(sample, size, threshold):
                    matrix = solve_minimal(sample)
                    sample_score = msac_score(table, matrix, threshold, best_sample_score, stride)
                    if sample_score > best_sample_score:
                        best_sample, best_sample_score = matrix, sample_score
            if best_sample_score == score_before:
                continue

            matrix = best_sample
            for cutoff in _LOCAL_CUTOFFS:
                reweight(table, matrix, cutoff * threshold)
                matrix = refine(table, count)
            matrix_score = msac_score(table, matrix, threshold, 0.0, stride)
            if matrix_score < best_sample_score:
                matrix, matrix_score = best_sample, best_sample_score
            if matrix_score > best_score:
                best, best_score = matrix, matrix_score
                inliers, noise = reweight(table, best, threshold)
                trials = min(trials, _required_trials(inliers / count, size, confidence))

        matrix = best
        for _ in range(_FINAL_ROUNDS):
            reweight(table, matrix, _FINAL_CUTOFF * noise)
            matrix = refine(table, count)
        if msac_score(table, matrix, threshold, 0.0, stride) > 0.9 * best_score:  # Refinement can diverge.
            best = matrix
        reweight(table, best, threshold)
        write_matrix(result, best)

    return ransac


@inline
def _draw_sample(table: NDArray, pool: int, state: np.uint64, sample: NDArray, size: int) -> np.uint64:
    """Copy `size` of the first `pool` matches into `sample`, and return the generator's next state.

    A match may be drawn twice. That is rare, and `is_degenerate` drops the sample.
    """
    for place in range(size):
        state = state * _MULTIPLIER + _INCREMENT
        match = (state >> _HALF_WORD) * np.uint64(pool) >> _HALF_WORD
        sample[X, place], sample[Y, place] = table[X, match], table[Y, match]
        sample[U, place], sample[V, place] = table[U, match], table[V, match]
    return state


@inline
def _required_trials(inlier_ratio: float, size: int, confidence: float) -> float:
    """How many trials it takes to draw a sample of inliers only, with that `confidence`."""
    return math.log1p(-confidence) / math.log1p(-(min(inlier_ratio, 0.9) ** size))

"""The one robust loop, compiled for each model.

Fischler and Bolles, "Random sample consensus", CACM 1981. Each sample that beats all before it is
refined by reweighted least squares under a shrinking threshold, after Lebeda, Matas and Chum, "Fixing
the locally optimized RANSAC", BMVC 2012.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from whatwhere.geometry.degeneracy import is_degenerate
from whatwhere.geometry.matrices import NO_MATRIX, Matrix, write_matrix
from whatwhere.geometry.models import Model
from whatwhere.geometry.sampling import draw, trials_needed
from whatwhere.geometry.scoring import reweigh, score
from whatwhere.simd import inline, kernel

# The cutoff of the weights in each round, in thresholds.
_LOCAL_CUTOFFS = np.array([4.0, 3.0, 2.0, 1.5])
_FINAL_CUTOFFS = np.array([1.5] * 6)


@cache
def robust_loop(model: Model) -> Callable[..., float]:
    """A kernel that writes the best matrix for a table of matches, and returns its score.

    It leaves a positive weight on the inliers only.
    """
    size, propose, refine = model

    @inline
    def optimise(table: NDArray, matrix: Matrix, threshold: float, cutoffs: NDArray) -> Matrix:
        for cutoff in cutoffs:
            reweigh(table, matrix, cutoff * threshold)
            matrix = refine(table, table.shape[1])
        return matrix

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
    ) -> float:
        best, best_score, best_sample_score = NO_MATRIX, 0.0, 0.0
        state, trial, trials = np.uint64(seed), 0, float(max_trials)
        pool = min(4.0 * size, count)
        growth = (count / pool) ** (1 / max_trials)  # Each doubling of the pool gets as many trials.
        while trial < trials:
            trial, pool = trial + 1, pool * growth
            state = draw(table, min(int(pool), count) if trial % 2 else count, state, sample, size)
            if is_degenerate(sample, size, threshold):
                continue
            matrix = propose(sample)
            sample_score = score(table, matrix, threshold, best_sample_score, stride)
            if sample_score <= best_sample_score:
                continue

            best_sample_score = sample_score
            if sample_score > best_score:
                best, best_score = matrix, sample_score
            matrix = optimise(table, matrix, threshold, _LOCAL_CUTOFFS)
            optimised_score = score(table, matrix, threshold, 0.0, stride)
            if optimised_score > best_score:
                best, best_score = matrix, optimised_score
            trials = min(trials, trials_needed(best_score / count, size, confidence))

        polished = optimise(table, best, threshold, _FINAL_CUTOFFS)
        if score(table, polished, threshold, 0.0, stride) > 0.9 * best_score:
            best = polished
        reweigh(table, best, threshold)
        write_matrix(result, best)
        return best_score

    return ransac

"""A low-rank approximation of a linear window, which quickly rejects most windows before the exact one runs.

The channels are projected to eight, chosen for the least squared error in each cell's part of the margin.
Felzenszwalb, Girshick and McAllester ("Cascade object detection with deformable part models", CVPR 2010)
do so with the features' principal components.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.sliding_window.correlation import SUMS
from whatwhere.storage.models import expect, expect_array, is_number, storable, weights_are_bounded

_MAX_WINDOWS = 200  # positives, and as many negatives
_SLACK_DEVIATIONS = 4.0  # The slack is this many standard deviations above the mean error on those.
_RIDGE = 1e-5


@storable("sketch")
@dataclass(frozen=True, eq=False)
class LowRankPrefilter:
    """(channels, 8) `shares` project the planes. There, `weights` rarely underrate a margin by `slack`."""

    shares: NDArray[np.float32]
    weights: NDArray[np.float32]
    slack: float

    def __post_init__(self) -> None:
        expect_array(self.shares, np.float32, None, SUMS)
        expect_array(self.weights, np.float32, SUMS, None, None)
        expect(
            weights_are_bounded(self.shares, self.weights) and is_number(self.slack), "a sketch is moderate"
        )

    @classmethod
    def of(cls, weights: NDArray, positives: NDArray, negatives: NDArray) -> Self:
        """For (channels, rows, columns) `weights`, from the windows that they were learned on."""
        flat = weights.reshape(len(weights), -1).astype(float)
        samples = [each[:: len(each) // _MAX_WINDOWS + 1] for each in (positives, negatives)]
        cells = np.concatenate(samples).reshape(-1, *flat.shape).transpose(1, 0, 2).reshape(len(flat), -1)
        moments = cells.astype(float) @ cells.T / cells.shape[1]
        root = np.linalg.cholesky(moments + _RIDGE * np.eye(len(flat))).T
        axes = np.linalg.eigh(root @ flat @ flat.T @ root.T)[1][:, -SUMS:]
        axes *= np.copysign(1, axes.sum(axis=0))
        # Rounding hides how BLAS split its sums.
        shares, low_rank = np.linalg.solve(root, axes).round(4), (axes.T @ root @ flat).round(6)
        errors = [each @ (flat - shares @ low_rank).ravel() for each in samples]
        slack = max(each.mean() + _SLACK_DEVIATIONS * each.std() for each in errors)
        low_rank = low_rank.reshape(SUMS, *weights.shape[1:])
        return cls(shares.astype(np.float32, "C"), low_rank.astype(np.float32, "C"), round(float(slack), 3))

"""A rough and quick copy of a linear window, which rules out most windows before the true one sees them.

A window's many channels are blended into eight, chosen so that weights on those alone give the least
squared error of each cell's part in the margin. Felzenszwalb, Girshick and McAllester ("Cascade object
detection with deformable part models", CVPR 2010) do so with the features' principal components.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.detectors.sliding_window.correlation import SUMS
from whatwhere.storage.models import are_moderate, expect, expect_array, is_number, storable

_MOST_WINDOWS = 200  # of either kind
_SPREADS = 4.0  # of the errors on those windows, which make the slack
_RIDGE = 1e-5


@storable("sketch")
@dataclass(frozen=True, eq=False)
class Sketch:
    """(channels, 8) `shares` blend the planes. On those, `weights` hardly ever fall short by `slack`."""

    shares: NDArray[np.float32]
    weights: NDArray[np.float32]
    slack: float

    def __post_init__(self) -> None:
        expect_array(self.shares, np.float32, None, SUMS)
        expect_array(self.weights, np.float32, SUMS, None, None)
        expect(are_moderate(self.shares, self.weights) and is_number(self.slack), "a sketch is moderate")

    @classmethod
    def of(cls, weights: NDArray, positives: NDArray, negatives: NDArray) -> Self:
        """For (channels, rows, columns) `weights`, from the windows that they were learned on."""
        flat = weights.reshape(len(weights), -1).astype(float)
        samples = [each[:: len(each) // _MOST_WINDOWS + 1] for each in (positives, negatives)]
        cells = np.concatenate(samples).reshape(-1, *flat.shape).transpose(1, 0, 2).reshape(len(flat), -1)
        moments = cells.astype(float) @ cells.T / cells.shape[1]
        root = np.linalg.cholesky(moments + _RIDGE * np.eye(len(flat))).T
        axes = np.linalg.eigh(root @ flat @ flat.T @ root.T)[1][:, -SUMS:]
        axes *= np.copysign(1, axes.sum(axis=0))
        # Rounding hides how BLAS split its sums.
        shares, rough = np.linalg.solve(root, axes).round(4), (axes.T @ root @ flat).round(6)
        errors = [each @ (flat - shares @ rough).ravel() for each in samples]
        slack = max(each.mean() + _SPREADS * each.std() for each in errors)
        rough = rough.reshape(SUMS, *weights.shape[1:])
        return cls(shares.astype(np.float32, "C"), rough.astype(np.float32, "C"), round(float(slack), 3))

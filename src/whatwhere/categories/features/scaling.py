"""Normalising a feature's vectors for a classifier. Labels play no part in this."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.categories.features.subspaces import principal_axes
from whatwhere.metrics.distances import similarities
from whatwhere.storage.models import expect, expect_array, storable

_MIN_VARIATION = 1e-5  # relative to the vectors' length. Less is rounding error.


@storable("scaling")
@dataclass(frozen=True, eq=False)
class Scaling:
    """``(x - origin) / unit``, of the square roots of ``x`` if `roots`, and along the `axes` if any."""

    roots: bool
    origin: NDArray[np.float32]
    unit: float
    axes: NDArray[np.float32] | None = None

    def __post_init__(self) -> None:
        expect_array(self.origin, np.float32, None)
        expect(0 < self.unit < np.inf, "the unit is positive")
        if self.axes is not None:
            expect_array(self.axes, np.float32, None, len(self.origin))

    @classmethod
    def fit(cls, vectors: NDArray, *, roots: bool, centred: bool, dimensions: int | None = None) -> Self:
        """The scaling that gives the vectors a mean squared length of 1, and keeps `dimensions` principal
        axes.
        """
        rows = np.sqrt(vectors) if roots else vectors
        mean = rows.mean(axis=0, dtype=np.float64) * centred
        square = np.einsum("ij,ij", rows, rows, dtype=np.float64) / len(rows)
        unit = np.sqrt(max(square - np.square(mean).sum(), _MIN_VARIATION**2 * square)) or 1
        axes = None if dimensions is None else principal_axes(rows, dimensions)[1]
        return cls(roots, mean.astype(np.float32), float(unit), axes)

    def __call__(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        rows = (np.sqrt(vectors) if self.roots else vectors) - self.origin
        rows /= self.unit
        return rows if self.axes is None else similarities(rows, self.axes)

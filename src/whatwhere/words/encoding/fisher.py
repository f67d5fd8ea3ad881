"""Improved Fisher vectors: the gradient of the descriptors' log-likelihood under a Gaussian mixture.

With ``z = (x - mean) / deviation`` and the posterior ``p`` of a component of weight ``w``, the vector holds
``sum(p z) / sqrt(w)`` for every component, and then ``sum(p (z^2 - 1)) / sqrt(2 w)``. Each value's signed
square root is taken, and the whole scaled to length 1, which suits it to a linear classifier.

Perronnin, Sánchez and Mensink, "Improving the Fisher kernel for large-scale image classification", ECCV 2010.
Positions: Sánchez, Perronnin and de Campos, "Modeling the spatial layout of images beyond spatial pyramids",
Pattern Recognition Letters 33(16), 2012.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.lazy import cached_property
from whatwhere.learning.assignment import summed
from whatwhere.learning.blas import serial_blas
from whatwhere.learning.gmm import Mixture, complete_powers, powers_width, split_moments
from whatwhere.learning.matmul import Affine
from whatwhere.storage.models import expect, expect_array, storable
from whatwhere.validation import check_positive_fraction, check_whole
from whatwhere.words.encoding.descriptors import Described, Size, pictures_of, positions_of, rows_of, sample
from whatwhere.words.encoding.spatial_pyramid import (
    all_cells,
    encoded_length,
    finest_cells,
    signed_power,
    unit_length,
)

_MAX_COMPONENTS = 1024
_MAX_WIDTH = 4096
_SAMPLES_PER_COMPONENT = 500


@storable("fisher codebook")
@dataclass(frozen=True, eq=False)
class FisherCodebook:
    """A mixture over ``(descriptor - mean) @ projection``, with ``(x, y)`` appended if `positions` is set."""

    mean: NDArray[np.float32]
    projection: NDArray[np.float32]
    mixture: Mixture
    levels: int = 0
    positions: bool = False
    power: float = 0.5

    def __post_init__(self) -> None:
        expect_array(self.mean, np.float32, None)
        expect(isinstance(self.mixture, Mixture) and self.projection.size, "there is a mixture to project to")
        dimensions = self.mixture.means.shape[1] - 2 * bool(self.positions)
        expect_array(self.projection, np.float32, len(self.mean), dimensions)
        check_positive_fraction("power", self.power)
        expect(self.length, "the encoding has values")

    @classmethod
    def train(
        cls,
        descriptors: Described | Iterable[Described],
        components: int = 64,
        *,
        dimensions: int = 64,
        levels: int = 0,
        positions: bool = False,
        power: float = 0.5,
        seed: int = 0,
    ) -> Self:
        """Fit the principal axes and the mixture to a sample of the descriptors.

        Parameters
        ----------
        descriptors : Features, (N, D) array, or a list of them
        components : int
            The number of Gaussians.
        dimensions : int
            How many principal axes are kept, at most.
        levels : int
            Of the spatial pyramid. Each cell is normalised by itself.
        positions : bool
            Append each descriptor's position, which captures layout and hardly lengthens the vector.
        power : float
            The exponent of the signed power. 1 leaves the values as they are.
        seed : int
        """
        check_whole("components", components, 1, _MAX_COMPONENTS)
        check_whole("dimensions", dimensions, 1, _MAX_WIDTH)
        check_positive_fraction("power", power)
        rows, places = sample(pictures_of(descriptors), components * _SAMPLES_PER_COMPONENT, seed, positions)
        check_whole("the length of a descriptor", rows.shape[1], 1, _MAX_WIDTH)
        dimensions = min(dimensions, rows.shape[1])
        encoded_length(levels, 2 * components * dimensions)
        mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred = rows - mean
        projection = _principal_axes(centred, dimensions)
        points = Affine(projection)(centred)[:, :dimensions]
        points = points if places is None else np.hstack([points, _standardised_positions(places)])
        return cls(mean, projection, Mixture.fit(points, components), levels, bool(positions), power)

    @property
    def length(self) -> int:
        """The number of values in an encoding."""
        return encoded_length(self.levels, 2 * self.mixture.means.size)

    def encode(self, features: Described, size: Size | None = None) -> NDArray[np.float32]:
        """The unit vector of a picture whose ``(width, height)`` is `size`. No descriptors give zeros."""
        rows = rows_of(features, len(self.mean))
        if not len(rows):
            return np.zeros(self.length, np.float32)
        cells, (count, dimensions) = finest_cells(features, size, self.levels), self.mixture.means.shape
        places = _standardised_positions(positions_of(features, size)) if self.positions else None

        def gather(batch: slice) -> NDArray:
            powers = self._project(rows[batch], powers_width(dimensions))
            if places is not None:
                powers[:, dimensions - 2 : dimensions] = places[batch]
            complete_powers(powers, dimensions)
            codes = self.mixture.posteriors(powers)
            codes = codes.in_cells(cells[batch], count) if self.levels else codes
            return codes.sums(powers, 4**self.levels * count)

        moments = all_cells(summed(gather, len(rows)), self.levels)
        gradients = self._gradients(*split_moments(moments.reshape(len(moments), count, -1), dimensions))
        return unit_length(unit_length(signed_power(gradients, self.power)).ravel())

    def _gradients(self, sums: NDArray, squares: NDArray, sizes: NDArray) -> NDArray[np.float32]:
        """A row for each cell, from its (K, D) sums of ``p x`` and ``p x^2``, and (K, 1) sums of ``p``."""
        weights, means, variances = self.mixture.weights[:, None], self.mixture.means, self.mixture.variances
        offsets = sums - sizes * means
        spreads = squares - means * (sums + offsets) - sizes * variances
        both = offsets / np.sqrt(weights * variances), spreads / (np.sqrt(2 * weights) * variances)
        return np.concatenate(both, axis=1).reshape(len(sizes), -1)

    @cached_property
    def _project(self) -> Affine:
        return Affine(self.projection, -np.einsum("i,ij", self.mean, self.projection, dtype=np.float64))


def _standardised_positions(places: NDArray[np.float32]) -> NDArray[np.float32]:
    """Positions in 0..1, shifted and scaled so that uniform ones have mean 0 and variance 1."""
    return (places - np.float32(0.5)) * np.float32(12**0.5)


def _principal_axes(centred: NDArray[np.float32], count: int) -> NDArray[np.float32]:
    """As columns, all scaled alike so that the mean variance along them is 1."""
    with serial_blas(with_scipy=False):
        variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(centred))
    spread = np.sqrt(max(variances[-count:].mean(), 0)) or 1
    return np.ascontiguousarray(axes[:, ::-1][:, :count] / spread, np.float32)

"""Comparing pictures from different sensors, by the orientation of their edges without its sign.

Between a thermal and a visible picture, or a map and a photo, few edges are shared, and those may run from
dark to light in one and from light to dark in the other. Small cells then say nothing. Larger blocks are
each sought over many shifts, and a pose is judged by how many fit best just where it puts them.

Y. Ye, L. Bruzzone, J. Shan, F. Bovolo and Q. Zhu, "Fast and robust matching for multimodal remote sensing
image registration", IEEE TGRS 57(11), 2019. Their channels of absolute gradients are replaced by the gradient
with its angle doubled, which is their first harmonic and needs only two.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from whatwhere.geometry import transform_points
from whatwhere.image.filters.gaussian import blurred
from whatwhere.lazy import cached_property
from whatwhere.verification.edge_cells import edge_field
from whatwhere.verification.overlap import Overlap
from whatwhere.verification.static_regions import shared_detail

#: A block agrees with a pose if it fits best within so many pixels of it.
INLIER_DISTANCE = 1.5

_FIXED_POINT = 8192  # Planes of int16 blur and warp fastest.
_POOLING, _SURROUND = 0.7, 4.0  # pixels
_MIN_SHARED = 0.6  # of a block
_MIN_ENERGY = 1e-4  # a mean squared orientation vector
_CLEAR_LINES, _LINE_GAIN = 1.5, 8
_FREE_INLIERS = 3
_BESIDE = np.outer(np.exp(1j * np.pi * np.arange(8) / 8), (-4, 4))  # shifts, as complex numbers
_MIN_OTHER_PEAK = 0.4  # of the pose's own


class BlockSizes(NamedTuple):
    """In pixels: the side of a square as large as the overlap, that of a block, and its largest shift."""

    overlap: int
    block: int
    reach: int


COARSE_BLOCKS, MIDDLE_BLOCKS, FINE_BLOCKS = (
    BlockSizes(112, 16, 8),
    BlockSizes(224, 20, 6),
    BlockSizes(400, 32, 8),
)


def orientation_field(
    edges: NDArray[np.float32], inside: NDArray[np.bool_], pooling: float
) -> NDArray[np.int16]:
    """An `edge_field` with its angles doubled and blurred by `pooling`, as (2, H, W). It is 0 outside."""
    x, y = edges[:, : len(inside)]
    weights = inside * np.float32(_FIXED_POINT)
    weights[[0, -1]] = weights[:, [0, -1]] = 0
    return np.array(
        [blurred((each * weights).astype(np.int16), pooling) for each in (x * x - y * y, 2 * x * y)]
    )


def without_surround(field: NDArray[np.int16], sigma: float) -> NDArray[np.float32]:
    """A field less its local mean. Unrelated pictures share a dominant direction, such as the vertical."""
    return np.array([plane - blurred(plane, sigma) for plane in field]) / np.float32(_FIXED_POINT)


def spectrum_of(fields: NDArray[np.float32], side: int) -> NDArray:
    """Of the last two axes, padded to a square. Unless it scales them, NumPy transforms in float64."""
    return np.fft.rfft2(fields, (side, side), norm="ortho")


def correlations(templates: NDArray[np.complex64], scenes: NDArray[np.complex64]) -> NDArray:
    """The circular correlations of fields, from their (..., 2, side, side // 2 + 1) spectra."""
    products = templates.conj() * scenes
    return np.fft.irfft2(products[..., 0, :, :] + products[..., 1, :, :], norm="ortho")


class BlockComparison:
    """An overlap, drawn from both pictures in its halfway frame, and where each block of a fits b best.

    Attributes
    ----------
    side : float
        That of a square as large as the overlap, in pixels of the frame.
    to_a : (3, 3) ndarray
        From the frame.
    centres, shifts : (N, 2) ndarray
        Of the blocks that show something in both pictures.
    surfaces : (N, 2 * reach + 1, 2 * reach + 1) ndarray
        Their correlations at every shift.
    """

    def __init__(self, overlap: Overlap, sizes: BlockSizes) -> None:
        self.overlap, self.sizes = overlap, sizes
        _, block, reach = sizes
        self.side = min(sizes.overlap, overlap.side)
        to_frame, size = overlap.frame(self.side, block, reach)
        self.to_a = overlap.to_a @ to_frame
        plane_a, in_a = overlap.a.view(self.to_a, size)
        plane_b, in_b = overlap.b.view(overlap.matrix @ self.to_a, size)
        self._edges = [edge_field(plane)[:, : size[1]] for plane in (plane_a, plane_b)]
        self._fields = of_a, of_b = [
            without_surround(orientation_field(edges, inside, _POOLING), _SURROUND) * inside
            for edges, inside in zip(self._edges, (in_a, in_b), strict=True)
        ]
        self._is_used = self._block_means(in_a & in_b) > _MIN_SHARED
        for field in self._fields:
            self._is_used &= self._block_means(field[0] ** 2 + field[1] ** 2) > _MIN_ENERGY

        window = block + 2 * reach
        blocks = sliding_window_view(of_a[:, reach:-reach, reach:-reach], (block, block), (1, 2))
        windows = sliding_window_view(of_b, (window, window), (1, 2))
        used = (np.moveaxis(each[:, ::block, ::block], 0, 2)[self._is_used] for each in (blocks, windows))
        surfaces = correlations(*(spectrum_of(each, window) for each in used))
        self.surfaces = np.ascontiguousarray(surfaces[:, : 2 * reach + 1, : 2 * reach + 1])
        self.centres = np.argwhere(self._is_used)[:, ::-1] * block + reach + (block - 1) / 2
        self.shifts = _peaks(self.surfaces) - reach

    def inliers(self, correction: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which blocks fit best where a correction, given in the frame, takes them."""
        errors = transform_points(correction, self.centres) - self.centres - self.shifts
        return np.hypot(*errors.T) < INLIER_DISTANCE

    def breadth(self, blocks: NDArray[np.bool_]) -> float:
        """The standard deviation of some blocks' agreeing detail from the line that fits it, in overlap
        sides.

        Their centres would not do, as one line may run between two rows of blocks.
        """
        _, block, reach = self.sizes
        chosen = np.zeros_like(self._is_used)
        chosen[self._is_used] = blocks
        of_a, of_b = (field[:, reach:-reach, reach:-reach] for field in self._fields)
        agreement = (of_a * of_b).sum(axis=0) * chosen.repeat(block, axis=0).repeat(block, axis=1)
        places = np.nonzero(agreement > _MIN_ENERGY)
        if not len(places[0]):
            return 0.0
        covariance = np.cov(places, aweights=agreement[places], bias=True)
        return math.sqrt(abs(np.linalg.eigvalsh(covariance)[0])) / self.side

    def corrected_by(self, correction: NDArray[np.float64]) -> Overlap | None:
        return self.overlap.under(self.overlap.matrix @ self.to_a @ correction @ np.linalg.inv(self.to_a))

    def _chance(self, correction: NDArray[np.float64]) -> float:
        """The share of inliers that a wrong pose would get.

        Lines of text or a facade's storeys fit anywhere along themselves, and give far more than noise does.
        So the inliers are also counted a little to either side of the pose, in each direction.
        """
        errors = (transform_points(correction, self.centres) - self.centres - self.shifts) @ (1, 1j)
        beside = abs(errors[:, None, None] - _BESIDE) < INLIER_DISTANCE
        in_noise = math.pi * INLIER_DISTANCE**2 / (2 * self.sizes.reach + 1) ** 2
        most = float(beside.sum(axis=(0, 2)).max())  # By luck alone, this is about one deviation too many.
        share = (most - math.sqrt(most)) / max(2 * len(errors), 1)
        # Where lines are clear, their ends and the fit's freedom along them give several times as many.
        return min(max(in_noise, share, _LINE_GAIN * (share - _CLEAR_LINES * in_noise)), 1)

    def significance(self, correction: NDArray[np.float64]) -> float:
        """How unlikely chance is to give so many inliers, as minus the natural logarithm.

        It is Chernoff's bound on the binomial tail. A few inliers are free, as the pose was fitted to them.
        """
        blocks, chance = len(self.centres), self._chance(correction)
        share = (np.count_nonzero(self.inliers(correction)) - _FREE_INLIERS) / max(blocks, 1)
        if share <= chance:
            return 0.0
        return blocks * (
            share * math.log(share / chance) + (1 - share) * math.log((1 - share) / (1 - chance))
        )

    @cached_property
    def ranks(self) -> NDArray[np.float64]:
        """For each block, the share of its shifts that fit worse than none. Chance spreads it from 0 to 1."""
        reach = self.sizes.reach
        return (self.surfaces < self.surfaces[:, reach, reach, None, None]).mean(axis=(1, 2))

    @cached_property
    def polarities(self) -> NDArray[np.float32]:
        """Each block's correlation of signed edges, unshifted: 1 in a copy, and -1 in a negative."""
        (ax, ay), (bx, by) = self._edges
        both, of_a, of_b = map(self._block_means, (ax * bx + ay * by, ax * ax + ay * ay, bx * bx + by * by))
        return (both / np.sqrt(of_a * of_b + 1e-6))[self._is_used]

    @cached_property
    def identical_shares(self) -> NDArray[np.float32]:
        """How much of each block shows the very same detail in both pictures, as a stamp on both would."""
        return self._block_means(shared_detail(self._edges)[0])[self._is_used]

    def other_peaks(self, count: int) -> list[NDArray[np.float64]]:
        """Corrections that shift the whole overlap to where it correlates nearly as well, best first."""
        side = -(-max(self._fields[0].shape) // 32) * 32
        surface = np.fft.fftshift(correlations(*(spectrum_of(field, side) for field in self._fields)))
        middle, reach = side // 2, self.sizes.reach
        own = surface[middle - 2 : middle + 3, middle - 2 : middle + 3].max()
        y, x = np.nonzero(surface[1:-1, 1:-1] > _MIN_OTHER_PEAK * own)
        around = np.array([surface[y + down, x + across] for down, across in np.ndindex(3, 3)])
        shifts = np.column_stack([x, y]) + 1 - middle
        is_peak = (around[4] >= around.max(axis=0)) & (np.hypot(*shifts.T) > reach / 2)
        best = shifts[is_peak][np.argsort(-around[4, is_peak], kind="stable")[:count]]
        return [np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64) for x, y in best]

    def _block_means(self, plane: NDArray) -> NDArray:
        _, block, reach = self.sizes
        inner = plane[reach:-reach, reach:-reach]
        rows = inner.reshape(-1, block, inner.shape[1]).sum(axis=1, dtype=np.float32)
        return rows.reshape(len(rows), -1, block).sum(axis=2) / block**2


def _peaks(surfaces: NDArray[np.float32]) -> NDArray[np.float64]:
    """The (N, 2) place of each surface's highest value, to a fraction of a pixel."""
    count, side, _ = surfaces.shape
    y, x = np.divmod(surfaces.reshape(count, side * side).argmax(axis=1), side)
    padded, each = np.pad(surfaces, ((0, 0), (1, 1), (1, 1)), "reflect"), np.arange(count)
    peak = padded[each, y + 1, x + 1]
    before = np.array([padded[each, y + 1, x], padded[each, y, x + 1]])
    after = np.array([padded[each, y + 1, x + 2], padded[each, y + 2, x + 1]])
    return np.column_stack([x, y]) + (0.5 * (after - before) / (2 * peak - before - after + 1e-9)).T

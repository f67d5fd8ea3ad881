"""Haralick's thirteen statistics of a co-occurrence matrix `p`.

All but two need only the distributions of a pair's greys `i` and `j`, of ``i + j`` and of ``|i - j|``. As `p`
is symmetric, the paper's HXY1 and HXY2 both equal twice the entropy of `i`. Entropies are in bits. The sum
variance is taken about the sum average, where the paper misprints the sum entropy. The fourteenth, the
maximal correlation coefficient, is unstable and customarily left out. `cooccurrence` cites the paper.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.texture.cooccurrence import ANGLES, count_pairs
from whatwhere.image import ImageLike
from whatwhere.simd import kernel


def haralick(
    image: ImageLike,
    distances: int | Sequence[int] = 1,
    levels: int = 256,
    *,
    by_direction: bool = False,
    mask: ImageLike | None = None,
) -> NDArray[np.float32]:
    """Haralick's texture features, from the four directions of `cooccurrence`.

    They are, in order: angular second moment, contrast, correlation, variance, inverse difference moment,
    sum average, sum variance, sum entropy, entropy, difference variance, difference entropy, and the two
    information measures of correlation. A direction without pairs gives zeros.

    Parameters
    ----------
    image, distances, levels, mask
        As for `cooccurrence`.
    by_direction : bool
        Give the 13 for each direction, rather than their means and then their ranges.

    Returns
    -------
    float32 ndarray
        26 values a distance, or 52 by direction.
    """
    counts = count_pairs(image, distances, ANGLES, levels, mask)
    features = _statistics(counts.reshape(-1, levels, levels)).reshape(*counts.shape[:2], -1)
    if not by_direction:
        features = np.stack([features.mean(axis=1), np.ptp(features, axis=1)], axis=1)
    return features.astype(np.float32).ravel()


def _statistics(matrices: NDArray[np.uint32]) -> NDArray[np.float64]:
    """A row for each symmetric matrix, of which `matrices` hold the upper triangles."""
    count, levels, _ = matrices.shape
    marginals, filled = np.zeros((count, 4, 2 * levels), np.uint32), np.empty(levels * levels // 2, np.uint32)
    marginals[:, 3, :levels] = matrices.diagonal(axis1=1, axis2=2)
    pairs, off_diagonal = np.empty(count), []
    for number, (counts, marginal) in enumerate(zip(matrices, marginals, strict=True)):
        found = _marginals(counts, marginal[0], marginal[1], marginal[2], filled)
        pairs[number] = np.add.reduce(marginal[1])
        twice = filled[:found] / (2 * pairs[number])
        off_diagonal.append((2 * twice.dot(twice), -2 * twice.dot(np.log2(twice))))  # Each occurs twice.
    off_squares, off_entropy = np.array(off_diagonal).T

    # The distributions of greys, sums and differences, and the diagonal.
    shares = marginals.swapaxes(0, 1) / np.multiply.outer((2, 1, 1, 1), np.maximum(pairs, 1))[..., None]
    values = np.arange(2.0 * levels)
    means = shares[:3] @ values
    variance, sum_variance, difference_variance = np.vecdot(shares[:3], (values - means[..., None]) ** 2)
    logarithms = np.log2(np.maximum(shares, 1e-30))
    grey_entropy, sum_entropy, difference_entropy, on_entropy = -np.vecdot(shares, logarithms)
    contrast, entropy = shares[2] @ values**2, on_entropy + off_entropy
    information = np.maximum(2 * grey_entropy - entropy, 0)
    statistics = [
        np.vecdot(shares[3], shares[3]) + off_squares,
        contrast,
        1 - contrast / np.maximum(2 * variance, 1e-30),  # Without variance there is no contrast either.
        variance,
        shares[2] @ (1 / (1 + values**2)),
        means[1],
        sum_variance,
        sum_entropy,
        entropy,
        difference_variance,
        difference_entropy,
        -information / np.maximum(grey_entropy, 1e-30),
        np.sqrt(1 - np.exp(-2 * information)),
    ]
    return (np.array(statistics) * (pairs > 0)).T


@kernel
def _marginals(counts: NDArray, greys: NDArray, sums: NDArray, differences: NDArray, filled: NDArray) -> int:
    """Add up the three distributions, and list the counts above the diagonal that are not zero."""
    found = 0
    for i in range(len(counts)):
        row, of_grey, of_sum = counts[i, i:], greys[i:], sums[2 * i :]
        total = 0
        for difference in range(len(row)):  # LLVM makes vectors of this, with a tail that stays in the row.
            of_grey[difference] += row[difference]
            of_sum[difference] += row[difference]
            differences[difference] += row[difference]
            total += row[difference]
        greys[i] += total
        for count in row[1:] if total else row[:0]:
            filled[np.uint64(found)] = count
            found += count != 0
    return found

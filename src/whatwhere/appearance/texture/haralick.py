"""Haralick's thirteen statistics of a co-occurrence matrix `p`.

All but two need only the distributions of a pair's greys `i` and `j`, of ``i + j`` and of ``|i - j|``. As `p`
is symmetric, the paper's HXY1 and HXY2 both equal twice the entropy of `i`. Entropies are in bits. The sum
variance is taken about the sum average, where the paper misprints the sum entropy. The fourteenth, the
maximal correlation coefficient, is unstable and customarily left out.

R. Haralick, K. Shanmugam and I. Dinstein, "Textural features for image classification", SMC 3(6), 1973.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.appearance.texture.cooccurrence import ANGLES, count_pairs
from whatwhere.image import ImageLike
from whatwhere.simd import kernel

_STATISTICS = 13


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
    image : path, bytes, Pillow image or array
    distances : int or several
    levels : int
        The greys are cut into this many equal ranges, 2 to 256.
    by_direction : bool
        Give the 13 for each direction, rather than their means and then their ranges.
    mask : picture of the same size, optional

    Returns
    -------
    float32 ndarray
        26 values a distance, or 52 by direction.
    """
    counts = count_pairs(image, distances, ANGLES, levels, mask)
    features = np.array([[_statistics(matrix) for matrix in matrices] for matrices in counts])
    if not by_direction:
        features = np.stack([features.mean(axis=1), np.ptp(features, axis=1)], axis=1)
    return features.astype(np.float32).ravel()


def _statistics(counts: NDArray[np.uint32]) -> list[float]:
    """Of the symmetric matrix whose upper triangle `counts` stands for."""
    levels = len(counts)
    tallies, filled = np.zeros((3, 2 * levels), np.uint32), np.empty(levels * levels // 2, np.uint32)
    filled = filled[: _marginals(counts, tallies[0], tallies[1], tallies[2], filled)]
    pairs = int(tallies[1].sum())
    if not pairs:
        return [0.0] * _STATISTICS
    greys, sums, differences = tallies / [[2 * pairs], [pairs], [pairs]]
    on_diagonal, off_diagonal = (
        counts.diagonal() / pairs,
        filled / (2 * pairs),
    )  # The latter each occur twice.

    values = np.arange(len(greys))
    contrast, variance, sum_variance = differences @ values**2, _variance(greys), _variance(sums)
    entropy, grey_entropy = _entropy(on_diagonal) + 2 * _entropy(off_diagonal), _entropy(greys)
    information = max(2 * grey_entropy - entropy, 0)
    return [
        float(on_diagonal @ on_diagonal + 2 * (off_diagonal @ off_diagonal)),
        contrast,
        1 - contrast / (2 * variance) if variance else 1,
        variance,
        differences @ (1 / (1 + values**2)),
        sums @ values,
        sum_variance,
        _entropy(sums),
        entropy,
        _variance(differences),
        _entropy(differences),
        -information / grey_entropy if grey_entropy else 0,
        np.sqrt(1 - np.exp(-2 * information)),
    ]


def _variance(shares: NDArray) -> float:
    values = np.arange(len(shares))
    return float(shares @ (values - shares @ values) ** 2)


def _entropy(shares: NDArray) -> float:
    return -float(shares @ np.log2(np.maximum(shares, 1e-30)))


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

"""Lloyd's k-means on bytes. All its sums are integers, so every CPU finds the same centres."""

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.neighbours import two_nearest
from whatwhere.simd import kernel

_SAMPLES_PER_CENTRE = 256  # More would hardly move a centre.


def kmeans(
    descriptors: NDArray[np.uint8], count: int, *, seed: int = 0, rounds: int = 10, shrinkage: int = 0
) -> NDArray[np.uint8]:
    """Find `count` centres, each the rounded mean of the descriptors nearest to it.

    Parameters
    ----------
    descriptors : (N, D) uint8 ndarray
        At least one. Values within 0..127 are fastest. Beyond 256 a centre, a random sample is used.
    count : int
    seed : int
        Chooses the sample, and the descriptors that the centres start from.
    rounds : int
        The most times that the centres move.
    shrinkage : int
        Each cluster counts this many extra members at the mean of all, which steadies small clusters.

    Returns
    -------
    (count, D) uint8 ndarray
        With too few distinct descriptors, some centres are repeated or nearest to none.
    """
    if descriptors.dtype != np.uint8 or descriptors.ndim != 2 or not descriptors.size or count < 1:
        raise ArgumentError(
            f"cannot find {count} centres among {descriptors.dtype} descriptors of shape {descriptors.shape}"
        )
    size = min(len(descriptors), count * _SAMPLES_PER_CENTRE)
    sample = descriptors.take(np.random.default_rng(seed).choice(len(descriptors), size, False), axis=0)
    centres = sample.take(np.arange(count), axis=0, mode="wrap")
    sums, sizes = np.empty((count + 1, sample.shape[1]), np.uint32), np.empty(count, np.uint32)
    for _ in range(rounds):
        if not _move_centres(sample, two_nearest(sample, centres).index, shrinkage, sums, sizes, centres):
            break
    return centres


@kernel
def _move_centres(
    sample: NDArray, owners: NDArray, shrinkage: int, sums: NDArray, sizes: NDArray, centres: NDArray
) -> bool:
    """Put each centre at the mean of its members, and say whether any has moved."""
    count, length = centres.shape
    for centre in range(count):
        sizes[centre] = 0
        for column in range(length):
            sums[centre, column] = sums[count, column] = 0
    for row in range(len(sample)):
        member, total = sample[row], sums[owners[row]]
        sizes[owners[row]] += 1
        for column in range(length):
            total[column] += member[column]

    overall, moved = sums[count], False
    for centre in range(count):
        for column in range(length):
            overall[column] += sums[centre, column]
    for centre in range(count):
        size = sizes[centre] + shrinkage
        if size:
            for column in range(length):
                extra = shrinkage * overall[column] // len(sample)
                mean = (sums[centre, column] + extra + size // 2) // size
                moved |= mean != centres[centre, column]
                centres[centre, column] = mean
    return moved

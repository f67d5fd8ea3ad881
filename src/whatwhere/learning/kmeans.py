"""Lloyd's k-means for a flat codebook: many centres, for descriptors of any length and type.

Bytes within 0..127, such as SIFT's, keep centres of bytes, which are compared twice as fast or more. Each
iteration has a fixed cost, so the thousands of small clusterings of a vocabulary tree use `kmeans_uint8`.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.keypoints.match.l2 import two_nearest
from whatwhere.lazy import cached_property
from whatwhere.learning.assignment import PADDING_SCORE, Codes, summed
from whatwhere.learning.matmul import Affine
from whatwhere.storage.models import expect, expect_array

MAX_WORDS = 10_000
_SHARES = (1 / 8,) * 4 + (1 / 4,) * 2 + (1,)  # of the rows, in each round
_MIN_ROWS = 4000  # in a round
_MIN_ROWS_PER_WORD = 10


class Centres:
    """Compares descriptors with (K, D) `centres`."""

    def __init__(self, centres: NDArray) -> None:
        self._centres = centres

    @cached_property
    def closeness(self) -> Affine:
        """``2 x.c - |c|^2``, which is ``-|x - c|^2`` but for a constant of each descriptor."""
        centres = self._centres.astype(np.float64)
        return Affine(2 * centres.T, -np.square(centres).sum(axis=1), PADDING_SCORE)

    def nearest(self, rows: NDArray) -> Codes:
        if _fits_uint8_kernel(self._centres) and _fits_uint8_kernel(rows):
            return Codes.hard(two_nearest(rows, self._centres).index)
        return Codes.hard(self.closeness(rows)[:, : len(self._centres)].argmax(axis=1).astype(np.int32))

    def members(self, rows: NDArray, cells: NDArray | None = None, cell_count: int = 1) -> list[NDArray]:
        """The (K, 1) counts and (K, D) sums of one or more rows, by nearest centre and by cell."""
        count, slots = len(self._centres), cell_count * len(self._centres)

        def gather(batch: slice) -> NDArray:
            codes = self.nearest(rows[batch])
            codes = codes if cells is None else codes.in_cells(cells[batch], count)
            return np.column_stack([codes.totals(slots).astype(np.float32), codes.sums(rows[batch], slots)])

        return np.hsplit(summed(gather, len(rows)), [1])


def find_centres(rows: NDArray, count: int) -> NDArray:
    """Lloyd's k-means of shuffled `rows`. With too few distinct rows, some centres are nearest to none."""
    in_bytes = _fits_uint8_kernel(rows)
    centres = _distinct_starts(rows, count).astype(np.uint8 if in_bytes else np.float32)
    for sample in growing_samples(rows, _SHARES, count):
        sizes, sums = Centres(centres).members(sample)
        used = sizes[:, 0] > 0
        means = np.divide(sums[used], sizes[used], dtype=float)
        centres[used] = np.rint(means) if in_bytes else means
    return centres


def growing_samples(rows: NDArray, shares: Sequence[float], words: int) -> Iterator[NDArray]:
    """A mini-batch of the shuffled `rows` for each iteration of a fit, with these `shares` of them.

    Early iterations take large steps, for which a few fresh rows serve as well as all.
    """
    start = 0
    for share in shares:
        used = min(max(round(share * len(rows)), _MIN_ROWS_PER_WORD * words, _MIN_ROWS), len(rows))
        start = start if start + used <= len(rows) else 0
        yield rows[start : start + used]
        start += used


def expect_centres(centres: NDArray) -> None:
    expect_array(centres, np.uint8 if centres.dtype == np.uint8 else np.float32, None, None)
    expect(centres.size and len(centres) <= MAX_WORDS, f"a codebook has 1 to {MAX_WORDS} words")


def _fits_uint8_kernel(rows: NDArray) -> bool:
    """Whether `two_nearest` has a kernel for these rows. For others, it is slower than `Affine`."""
    return bool(rows.dtype == np.uint8 and rows.shape[1] in range(4, 257, 4) and rows.max() < 128)


def _distinct_starts(rows: NDArray, count: int) -> NDArray:
    """Flat patches all have one descriptor, which must not take more than one word."""
    distinct = {row.tobytes(): at for at, row in enumerate(rows[: 8 * count])}
    return rows[np.resize(list(distinct.values()), count)]

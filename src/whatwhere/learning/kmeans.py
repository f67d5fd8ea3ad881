"""The words of a flat codebook: many centres, for descriptors of any length and type.

Bytes within 0..127, such as SIFT's, keep centres of bytes, which are compared twice as fast or more. Each
round has a fixed cost, which is why the thousands of small clusterings of a vocabulary tree take `kmeans`.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from whatwhere.keypoints.match.l2 import two_nearest
from whatwhere.lazy import cached_property
from whatwhere.learning.assignment import NEVER, Codes, summed
from whatwhere.learning.matmul import Affine
from whatwhere.storage.models import expect, expect_array

MAX_WORDS = 10_000
_SHARES = (1 / 8,) * 4 + (1 / 4,) * 2 + (1,)  # of the rows, in each round
_FEWEST, _FEWEST_PER_WORD = 4000, 10  # rows in a round


class Centres:
    """Compares descriptors with (K, D) `centres`."""

    def __init__(self, centres: NDArray) -> None:
        self._centres = centres

    @cached_property
    def closeness(self) -> Affine:
        """``2 x.c - |c|^2``, which is ``-|x - c|^2`` but for a constant of each descriptor."""
        centres = self._centres.astype(np.float64)
        return Affine(2 * centres.T, -np.square(centres).sum(axis=1), NEVER)

    def nearest(self, rows: NDArray) -> Codes:
        if _suit_byte_products(self._centres) and _suit_byte_products(rows):
            return Codes.hard(two_nearest(rows, self._centres).index)
        return Codes.hard(self.closeness(rows)[:, : len(self._centres)].argmax(axis=1).astype(np.int32))

    def members(self, rows: NDArray, cells: NDArray | None = None, cell_count: int = 1) -> list[NDArray]:
        """Of at least one row, the (K, 1) counts and (K, D) sums of those nearest to each centre, by cell."""
        count, slots = len(self._centres), cell_count * len(self._centres)

        def gather(batch: slice) -> NDArray:
            codes = self.nearest(rows[batch])
            codes = codes if cells is None else codes.in_cells(cells[batch], count)
            return np.column_stack([codes.totals(slots).astype(np.float32), codes.sums(rows[batch], slots)])

        return np.hsplit(summed(gather, len(rows)), [1])


def find_centres(rows: NDArray, count: int) -> NDArray:
    """Lloyd's k-means of shuffled `rows`. With too few distinct rows, some centres are nearest to none."""
    in_bytes = _suit_byte_products(rows)
    centres = _distinct_starts(rows, count).astype(np.uint8 if in_bytes else np.float32)
    for sample in growing_samples(rows, _SHARES, count):
        sizes, sums = Centres(centres).members(sample)
        used = sizes[:, 0] > 0
        means = np.divide(sums[used], sizes[used], dtype=float)
        centres[used] = np.rint(means) if in_bytes else means
    return centres


def growing_samples(rows: NDArray, shares: Sequence[float], words: int) -> Iterator[NDArray]:
    """A share of shuffled `rows` for each round of a fit.

    Early rounds move far, and a few fresh rows steer them as well as all.
    """
    start = 0
    for share in shares:
        used = min(max(round(share * len(rows)), _FEWEST_PER_WORD * words, _FEWEST), len(rows))
        start = start if start + used <= len(rows) else 0
        yield rows[start : start + used]
        start += used


def expect_centres(centres: NDArray) -> None:
    expect_array(centres, np.uint8 if centres.dtype == np.uint8 else np.float32, None, None)
    expect(centres.size and len(centres) <= MAX_WORDS, f"a codebook has 1 to {MAX_WORDS} words")


def _suit_byte_products(rows: NDArray) -> bool:
    """Whether `two_nearest` has a kernel for them. Its way with other rows is slower than ours."""
    return bool(rows.dtype == np.uint8 and rows.shape[1] in range(4, 257, 4) and rows.max() < 128)


def _distinct_starts(rows: NDArray, count: int) -> NDArray:
    """Flat patches all have one descriptor, which must not take more than one word."""
    distinct = {row.tobytes(): at for at, row in enumerate(rows[: 8 * count])}
    return rows[np.resize(list(distinct.values()), count)]

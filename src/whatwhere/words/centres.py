"""The words of a flat codebook: Lloyd's k-means for descriptors of any length and type.

Bytes within 0..127, such as SIFT's, keep centres of bytes, which are compared twice as fast or more.
"""

import numpy as np
from numpy.typing import NDArray

from whatwhere.keypoints.neighbours import two_nearest
from whatwhere.lazy import derived
from whatwhere.storage.models import expect, expect_array
from whatwhere.words.affine import Affine
from whatwhere.words.codes import NEVER, Codes, summed

MAX_WORDS = 10_000
# The share of the rows in each round. Early rounds move far, and a few fresh rows steer them as well as all.
_SHARES = (1 / 8,) * 4 + (1 / 4,) * 2 + (1,)
_FEWEST, _FEWEST_PER_WORD = 4000, 10  # rows in a round


class Centres:
    """Compares descriptors with (K, D) `centres`."""

    def __init__(self, centres: NDArray) -> None:
        self._centres = centres

    @derived
    def closeness(self) -> Affine:
        """``2 x.c - |c|^2``, which is ``-|x - c|^2`` but for a constant of each descriptor."""
        centres = self._centres.astype(np.float64)
        return Affine(2 * centres.T, -np.square(centres).sum(axis=1), NEVER)

    def nearest(self, rows: NDArray) -> Codes:
        if _suit_byte_products(self._centres) and _suit_byte_products(rows):
            return Codes.hard(two_nearest(rows, self._centres).index)
        return Codes.hard(self.closeness(rows)[:, : len(self._centres)].argmax(axis=1).astype(np.int32))

    def members(self, rows: NDArray, cells: NDArray | None = None, cell_count: int = 1) -> list[NDArray]:
        """How many of at least one row are nearest to each centre, and their sum: in each cell, if given."""
        count = len(self._centres)

        def gather(batch: slice) -> tuple[NDArray, NDArray]:
            codes = self.nearest(rows[batch])
            codes = codes if cells is None else codes.in_cells(cells[batch], count)
            return codes.totals(cell_count * count), codes.sums(rows[batch], cell_count * count)

        return summed(gather, len(rows))


def find_centres(rows: NDArray, count: int) -> NDArray:
    """`count` centres of shuffled `rows`. With too few distinct rows, some are nearest to none."""
    in_bytes = _suit_byte_products(rows)
    centres = _distinct_starts(rows, count).astype(np.uint8 if in_bytes else np.float32)
    start = 0
    for share in _SHARES:
        used = min(max(round(share * len(rows)), _FEWEST_PER_WORD * count, _FEWEST), len(rows))
        start = start if start + used <= len(rows) else 0
        sizes, sums = Centres(centres).members(rows[start : start + used])
        start += used
        means = sums[sizes > 0] / sizes[sizes > 0, None]
        centres[sizes > 0] = np.rint(means) if in_bytes else means
    return centres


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

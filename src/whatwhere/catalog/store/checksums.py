"""Checksums for each block of a segment's arrays, so that a query verifies only what it reads.

A block's checksum is the sum of its 32-bit words, weighted by 1, 3, 5 and so on, plus its own number
from 1. The sum cannot overflow, so zeroing any part of a block changes it, as does any one altered word
or any two flipped bits. Unlike a CRC, it needs no more than the vector instructions of every CPU.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import CatalogError
from whatwhere.simd import kernel
from whatwhere.words import Segment

_BLOCK_WORDS = 1024
_SUFFIX = "_checksums"
_READ_WHOLE = ("documents", "sizes", "words", "offsets")


def with_checksums(segment: Segment) -> dict[str, NDArray]:
    """The arrays to store. A reader that knows no checksums overlooks the extra ones."""
    arrays = segment.to_arrays()
    for name, array in list(arrays.items()):
        sums = arrays[name + _SUFFIX] = _unknown_sums(array)
        _blocks_are_intact(array.view(np.uint32), array.itemsize // 4, _whole(array), sums, sums)
    return arrays


def has_checksums(arrays: Mapping[str, NDArray]) -> bool:
    return all(name + _SUFFIX in arrays for name in Segment.DTYPES)


@dataclass(frozen=True, eq=False, repr=False)
class CheckedSegment(Segment):
    """A stored segment, each of whose blocks is summed when it is first read."""

    blocks: dict[str, tuple[NDArray, int, NDArray, NDArray]]
    message: str

    @classmethod
    def open(cls, arrays: Mapping[str, NDArray], message: str) -> Self:
        """Wrap the arrays of `with_checksums`. Damage raises a `CatalogError` with this `message`."""
        own, blocks = Segment.from_arrays(arrays).to_arrays(), {}
        for name, array in own.items():
            found, stored = _unknown_sums(array), arrays[name + _SUFFIX]
            if (stored.dtype, stored.shape) != (found.dtype, found.shape):
                raise CatalogError(message)
            blocks[name] = array.view(np.uint32), array.itemsize // 4, found, stored
        segment = cls(**own, blocks=blocks, message=message)
        for name in _READ_WHOLE:
            segment._verify(name, _whole(own[name]))
        return segment

    def _verify(self, name: str, spans: NDArray[np.int64]) -> None:
        words, width, found, stored = self.blocks[name]
        if not _blocks_are_intact(words, width, spans, found, stored):
            raise CatalogError(self.message)


def _unknown_sums(array: NDArray) -> NDArray[np.uint64]:
    return np.zeros(-(-array.nbytes // (4 * _BLOCK_WORDS)), np.uint64)


def _whole(array: NDArray) -> NDArray[np.int64]:
    return np.array([[0, len(array)]], np.int64)


@kernel
def _blocks_are_intact(words: NDArray, width: int, spans: NDArray, found: NDArray, stored: NDArray) -> bool:
    """Whether every block that the `spans` touch has its `stored` checksum.

    `words` is the array as uint32, `width` the words in one of its items, and `spans` (N, 2) ranges of items.
    `found` caches each block's sum, and is 0 before. Threads may share it, as they write the same values.
    """
    for at in range(len(spans)):
        start, stop = spans[at, 0] * width, spans[at, 1] * width
        for block in range(start // _BLOCK_WORDS, (stop - 1) // _BLOCK_WORDS + 1 if start < stop else 0):
            if found[block] == 0:
                part, total = words[block * _BLOCK_WORDS : (block + 1) * _BLOCK_WORDS], np.uint64(block + 1)
                for place in range(len(part)):
                    total += np.uint64(part[place]) * np.uint64(np.uint32(2 * place + 1))
                found[block] = total
            if found[block] != stored[block]:
                return False
    return True

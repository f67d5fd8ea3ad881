"""An immutable part of the inverted file: for each word, where it occurs in some documents."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from whatwhere.errors import ArgumentError
from whatwhere.keypoints.features import Features
from whatwhere.words.index.arrays import NamedArrays
from whatwhere.words.index.frames import pack_frames
from whatwhere.words.index.vocabulary_tree import Vocabulary


@dataclass(frozen=True, eq=False, repr=False)
class Segment(NamedArrays):
    """The postings of some documents, one for each feature. Its length is the number of documents.

    Get one from `build`, from `merge`, or from `from_arrays` with what `to_arrays` gave.

    Attributes
    ----------
    documents, sizes : (D,) ndarray
        Each document's id, and how many features it has.
    words : (W,) ndarray
        The words that occur, ascending.
    offsets : (W + 1,) ndarray
        The postings of ``words[i]`` are ``offsets[i]:offsets[i + 1]``, in the order of `documents`.
    signatures, owners, frames : (P,) ndarray
        Each posting's signature, its document as an index into `documents`, and its packed keypoint.
    """

    DTYPES: ClassVar = {
        "documents": np.uint32,
        "sizes": np.uint32,
        "words": np.uint32,
        "offsets": np.int64,
        "signatures": np.uint64,
        "owners": np.uint32,
        "frames": np.uint32,
    }

    documents: NDArray[np.uint32]
    sizes: NDArray[np.uint32]
    words: NDArray[np.uint32]
    offsets: NDArray[np.int64]
    signatures: NDArray[np.uint64]
    owners: NDArray[np.uint32]
    frames: NDArray[np.uint32]

    def __post_init__(self) -> None:
        documents, words, postings = self.documents.size, self.words.size, self.signatures.size
        self._require_shapes(documents=(documents,), sizes=(documents,), words=(words,), offsets=(words + 1,))
        self._require_shapes(signatures=(postings,), owners=(postings,), frames=(postings,))

    def __len__(self) -> int:
        return len(self.documents)

    def __repr__(self) -> str:
        return f"Segment({len(self)} documents, {len(self.owners)} postings)"

    @classmethod
    def empty(cls) -> Self:
        """A segment of no documents."""
        arrays: dict[str, NDArray] = {name: np.empty(0, dtype) for name, dtype in cls.DTYPES.items()}
        return cls.from_arrays(arrays | {"offsets": np.zeros(1, np.int64)})

    @classmethod
    def build(cls, vocabulary: Vocabulary, documents: Iterable[tuple[int, Features]]) -> Self:
        """Index ``(id, features)`` pairs. They may come from a generator, as no descriptor is kept.

        An id is any number below 2**32 that no other document has, in this segment or another.
        """
        ids, sizes = [], []
        columns: list[tuple] = [(np.empty(0, np.uint32), np.empty(0, np.uint64), np.empty(0, np.uint32))]
        for document, features in documents:
            words, signatures = vocabulary.quantise(features.descriptors)
            columns.append((words[:, 0], signatures[:, 0], pack_frames(features)))
            ids.append(document)
            sizes.append(len(features))
        if len(set(ids)) < len(ids) or not all(0 <= document < 2**32 for document in ids):
            raise ArgumentError("document ids must be distinct, and within 0..2**32 - 1")

        words, signatures, frames = map(np.concatenate, zip(*columns, strict=True))
        order = stable_order(words)
        distinct, starts = np.unique(words[order], return_index=True)
        return cls(
            documents=np.array(ids, np.uint32),
            sizes=np.array(sizes, np.uint32),
            words=distinct,
            offsets=np.append(starts, len(words)),
            signatures=signatures[order],
            owners=np.arange(len(ids), dtype=np.uint32).repeat(sizes)[order],
            frames=frames[order],
        )

    def live(self, removed: Collection[int]) -> NDArray[np.bool_]:
        """For each document, whether its id is not among `removed`."""
        return np.isin(self.documents, np.fromiter(removed, np.int64, len(removed)), invert=True)

    def check(self) -> None:
        """Raise `ArgumentError` if the arrays contradict one another. It reads a quarter of the segment.

        Any bits make a valid signature or frame, so damage to those takes a checksum to find.
        """
        offsets, postings = self.offsets, len(self.owners)
        if (self.words[1:] <= self.words[:-1]).any():
            raise ArgumentError("the segment's words are out of order")
        if offsets[0] != 0 or offsets[-1] != postings or (offsets[1:] < offsets[:-1]).any():
            raise ArgumentError("the segment's offsets do not divide its postings")
        if self.sizes.sum() != postings or (postings and self.owners.max() >= len(self)):
            raise ArgumentError("the segment's postings do not belong to its documents")

    def _verify(self, name: str, spans: NDArray[np.int64]) -> None:
        """A hook for checksums, called before a query reads each ``(start, stop)`` of an array."""


def stable_order(keys: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """A stable `argsort`, several times faster: NumPy sorts plain values with vector instructions."""
    return np.sort(keys.astype(np.uint64) << 32 | np.arange(len(keys), dtype=np.uint64)).astype(np.uint32)

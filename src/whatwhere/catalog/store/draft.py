"""The files of an index that is still being built. No query reads them, and losing them loses only time.

They are listed in the optional table ``draft``, which has the columns of ``files``, and which version 0.2.0
overlooks.
"""

import zlib
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from contextlib import suppress

from numpy.typing import NDArray

from whatwhere.catalog.store.checksums import with_checksums
from whatwhere.catalog.store.records import FileKind, FileRecord, draft_files
from whatwhere.catalog.store.transaction import Transaction
from whatwhere.storage import decode_arrays, encode_arrays
from whatwhere.words import Segment, merge

_CREATE = (
    "CREATE TABLE IF NOT EXISTS draft"
    " (number INTEGER PRIMARY KEY, kind TEXT NOT NULL, size, checksum, views, first_view, end_view)"
)


class DraftLost(Exception):
    """A file of the draft is missing or damaged."""


class Draft:
    """The draft as it will be once `change` is committed. It is false while it has no file."""

    def __init__(self, change: Transaction) -> None:
        self._change, self._files = change, draft_files(change.manifest)

    def __bool__(self) -> bool:
        return bool(self._files)

    def files(self, *kinds: FileKind) -> list[FileRecord]:
        """Those of some kinds, in the order of their ranges."""
        return sorted((file for file in self._files if file.kind in kinds), key=lambda file: file.first_view)

    def first_gap(self, kind: FileKind, numbers: list[int]) -> list[int]:
        """The first run of the ascending `numbers` that lies outside the ranges of all files of a kind."""
        start = 0
        for file in self.files(kind):
            if start < (stop := bisect_left(numbers, file.first_view)):
                return numbers[start:stop]
            start = bisect_left(numbers, file.end_view)
        return numbers[start:]

    def read(self, file: FileRecord, verify: bool = True) -> dict[str, NDArray]:
        with suppress(OSError, ValueError):
            content = self._change.manifest.store.read(file.name)
            if not verify or zlib.crc32(content) == file.checksum:
                return decode_arrays(content)
        raise DraftLost(file.name)

    def write(self, kind: FileKind, arrays: Mapping[str, NDArray], numbers: list[int]) -> None:
        """Add a file whose range spans the ascending `numbers`, which are of views or of branches."""
        self._change.execute(_CREATE)
        span = range(numbers[0], numbers[-1] + 1) if numbers else range(0)
        self._files.append(self._change.write_file(kind, encode_arrays(arrays), len(numbers), span, "draft"))

    def merge_segments(self, files: list[FileRecord], new: list[Segment], removed: list[int]) -> None:
        """Replace `files` by one segment of their views and those of `new`, without the `removed`."""
        segment = merge([*(Segment.from_arrays(self.read(file)) for file in files), *new], removed)
        self.drop(files)
        if len(segment):
            self.write("segment", with_checksums(segment), segment.documents.tolist())

    def drop(self, files: Iterable[FileRecord]) -> None:
        for file in files:
            self._change.execute("DELETE FROM draft WHERE number = ?", file.number)
            self._files.remove(file)

    def discard(self) -> None:
        self.drop(list(self._files))

    def erase(self, removed: list[int]) -> None:
        """Take the features of these views, whose ids ascend, off the disk."""

        def holding(kind: FileKind) -> list[FileRecord]:
            return [
                file
                for file in self.files(kind)
                if bisect_left(removed, file.first_view) < bisect_left(removed, file.end_view)
            ]

        self.drop(holding("sample"))
        try:
            for file in holding("segment"):
                self.merge_segments([file], [], removed)
        except DraftLost:
            self.discard()

    def publish(self) -> None:
        """Make its vocabulary and segments the catalog's index."""
        index = self.files("vocabulary", "segment")
        for file in index:
            self.read(file)
        self._change.drop_index()
        for file in index:
            self._change.put("files", file)
        self.discard()

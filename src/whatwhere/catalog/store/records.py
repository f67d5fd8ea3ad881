"""The manifest's rows about files and views, and reading the bytes that they point to."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar, cast, get_args

import numpy as np

from whatwhere.catalog.store.backends import MANIFEST
from whatwhere.catalog.store.checksums import CheckedSegment, has_checksums
from whatwhere.catalog.store.manifest import Manifest, State
from whatwhere.errors import CatalogError
from whatwhere.recognition.reference import StoredPicture
from whatwhere.storage import decode_arrays
from whatwhere.words import Segment, Vocabulary

FileKind: TypeAlias = Literal["pictures", "vocabulary", "segment", "embeddings", "plan", "sample", "branches"]
Arrays = TypeVar("Arrays", Vocabulary, Segment)
Item = TypeVar("Item")

_REBUILD = "rebuild the index with `whatwhere check --repair`"
_REMEDIES = {
    "pictures": "restore it from a backup, or remove the objects that `whatwhere check` names",
    "vocabulary": _REBUILD,
    "segment": _REBUILD,
    "embeddings": _REBUILD,
}
_KINDS = frozenset(get_args(FileKind))
_PAGE = 1000  # rows
_MAX_EAGER_VERIFY_BYTES = 2**21  # A smaller file is verified whole when it is opened.


class FileRecord(NamedTuple):
    """An immutable data file. A file of the index holds ids in ``range(first_view, end_view)``."""

    number: int
    kind: FileKind
    size: int
    checksum: int
    views: int = 0
    first_view: int = 0
    end_view: int = 0

    @property
    def name(self) -> str:
        return file_name(self.number, self.kind)


class ViewRecord(NamedTuple):
    """One picture of an object. Its JPEG, then its mask, lie at `start` in the file numbered `pack`."""

    id: int
    label: bytes
    digest: bytes  # of what the user gave
    removed_in: int | None  # a generation
    width: int  # of the original
    height: int
    pack: int
    start: int
    jpeg_bytes: int
    mask_bytes: int
    checksum: int


def file_name(number: int, kind: str) -> str:
    """A data file's name. The kind is checked, so that no manifest can point outside its folder."""
    if kind not in _KINDS:
        raise CatalogError(f"{MANIFEST} is damaged: it lists a file {number!r} of kind {kind!r}")
    return f"{number:08}.{kind}"


def files(manifest: Manifest, kind: FileKind) -> list[FileRecord]:
    """The files of one kind. Segments and embeddings come in the order of their views."""
    return [
        FileRecord(*row)
        for row in manifest.rows("SELECT * FROM files WHERE kind = ? ORDER BY first_view", kind)
    ]


def draft_files(manifest: Manifest) -> list[FileRecord]:
    """The files of an index that is still being built, if there is one."""
    has_table = manifest.rows("SELECT 1 FROM sqlite_master WHERE name = 'draft'")
    query = f"SELECT {', '.join(FileRecord._fields)} FROM draft"
    return [FileRecord(*row) for row in manifest.rows(query)] if has_table else []


def vocabulary_file(manifest: Manifest, state: State) -> FileRecord | None:
    """The vocabulary's record, or None if the catalog has no index."""
    if len(found := files(manifest, "vocabulary")) != (state.retrain_above > 0):
        raise index_mismatch(manifest)
    return found[0] if found else None


def index_mismatch(manifest: Manifest) -> CatalogError:
    return manifest.damage("the index", "does not match the views", _REBUILD)


def damage_to(manifest: Manifest, file: FileRecord) -> CatalogError:
    return manifest.damage(file.name, "is damaged", _REMEDIES[file.kind])


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def views(manifest: Manifest, condition: str, *values: Any) -> Iterator[ViewRecord]:
    """The views that meet an SQL condition, by id, read a page at a time so that writers never wait long."""
    query = f"SELECT * FROM views WHERE ({condition}) AND id > ? ORDER BY id LIMIT {_PAGE}"
    last = -1
    while True:
        page = manifest.rows(query, *values, last)
        yield from map(ViewRecord._make, page)
        if len(page) < _PAGE:
            return
        if page[-1][0] <= last:
            raise manifest.corruption("its views are out of order")
        last = page[-1][0]


def removed_ids(manifest: Manifest) -> list[int]:
    """The views that are removed, but not yet erased."""
    return manifest.column("SELECT id FROM views INDEXED BY removed_views WHERE removed_in IS NOT NULL")


def read_arrays(manifest: Manifest, file: FileRecord, kind: type[Arrays], *, verify: bool = False) -> Arrays:
    """Map a vocabulary or a segment, verified.

    Without `verify`, a large segment is verified only as it is read, if it has checksums for its blocks.
    """
    content = read_file(manifest, file.number, file.kind)
    damage = damage_to(manifest, file)
    with suppress(ValueError):
        named = decode_arrays(content)
        arrays = kind.from_arrays(named)
        if not verify and file.size >= _MAX_EAGER_VERIFY_BYTES and has_checksums(named):
            arrays = cast(Arrays, CheckedSegment.open(named, str(damage)))
        elif zlib.crc32(content) != file.checksum:
            raise damage
        if len(content) == file.size and (not isinstance(arrays, Segment) or _fits(arrays, file, verify)):
            return arrays
    raise damage


def is_slow_to_open(manifest: Manifest, segment: FileRecord) -> bool:
    """Whether it is large and lacks checksums for its blocks, as those of version 0.2.0 do."""
    is_large = segment.size >= _MAX_EAGER_VERIFY_BYTES
    return is_large and not isinstance(read_arrays(manifest, segment, Segment), CheckedSegment)


def _fits(segment: Segment, file: FileRecord, verify: bool) -> bool:
    """Whether it holds the views that the manifest says. A wrong id would give another object's label."""
    if verify:
        segment.check()
    ids = segment.documents.astype(np.int64)
    is_in_order = len(ids) == file.views > 0 and (ids[1:] > ids[:-1]).all()
    return bool(is_in_order and ids[0] == file.first_view and ids[-1] == file.end_view - 1)


def read_picture(manifest: Manifest, view: ViewRecord) -> StoredPicture:
    """A view's picture, verified."""
    end = view.start + view.jpeg_bytes + view.mask_bytes
    content = bytes(read_file(manifest, view.pack, "pictures")[view.start : end])
    if len(content) != end - view.start or zlib.crc32(content) != view.checksum:
        raise manifest.damage(file_name(view.pack, "pictures"), "is damaged", _REMEDIES["pictures"])
    jpeg, mask = content[: view.jpeg_bytes], content[view.jpeg_bytes :]
    return StoredPicture(jpeg, mask or None, (view.width, view.height))


def read_file(manifest: Manifest, number: int, kind: FileKind) -> memoryview:
    name = file_name(number, kind)
    try:
        return manifest.store.read(name)
    except FileNotFoundError as error:
        raise manifest.damage(name, "is missing", _REMEDIES[kind]) from error
    except OSError as error:
        raise CatalogError(f"{manifest.store.name}: {name}: {error.strerror}") from error

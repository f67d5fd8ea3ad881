"""Packs: files of stored pictures, end to end. A pack is rewritten to erase a view, or to merge packs."""

import zlib
from collections.abc import Collection, Iterable, Iterator

from whatwhere.catalog.store.embeddings import erase_embeddings
from whatwhere.catalog.store.manifest import Manifest
from whatwhere.catalog.store.records import ViewRecord, batched, read_picture, views
from whatwhere.catalog.store.transaction import Transaction
from whatwhere.recognition.reference import StoredPicture

_MAX_PACK_PICTURES = 256
_SMALL_PACK_BYTES = 2**20


def write_pictures(change: Transaction, pictures: Iterable[tuple[int, bytes, bytes, StoredPicture]]) -> None:
    """Store views, each given as its id, label, digest and picture."""
    for batch in batched(pictures, _MAX_PACK_PICTURES):
        contents = [picture.jpeg + (picture.mask or b"") for *_, picture in batch]
        pack, start = change.write_file("pictures", contents, len(batch)), 0
        for (view_id, label, digest, picture), content in zip(batch, contents, strict=True):
            place = pack.number, start, len(picture.jpeg), len(picture.mask or b""), zlib.crc32(content)
            change.put("views", ViewRecord(view_id, label, digest, None, *picture.size, *place))
            start += len(content)


def repack(change: Transaction, packs: Iterable[int]) -> None:
    """Replace these files by ones that hold only the pictures of views that are not removed."""

    def survivors() -> Iterator[tuple[int, bytes, bytes, StoredPicture]]:
        for pack in packs:
            change.drop_file(pack)
            for view in views(change.manifest, "pack = ? AND removed_in IS NULL", pack):
                yield view.id, view.label, view.digest, read_picture(change.manifest, view)

    write_pictures(change, survivors())


def erase(change: Transaction, removed: Collection[int]) -> None:
    """Take the pictures, embeddings and labels of removed views off the disk."""
    packs = set()
    for view in removed:
        packs.update(change.manifest.column("SELECT pack FROM views WHERE id = ?", view))
        change.execute("DELETE FROM views WHERE id = ?", view)
    repack(change, sorted(packs))
    erase_embeddings(change, removed)


def small_packs(manifest: Manifest) -> list[int]:
    """The numbers of the small packs, which come from adding a few pictures at a time."""
    query = "SELECT number FROM files WHERE kind = 'pictures' AND size < ? AND views < ? ORDER BY number"
    return manifest.column(query, _SMALL_PACK_BYTES, _MAX_PACK_PICTURES)

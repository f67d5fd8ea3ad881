"""Textureless views, and their outline models, which spare each process the work of tracing them again.

The table of models is optional, and version 0.2.0 overlooks it. One that is missing, damaged or of another
version is not read, and its view's picture is traced instead.
"""

import zlib
from collections.abc import Mapping

from whatwhere.catalog.store.manifest import Manifest
from whatwhere.catalog.store.records import batched
from whatwhere.catalog.store.transaction import Transaction
from whatwhere.recognition.reference import OUTLINE_VERSION

_CREATE = (
    "CREATE TABLE IF NOT EXISTS outlines (id INTEGER PRIMARY KEY, checksum, model BLOB NOT NULL)",
    "CREATE TRIGGER IF NOT EXISTS erase_outline AFTER DELETE ON views"
    " BEGIN DELETE FROM outlines WHERE id = old.id; END",
)
_MODELS_PER_QUERY = 64  # Writers and other threads wait during a query.


def textureless_views(manifest: Manifest) -> dict[int, int]:
    """The views that are found by their outlines, ascending, each with its number of keypoints."""
    if not manifest.allows_textureless_views():
        return {}
    query = "SELECT id, keypoints FROM plain_views CROSS JOIN views USING (id) WHERE removed_in IS NULL"
    return dict(sorted(manifest.rows(query)))


def write_outline(change: Transaction, view: int, digest: bytes, model: bytes) -> None:
    for statement in _CREATE:
        change.execute(statement)
    change.put("outlines", (view, _checksum(digest, model), model))


def read_outlines(manifest: Manifest, digests: Mapping[int, bytes]) -> dict[int, bytes]:
    """The sound models of some views, which are given with the digests of their pictures."""
    if not manifest.rows("SELECT 1 FROM sqlite_master WHERE name = 'outlines'"):
        return {}
    query = "SELECT * FROM outlines WHERE id IN (SELECT value FROM json_each(?))"
    rows = (row for batch in batched(digests, _MODELS_PER_QUERY) for row in manifest.rows(query, str(batch)))
    return {view: model for view, checksum, model in rows if checksum == _checksum(digests[view], model)}


def _checksum(digest: bytes, model: bytes) -> int:
    return zlib.crc32(model, zlib.crc32(digest, OUTLINE_VERSION))

"""Where each view came from, and its position among the views of its object.

The table is optional, and version 0.2.0 overlooks it. A view without a row came from an unknown file, and its
position is its id.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from whatwhere.catalog.store.manifest import Manifest
from whatwhere.catalog.store.transaction import Transaction

NO_FILE, UNKNOWN_FILE = b"", b"/"

_CREATE = (
    "CREATE TABLE IF NOT EXISTS origins (id INTEGER PRIMARY KEY, file BLOB NOT NULL, position)",
    "CREATE TRIGGER IF NOT EXISTS erase_origin AFTER DELETE ON views"
    " BEGIN DELETE FROM origins WHERE id = old.id; END",
)


class Origin(NamedTuple):
    """`file` is a name without its folder. A region of a photo has `NO_FILE`, as do bytes and arrays."""

    file: bytes
    position: int


def write_origins(change: Transaction, origins: Mapping[int, Origin]) -> None:
    for statement in _CREATE if origins else ():
        change.execute(statement)
    for view, origin in origins.items():
        change.put("origins", (view, *origin))


def read_origins(manifest: Manifest, ids: Sequence[int]) -> dict[int, Origin]:
    origins = {view: Origin(UNKNOWN_FILE, view) for view in ids}
    if manifest.rows("SELECT 1 FROM sqlite_master WHERE name = 'origins'"):
        query = "SELECT * FROM origins WHERE id IN (SELECT value FROM json_each(?))"
        origins |= {view: Origin(*rest) for view, *rest in manifest.rows(query, str(list(ids)))}
    return origins


def in_position(manifest: Manifest, ids: list[int]) -> list[int]:
    """Views in the order in which users number them. A replacement stands where the old picture stood."""
    if len(ids) < 2:
        return ids
    origins = read_origins(manifest, ids)
    return sorted(ids, key=lambda view: (origins[view].position, view))

"""Objects by their labels: listing them, reading what is kept of them, and changing or removing them."""

import json
from collections.abc import Mapping
from typing import Any

from whatwhere.catalog.reports import CatalogObject
from whatwhere.catalog.store.manifest import Manifest, to_blob, to_label, to_metadata
from whatwhere.catalog.store.records import ViewRecord, read_picture, views
from whatwhere.catalog.store.transaction import write_transaction
from whatwhere.errors import ArgumentError, CatalogError
from whatwhere.recognition.reference import StoredPicture

_MAX_METADATA_DEPTH = 100  # Readers of JSON recurse, and some give up at 128 levels.
_ITS_VIEWS = "label = ? AND removed_in IS NULL"
_OBJECTS = """
SELECT label, (SELECT count(*) FROM views WHERE label = objects.label AND removed_in IS NULL), metadata
FROM objects
"""


def exists(manifest: Manifest, label: str) -> bool:
    return bool(manifest.rows("SELECT 1 FROM objects WHERE label = ?", to_blob(label)))


def has_view(manifest: Manifest, label: str, digest: bytes) -> bool:
    return bool(
        manifest.rows(f"SELECT 1 FROM views WHERE {_ITS_VIEWS} AND digest = ?", to_blob(label), digest)
    )


def labels(manifest: Manifest) -> list[str]:
    return list(map(to_label, manifest.column("SELECT label FROM objects ORDER BY label")))


def page(manifest: Manifest, after: str, limit: int | None) -> list[CatalogObject]:
    if limit is not None and limit < 0:
        raise ArgumentError(f"limit must not be negative, got {limit}")
    return _select(
        manifest,
        "label > ? ORDER BY label LIMIT ?",
        to_blob(after),
        -1 if limit is None else min(limit, 2**62),
    )


def get(manifest: Manifest, label: str) -> CatalogObject:
    if not isinstance(label, str) or not (found := _select(manifest, "label = ?", to_blob(label))):
        raise CatalogError(f"{manifest.store.name}: no object has the label {label!r}")
    return found[0]


def nth_view(manifest: Manifest, label: str, view: int) -> ViewRecord:
    get(manifest, label)
    its_views = list(views(manifest, _ITS_VIEWS, to_blob(label)))
    if not 0 <= view < len(its_views):
        raise ArgumentError(f"view must be in 0..{len(its_views) - 1} for {label!r}, got {view}")
    return its_views[view]


def picture(manifest: Manifest, label: str, view: int) -> StoredPicture:
    with manifest.reading():
        return read_picture(manifest, nth_view(manifest, label, view))


def remove(manifest: Manifest, label: str) -> None:
    get(manifest, label)  # before the lock, which would create a catalog
    with write_transaction(manifest) as change:
        state, blob = change.state, to_blob(label)
        change.set(objects=state.objects - 1, views=state.views - get(manifest, label).views)
        change.execute("DELETE FROM objects WHERE label = ?", blob)
        change.execute(f"UPDATE views SET removed_in = ? WHERE {_ITS_VIEWS}", state.generation + 1, blob)


def set_metadata(manifest: Manifest, label: str, metadata: Mapping[str, Any]) -> None:
    get(manifest, label)
    with write_transaction(manifest) as change:
        change.execute("UPDATE objects SET metadata = ? WHERE label = ?", to_json(metadata), to_blob(label))


def to_json(metadata: Mapping[str, Any]) -> str:
    if not isinstance(metadata, Mapping):
        raise ArgumentError(f"metadata must be a dictionary, got {type(metadata).__name__}")
    try:
        text = json.dumps(dict(metadata), allow_nan=False)
        if _depth(json.loads(text)) <= _MAX_METADATA_DEPTH:
            return text
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"metadata must be JSON: {error}") from error
    except RecursionError:
        pass
    raise ArgumentError(f"metadata must be nested at most {_MAX_METADATA_DEPTH} deep")


def _depth(value: Any) -> int:
    if not isinstance(value, dict | list):
        return 0
    return 1 + max(map(_depth, value.values() if isinstance(value, dict) else value), default=0)


def _select(manifest: Manifest, condition: str, *values: Any) -> list[CatalogObject]:
    rows = manifest.rows(f"{_OBJECTS} WHERE {condition}", *values)
    return [CatalogObject(to_label(label), count, to_metadata(metadata)) for label, count, metadata in rows]

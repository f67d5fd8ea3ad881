"""Objects by their labels: reading what is kept of them, and the steps of which every change is made."""

import json
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from whatwhere.catalog.reports import CatalogObject
from whatwhere.catalog.store.manifest import Manifest, to_blob, to_label, to_metadata
from whatwhere.catalog.store.origins import in_position
from whatwhere.catalog.store.records import ViewRecord, batched, read_picture
from whatwhere.catalog.store.transaction import Transaction
from whatwhere.errors import ArgumentError, CatalogError
from whatwhere.recognition.reference import StoredPicture

_MAX_METADATA_DEPTH = 100  # Readers of JSON recurse, and some give up at 128 levels.
_LABELS_PER_QUERY = 500
_OBJECTS = """
SELECT label, (SELECT count(*) FROM views WHERE label = objects.label AND removed_in IS NULL), metadata
FROM objects
"""
# Half-open ranges that hold the spaces that people type: those of ASCII, the no-break and the ideographic.
_SPACES = ("\t", "!"), ("\xa0", "\xa1"), ("\u3000", "\u3001")


def normalise(label: str) -> str:
    """The form of a new label: Unicode NFC, without outer spaces."""
    return unicodedata.normalize("NFC", label.strip() or label)


def resolve(manifest: Manifest, label: str) -> str:
    """The stored label that looks like this one, or else its normal form.

    Version 0.2.0 stored labels as they came. Such a one is sought in the few ranges of the key where it can
    be.
    """
    normal = normalise(label)
    decomposed = unicodedata.normalize("NFD", normal)
    for form in dict.fromkeys([label, normal, decomposed]):
        if exists(manifest, form):
            return form
    starts = dict.fromkeys(["", normal, decomposed])
    ends = [to_blob(start + end) for start in starts for space in _SPACES for end in space]
    query = " UNION ALL ".join(
        ["SELECT label FROM objects WHERE label >= ? AND label < ?"] * (len(ends) // 2)
    )
    near = map(to_label, manifest.column(query, *ends))
    return next((other for other in near if normalise(other) == normal), normal)


def check_label(label: object) -> None:
    if not isinstance(label, str) or not label.strip():
        raise ArgumentError(f"label must be text that is not empty, got {label!r}")


def exists(manifest: Manifest, label: str) -> bool:
    """Whether exactly this label is stored."""
    return bool(manifest.rows("SELECT 1 FROM objects WHERE label = ?", to_blob(label)))


def labels(manifest: Manifest) -> list[str]:
    return list(map(to_label, manifest.column("SELECT label FROM objects ORDER BY label")))


def page(manifest: Manifest, after: str, limit: int) -> list[CatalogObject]:
    return _select(manifest, "label > ? ORDER BY label LIMIT ?", to_blob(after), limit)


def find(manifest: Manifest, label: str) -> CatalogObject | None:
    """The object with exactly this label."""
    return next(iter(_select(manifest, "label = ?", to_blob(label))), None)


def find_all(manifest: Manifest, wanted: Iterable[str]) -> list[CatalogObject]:
    """Those of these labels that are stored, in the order given."""
    found = []
    for batch in batched(wanted, _LABELS_PER_QUERY):
        entries = _select(manifest, f"label IN ({', '.join('?' * len(batch))})", *map(to_blob, batch))
        by_label = {entry.label: entry for entry in entries}
        found += [by_label[label] for label in batch if label in by_label]
    return found


def get(manifest: Manifest, label: str) -> CatalogObject:
    """The object that `label` resolves to."""
    if isinstance(label, str) and (
        found := find(manifest, label) or find(manifest, resolve(manifest, label))
    ):
        return found
    raise CatalogError(f"{manifest.store.name}: no object has the label {label!r}")


def views_of(manifest: Manifest, label: str) -> list[ViewRecord]:
    """The views of the object that `label` resolves to, as users number them."""
    with manifest.reading():
        blob = to_blob(get(manifest, label).label)
        rows = manifest.rows("SELECT * FROM views WHERE label = ? AND removed_in IS NULL", blob)
        by_id = {row[0]: ViewRecord(*row) for row in rows}
        return [by_id[view] for view in in_position(manifest, list(by_id))]


def nth_view(manifest: Manifest, label: str, view: int) -> ViewRecord:
    its_views = views_of(manifest, label)
    if view not in range(len(its_views)):
        raise ArgumentError(f"view must be in 0..{len(its_views) - 1} for {label!r}, got {view!r}")
    return its_views[int(view)]


def picture(manifest: Manifest, label: str, view: int) -> StoredPicture:
    with manifest.reading():
        return read_picture(manifest, nth_view(manifest, label, view))


def remove_views(change: Transaction, ids: Collection[int]) -> None:
    """Mark views as removed. Compaction erases them later."""
    change.set(views=change.state.views - len(ids))
    for view in ids:
        change.execute("UPDATE views SET removed_in = ? WHERE id = ?", change.state.generation + 1, view)


def remove_object(change: Transaction, label: str) -> None:
    """Delete an object's row. Its views must be removed or moved in the same change."""
    change.set(objects=change.state.objects - 1)
    change.execute("DELETE FROM objects WHERE label = ?", to_blob(label))


def write_metadata(change: Transaction, label: str, metadata: Mapping[str, Any]) -> None:
    change.put("objects", (to_blob(label), to_json(metadata)))


def differs(metadata: Mapping[str, Any], updates: Mapping[str, Any]) -> bool:
    """Whether the `updates` would change the `metadata`. To Python, though not to JSON, True is 1."""
    return any(
        key not in metadata
        or metadata[key] != value
        or isinstance(value, bool) != isinstance(metadata[key], bool)
        for key, value in updates.items()
    )


def as_stored(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Metadata as it would be read back, with text for keys."""
    return json.loads(to_json(metadata))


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

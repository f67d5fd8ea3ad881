"""Changing objects without a new picture: removing, renaming, merging, and editing metadata.

Each is one transaction. It first reads without the lock, which would create a catalog for a wrong label.
"""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from whatwhere.catalog import objects
from whatwhere.catalog.ingest.sources import Source
from whatwhere.catalog.reports import Removal, RemovedView
from whatwhere.catalog.store.manifest import Manifest, to_blob
from whatwhere.catalog.store.origins import read_origins, write_origins
from whatwhere.catalog.store.records import ViewRecord, read_picture
from whatwhere.catalog.store.transaction import Transaction, write_transaction
from whatwhere.errors import ArgumentError, CatalogError


def remove(manifest: Manifest, label: str, view: int | None) -> Removal:
    objects.get(manifest, label)
    with write_transaction(manifest) as change:
        entry = objects.get(manifest, label)
        gone = (
            objects.views_of(manifest, label) if view is None else [objects.nth_view(manifest, label, view)]
        )
        objects.remove_views(change, [each.id for each in gone])
        if is_whole := len(gone) == entry.views:
            objects.remove_object(change, entry.label)
        return Removal(entry.label, entry.metadata if is_whole else {}, _keep(manifest, gone))


def sources_to_restore(manifest: Manifest, removal: Removal) -> list[Source]:
    """If the label has been used again meanwhile, the newer metadata stays."""
    if not isinstance(removal, Removal):
        raise ArgumentError(f"restore takes what remove returned, got {removal!r}")
    now = objects.find(manifest, objects.resolve(manifest, removal.label))
    metadata = removal.metadata | (now.metadata if now else {})
    return [Source(view.picture.jpeg, removal.label, True, metadata, restores=view) for view in removal.views]


def rename(manifest: Manifest, label: str, new: str) -> None:
    objects.check_label(new)
    objects.get(manifest, label)
    with write_transaction(manifest) as change:
        old, taken = objects.get(manifest, label).label, objects.resolve(manifest, objects.normalise(new))
        if taken != old and objects.exists(manifest, taken):
            raise CatalogError(
                f"{manifest.store.name}: the label {taken!r} is taken: merge the two, or choose another"
            )
        relabel(change, old, objects.normalise(new))


def relabel(change: Transaction, old: str, new: str) -> None:
    """Give an object a label that is free. The index knows views by their ids, and so stays as it is."""
    blobs = to_blob(new), to_blob(old)
    change.execute("UPDATE objects SET label = ? WHERE label = ?", *blobs)
    change.execute("UPDATE views SET label = ? WHERE label = ? AND removed_in IS NULL", *blobs)


def merge(manifest: Manifest, label: str, into: str) -> None:
    objects.get(manifest, label)
    with write_transaction(manifest) as change:
        source, target = objects.get(manifest, label), objects.get(manifest, into)
        if source.label == target.label:
            raise ArgumentError(f"{label!r} cannot be merged into itself")
        known, moving = (
            {view.digest for view in objects.views_of(manifest, into)},
            objects.views_of(manifest, label),
        )
        objects.remove_views(change, [view.id for view in moving if view.digest in known])
        objects.remove_object(change, source.label)
        relabel(change, source.label, target.label)
        objects.write_metadata(change, target.label, target.metadata | source.metadata | target.metadata)
        # Positions are drawn from the views' ids, so these follow the target's views and precede later ones.
        origins, first = read_origins(manifest, [view.id for view in moving]), change.state.next_view
        write_origins(
            change, {view: origins[view]._replace(position=at) for at, view in enumerate(origins, first)}
        )
        change.set(next_view=first + len(origins))
    if lost := {
        key: value for key, value in source.metadata.items() if target.metadata.get(key, value) != value
    }:
        logging.getLogger("whatwhere").warning("%r keeps its own values in place of %r", target.label, lost)


def set_metadata(manifest: Manifest, label: str, metadata: Mapping[str, Any]) -> None:
    objects.get(manifest, label)
    with write_transaction(manifest) as change:
        objects.write_metadata(change, objects.get(manifest, label).label, metadata)


def update_metadata(
    manifest: Manifest, label: str, metadata: Mapping[str, Any], unset: Iterable[str]
) -> None:
    updates, dropped = objects.as_stored(metadata), {unset} if isinstance(unset, str) else set(unset)
    objects.get(manifest, label)
    with write_transaction(manifest) as change:
        entry = objects.get(manifest, label)
        kept = {key: value for key, value in entry.metadata.items() if key not in dropped}
        objects.write_metadata(change, entry.label, kept | updates)


def _keep(manifest: Manifest, views: list[ViewRecord]) -> list[RemovedView]:
    ids, kept = [view.id for view in views], []
    origins, textureless = read_origins(manifest, ids), manifest.allows_textureless_views()
    for view in views:
        is_textureless = textureless and bool(
            manifest.rows("SELECT 1 FROM plain_views WHERE id = ?", view.id)
        )
        with suppress(CatalogError):  # Removal is the remedy for a damaged picture, so it must go through.
            kept.append(
                RemovedView(read_picture(manifest, view), view.digest, is_textureless, *origins[view.id])
            )
    return kept

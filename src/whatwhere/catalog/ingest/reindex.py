"""Rebuilding a catalog's index from its pictures, with the networks or without them."""

import logging
from concurrent.futures import Executor

from whatwhere import neural
from whatwhere.catalog import objects
from whatwhere.catalog.ingest import embedding_index, index
from whatwhere.catalog.store import compaction
from whatwhere.catalog.store.manifest import Manifest, to_label
from whatwhere.catalog.store.outlines import read_outlines, textureless_views, write_outline
from whatwhere.catalog.store.records import read_picture, views
from whatwhere.catalog.store.transaction import Transaction, write_transaction
from whatwhere.keypoints.features import Features
from whatwhere.progress import ProgressTracker
from whatwhere.recognition.reference import Reference, obstacle_to_keypoints
from whatwhere.results import Progress

_MAX_NAMED = 20


def reindex(
    manifest: Manifest, embeds: bool | None, executor: Executor | None, progress: Progress | None
) -> list[tuple[str, int]]:
    """Rebuild the inverted file. First rebuild or drop the embeddings, or with None leave them.

    Each is one transaction, so an interruption leaves a whole catalog of one kind or the other. Returns the
    label and number of each view that can no longer be found.
    """
    if embeds:
        neural.ensure_weights()
    steps = ProgressTracker(progress, manifest.state().views * (2 if embeds else 1))
    if embeds is not None:
        with write_transaction(manifest) as change:
            if embeds:
                embedding_index.rebuild(change, executor, steps.advance)
            else:
                embedding_index.drop(change)
    featureless: list[int] = []

    def note(view: int, features: Features) -> None:
        if obstacle_to_keypoints(features):
            featureless.append(view)
        steps.advance()

    with write_transaction(manifest) as change:
        index.rebuild(change, {}, executor, note)
        if change.state.views <= index.MAX_VIEWS_WITHOUT_INDEX:  # It has described none of them.
            for view in views(manifest, "removed_in IS NULL"):
                note(view.id, Reference(read_picture(manifest, view)).features)
        _store_missing_outlines(change)
        lost = _unfindable(manifest, featureless)
    steps.finish()
    compaction.compact_if_due(manifest)
    if lost:
        names = [f"{label!r} (view {view})" for label, view in lost[:_MAX_NAMED]]
        more = f" and {len(lost) - _MAX_NAMED:,} more" * (len(lost) > _MAX_NAMED)
        logging.getLogger("whatwhere").warning(
            "These have too little detail to be found without the networks, and stay stored: %s.",
            ", ".join(names) + more,
        )
    return lost


def _store_missing_outlines(change: Transaction) -> None:
    manifest = change.manifest
    for id_ in textureless_views(manifest):
        (view,) = views(manifest, "id = ?", id_)
        if not read_outlines(manifest, {id_: view.digest}):
            write_outline(change, id_, view.digest, Reference(read_picture(manifest, view)).shape.to_bytes())


def _unfindable(manifest: Manifest, featureless: list[int]) -> list[tuple[str, int]]:
    if manifest.embedding_version() is not None:
        return []
    outlined = textureless_views(manifest)
    lost = []
    for view in (
        each for id_ in featureless if id_ not in outlined for each in views(manifest, "id = ?", id_)
    ):
        label = to_label(view.label)
        lost.append((label, objects.views_of(manifest, label).index(view)))
    return sorted(lost)

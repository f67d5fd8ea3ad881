"""Keeping the embeddings in step with the pictures: one for every view, or none at all."""

import logging
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor

from whatwhere.catalog.store.embeddings import write_embeddings
from whatwhere.catalog.store.manifest import DOWNGRADE_TO_VERSION_2, UPGRADE_TO_VERSION_3, Manifest
from whatwhere.catalog.store.records import read_picture, views
from whatwhere.catalog.store.transaction import Transaction, write_transaction
from whatwhere.errors import CatalogError
from whatwhere.recognition.embedding import EMBEDDING_VERSION, Embedding, embed
from whatwhere.recognition.reference import Reference, StoredPicture
from whatwhere.simd import stream_in_parallel


def extend(change: Transaction, new: Mapping[int, Embedding]) -> None:
    """Store the embeddings of the views that `change` adds. A catalog's first views make it neural."""
    if new and change.manifest.embedding_version() is None:
        _start(change)
    write_embeddings(change, new.items())


def rebuild(
    change: Transaction, executor: Executor | None, on_view: Callable[[], None] | None = None
) -> None:
    """Replace the embeddings, if there are any, by those of the stored pictures."""

    def embedded() -> Iterator[tuple[int, Embedding]]:
        stored = views(change.manifest, "removed_in IS NULL")
        pictures = ((view.id, read_picture(change.manifest, view)) for view in stored)
        for each in stream_in_parallel(_embed, pictures, executor):
            yield each
            if on_view is not None:
                on_view()

    _start(change)
    write_embeddings(change, embedded())


def drop(change: Transaction) -> None:
    if change.manifest.embedding_version() is not None:
        change.execute("DELETE FROM files WHERE kind = 'embeddings'")
        for statement in DOWNGRADE_TO_VERSION_2:
            change.execute(statement)


def is_outdated(manifest: Manifest) -> bool:
    """Whether it holds embeddings other than those that this release would make."""
    return manifest.embedding_version() not in (None, EMBEDDING_VERSION)


def renew(manifest: Manifest, executor: Executor | None = None) -> None:
    """Rebuild the embeddings if they are outdated."""
    if not is_outdated(manifest):
        return
    reason = f"{manifest.store.name}: another release of whatwhere embedded this catalog's pictures"
    if not manifest.store.is_writable():
        raise CatalogError(f"{reason}, and it is read-only: query a writable copy once, and use that")
    logging.getLogger("whatwhere").warning("%s. Embedding them again, once.", reason)
    with write_transaction(manifest) as change:
        if is_outdated(manifest):  # Another process may have been first.
            rebuild(change, executor)


def _start(change: Transaction) -> None:
    for statement in UPGRADE_TO_VERSION_3:
        change.execute(statement)
    change.execute("DELETE FROM files WHERE kind = 'embeddings'")
    change.execute("DELETE FROM networks")
    change.put("networks", (EMBEDDING_VERSION,))


def _embed(job: tuple[int, StoredPicture]) -> tuple[int, Embedding]:
    view_id, picture = job
    return view_id, embed(Reference(picture))

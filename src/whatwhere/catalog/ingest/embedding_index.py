"""Keeping the embeddings in step with the pictures: one for every view, or none at all."""

import logging
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor

from whatwhere.catalog.store.embeddings import write_embeddings
from whatwhere.catalog.store.manifest import DOWNGRADE_TO_VERSION_2, UPGRADE_TO_VERSION_3, Manifest
from whatwhere.catalog.store.records import batched, read_picture, views
from whatwhere.catalog.store.transaction import Transaction, write_transaction
from whatwhere.errors import CatalogError
from whatwhere.progress import advancing, no_progress
from whatwhere.recognition.embedding import EMBEDDING_VERSION, Embedding, embed
from whatwhere.recognition.reference import Reference, StoredPicture
from whatwhere.simd import in_parallel, stream_in_parallel

#: The version in a catalog in memory whose pictures are embedded when a query first needs that.
DEFERRED = 0
_BATCH = 256


def extend(change: Transaction, new: Mapping[int, Embedding]) -> None:
    """Store the embeddings of the views that `change` adds. A catalog's first views make it neural."""
    if new and change.manifest.embedding_version() is None:
        _start(change)
    write_embeddings(change, new.items())


def rebuild(
    change: Transaction, executor: Executor | None, advance: Callable[[], object] = no_progress
) -> None:
    """Replace the embeddings, if there are any, by those of the stored pictures."""
    _start(change)
    write_embeddings(
        change, advancing(stream_in_parallel(_embed, _pictures(change.manifest), executor), advance)
    )


def defer(change: Transaction) -> None:
    _start(change, DEFERRED)


def complete(manifest: Manifest) -> None:
    """Make the embeddings if they are deferred. Unlike `rebuild`, this may run on a thread of the pool."""
    if manifest.embedding_version() == DEFERRED:
        with write_transaction(manifest) as change:
            if manifest.embedding_version() == DEFERRED:  # Another thread may have been first.
                _start(change)
                for batch in batched(_pictures(manifest), _BATCH):
                    write_embeddings(change, in_parallel(_embed, batch))


def drop(change: Transaction) -> None:
    change.execute("DELETE FROM files WHERE kind = 'embeddings'")
    if change.manifest.embedding_version() is not None:
        for statement in DOWNGRADE_TO_VERSION_2:
            change.execute(statement)


def is_outdated(manifest: Manifest) -> bool:
    """Whether it holds embeddings other than those that this release would make."""
    return manifest.embedding_version() not in (None, DEFERRED, EMBEDDING_VERSION)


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


def _start(change: Transaction, version: int = EMBEDDING_VERSION) -> None:
    for statement in UPGRADE_TO_VERSION_3:
        change.execute(statement)
    change.execute("DELETE FROM files WHERE kind = 'embeddings'")
    change.execute("DELETE FROM networks")
    change.put("networks", (version,))


def _pictures(manifest: Manifest) -> Iterator[tuple[int, StoredPicture]]:
    return ((view.id, read_picture(manifest, view)) for view in views(manifest, "removed_in IS NULL"))


def _embed(job: tuple[int, StoredPicture]) -> tuple[int, Embedding]:
    view_id, picture = job
    return view_id, embed(Reference(picture))
